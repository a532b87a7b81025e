// Slurm: a node's pool is the set of partitions that it belongs to.
#include "mcfloat/drivers/slurm_answers.hpp"
#include "mcfloat/ranges.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

namespace mcfloat {
namespace {

using Names = std::vector<std::string>;

// Jobs start and end between two commands, so only a wholesale mismatch counts.
bool jobs_are_missing(const slurm::Nodes &nodes) {
    size_t busy = 0;
    size_t unexplained = 0;
    for (const auto &[name, node] : nodes) {
        if (node.offline || node.free == node.slots)
            continue;
        ++busy;
        unexplained += node.single_jobs + node.multicore_jobs == 0 ? 1 : 0;
    }
    return unexplained > busy / 2;
}

class SlurmDriver : public Driver {
public:
    SlurmDriver(const Config &config, Runner run) : config_(config), run_(std::move(run)) {}

    std::vector<Node> read_nodes() override { return candidates_of(slurm::read_nodes(run_)); }

    Snapshot read_snapshot() override {
        for (int attempt = 0; attempt < 3; ++attempt) {
            slurm::Nodes nodes = slurm::read_nodes(run_);
            const int64_t waiting = slurm::read_jobs(run_, config_, nodes);
            if (!jobs_are_missing(nodes))
                return {0, candidates_of(nodes), waiting};
        }
        throw std::runtime_error("the answer of `squeue` is cut short: it has no job for most of "
                                 "the busy nodes; with PrivateData=jobs, run as root or SlurmUser");
    }

    void apply(const Moves &moves) override {
        edit(config_.multicore_queues, moves.to_multicore, {});
        edit(config_.single_core_queues, moves.to_single_core, moves.to_multicore);
        edit(config_.multicore_queues, {}, moves.to_single_core);
    }

private:
    std::vector<Node> candidates_of(const slurm::Nodes &nodes) const {
        const auto partitions = slurm::read_partitions(run_, config_);
        for (const auto &[partition, members] : partitions)
            for (const std::string &name : config_.candidates)
                if (!config_.allow_missing_candidates && members.contains(name) &&
                    !nodes.contains(name))
                    throw std::runtime_error(
                        fmt::format("the answer of `scontrol show nodes` is cut short: it lacks {} "
                                    "of partition "
                                    "{}; if Slurm hides it as a FUTURE or CLOUD node, set "
                                    "allow_missing_candidates",
                                    name, partition));

        std::vector<Node> candidates;
        for (const std::string &name : config_.candidates) {
            const auto found = nodes.find(name);
            if (found == nodes.end())
                continue;
            const auto memberships = [&](const Names &list) {
                return std::count_if(list.begin(), list.end(), [&](const std::string &partition) {
                    return partitions.at(partition).contains(name);
                });
            };
            const auto multicore = memberships(config_.multicore_queues);
            const auto single_core = memberships(config_.single_core_queues);
            Node &node = candidates.emplace_back(found->second);
            node.dedicated = multicore > 0 && single_core == 0;
            node.torn = node.dedicated
                            ? multicore < std::ssize(config_.multicore_queues)
                            : multicore > 0 || single_core < std::ssize(config_.single_core_queues);
        }
        return candidates;
    }

    // Slurm 22.05 can only replace a partition's whole list. Reading it just before each write
    // keeps what an administrator has changed since the snapshot.
    void edit(const Names &partitions, const Names &add, const Names &remove) const {
        if (add.empty() && remove.empty())
            return;
        for (const std::string &partition : partitions) {
            slurm::Members members = slurm::read_partitions(run_, config_).at(partition);
            size_t changes = 0;
            for (const std::string &name : add)
                changes += members.insert(name).second ? 1 : 0;
            for (const std::string &name : remove)
                changes += members.erase(name);
            if (changes > 0)
                run_({"scontrol", "update", "PartitionName=" + partition,
                      "Nodes=" + compress_ranges({members.begin(), members.end()})});
        }
    }

    const Config &config_;
    Runner run_;
};

} // namespace

std::unique_ptr<Driver> make_slurm_driver(const Config &config, Runner run) {
    return std::make_unique<SlurmDriver>(config, std::move(run));
}

} // namespace mcfloat
