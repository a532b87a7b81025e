// What the command line and the PAM module need to know of a scheduler, beyond the paths of its
// cgroups. Every method has a default, so a scheduler supplies only what it has.
#pragma once

#include "base/subprocess.hpp"
#include "common/cgroup_tree.hpp"
#include "common/report.hpp"

#include <map>
#include <string_view>

namespace adapter {

struct Job {
    std::string scheduler; // "slurm", "pbs", "gridengine", "run", or "manual" for `create`
    std::string id;
    std::string root;  // the cgroup that the scheduler works below
    std::string path;  // the job's own cgroup
    std::string alias; // the SLUID, where `id` is the number that belongs to it
    // On v1 a `run` starts from its caller's cgroups, whose paths may differ from tree to tree.
    std::vector<std::string> other_paths;

    std::string name() const { return scheduler + ":" + id; }
};

// A job, or one step of it.
struct StepName {
    std::string job_id;
    std::string step; // empty for the whole job
};

enum class JobState : uint8_t { starting, running, suspended, ending };

struct JobStatus {
    uint32_t owner;
    JobState state;
};

using Variables = std::map<std::string, std::string>;

// Where a login belongs in a job.
struct LoginPlace {
    std::string path;
    Variables variables;
    // The daemon that the job's processes descend from, or 0. On v1 they share its cgroup in each
    // tree in which the job has none.
    int32_t daemon = 0;
};

// A TCP connection to this host. The addresses are numeric.
struct Connection {
    bool ipv6 = false;
    std::string client_address;
    uint16_t client_port = 0;
    std::string server_address;
    uint16_t server_port = 0;
};

class Scheduler {
public:
    explicit Scheduler(std::string name) : name_(std::move(name)) {}
    Scheduler(const Scheduler &) = delete;
    Scheduler &operator=(const Scheduler &) = delete;
    virtual ~Scheduler() = default;

    const std::string &name() const { return name_; }

    // ---- Names

    // Gives the job the id that people know, where its cgroup is named otherwise.
    virtual void identify(const CgroupTree & /*tree*/, Job & /*job*/) const {}
    // Whether this is another way to write the job's id.
    virtual bool is_alias(const Job & /*job*/, std::string_view /*name*/) const { return false; }
    // Reads a name that is no job's id or alias, such as that of a step. It may ask the scheduler.
    virtual std::optional<StepName> read_name(const std::string & /*name*/) const {
        return std::nullopt;
    }
    // For a list of running jobs: further ids by which this node knows them. It may ask the
    // scheduler, and throws for a name that would match no job, since that job would be swept.
    virtual std::vector<std::string> listed_ids(const std::vector<std::string> & /*names*/) const {
        return {};
    }
    // The group that holds the step's processes and limits.
    virtual std::string step_path(const CgroupTree & /*tree*/, const Job &job,
                                  const std::string &step) const {
        return cgp::join(job.path, step);
    }

    // ---- Looking at a job, as any user

    virtual bool is_suspended(const CgroupTree & /*tree*/, const Job & /*job*/) const {
        return false;
    }
    // The library's verdict on the job's group or one below it, which a limit has hit, in the words
    // of the scheduler's users.
    virtual JobVerdict reword(JobVerdict verdict, const CgroupTree & /*tree*/, const Job & /*job*/,
                              cgp_group * /*group*/) const {
        return verdict;
    }
    // Those of the job, or of its part at `path`. Nothing if the caller cannot tell.
    virtual std::optional<std::vector<std::string>>
    gpus(const CgroupTree & /*tree*/, const Job & /*job*/, const std::string & /*path*/) const {
        return std::nullopt;
    }
    // The processes that start its jobs on this node, and pass their rlimits on.
    virtual std::vector<int32_t> daemons() const { return {}; }
    // Why nobody seems to supervise the job any more; null if somebody does.
    virtual const char *orphan_symptom(const CgroupTree & /*tree*/, const Job & /*job*/) const {
        return nullptr;
    }

    // ---- Logins, as root

    // From a source that no user can forge. Nothing if the job takes no logins.
    virtual std::optional<JobStatus> status(const CgroupTree & /*tree*/,
                                            const Job & /*job*/) const {
        return std::nullopt;
    }
    // The paths of those of `jobs` that may have opened the connection; none if it cannot tell.
    virtual std::vector<std::string> callers(const CgroupTree & /*tree*/,
                                             const std::vector<Job> & /*jobs*/,
                                             const Connection & /*connection*/) const {
        return {};
    }
    // Tells the scheduler of the login's process, if it wants to know. The caller attaches it.
    virtual LoginPlace admit(const CgroupTree & /*tree*/, const Job &job, int32_t /*pid*/) const {
        return {job.path};
    }

private:
    std::string name_;
};

// Why a scheduler's command has not succeeded, for a message.
std::string why_failed(const cgp::Completion &command);

} // namespace adapter
