// Slurm's jobs, under its own cgroup plugins or ours.
#include "common/proc.hpp"
#include "common/schedulers/gpu_variables.hpp"
#include "common/schedulers/slurmstepd.hpp"
#include "common/schedulers/table.hpp"
#include "common/slurm_verdict.hpp"
#include "common/text.hpp"

#include <boost/filesystem/operations.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <tuple>
#include <utility>

namespace adapter {
namespace {

using namespace std::chrono_literals;

constexpr size_t max_answer_bytes = size_t{1} << 20U;

struct Step {
    StepName name;
    int32_t stepd;
    std::string path; // of its processes and limits

    bool is_extern() const { return name.step == "extern"; }
    // The others may have only some of the job's GPUs.
    bool has_whole_job() const { return name.step == "batch" || name.step == "interactive"; }
};

// On v2 a step's group has two children, "slurm" for slurmstepd and "user" for the rest.
std::string path_of_step(const CgroupTree &tree, const Job &job, const std::string &step) {
    return fmt::format("{}/step_{}{}", job.path, step, tree.is_v2() ? "/user" : "");
}

// Those that have a slurmstepd. The one that will last longest comes first.
std::vector<Step> steps_of(const CgroupTree &tree, const Job &job) {
    std::vector<Step> steps;
    for (const int32_t pid : tree.pids(job.path))
        // Until it executes its program, a task looks like the slurmstepd that forked it.
        if (const auto name = stepd_step(pid); name && !stepd_step(process_parent(pid)))
            steps.push_back({*name, pid, path_of_step(tree, job, name->step)});
    std::ranges::sort(steps, {}, [](const Step &step) {
        return std::tuple(!step.is_extern(), !step.has_whole_job(),
                          cgp::whole_number(step.name.step));
    });
    return steps;
}

// The processes at `path` that the step's slurmstepd started, and gave their environment.
std::vector<int32_t> tasks_of(const CgroupTree &tree, const Step &step, const std::string &path) {
    std::vector<int32_t> pids = tree.pids(path);
    std::erase_if(pids, [&](int32_t pid) {
        return process_parent(pid) != step.stepd || process_name(pid) == "slurmstepd";
    });
    return pids;
}

// Slurm kills, and accounts for, the task groups that it has made. "task_special" comes last.
std::string first_task_group(const CgroupTree &tree, const Step &step) {
    for (const std::string &name : tree.children(step.path))
        if (name.starts_with("task_"))
            return cgp::join(step.path, name);
    return step.path;
}

// Slurm keeps a job's variables nowhere but in its tasks, and gives the extern step none.
Variables login_variables(const CgroupTree &tree, const std::vector<Step> &steps) {
    const auto source = std::ranges::find_if_not(steps, &Step::is_extern);
    if (source == steps.end())
        return {};
    const bool joined = source == steps.begin();
    const auto tasks =
        tasks_of(tree, *source, joined ? first_task_group(tree, *source) : source->path);
    // Several steps or tasks may each have other GPUs, and the login has them all.
    const bool only_task = tasks.size() == 1 && source + 1 == steps.end();
    if (tasks.empty() || !(joined || source->has_whole_job() || only_task))
        return {};
    return gpu_variables(process_file(tasks.front(), "environ"), '\0');
}

// Since 26.05 Slurm names a job's directory by its SLUID: "s" and 13 digits of base 32.
bool is_sluid(std::string_view name) {
    return name.size() == 14 && name.front() == 's' &&
           name.find_first_not_of("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ", 1) == std::string::npos;
}

// "20_5" is a task of an array, and "20+1" a component of a heterogeneous job.
bool is_compound_id(std::string_view id) {
    const size_t sign = id.find_first_of("_+");
    return sign != std::string_view::npos && cgp::whole_number(id.substr(0, sign)) &&
           cgp::whole_number(id.substr(sign + 1));
}

// The numbers of the jobs that squeue knows, by their compound ids. The node does not know them,
// except from environments that users can write.
Variables numbers_of(const std::vector<std::string> &compound_ids) {
    if (compound_ids.empty())
        return {};
    const std::string ids = join(compound_ids, ",");
    const cgp::Completion squeue = cgp::run_program(
        {{"squeue", "--noheader", "--all", "--states=all", "--format=%i %A", "--jobs", ids},
         60s,
         max_answer_bytes});
    if (squeue.status != 0 && squeue.errors.find("Invalid job id") == std::string::npos)
        throw cgp::Error(CGP_E_EXEC,
                         fmt::format("cannot ask squeue for the number of job {}: {}",
                                     cgp::printable(ids), why_failed(squeue)),
                         "give the number that 'cgplugin ls' lists");
    Variables numbers;
    for (const std::string &line : split(squeue.output, "\n"))
        if (const auto words = split(line, " "); words.size() == 2)
            numbers.emplace(words[0], words[1]);
    return numbers;
}

class Slurm : public Scheduler {
public:
    Slurm() : Scheduler("slurm") {}

    // People know a job by its number, which a directory named by its SLUID does not give.
    void identify(const CgroupTree &tree, Job &job) const override {
        if (!is_sluid(job.id))
            return;
        for (const int32_t pid : tree.pids(job.path))
            if (const auto step = stepd_step(pid)) {
                job.alias = std::exchange(job.id, step->job_id);
                return;
            }
    }

    std::optional<StepName> read_name(const std::string &name) const override {
        std::string_view step = name;
        const std::string id(cgp::take_until(step, '.'));
        // As in "$job.$step" with a variable unset, which must not hit the whole job.
        if (name.ends_with('.'))
            return std::nullopt;
        const std::string number = is_compound_id(id) ? numbers_of({id})[id] : id;
        return number.empty() ? std::nullopt : std::optional(StepName{number, std::string(step)});
    }

    std::vector<std::string> listed_ids(const std::vector<std::string> &names) const override {
        constexpr const char *advice = "list the jobs' numbers with 'squeue -h -o %A'";
        std::vector<std::string> ids;
        for (const std::string &name : names)
            if (is_compound_id(name))
                ids.push_back(name);
            else if (!is_sluid(name) && (!cgp::whole_number(name) || name.starts_with('0')))
                throw cgp::invalid("the name", name, "is not the id of a Slurm job", advice);
        const Variables numbers = numbers_of(ids);
        for (std::string &id : ids) {
            // It may run all the same: PrivateData or SQUEUE_USERS hides jobs.
            if (!numbers.contains(id))
                throw cgp::invalid("the job", id, "is unknown to squeue", advice);
            id = numbers.at(id);
        }
        return ids;
    }

    std::string step_path(const CgroupTree &tree, const Job &job,
                          const std::string &step) const override {
        return path_of_step(tree, job, step);
    }

    // Slurm freezes each step, and never the job's own group, which holds the slurmstepds.
    bool is_suspended(const CgroupTree &tree, const Job &job) const override {
        constexpr std::string_view prefix = "step_";
        bool any = false;
        for (const std::string &name : tree.children(job.path)) {
            if (!name.starts_with(prefix))
                continue;
            const uint32_t state =
                tree.state(path_of_step(tree, job, name.substr(prefix.size()))).value_or(0);
            if (state == CGP_STATE_POPULATED)
                return false;
            any = any || (state & CGP_STATE_FROZEN) != 0;
        }
        return any && !tree.is_frozen(job.path);
    }

    JobVerdict reword(JobVerdict verdict, const CgroupTree &tree, const Job &job,
                      cgp_group *group) const override {
        const Group whole = tree.open(job.path);
        return whole ? in_slurms_words(verdict, group, whole.get()) : verdict;
    }

    std::optional<std::vector<std::string>> gpus(const CgroupTree &tree, const Job &job,
                                                 const std::string &path) const override {
        std::optional<std::vector<std::string>> found;
        for (const Step &step : steps_of(tree, job)) {
            const bool within = cgp::within(path, step.path);
            if (step.is_extern() || (!within && !cgp::within(step.path, path)))
                continue;
            for (const int32_t task : tasks_of(tree, step, within ? path : step.path))
                if (const std::string entries = process_file(task, "environ"); !entries.empty())
                    // Other steps inherit SLURM_JOB_GPUS from the script's node.
                    add_gpus(gpu_variables(entries, '\0'),
                             step.has_whole_job() ? "SLURM_JOB_GPUS" : "SLURM_STEP_GPUS",
                             found ? *found : found.emplace());
            if (found && step.has_whole_job())
                break;
        }
        return found;
    }

    std::vector<int32_t> daemons() const override { return daemons_named("slurmd"); }

    const char *orphan_symptom(const CgroupTree &tree, const Job &job) const override {
        const auto is_its_stepd = [&](int32_t pid) {
            const auto step = stepd_step(pid);
            return step && step->job_id == job.id;
        };
        // A slurmstepd leaves the job's group before it removes it.
        const bool supervised = std::ranges::any_of(tree.pids(job.path), is_its_stepd) ||
                                std::ranges::any_of(ids_in("/proc"), is_its_stepd);
        return supervised ? nullptr : "no slurmstepd";
    }

    std::optional<JobStatus> status(const CgroupTree &tree, const Job &job) const override {
        const auto steps = steps_of(tree, job);
        if (steps.empty())
            return std::nullopt;
        StepdSocket stepd(steps.front().stepd, steps.front().name);
        JobStatus found{stepd.owner(), stepd.state()};
        if (found.state == JobState::running && is_suspended(tree, job))
            found.state = JobState::suspended;
        return found;
    }

    // scontrol asks the slurmd of the client's host which job holds the socket.
    std::vector<std::string> callers(const CgroupTree &tree, const std::vector<Job> &jobs,
                                     const Connection &connection) const override {
        const auto steps = steps_of(tree, jobs.front());
        if (steps.empty())
            return {};
        // sshd's PATH may lack Slurm's prefix.
        const auto prefix =
            boost::filesystem::read_symlink(fmt::format("/proc/{}/exe", steps.front().stepd))
                .parent_path()
                .parent_path();
        const cgp::Completion scontrol = cgp::run_program(
            {{(prefix / "bin/scontrol").string(), "callerid", connection.client_address,
              std::to_string(connection.client_port), connection.server_address,
              std::to_string(connection.server_port), connection.ipv6 ? "6" : "4"},
             10s,
             max_answer_bytes});
        std::vector<std::string> paths;
        for (const Job &job : jobs)
            if (scontrol.status == 0 && scontrol.output.starts_with(job.id + " "))
                paths.push_back(job.path);
        return paths;
    }

    LoginPlace admit(const CgroupTree &tree, const Job &job, int32_t pid) const override {
        const auto steps = steps_of(tree, job);
        if (steps.empty())
            throw cgp::Error(CGP_E_GONE, fmt::format("job {} has just ended", job.id));
        const Step &step = steps.front();
        // An extern step may have no task group until then.
        if (step.is_extern())
            StepdSocket(step.stepd, step.name).adopt(pid);
        LoginPlace place{first_task_group(tree, step), login_variables(tree, steps), step.stepd};
        place.variables["SLURM_JOB_ID"] = step.name.job_id;
        return place;
    }
};

} // namespace

const Scheduler &slurm_scheduler() {
    static const Slurm scheduler;
    return scheduler;
}

} // namespace adapter
