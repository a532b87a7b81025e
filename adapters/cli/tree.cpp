#include "tree.hpp"

#include "system.hpp"
#include "text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <utility>

namespace cli {
namespace {

// A user's `run` under systemd is six deep.
constexpr unsigned deepest_job = 12;

// Jobs end while we look, and users may give their own groups any name or mode.
bool is_out_of_sight(const adapter::Failure &failure) {
    return failure.code() == CGP_E_GONE || failure.code() == CGP_E_INVALID ||
           failure.error_number() == EACCES;
}

// The deepest path comes first: that is the tree which somebody uses for limits.
void add_part(Job &job, Job part) {
    if (split(part.path, "/").size() > split(job.path, "/").size()) {
        std::swap(job.path, part.path);
        std::swap(job.root, part.root);
    }
    job.other_paths.push_back(part.path);
}

bool limits_memory(const Tree &tree, const Job &job) {
    const adapter::Group group = tree.open(job.path);
    return group && has_controllers(group.get(), CGP_CONTROLLER_MEMORY);
}

// Two in one tree are no parts of one run, but namesakes from two pid namespaces.
void join_split_runs(const Tree &tree, std::vector<Job> &sorted_jobs) {
    std::vector<Job> jobs;
    for (Job &job : sorted_jobs) {
        if (!jobs.empty() && job.scheduler == "run" && jobs.back().name() == job.name() &&
            !(limits_memory(tree, jobs.back()) && limits_memory(tree, job)))
            add_part(jobs.back(), std::move(job));
        else
            jobs.push_back(std::move(job));
    }
    sorted_jobs = std::move(jobs);
}

} // namespace

std::vector<int32_t> pids_or_none(cgp_group *group) {
    try {
        return adapter::array<int32_t>(cgp_group_pids, group, 0);
    } catch (const adapter::Failure &) {
        return {};
    }
}

bool has_controllers(cgp_group *group, uint32_t controllers) {
    for (uint32_t bit = 1; bit <= controllers; bit <<= 1U) {
        char *directory = nullptr;
        if ((controllers & bit) != 0 &&
            cgp_group_directory(group, bit, &directory, nullptr) != CGP_OK)
            return false;
        cgp_free(directory);
    }
    return true;
}

std::string cgroup_path(cgp_group *group) {
    for (uint32_t controller = CGP_CONTROLLER_MEMORY;; controller <<= 1U) {
        try {
            return adapter::text(cgp_group_cgroup_path, group, controller);
        } catch (const adapter::Failure &) {
            if (controller == CGP_CONTROLLER_UNIFIED)
                throw;
        }
    }
}

std::string Target::name() const {
    if (!job)
        return path;
    const std::string below = path_below(job->path, path).value_or("");
    return below.empty() ? job->name() : child_path(job->name(), below);
}

Tree::Tree(const std::string &root) : root_given_(!root.empty()) {
    auto options = adapter::options<cgp_context_options>();
    options.root = CGP_ROOT_PATH;
    options.path = root_given_ ? root.c_str() : "/";
    options.flags = CGP_CONTEXT_READ_ONLY | CGP_CONTEXT_SHARE_PEAKS;
    context_ = adapter::make<adapter::Context>(cgp_context_open, &options);
    root_ = adapter::make<adapter::Group>(cgp_context_root, context_.get());
    root_path_ = cgroup_path(root_.get());
}

adapter::Group Tree::open(const std::string &path) const {
    const auto below = path_below(root_path_, path);
    if (!below)
        return nullptr;
    if (below->empty())
        return adapter::make<adapter::Group>(cgp_context_root, context_.get());
    try {
        return adapter::make<adapter::Group>(cgp_group_open, root_.get(), below->c_str());
    } catch (const adapter::Failure &failure) {
        if (!is_out_of_sight(failure))
            throw;
        return nullptr;
    }
}

std::vector<std::string> Tree::children(const std::string &path) const {
    std::vector<std::string> names;
    try {
        if (const adapter::Group group = open(path))
            names = adapter::array<std::string, char *>(cgp_group_children, group.get());
    } catch (const adapter::Failure &failure) {
        if (!is_out_of_sight(failure))
            throw;
    }
    std::sort(names.begin(), names.end(), comes_before);
    return names;
}

// People know a job by its number, which a directory named by its SLUID does not give.
Job Tree::with_number(Job job) const {
    const adapter::Group group =
        job.scheduler == "slurm" && !whole_number(job.id) ? open(job.path) : nullptr;
    for (const int32_t pid : group ? pids_or_none(group.get()) : std::vector<int32_t>())
        if (const auto number = stepd_job(pid)) {
            job.alias = std::exchange(job.id, *number);
            break;
        }
    return job;
}

std::optional<Job> Tree::job_holding(const std::string &path) const {
    const auto job = job_at(path, root_given_ ? root_path_ : "");
    return job ? std::optional(with_number(*job)) : std::nullopt;
}

void Tree::collect(const std::string &path, unsigned depth, std::vector<Job> &jobs) const {
    for (const std::string &name : children(path)) {
        const std::string child = child_path(path, name);
        if (const auto job = job_holding(child))
            jobs.push_back(*job);
        else if (depth < deepest_job && (!root_given_ || leads_to_jobs(child)))
            collect(child, depth + 1, jobs);
    }
}

std::vector<Job> Tree::jobs() const {
    std::vector<Job> jobs;
    collect(root_path_, 0, jobs);
    std::stable_sort(jobs.begin(), jobs.end(), [](const Job &one, const Job &other) {
        return comes_before(one.name(), other.name());
    });
    if (cgp_context_hierarchy(context_.get()) != CGP_HIERARCHY_V2)
        join_split_runs(*this, jobs);
    return jobs;
}

Target Tree::find(const std::string &name) const {
    if (name.starts_with('/')) {
        const std::string path = Tree(name).root_path();
        if (!path_below(root_path_, path))
            fail(fmt::format("{} is not below --root {}", name, root_path_));
        return {job_holding(path), path};
    }

    const std::string job_name = name.substr(0, name.find('/'));
    std::vector<Job> found = jobs();
    std::erase_if(found, [&](const Job &job) { return !is_named(job, job_name); });
    if (found.empty())
        throw adapter::Failure(
            CGP_E_GONE, fmt::format("no job {} on this node; 'cgplugin ls' lists them", job_name));
    if (found.size() > 1) {
        std::vector<std::string> choices;
        choices.reserve(found.size());
        for (const Job &job : found)
            choices.push_back(fmt::format("{} ({})", job.name(), job.path));
        fail(fmt::format("{} could be {}; give the scheduler or the path", job_name,
                         join(choices, " or ")));
    }
    std::string path = found.front().path;
    for (const std::string &part : split(name.substr(job_name.size()), "/"))
        path = child_path(path, part);
    return {found.front(), path};
}

std::optional<Target> Tree::holder_of(int32_t pid) const {
    std::optional<Target> target;
    for (std::string path : process_cgroups(pid)) {
        // The library's hidden leaf is no group of its own.
        if (path.ends_with("/_procs"))
            path.erase(path.rfind('/'));
        const auto job = job_holding(path);
        if (job && !target)
            target = Target{job, path};
        else if (job && job->name() == target->job->name() && job->path != target->job->path)
            target->job->other_paths.push_back(job->path);
    }
    return target;
}

} // namespace cli
