#include "tree.hpp"

#include "system.hpp"

#include <utility>

namespace cli {
namespace {

// A user's `run` under systemd is six deep.
constexpr unsigned deepest_job = 12;

// The deepest path comes first: that is the tree which somebody uses for limits.
void add_part(Job &job, Job part) {
    if (split(part.path, "/").size() > split(job.path, "/").size()) {
        std::swap(job.path, part.path);
        std::swap(job.root, part.root);
    }
    job.other_paths.push_back(part.path);
}

bool limits_memory(const Tree &tree, const Job &job) {
    const Group group = tree.open(job.path);
    return group && has_controllers(group.get(), CGP_CONTROLLER_MEMORY);
}

// Two of one name in one hierarchy are separate runs, from different pid namespaces.
void join_split_runs(const Tree &tree, std::vector<Job> &sorted_jobs) {
    std::vector<Job> jobs;
    for (Job &job : sorted_jobs) {
        if (!jobs.empty() && &scheduler_of(job) == &run_scheduler() &&
            jobs.back().name() == job.name() &&
            !(limits_memory(tree, jobs.back()) && limits_memory(tree, job)))
            add_part(jobs.back(), std::move(job));
        else
            jobs.push_back(std::move(job));
    }
    sorted_jobs = std::move(jobs);
}

struct Match {
    Job job;
    std::string step;
};

std::vector<Match> jobs_named(const std::vector<Job> &jobs, const std::string &name) {
    std::vector<Match> found;
    for (const Job &job : jobs)
        if (is_named(job, name))
            found.push_back({job});
    if (!found.empty())
        return found;
    for (const Scheduler *scheduler : schedulers()) {
        // Reading a name may ask the scheduler, which need not be installed.
        if (std::ranges::count(jobs, scheduler->name(), &Job::scheduler) == 0)
            continue;
        const std::string prefix = scheduler->name() + ":";
        const auto meant =
            scheduler->read_name(name.substr(name.starts_with(prefix) ? prefix.size() : 0));
        for (const Job &job : jobs)
            if (meant && job.scheduler == scheduler->name() && is_named(job, meant->job_id))
                found.push_back({job, meant->step});
    }
    return found;
}

} // namespace

std::string Target::name() const {
    return job ? cgp::join(job->name(), cgp::below(path, job->path)) : path;
}

std::vector<Target> Target::parts() const {
    std::vector<Target> all{*this};
    if (job && job->path == path)
        for (const std::string &other : job->other_paths)
            all.push_back({job_at(other), other});
    return all;
}

Tree::Tree(const std::string &root, uint32_t controllers, uint32_t descriptor_budget)
    : CgroupTree(root.empty() ? "/" : root, CGP_CONTEXT_READ_ONLY | CGP_CONTEXT_SHARE_PEAKS,
                 controllers, descriptor_budget),
      root_given_(!root.empty()) {}

std::optional<Job> Tree::job_holding(const std::string &path) const {
    auto job = job_at(path, root_given_ ? root_path() : "");
    if (job)
        scheduler_of(*job).identify(*this, *job);
    return job;
}

void Tree::collect(const std::string &path, unsigned depth, std::vector<Job> &jobs) const {
    for (const std::string &name : children(path)) {
        const std::string child = cgp::join(path, name);
        if (auto job = job_holding(child))
            jobs.push_back(std::move(*job));
        else if (depth < deepest_job && (!root_given_ || leads_to_jobs(child)))
            collect(child, depth + 1, jobs);
    }
}

std::vector<Job> Tree::jobs() const {
    std::vector<Job> jobs;
    collect(root_path(), 0, jobs);
    const auto precedes = [](const Job &one, const Job &other) {
        return one.scheduler != other.scheduler ? one.scheduler < other.scheduler
                                                : comes_before(one.id, other.id);
    };
    // Those of one parent come in order.
    if (!std::ranges::is_sorted(jobs, precedes))
        std::ranges::stable_sort(jobs, precedes);
    if (!is_v2())
        join_split_runs(*this, jobs);
    return jobs;
}

Target Tree::find(const std::string &name) const {
    if (name.starts_with('/')) {
        const std::string path = Tree(name).root_path();
        if (!cgp::within(path, root_path()))
            fail(fmt::format("{} is not below --root {}", name, root_path()));
        return {job_holding(path), path};
    }

    const std::string job_name = name.substr(0, name.find('/'));
    const std::vector<Match> found = jobs_named(jobs(), job_name);
    if (found.empty())
        throw cgp::Error(CGP_E_GONE,
                         fmt::format("no job {} on this node; 'cgplugin ls' lists them", job_name));
    if (found.size() > 1) {
        std::vector<std::string> choices;
        choices.reserve(found.size());
        for (const auto &[job, step] : found)
            choices.push_back(fmt::format("{} ({})", job.name(), job.path));
        fail(fmt::format("{} could be {}; give the scheduler or the path", job_name,
                         join(choices, " or ")));
    }
    const auto &[job, step] = found.front();
    std::string path = step.empty() ? job.path : scheduler_of(job).step_path(*this, job, step);
    for (const std::string &part : split(name.substr(job_name.size()), "/"))
        path = cgp::join(path, part);
    return {job, path};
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
