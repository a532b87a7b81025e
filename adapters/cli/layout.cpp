#include "layout.hpp"

#include "text.hpp"

#include <algorithm>
#include <span>

namespace cli {
namespace {

constexpr std::string_view run_prefix = "cgplugin-run-";

using Names = std::span<const std::string>;

// A layout, matched against the first components of a path.
struct Match {
    const char *scheduler;
    std::string id;
    size_t root_length;
    size_t job_length;
};

bool is_digit(char letter) {
    return letter >= '0' && letter <= '9';
}

std::optional<std::string> number_after(std::string_view prefix, std::string_view name) {
    if (!name.starts_with(prefix) || !whole_number(name.substr(prefix.size())))
        return std::nullopt;
    return std::string(name.substr(prefix.size()));
}

// [NODE_]slurmstepd.scope/job_ID
std::optional<Match> slurm_v2(Names names) {
    if (names.size() < 2 ||
        (names[0] != "slurmstepd.scope" && !names[0].ends_with("_slurmstepd.scope")))
        return std::nullopt;
    const auto id = is_sluid(names[1]) ? names[1] : number_after("job_", names[1]);
    return id ? std::optional(Match{"slurm", *id, 1, 2}) : std::nullopt;
}

// slurm[_NODE]/uid_UID/job_ID
std::optional<Match> slurm_v1(Names names) {
    if (names.size() < 3 || (names[0] != "slurm" && !names[0].starts_with("slurm_")) ||
        !number_after("uid_", names[1]))
        return std::nullopt;
    const auto id = number_after("job_", names[2]);
    return id ? std::optional(Match{"slurm", *id, 1, 3}) : std::nullopt;
}

// PREFIX.service/jobid/JOBID. A user's own service manager is no PBS, whatever it holds.
std::optional<Match> pbs(Names names) {
    if (names.size() < 3 || !names[0].ends_with(".service") || names[0].starts_with("user@") ||
        names[1] != "jobid" || !is_digit(names[2].front()))
        return std::nullopt;
    return Match{"pbs", names[2], 1, 3};
}

std::optional<Match> made_by_create(Names names) {
    if (names.size() < 2 || (names[0] != own_unit && "/" + names[0] != own_path) ||
        names[1] == supervisor_leaf || names[1].starts_with(run_prefix))
        return std::nullopt;
    return Match{"manual", names[1], 1, 2};
}

std::string path_of(Names names) {
    return "/" + join({names.begin(), names.end()}, "/");
}

std::optional<Job> job_in_known_layout(Names names) {
    // Only root can make a cgroup directly below a slice, so no user can pose as a scheduler.
    size_t slices = 0;
    while (slices < names.size() && names[slices].ends_with(".slice"))
        ++slices;
    for (const auto layout : {slurm_v2, slurm_v1, made_by_create, pbs})
        if (const auto match = layout(names.subspan(slices)))
            return Job{match->scheduler, match->id,
                       path_of(names.first(slices + match->root_length)),
                       path_of(names.first(slices + match->job_length))};

    // `run` works wherever its caller may.
    for (size_t at = 0; at < names.size(); ++at)
        if (names[at].starts_with(run_prefix) && is_digit(names[at][run_prefix.size()]))
            return Job{"run", names[at].substr(run_prefix.size()), path_of(names.first(at)),
                       path_of(names.first(at + 1))};
    return std::nullopt;
}

// What lives beside jobs: the library's leaf, Slurm's daemons, and systemd's units.
bool is_infrastructure(const std::string &parent, const std::string &name) {
    if (name == "system" || name == "slurmd")
        return leads_to_jobs(parent) && parent.find("slurm") != std::string::npos;
    const bool user_manager = parent.substr(parent.rfind('/') + 1).starts_with("user@");
    if (parent == "/" || parent.ends_with(".slice") || user_manager)
        for (const char *unit : {".slice", ".service", ".scope", ".mount", ".socket", ".swap"})
            if (name.ends_with(unit))
                return true;
    return name == supervisor_leaf;
}

} // namespace

bool is_named(const Job &job, std::string_view name) {
    if (name == job.id)
        return true;
    if (name.starts_with(job.scheduler + ":"))
        name.remove_prefix(job.scheduler.size() + 1);
    return name == job.id || (!name.empty() && name == job.alias) ||
           (job.scheduler == "pbs" && name == job.id.substr(0, job.id.find('.')));
}

bool leads_to_jobs(std::string_view path) {
    const std::string here(path);
    if (job_in_known_layout(split(here, "/")))
        return false;
    for (const char *rest : {"/slurmstepd.scope/job_1", "/job_1", "/uid_0/job_1", "/jobid/1", "/1"})
        if (job_in_known_layout(split(here + rest, "/")))
            return true;
    return false;
}

std::optional<Job> job_at(std::string_view path, std::string_view root) {
    const auto names = split(path, "/");
    auto job = job_in_known_layout(names);
    if (root.empty())
        return job;

    const auto below = path_below(root, path);
    if (!below || below->empty())
        return std::nullopt;
    const Names root_names = Names(names).first(split(root, "/").size());
    const std::string &name = names[root_names.size()];
    const std::string child = child_path(path_of(root_names), name);
    if (leads_to_jobs(child) || (job && job->path == child))
        return job;
    if (is_infrastructure(path_of(root_names), name))
        return std::nullopt;
    return Job{"manual", name, path_of(root_names), child};
}

std::optional<std::string> path_below(std::string_view ancestor, std::string_view path) {
    const auto above = split(ancestor, "/");
    const auto names = split(path, "/");
    const auto [unmatched, rest] =
        std::mismatch(above.begin(), above.end(), names.begin(), names.end());
    if (unmatched != above.end())
        return std::nullopt;
    return join({rest, names.end()}, "/");
}

std::string parent_path(const std::string &path) {
    return path.substr(0, std::max<size_t>(path.rfind('/'), 1));
}

std::string child_path(const std::string &parent, const std::string &name) {
    return parent.ends_with('/') ? parent + name : parent + "/" + name;
}

bool is_sluid(std::string_view name) {
    return name.size() == 14 && name.front() == 's' &&
           std::all_of(name.begin() + 1, name.end(), [](char letter) {
               return is_digit(letter) || (letter >= 'A' && letter <= 'Z');
           });
}

std::string run_group_name(int pid, unsigned attempt) {
    return std::string(run_prefix) + std::to_string(pid) +
           (attempt == 0 ? "" : "-" + std::to_string(attempt));
}

std::optional<std::string> job_in_stepd_title(std::string_view title) {
    return number_after("slurmstepd: [", title.substr(0, title.find('.')));
}

} // namespace cli
