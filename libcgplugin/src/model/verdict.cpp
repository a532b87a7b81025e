#include "model/verdict.hpp"

#include "model/size.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace cgp {
namespace {

std::string describe(const Evidence::Hit &hit) {
    const std::string limit = hit.limit == CGP_UNLIMITED
                                  ? "memory limit"
                                  : fmt::format("memory limit of {}", format_size(hit.limit));
    if (hit.code == CGP_VERDICT_OOM_LIMIT)
        return fmt::format("the job's {}", limit);
    return fmt::format("the {} of {}{}", limit,
                       hit.code == CGP_VERDICT_OOM_ANCESTOR ? "the enclosing group"
                                                            : "a group inside the job",
                       hit.group.empty() ? "" : " " + hit.group);
}

Verdict judge_kills(const Evidence &evidence) {
    const std::string killed = evidence.kills == 1
                                   ? "A process was killed"
                                   : fmt::format("{} processes were killed", evidence.kills);
    if (evidence.hits.empty())
        return {CGP_VERDICT_OOM_NODE,
                killed + " because the node ran out of memory, not at a limit of the job's: run it "
                         "again, and tell the administrator."};

    const Evidence::Hit &hit = evidence.hits.front();
    const auto rival = std::find_if(evidence.hits.begin(), evidence.hits.end(),
                                    [&](const auto &other) { return other.code != hit.code; });
    std::string doubt = evidence.node_suspected ? " or because the node ran out" : "";
    if (evidence.inferred && rival != evidence.hits.end())
        doubt.insert(0, " or at " + describe(*rival));
    const bool certain = doubt.empty();
    if (!certain)
        doubt += " (this cgroup version cannot tell which)";
    return {hit.code,
            fmt::format("{} for lack of memory at {}{}: request more memory, or use less.", killed,
                        describe(hit), doubt),
            hit.group, certain};
}

} // namespace

Verdict judge(const Evidence &evidence) {
    if (evidence.kills > 0)
        return judge_kills(evidence);
    constexpr const char *advice = "start fewer processes and threads, or ask for a higher limit.";
    if (evidence.forks_refused > 0)
        return {CGP_VERDICT_PIDS_LIMIT,
                fmt::format("The limit on processes refused {} fork{}: {}", evidence.forks_refused,
                            evidence.forks_refused == 1 ? "" : "s", advice)};
    if (evidence.forks_refused_above > 0)
        return {CGP_VERDICT_PIDS_LIMIT,
                fmt::format("An enclosing group's limit on processes refused a fork, here or in "
                            "another part of it (this kernel cannot tell which): {}",
                            advice),
                "", false};
    if (evidence.kills_uncounted)
        return {CGP_VERDICT_OK,
                "No limit is known to have hit the job, but without the memory controller a kill "
                "for memory would not show.",
                "", false};
    return {CGP_VERDICT_OK, "No process was killed for memory, and no fork was refused."};
}

const char *verdict_name(uint32_t code) {
    static constexpr std::array names{"ok",       "oom_limit", "oom_ancestor", "oom_descendant",
                                      "oom_node", "pids_limit"};
    return code < names.size() ? names.at(code) : "";
}

} // namespace cgp
