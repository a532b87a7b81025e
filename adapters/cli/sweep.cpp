#include "access.hpp"
#include "base/deadline.hpp"
#include "base/files.hpp"
#include "commands.hpp"
#include "keep_list.hpp"
#include "reading.hpp"

#include <map>

namespace cli {
namespace {

struct Result {
    Job job;
    uint32_t code;
    std::string message;
};

KeepList read_keep_list(const Arguments &arguments) {
    KeepList list;
    for (const std::string &text : arguments.keep)
        list.add(text);
    if (const std::string &file = arguments.keep_file; !file.empty())
        list.add(cgp::plain_text(
            cgp::read_input(file == "-" ? "/dev/stdin" : file, size_t{16} << 20U), file));
    // A query of the scheduler that fails prints nothing, just as one on an idle node does.
    if (list.empty() && !arguments.keep_none)
        fail("the list of jobs to keep is empty; name them with --keep or --keep-from, and add "
             "--keep-none if there may be none");
    if (!arguments.scheduler.empty())
        list.resolve(scheduler_named(arguments.scheduler));
    return list;
}

bool is_swept(const Job &job, const Arguments &arguments) {
    if (!arguments.scheduler.empty())
        return job.scheduler == arguments.scheduler;
    return arguments.root.empty() ? job.root == default_root()
                                  : &scheduler_of(job) != &run_scheduler();
}

// The orphans by their parent. Slurm on v1 has a parent for each user.
std::map<std::string, std::vector<Job>> find_orphans(const Tree &tree, const Arguments &arguments,
                                                     KeepList keep) {
    std::vector<Job> jobs = tree.jobs();
    std::erase_if(jobs, [&](const Job &job) { return !is_swept(job, arguments); });
    std::map<std::string, std::vector<Job>> orphans;
    if (arguments.scheduler.empty() && !jobs.empty())
        keep.resolve(scheduler_of(jobs.front()));
    for (const Job &job : jobs) {
        if (job.scheduler != jobs.front().scheduler)
            fail(fmt::format("{} holds the jobs of both {} and {}; choose with --scheduler",
                             arguments.root, jobs.front().scheduler, job.scheduler));
        // Several slurmds may share a host, and a list is usually that of one.
        if (job.root != jobs.front().root)
            fail(fmt::format("there are such jobs in both {} and {}; choose with --root",
                             jobs.front().root, job.root));
        if (!keep.holds(job))
            orphans[std::string(cgp::parent_of(job.path))].push_back(job);
    }
    return orphans;
}

void sweep_parent(const Tree &tree, const std::string &parent, const std::vector<Job> &orphans,
                  cgp_sweep_options options, std::vector<Result> &results) {
    const auto orphan_named = [&](const std::string &name) {
        return std::ranges::find(orphans, cgp::join(parent, name), &Job::path);
    };
    // Whatever is no orphan counts as live, be it a job or not.
    const std::vector<std::string> children = tree.children(parent);
    if (children.empty())
        return;
    std::vector<const char *> live;
    for (const std::string &name : children)
        if (orphan_named(name) == orphans.end())
            live.push_back(name.c_str());
    live.push_back(nullptr);
    options.live = live.data();

    const Access access = (options.flags & CGP_SWEEP_DRY_RUN) != 0
                              ? Access{nullptr, tree.open(parent)}
                              : open_to_change({orphans.front(), parent});
    const auto sweep = make<Sweep>(cgp_group_sweep, access.group.get(), &options);
    for (size_t at = 0; at < cgp_sweep_count(sweep.get()); ++at)
        if (const auto job = orphan_named(cgp_sweep_name(sweep.get(), at)); job != orphans.end())
            results.push_back(
                {*job, cgp_sweep_result(sweep.get(), at), cgp_sweep_message(sweep.get(), at)});
}

const char *result_name(uint32_t code, bool dry_run) {
    switch (code) {
    case CGP_SWEPT_REMOVED:
        return dry_run ? "would_remove" : "removed";
    case CGP_SWEPT_YOUNG:
        return "too_young";
    case CGP_SWEPT_STUCK:
        return "stuck";
    default:
        return "failed";
    }
}

bool went_wrong(const Result &result) {
    return result.code != CGP_SWEPT_REMOVED && result.code != CGP_SWEPT_YOUNG;
}

void print_results(const std::vector<Result> &results, const Arguments &arguments) {
    auto out = json_document();
    out.member("dry_run", arguments.dry_run).key("orphans").begin_array();
    std::vector<Row> rows;
    for (const Result &result : results) {
        const char *name = result_name(result.code, arguments.dry_run);
        write_identity(out.begin_object(), {result.job, result.job.path});
        out.member("result", name).member("message", result.message).end();
        rows.push_back(
            {{result.job.name()},
             {join(split(name, "_"), " ") + (went_wrong(result) ? ": " + result.message : ""),
              went_wrong(result) ? Style::bad : Style::plain}});
    }
    if (arguments.json)
        print(finish(out.end()));
    else
        print_lines(table_lines(rows, "ll"));
}

} // namespace

int sweep_command(const Arguments &arguments) {
    auto options = adapter::options<cgp_sweep_options>();
    options.listed_usec = cgp_clock_usec();
    options.flags = arguments.dry_run ? CGP_SWEEP_DRY_RUN : 0;
    options.grace_ms = static_cast<uint32_t>(arguments.grace_seconds * 1000);

    KeepList keep = read_keep_list(arguments);
    const Tree tree(arguments.root);
    const auto orphans_by_parent = find_orphans(tree, arguments, std::move(keep));
    std::vector<Result> results;
    const cgp::Deadline deadline(arguments.timeout_ms());
    for (const auto &[parent, orphans] : orphans_by_parent) {
        options.timeout_ms = std::max(deadline.remaining_ms(), 1);
        try {
            sweep_parent(tree, parent, orphans, options, results);
        } catch (const cgp::Error &failure) {
            // If the parent has gone meanwhile, so have its orphans.
            if (!failure.gone())
                for (const Job &job : orphans)
                    results.push_back({job, CGP_SWEPT_FAILED, failure.what()});
        }
    }
    print_results(results, arguments);
    return std::ranges::any_of(results, went_wrong) ? exit_failure : 0;
}

} // namespace cli
