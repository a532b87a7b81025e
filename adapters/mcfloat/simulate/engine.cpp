#include "mcfloat/simulate/engine.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <numeric>
#include <queue>
#include <set>

namespace mcfloat::sim {
namespace {

constexpr int64_t max_samples = 240;

Waits summarise(std::vector<int64_t> waits, int64_t started) {
    Waits result{started, std::ssize(waits) - started};
    if (waits.empty())
        return result;
    std::sort(waits.begin(), waits.end());
    const auto percentile = [&](size_t percent) {
        return static_cast<double>(waits[(waits.size() * percent + 99) / 100 - 1]);
    };
    result.mean =
        std::accumulate(waits.begin(), waits.end(), 0.0) / static_cast<double>(waits.size());
    result.median = percentile(50);
    result.p95 = percentile(95);
    result.max = percentile(100);
    return result;
}

void add(Sample &sum, const Sample &level, double weight) {
    for (const auto field : {&Sample::busy_slots, &Sample::multicore_slots, &Sample::idle_slots,
                             &Sample::waiting_jobs, &Sample::dedicated_nodes})
        sum.*field += level.*field * weight;
}

class Engine {
public:
    Engine(const Setup &setup, Strategy strategy)
        : setup_(setup), workload_(setup.workload), strategy_(strategy), policy_(setup.policy),
          random_(workload_.seed), arrival_(workload_.jobs.begin()) {
        policy_.variant = strategy == Strategy::pic ? Variant::pic : Variant::nikhef;
        policy_.state_max_age_seconds = setup.interval_seconds; // no run is ever missed here
        for (const int64_t slots : setup.farm.slots) {
            const size_t index = nodes_.size();
            Node &node = nodes_.emplace_back(Node{std::to_string(index), slots, slots});
            node.dedicated = strategy == Strategy::static_pool && index < setup.static_nodes;
            account(index, 1);
        }
        result_.strategy = strategy;
        result_.samples.resize(static_cast<size_t>(std::min(max_samples, workload_.duration)));
    }

    Result run() {
        const bool floating = strategy_ == Strategy::nikhef || strategy_ == Strategy::pic;
        int64_t next_run = floating ? 0 : workload_.duration;
        while (now_ < workload_.duration) {
            for (; !running_.empty() && running_.top().end <= now_; running_.pop())
                occupy(running_.top().node, running_.top().slots, -1);
            for (; arrival_ != workload_.jobs.end() && arrival_->submit <= now_; ++arrival_)
                submit(*arrival_);
            schedule();
            if (now_ == next_run) {
                run_policy();
                schedule();
                next_run += setup_.interval_seconds;
            }
            advance(std::min({next_run, running_.empty() ? INT64_MAX : running_.top().end,
                              arrival_ == workload_.jobs.end() ? INT64_MAX : arrival_->submit}));
        }
        return finish();
    }

private:
    struct Running {
        int64_t end, slots;
        size_t node;
        bool operator<(const Running &other) const { return end > other.end; }
    };
    struct Kind {
        int64_t queued = 0;
        std::vector<int64_t> waits;
    };
    using Vacancies = std::set<std::pair<int64_t, size_t>>; // free slots, node

    Kind &kind(int64_t slots) { return slots > 1 ? multicore_ : single_core_; }
    Vacancies &vacancies_for(int64_t slots) {
        return slots > 1 && strategy_ != Strategy::no_pool ? pool_ : outside_;
    }

    // Called with -1 before a node changes, and with 1 after.
    void account(size_t index, int64_t sign) {
        const Node &node = nodes_[index];
        Vacancies &vacancies = node.dedicated ? pool_ : outside_;
        if (sign < 0)
            vacancies.erase({node.free, index});
        else if (node.free > 0)
            vacancies.emplace(node.free, index);
        dedicated_ += node.dedicated ? sign : 0;
        pool_free_ += node.dedicated ? sign * node.free : 0;
    }

    void occupy(size_t index, int64_t slots, int64_t sign) {
        account(index, -1);
        Node &node = nodes_[index];
        node.free -= sign * slots;
        (slots > 1 ? node.multicore_jobs : node.single_jobs) += sign;
        node.single_slots = node.single_jobs;
        busy_ += sign * slots;
        multicore_busy_ += slots > 1 ? sign * slots : 0;
        account(index, 1);
    }

    void submit(const Job &job) {
        queues_[job.slots].push_back(job);
        ++kind(job.slots).queued;
    }

    std::deque<Job> *oldest_that_fits() {
        std::deque<Job> *best = nullptr;
        for (auto &[slots, queue] : queues_) {
            const Vacancies &vacancies = vacancies_for(slots);
            if (!queue.empty() && !vacancies.empty() && vacancies.rbegin()->first >= slots &&
                (!best || queue.front().submit <= best->front().submit))
                best = &queue;
        }
        return best;
    }

    void schedule() {
        for (;;) {
            while (single_core_.queued < workload_.backlog)
                submit({now_, random_.runtime(), 1});
            std::deque<Job> *queue = oldest_that_fits();
            if (!queue)
                return;
            const Job job = queue->front();
            queue->pop_front();
            --kind(job.slots).queued;
            kind(job.slots).waits.push_back(now_ - job.submit);
            const size_t node = vacancies_for(job.slots).lower_bound({job.slots, 0})->second;
            occupy(node, job.slots, 1);
            running_.push({now_ + job.runtime, job.slots, node});
        }
    }

    void run_policy() {
        const auto end = nodes_.begin() + static_cast<ptrdiff_t>(setup_.farm.candidates);
        Plan plan = decide(policy_, {now_, {nodes_.begin(), end}, multicore_.queued}, memory_);
        for (const Move &move : plan.moves) {
            account(move.node, -1);
            nodes_[move.node].dedicated = move.to == Move::To::multicore;
            account(move.node, 1);
        }
        result_.moves += std::ssize(plan.moves);
        memory_ = std::move(plan.memory);
    }

    // To the next event, or to the end of the current sample if that comes first.
    void advance(int64_t event) {
        const int64_t count = std::ssize(result_.samples);
        const int64_t begin = workload_.duration * sample_ / count;
        const int64_t end = workload_.duration * (sample_ + 1) / count;
        const int64_t until = std::min(event, end);
        const Sample level{static_cast<double>(busy_), static_cast<double>(multicore_busy_),
                           single_core_.queued > 0 ? static_cast<double>(pool_free_) : 0,
                           static_cast<double>(multicore_.queued), static_cast<double>(dedicated_)};
        const auto seconds = static_cast<double>(until - now_);
        add(result_.samples[static_cast<size_t>(sample_)], level,
            seconds / static_cast<double>(end - begin));
        add(result_.mean, level, seconds / static_cast<double>(workload_.duration));
        sample_ += until == end ? 1 : 0;
        now_ = until;
    }

    Result finish() {
        const int64_t singles_started = std::ssize(single_core_.waits);
        const int64_t multicore_started = std::ssize(multicore_.waits);
        for (const auto &[slots, queue] : queues_)
            for (const Job &job : queue)
                kind(slots).waits.push_back(now_ - job.submit);
        result_.single_core = summarise(std::move(single_core_.waits), singles_started);
        result_.multicore = summarise(std::move(multicore_.waits), multicore_started);
        return std::move(result_);
    }

    const Setup &setup_;
    const Workload &workload_;
    Strategy strategy_;
    Policy policy_;
    Random random_;
    std::vector<Job>::const_iterator arrival_;
    std::vector<Node> nodes_;
    Vacancies pool_, outside_;
    std::map<int64_t, std::deque<Job>> queues_; // by slots
    std::priority_queue<Running> running_;
    Kind single_core_, multicore_;
    std::optional<Memory> memory_;
    int64_t now_ = 0, sample_ = 0;
    int64_t busy_ = 0, multicore_busy_ = 0, dedicated_ = 0, pool_free_ = 0;
    Result result_;
};

} // namespace

size_t static_nodes_for(const Farm &farm, const Workload &workload) {
    double load = 0;
    for (const Job &job : workload.jobs)
        if (job.slots > 1)
            load += static_cast<double>(job.slots * job.runtime);
    load /= static_cast<double>(workload.duration);
    size_t count = 0;
    for (; count < farm.candidates && load > 0; ++count)
        load -= static_cast<double>(farm.slots[count]);
    return count;
}

Result simulate(const Setup &setup, Strategy strategy) {
    return Engine(setup, strategy).run();
}

} // namespace mcfloat::sim
