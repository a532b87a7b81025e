#include "mcfloat/status.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace mcfloat {
namespace {

const char *pool_of(const Node &node) {
    if (node.dedicated)
        return "multicore";
    return node.torn ? "unsettled" : "single_core";
}

const char *destination(const Move &move) {
    return move.to == Move::To::multicore ? "multicore" : "single_core";
}

const char *condition_of(const Node &node, int64_t job_width) {
    if (node.offline)
        return "offline";
    if (node.free >= job_width)
        return "too few jobs";
    return node.free > 0 ? "draining" : "full";
}

std::string pool_table(const std::vector<Node> &nodes, int64_t job_width) {
    size_t width = 4;
    for (const Node &node : nodes)
        width = std::max(width, node.dedicated ? node.name.size() : 0);
    std::string rows;
    for (const Node &node : nodes)
        if (node.dedicated)
            rows += fmt::format("{:{}}  {:5}  {:4}  {:11}  {:9}  {}\n", node.name, width,
                                node.slots, node.free, node.single_jobs, node.multicore_jobs,
                                condition_of(node, job_width));
    return rows.empty() ? rows
                        : fmt::format("\n{:{}}  SLOTS  FREE  SINGLE-CORE  MULTICORE  CONDITION\n{}",
                                      "NODE", width, rows);
}

} // namespace

std::string status_text(const Policy &policy, const Survey &found) {
    const Counts &counts = found.plan.counts;
    const std::vector<Node> &nodes = found.snapshot.candidates;
    const std::optional<LastRun> &last = found.state.last_run;
    std::string text = fmt::format(
        "Candidates:      {} online with {} slots, {} offline\n"
        "Dedicated:       {}\n"
        "Draining:        {} (MAXDRAIN {})\n"
        "Free slots:      {} (MAXFREE {})\n"
        "Too few jobs:    {}, of which {} underpopulated\n"
        "Waiting jobs:    {}\n"
        "Limit to growth: {}\n"
        "Last run:        {}\n",
        counts.candidates, counts.slots, std::ssize(nodes) - counts.candidates, counts.dedicated,
        counts.draining_nodes, policy.maxdrain, counts.draining_slots, policy.maxfree,
        counts.too_few, counts.underpopulated, found.snapshot.waiting_jobs, found.plan.growth,
        last ? fmt::format("{} s ago", found.snapshot.time - last->time) : "none recorded");
    text += pool_table(nodes, policy.job_width);
    text += found.plan.moves.empty() ? "\nA run now would move no node.\n" : "\nA run now would:\n";
    for (const Move &move : found.plan.moves)
        text += fmt::format("  {} {}: {}\n", move.to == Move::To::multicore ? "add" : "return",
                            nodes[move.node].name, move.reason);
    return text;
}

std::string status_json(const Survey &found) {
    const std::optional<LastRun> &last = found.state.last_run;
    cgp::json::Writer out(cgp::json::Writer::Style::pretty);
    out.begin_object().member("version", 1).member("time", found.snapshot.time);
    out.member("last_run_time", last ? std::optional(last->time) : std::nullopt);
    write_counts(out, found.plan.counts);
    out.member("waiting_jobs", found.snapshot.waiting_jobs).key("nodes").begin_array();
    for (const Node &node : found.snapshot.candidates) {
        out.begin_object().member("name", node.name).member("pool", pool_of(node));
        out.member("offline", node.offline).member("slots", node.slots).member("free", node.free);
        out.member("single_core_jobs", node.single_jobs);
        out.member("multicore_jobs", node.multicore_jobs).end();
    }
    out.end().key("moves").begin_array();
    for (const Move &move : found.plan.moves) {
        out.begin_object().member("node", found.snapshot.candidates[move.node].name);
        out.member("to", destination(move)).member("reason", move.reason).end();
    }
    return out.end().end().str() + "\n";
}

} // namespace mcfloat
