// The groups of a cell on this host, below its unit:
//     jobs/JOB         the job's limits, and its logins
//     jobs/JOB/TASK    the processes of one task
//     shepherds/JOB    the shepherds, once they have started their tasks
//     supervisor       our own processes
#pragma once

#include "common/job_tree.hpp"
#include "grant.hpp"

#include <functional>

namespace gridengine {

// A job that runs is confined, so a later failure is only logged.
void attempt(const std::string &job, const std::function<void()> &step);

class Host {
public:
    // Also moves the caller out of execd's unit.
    explicit Host(const Settings &settings);

    // From now on the job's group stays. Once the descriptor is closed, a sweep ends the task.
    cgp::Fd enlist(const std::string &job, const std::string &task);
    // Nothing unless the job has a group.
    std::optional<State> state(const std::string &job) const { return files_.load(job); }
    // Gives the job its group. A task other than the master takes one that another has just made.
    void admit(const Task &task, const Grant &grant);
    adapter::Group job_group(const std::string &job) const;
    adapter::Group shepherds_group(const std::string &job) const;

    // Whoever holds this acts for all of the job's tasks here. Empty if another holds it, or if the
    // master runs on this host.
    cgp::Fd stand_in_for_master(const std::string &job) const;

    void lend_cpus(const std::string &job);
    bool has_lent_cpus(const std::string &job) const;
    // Gives the job CPUs of its own, else a share of all. Returns whether it has its own.
    bool claim_cpus(const std::string &job);

    // Removes the task, and with the master or the last one the job, of which it gives the outcome.
    // If processes will not die, the task stays enlisted.
    adapter::Ending end(const std::string &job, const std::string &task, uint32_t max_rss_kib);
    // Ends the tasks that nobody supervises.
    void sweep();

private:
    cgp::Fd lock() const { return adapter::lock_host(files_.file("lock"), 300); }
    void create(const Task &task, const Grant &grant);
    adapter::Ending remove(const std::string &job, const std::string &task, uint32_t timeout_ms,
                           uint32_t max_rss_kib = 0);
    void remove_leftovers(uint32_t owner) const;
    void sweep_locked();

    const Settings &settings_;
    StateDirectory files_;
    adapter::JobTree tree_;
    adapter::Group shepherds_;
    adapter::Ledger ledger_;
};

} // namespace gridengine
