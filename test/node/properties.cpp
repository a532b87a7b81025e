// Random histories on random hosts. Repeat one with --rng-seed.
#include "node.hpp"

#include <algorithm>
#include <map>
#include <random>
#include <set>

namespace {

struct Job {
    Parts parts;
    bool suspended = false;
    bool lending = false;
    Ids cpus = {};
    Names gpus = {};

    uint64_t total(uint64_t Part::*what) const {
        uint64_t sum = 0;
        for (const Part &part : parts)
            sum += part.*what;
        return sum;
    }
};

template <class Items>
bool includes(Items all, Items some) {
    std::sort(all.begin(), all.end());
    std::sort(some.begin(), some.end());
    return std::includes(all.begin(), all.end(), some.begin(), some.end());
}

// Keeps its own books, and throws when the ledger's answers contradict them.
class World {
public:
    explicit World(unsigned seed)
        : random_(seed), threads_(1U << pick(3)), nodes_(draw_nodes()), machine_(nodes_),
          host_(with_gpus()) {
        host_.rules.threads = pick(3);
        host_.rules.order = pick(4);
        if (pick(4) == 0)
            host_.ledger = open_ledger(machine_.path("ledger"));
    }

    // Says whether something was placed.
    bool step() {
        const std::string name = "job" + to_string(pick(6));
        const auto found = jobs_.find(name);
        const unsigned action = pick(4);
        if (found == jobs_.end()) {
            const Job job{draw_parts()};
            return settle(name, job, host_.try_place(name, job.parts));
        }
        Job job = found->second;
        if (action == 0) {
            rig::expect(host_.release(name) == CGP_OK, "cannot release");
            jobs_.erase(found);
        } else if (job.suspended) {
            job.suspended = job.lending = false;
            return settle(name, job, host_.try_resume(name));
        } else if (action == 1) {
            found->second.suspended = true;
            found->second.lending = pick(2) == 0;
            host_.suspend(name, found->second.lending ? CGP_SUSPEND_LEND_ACCELERATORS : 0);
        } else {
            job.parts = draw_parts();
            return settle(name, job, host_.try_resize(name, job.parts));
        }
        return false;
    }

private:
    unsigned pick(size_t below) { return random_() % below; }

    std::vector<Numa> draw_nodes() {
        std::vector<Numa> nodes;
        const unsigned count = 1 + pick(4);
        for (unsigned index = 0, core = 0; index < count; ++index) {
            Numa node{index * 3 + pick(3), {}, index == 0 ? 1024 : 1024UL * pick(3)};
            for (unsigned left = pick(4) + (index == 0 ? 1 : 0); left > 0; --left, ++core) {
                std::string siblings;
                for (unsigned thread = 0; thread < threads_; ++thread) {
                    siblings += (thread == 0 ? "" : ",") + to_string(core + thread * stride);
                    node_of_cpu_[core + thread * stride] = static_cast<int32_t>(node.id);
                }
                node.cores.push_back(siblings);
            }
            nodes.push_back(node);
        }
        return nodes;
    }

    const Machine &with_gpus() {
        for (int index = static_cast<int>(pick(5)); index > 0; --index) {
            const int32_t node = node_of_cpu_.at(pick(node_of_cpu_.size() / threads_));
            machine_.add_amd(index, node);
            node_of_gpu_["amd-0000:c" + to_string(index) + ":00.0"] = node;
        }
        return machine_;
    }

    Parts draw_parts() {
        Parts parts{{pick(4), pick(4) * 700 * MiB, pick(6) / 2}};
        if (pick(3) == 0)
            parts.push_back({pick(3), pick(2) * MiB, pick(3) / 2, 0,
                             static_cast<int32_t>(nodes_[pick(nodes_.size())].id)});
        return parts;
    }

    // The first thread stands for its core, unless threads count singly.
    Ids units(const Ids &cpus) const {
        Ids result;
        for (const uint32_t cpu : cpus)
            if (host_.rules.threads == CGP_THREADS_EACH || cpu < stride)
                result.push_back(cpu);
        return result;
    }

    bool cpu_is_free(const std::string &self, uint32_t cpu) const {
        return std::none_of(jobs_.begin(), jobs_.end(), [&](const auto &other) {
            return other.first != self && !other.second.suspended &&
                   includes(other.second.cpus, {cpu});
        });
    }

    bool gpu_is_free(const std::string &self, const std::string &gpu) const {
        return std::none_of(jobs_.begin(), jobs_.end(), [&](const auto &other) {
            return other.first != self && !other.second.lending &&
                   includes(other.second.gpus, {gpu});
        });
    }

    bool covers(const Job &job, const Ids &cpus, const Names &gpus) const {
        bool enough =
            cpus.size() >= job.total(&Part::cpus) && gpus.size() >= job.total(&Part::gpus);
        if (job.parts.size() > 1) {
            Part left = job.parts[1];
            for (const uint32_t cpu : cpus)
                left.cpus -= left.cpus > 0 && node_of_cpu_.at(cpu) == left.node ? 1 : 0;
            for (const std::string &gpu : gpus)
                left.gpus -= left.gpus > 0 && node_of_gpu_.at(gpu) == left.node ? 1 : 0;
            enough = enough && left.cpus + left.gpus == 0;
        }
        return enough;
    }

    bool settle(const std::string &name, Job job, const rig::Result &result) {
        const bool resuming = jobs_.contains(name) && jobs_.at(name).suspended;
        Ids free_cpus;
        Names free_gpus;
        for (const auto &[cpu, node] : node_of_cpu_)
            if (cpu_is_free(name, cpu))
                free_cpus.push_back(cpu);
        for (const auto &[gpu, node] : node_of_gpu_)
            if (gpu_is_free(name, gpu) && (!resuming || includes(job.gpus, {gpu})))
                free_gpus.push_back(gpu);
        rig::expect((result == CGP_OK) == covers(job, units(free_cpus), free_gpus),
                    "it must be placed exactly if enough is free: " + result.message);
        if (result != CGP_OK)
            return false;

        const Job before = job;
        const Placement placement = host_.get(name);
        job.cpus = adapter::array<uint32_t>(cgp_ids_parse, cgp_placement_cpus(placement.get()));
        rig::expect(!job.cpus.empty(), "it has nowhere to run");
        if (job.total(&Part::cpus) == 0)
            job.cpus.clear();
        job.gpus = accelerators_of(placement);
        const std::string text = name + " got " + text_of(placement);
        rig::expect(includes(free_cpus, job.cpus) && includes(free_gpus, job.gpus),
                    text + ", which is not free");
        rig::expect(
            job.cpus.size() == job.total(&Part::cpus) *
                                   (host_.rules.threads == CGP_THREADS_CORE ? threads_ : 1) &&
                job.gpus.size() == job.total(&Part::gpus) && covers(job, units(job.cpus), job.gpus),
            text + ", which is not what it asked for");
        if (includes(free_cpus, before.cpus) && covers(job, units(before.cpus), before.gpus))
            rig::expect(includes(before.cpus, job.cpus) && includes(before.gpus, job.gpus),
                        text + ", though what it had was enough");
        check_mems(job, placement, text);
        jobs_[name] = job;
        return true;
    }

    void check_mems(const Job &job, const Placement &placement, const std::string &text) const {
        const Ids mems =
            adapter::array<uint32_t>(cgp_ids_parse, cgp_placement_mems(placement.get()));
        rig::expect(!mems.empty(), text + ", and no memory");
        for (const Numa &node : nodes_) {
            const bool runs_here = std::any_of(job.cpus.begin(), job.cpus.end(), [&](uint32_t cpu) {
                return node_of_cpu_.at(cpu) == static_cast<int32_t>(node.id);
            });
            if (node.megabytes == 0 || runs_here)
                rig::expect(includes(mems, {node.id}) == (node.megabytes > 0),
                            text + ", with the wrong memory nodes");
        }
    }

    static constexpr uint32_t stride = 16; // between the threads of a core
    std::mt19937 random_;
    std::map<uint32_t, int32_t> node_of_cpu_;
    std::map<std::string, int32_t> node_of_gpu_;
    std::map<std::string, Job> jobs_;
    unsigned threads_;
    std::vector<Numa> nodes_;
    Machine machine_;
    Host host_;
};

} // namespace

TEST_CASE("in any history, a job gets what it asked for if that is free, and shares nothing") {
    size_t placed = 0;
    for (unsigned round = 0; round < 100; ++round) {
        INFO("seed " << Catch::getSeed() << ", round " << round);
        World world(Catch::getSeed() * 1000 + round);
        for (int step = 0; step < 100; ++step)
            placed += world.step() ? 1 : 0;
    }
    CHECK(placed > 1000);
}
