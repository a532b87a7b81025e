#include "mcfloat/drivers/slurm_answers.hpp"

#include "mcfloat/ranges.hpp"
#include "mcfloat/scan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

namespace mcfloat::slurm {
namespace {

// The first KEY=value of the line. Free text, such as a node's Reason, comes after those we need.
std::optional<std::string_view> find_field(std::string_view line, std::string_view key) {
    while (!line.empty()) {
        std::string_view word = take_until(line, ' ');
        if (word.starts_with(key) && take_until(word, '=') == key)
            return word;
    }
    return std::nullopt;
}

std::string_view field(const Answer &answer, std::string_view key) {
    if (const auto value = find_field(answer.line(), key))
        return *value;
    answer.unreadable(fmt::format("it has no {}", key));
}

std::vector<std::string> node_list(const Answer &answer, std::string_view text) {
    try {
        return expand_ranges(text == "(null)" ? "" : text);
    } catch (const std::invalid_argument &) {
        answer.unreadable("its list of nodes cannot be expanded");
    }
}

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> prefixes) {
    return std::any_of(prefixes.begin(), prefixes.end(),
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

bool names_any(std::string_view partitions, const std::vector<std::string> &wanted) {
    while (!partitions.empty())
        if (std::count(wanted.begin(), wanted.end(), take_until(partitions, ',')) > 0)
            return true;
    return false;
}

} // namespace

std::map<std::string, Members> read_partitions(const Runner &run, const Config &config) {
    std::map<std::string, Members> partitions;
    Answer answer(run, {"scontrol", "--all", "--oneliner", "show", "partitions"});
    while (answer.next()) {
        const std::string name(field(answer, "PartitionName"));
        if (!names_any(name, config.multicore_queues) &&
            !names_any(name, config.single_core_queues))
            continue;
        const std::vector<std::string> nodes = node_list(answer, field(answer, "Nodes"));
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

Nodes read_nodes(const Runner &run) {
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
            find_field(answer.line(), "CPUEfctv").value_or(field(answer, "CPUTot")), "CPUTot");
        const int64_t used = answer.count(field(answer, "CPUAlloc"), "CPUAlloc");
        node.free = std::max<int64_t>(0, node.slots - used);
        node.offline = is_offline(field(answer, "State"));
        nodes.emplace(node.name, node);
    }
    return nodes;
}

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
        if (std::count(rest.begin(), rest.end(), '|') < 4)
            answer.unreadable("it has fewer than five fields");
        const std::string_view state = take_until(rest, '|');
        const bool multicore = names_any(take_until(rest, '|'), config.multicore_queues);
        const int64_t cpus = answer.count(take_until(rest, '|'), "CPUS");
        const std::string_view hosts = take_until(rest, '|');
        if (state == "PD") {
            waiting += multicore && waits_for_room(rest) ? 1 : 0;
            continue;
        }
        const std::vector<std::string> names = node_list(answer, hosts);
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

} // namespace mcfloat::slurm
