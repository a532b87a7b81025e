// Slurm: a node's pool is the set of partitions that it belongs to.
#include "mcfloat/drivers/answer.hpp"
#include "mcfloat/ranges.hpp"
#include "mcfloat/scan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <stdexcept>
#include <unordered_map>
#include <unordered_set>

namespace mcfloat {
namespace {

using Names = std::vector<std::string>;
using Members = std::unordered_set<std::string>;
using Nodes = std::unordered_map<std::string, Node>;

// The first KEY=value of the line. Free text, such as a node's Reason, comes after those we need.
std::string_view field(const Answer &answer, std::string_view key) {
    if (const auto value = cgp::assignment(answer.line(), key))
        return *value;
    answer.unreadable(fmt::format("it has no {}", key));
}

Names node_list(const Answer &answer, std::string_view text) {
    try {
        return expand_ranges(text == "(null)" ? "" : text);
    } catch (const std::invalid_argument &) {
        answer.unreadable("its list of nodes cannot be expanded");
    }
}

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> prefixes) {
    return std::ranges::any_of(prefixes,
                               [&](std::string_view prefix) { return text.starts_with(prefix); });
}

// From a state such as MIXED+DRAIN.
bool is_offline(std::string_view state) {
    const std::string_view base = take_until(state, '+');
    bool offline = base != "IDLE" && base != "MIXED" && base != "ALLOCATED";
    while (!offline && !state.empty())
        offline = starts_with_any(take_until(state, '+'), {"DRAIN", "FAIL", "INVALID_REG", "MAINT",
                                                           "NOT_RESPONDING", "REBOOT", "RESERVED"});
    return offline;
}

// These reasons say that more nodes would not start the job. An unknown reason counts as demand,
// because an empty partition brings out many different ones.
bool waits_for_room(std::string_view reason) {
    return !starts_with_any(reason,
                            {"Account", "Assoc", "BadConstraints", "BeginTime", "BurstBuffer",
                             "Dependency", "Invalid", "JobArrayTaskLimit", "JobHeld", "JobHold",
                             "Licenses", "Max", "PartitionDown", "PartitionInactive",
                             "PartitionTimeLimit", "QOS", "Reservation"}) &&
           reason.find("held") == std::string_view::npos;
}

bool names_any(std::string_view partitions, const Names &wanted) {
    while (!partitions.empty())
        if (std::ranges::count(wanted, take_until(partitions, ',')) > 0)
            return true;
    return false;
}

// The multicore and single-core partitions, each with all its nodes.
std::map<std::string, Members> read_partitions(const Runner &run, const Config &config) {
    std::map<std::string, Members> partitions;
    Answer answer(run, {"scontrol", "--all", "--oneliner", "show", "partitions"});
    while (answer.next()) {
        const std::string name(field(answer, "PartitionName"));
        if (!names_any(name, config.multicore_queues) &&
            !names_any(name, config.single_core_queues))
            continue;
        const Names nodes = node_list(answer, field(answer, "Nodes"));
        const Members &members = partitions[name] = Members(nodes.begin(), nodes.end());
        // This list is written back, so a name that was lost here would leave the partition.
        if (std::ssize(members) != answer.count(field(answer, "TotalNodes"), "TotalNodes"))
            answer.unreadable("TotalNodes does not match Nodes");
    }
    for (const auto *list : {&config.multicore_queues, &config.single_core_queues})
        for (const std::string &name : *list)
            if (!partitions.contains(name))
                throw std::runtime_error(
                    fmt::format("Slurm lists no partition {}: define it in slurm.conf or correct "
                                "the name; if it exists, the answer was cut short",
                                name));
    return partitions;
}

Nodes read_all_nodes(const Runner &run) {
    Nodes nodes;
    Answer answer(run, {"scontrol", "--all", "--oneliner", "show", "nodes"});
    while (answer.next()) {
        // A Reason or Comment may run over several lines.
        if (!nodes.empty() && !answer.line().starts_with("NodeName="))
            continue;
        Node node;
        node.name = field(answer, "NodeName");
        // CPUEfctv leaves out the CPUs set aside for the system.
        node.slots = answer.count(
            cgp::assignment(answer.line(), "CPUEfctv").value_or(field(answer, "CPUTot")), "CPUTot");
        const int64_t used = answer.count(field(answer, "CPUAlloc"), "CPUAlloc");
        node.free = std::max<int64_t>(0, node.slots - used);
        node.offline = is_offline(field(answer, "State"));
        nodes.emplace(node.name, node);
    }
    return nodes;
}

// Counts the running jobs into the nodes, and returns the number of multicore jobs that wait.
int64_t read_jobs(const Runner &run, const Config &config, Nodes &nodes) {
    // Sorted so that running jobs come last: the caller can tell from the nodes if they are
    // missing.
    Answer answer(run, {"squeue", "--all", "--local", "--array", "--states=PD,R,CF", "--sort=t",
                        "--format=%t|%P|%C|%N|%r"});
    if (!answer.next())
        answer.cut_short("it is empty");
    if (!answer.line().starts_with("ST|PARTITION|"))
        answer.unreadable("the heading is missing");

    int64_t waiting = 0;
    while (answer.next()) {
        std::string_view rest = answer.line();
        if (std::ranges::count(rest, '|') < 4)
            answer.unreadable("it has fewer than five fields");
        const std::string_view state = take_until(rest, '|');
        const bool multicore = names_any(take_until(rest, '|'), config.multicore_queues);
        const int64_t cpus = answer.count(take_until(rest, '|'), "CPUS");
        const std::string_view hosts = take_until(rest, '|');
        if (state == "PD") {
            waiting += multicore && waits_for_room(rest) ? 1 : 0;
            continue;
        }
        const Names names = node_list(answer, hosts);
        for (const std::string &name : names) {
            const auto found = nodes.find(name);
            if (found == nodes.end())
                continue;
            Node &node = found->second;
            ++(multicore ? node.multicore_jobs : node.single_jobs);
            node.single_slots += multicore ? 0 : std::max<int64_t>(1, cpus / std::ssize(names));
        }
    }
    return waiting;
}

// Jobs start and end between two commands, so only a wholesale mismatch counts.
bool jobs_are_missing(const Nodes &nodes) {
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

    std::vector<Node> read_nodes() override { return candidates_of(read_all_nodes(run_)); }

    Snapshot read_snapshot() override {
        for (int attempt = 0; attempt < 3; ++attempt) {
            Nodes nodes = read_all_nodes(run_);
            const int64_t waiting = read_jobs(run_, config_, nodes);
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
    std::vector<Node> candidates_of(const Nodes &nodes) const {
        const auto partitions = read_partitions(run_, config_);
        for (const auto &[partition, members] : partitions)
            for (const std::string &name : config_.candidates)
                if (!config_.allow_missing_candidates && members.contains(name) &&
                    !nodes.contains(name))
                    throw std::runtime_error(
                        fmt::format("the answer of `scontrol show nodes` is cut short: it lacks {} "
                                    "of partition {}; if Slurm hides it as a FUTURE or CLOUD node, "
                                    "set allow_missing_candidates",
                                    name, partition));

        std::vector<Node> candidates;
        for (const std::string &name : config_.candidates) {
            const auto found = nodes.find(name);
            if (found == nodes.end())
                continue;
            const auto memberships = [&](const Names &list) {
                return std::ranges::count_if(list, [&](const std::string &partition) {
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
            Members members = read_partitions(run_, config_).at(partition);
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
