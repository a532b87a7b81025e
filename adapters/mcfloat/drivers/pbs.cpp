// OpenPBS and Torque: a node's pool is a label, among others that are not ours.
#include "mcfloat/drivers/answer.hpp"
#include "mcfloat/scan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <stdexcept>
#include <utility>

namespace mcfloat {
namespace {

using cgp::trim;

// A heading, indented "key = value" lines, and a blank line.
class Record {
public:
    explicit Record(Answer &answer) : answer_(answer), heading_(answer.line()) {
        if (trim(heading_) != heading_)
            answer.unreadable("a name should stand here");
        for (std::string *value = nullptr;;) {
            if (!answer.next())
                answer.cut_short(fmt::format("the entry '{}' does not end", name()));
            const std::string_view line = answer.line();
            if (line.empty())
                return;
            // qstat folds a long value anywhere, even inside a number, and goes on after a tab.
            // Any other line is part of a comment that holds a newline.
            const size_t equals = line.find(" = ");
            if (line.starts_with("    ") && equals != std::string_view::npos)
                value = &values_.emplace(trim(line.substr(0, equals)), line.substr(equals + 3))
                             .first->second;
            else if (line.starts_with('\t') && value)
                *value += line.substr(1);
        }
    }

    std::string_view heading() const { return heading_; }
    std::string_view get(std::string_view key, std::string_view fallback = "") const {
        const auto found = values_.find(key);
        return found == values_.end() ? fallback : std::string_view(found->second);
    }
    std::string_view require(std::string_view key) const {
        if (get(key).empty())
            unreadable(fmt::format("has no {}", key));
        return get(key);
    }
    int64_t count(std::string_view digits) const {
        if (const auto number = to_count(digits))
            return *number;
        unreadable(fmt::format("has '{}' for a number", cgp::printable(digits)));
    }
    [[noreturn]] void unreadable(std::string_view why) const {
        answer_.unreadable(fmt::format("the entry '{}' {}", name(), why));
    }

private:
    std::string name() const { return cgp::printable(heading_); }

    const Answer &answer_;
    std::string_view heading_;
    std::map<std::string_view, std::string> values_;
};

bool has_item(std::string_view list, std::string_view item) {
    return std::ranges::count(cgp::split(list, ","), item, trim) > 0;
}

bool is_offline(std::string_view states) {
    return !std::ranges::all_of(cgp::split(states, ","), [](std::string_view state) {
        return has_item("free,busy,job-busy,job-exclusive,job-sharing", trim(state));
    });
}

// OpenPBS: "7.srv/0, 7.srv/1". Torque 4: "0/7.srv, 1/7.srv". Torque 5: "0-3,6/7.srv,4/8.srv".
std::map<std::string_view, int64_t> slots_by_job(const Record &record, bool torque) {
    std::map<std::string_view, int64_t> jobs;
    int64_t slots = 0;
    for (std::string_view list = record.get("jobs"); !list.empty();) {
        std::string_view item = trim(take_until(list, ','));
        std::string_view before = take_until(item, '/');
        if (!torque) {
            ++jobs[before];
            continue;
        }
        const int64_t first = record.count(take_until(before, '-'));
        slots += before.empty() ? 1 : std::max<int64_t>(1, record.count(before) - first + 1);
        if (!item.empty())
            jobs[item] += std::exchange(slots, 0);
    }
    if (slots > 0)
        record.unreadable("has slots without a job");
    return jobs;
}

// All but its pool.
Node read_node(const Record &record, bool torque) {
    Node node;
    node.name = record.heading();
    node.offline = is_offline(record.get("state"));
    // A node whose mom has never reported has no CPU count.
    const std::string_view slots_key = torque ? "np" : "resources_available.ncpus";
    node.slots =
        record.count(node.offline ? record.get(slots_key, "0") : record.require(slots_key));

    int64_t used = 0;
    for (const auto &[job, slots] : slots_by_job(record, torque)) {
        used += slots;
        ++(slots > 1 ? node.multicore_jobs : node.single_jobs);
    }
    node.single_slots = node.single_jobs;
    if (!torque)
        used = record.count(record.get("resources_assigned.ncpus", "0"));
    if (!has_item(record.get("state"), "job-exclusive"))
        node.free = std::max<int64_t>(0, node.slots - used);
    return node;
}

// From "Transit:0 Queued:12 Held:0 ...".
int64_t queued_jobs(const Record &queue) {
    for (std::string_view list = queue.require("state_count"); !list.empty();) {
        std::string_view item = take_until(list, ' ');
        if (take_until(item, ':') == "Queued")
            return queue.count(item);
    }
    queue.unreadable("has no count of queued jobs");
}

int64_t read_waiting_jobs(const Runner &run, const std::string &queue, bool torque) {
    Answer answer(run, {"qstat", "-Q", "-f", queue});
    if (!answer.next())
        answer.cut_short("it is empty");
    if (!answer.line().starts_with("Queue: "))
        answer.unreadable("'Queue:' should stand here");
    const Record record(answer);
    if (cgp::equal_ignoring_case(record.get("queue_type"), "route"))
        throw std::runtime_error(fmt::format(
            "{} is a routing queue: name its destinations in multicore_queues instead", queue));
    const int64_t queued = queued_jobs(record);
    if (!cgp::equal_ignoring_case(record.get("started"), "true"))
        return 0;
    if (torque)
        return queued;

    // OpenPBS counts an array as one queued job, and as none once its first subjob runs.
    Answer ids(run, {"qselect", "-T", "-s", "Q", "-q", queue});
    int64_t waiting = 0;
    for (; ids.next(); ++waiting)
        ids.count(ids.line().substr(0, ids.line().find_first_of("[.")), "the job number");
    return std::max(waiting, queued);
}

class PbsDriver : public Driver {
public:
    PbsDriver(const Config &config, Runner run) : config_(config), run_(std::move(run)) {}

    std::vector<Node> read_nodes() override {
        multicore_.holders.clear();
        single_core_.holders.clear();
        Answer answer(run_, {"pbsnodes", torque_ ? "-a" : "-av"});
        std::vector<Node> nodes;
        std::set<std::string_view> seen;
        while (answer.next()) {
            if (answer.line().empty())
                continue;
            const Record record(answer);
            record.require("state");
            if (!seen.insert(record.heading()).second ||
                !std::ranges::binary_search(config_.candidates, record.heading(), std::less()))
                continue;
            Node &node = nodes.emplace_back(read_node(record, torque_));
            const bool multicore = note_label(multicore_, record);
            const bool single_core = note_label(single_core_, record);
            node.dedicated = multicore && !single_core;
            node.torn = multicore == single_core;
        }
        if (seen.empty())
            answer.cut_short("it is empty");
        std::ranges::sort(nodes, {}, &Node::name);
        return nodes;
    }

    Snapshot read_snapshot() override {
        Snapshot snapshot{0, read_nodes(), 0};
        for (const std::string &queue : config_.multicore_queues)
            snapshot.waiting_jobs += read_waiting_jobs(run_, queue, torque_);
        return snapshot;
    }

    void apply(const Moves &moves) override {
        set(single_core_, true, moves.to_single_core);
        set(multicore_, false, moves.to_single_core);
        set(multicore_, true, moves.to_multicore);
        set(single_core_, false, moves.to_multicore);
    }

private:
    struct Label {
        std::string text;
        std::set<std::string> holders;
    };

    // Whether the node has it.
    bool note_label(Label &label, const Record &node) const {
        const bool held = has_item(node.get(attribute_), label.text);
        if (held)
            label.holders.emplace(node.heading());
        return held;
    }

    void set(const Label &label, bool wanted, std::vector<std::string> names) const {
        // Adding a label twice would make it take two removals.
        std::erase_if(
            names, [&](const std::string &name) { return label.holders.contains(name) == wanted; });
        for (auto next = names.begin(); next != names.end();) {
            // qmgr makes one request per node; short lists keep each command within its timeout.
            std::string list = *next++;
            while (next != names.end() && list.size() < 500)
                list += "," + *next++;
            run_({"qmgr", "-c",
                  fmt::format("set node {} {} {}= {}", list, attribute_, wanted ? '+' : '-',
                              label.text)});
        }
    }

    const Config &config_;
    Runner run_;
    bool torque_ = config_.scheduler == Scheduler::torque;
    std::string attribute_ = torque_ ? "properties" : "resources_available." + config_.resource;
    Label multicore_{config_.multicore_label, {}};
    Label single_core_{config_.single_core_label, {}};
};

} // namespace

std::unique_ptr<Driver> make_pbs_driver(const Config &config, Runner run) {
    return std::make_unique<PbsDriver>(config, std::move(run));
}

} // namespace mcfloat
