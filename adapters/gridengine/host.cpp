#include "host.hpp"

#include "base/files.hpp"
#include "base/lock.hpp"
#include "base/text.hpp"
#include "common/accelerator_variables.hpp"
#include "common/schedulers/table.hpp"
#include "common/shared_memory.hpp"

#include <boost/filesystem/operations.hpp>
#include <sys/stat.h>
#include <syslog.h>
#include <unistd.h>

#include <algorithm>

namespace gridengine {
namespace {

using namespace adapter;
using adapter::gridengine::master_task;

constexpr uint32_t kill_timeout_ms = 60'000;
// Other jobs wait for the host's lock meanwhile.
constexpr uint32_t locked_timeout_ms = 5'000;
constexpr uint32_t orphan_timeout_ms = 250;
constexpr uint64_t period_usec = 100'000;

Ending destroy_child(cgp_group *parent, const std::string &path, uint32_t timeout_ms,
                     uint32_t sample = 0, uint32_t max_rss_kib = 0) {
    const Group group = find_child(parent, path);
    return group ? destroy(group.get(), timeout_ms, sample, max_rss_kib) : Ending();
}

// A slot is a thread, as in num_proc.
cgp_place_options place_options(const cgp_accelerators *accelerators) {
    auto how = options<cgp_place_options>();
    how.flags = CGP_PLACE_ALL_MEMS;
    how.threads = CGP_THREADS_EACH;
    how.accelerators = accelerators;
    return how;
}

Request request_of(uint64_t cpus, const State &job) {
    auto request = make<Request>(cgp_request_new);
    call(cgp_request_add, request.get(), CGP_NODE_ANY, CGP_RESOURCE_CPUS, cpus);
    call(cgp_request_add, request.get(), CGP_NODE_ANY, CGP_RESOURCE_GPUS, job.gpus);
    call(cgp_request_add, request.get(), CGP_NODE_ANY, CGP_RESOURCE_MEMORY_BYTES,
         job.memory_bytes.value_or(0));
    return request;
}

// Null if the request does not fit.
template <class... Arguments>
Placement place_if_free(Arguments... arguments) try {
    return make<Placement>(arguments...);
} catch (const cgp::Error &failure) {
    if (failure.code() != CGP_E_BUSY && failure.code() != CGP_E_INVALID)
        throw;
    return nullptr;
}

bool has_cpus(const Placement &placement) {
    return placement && cgp_placement_state(placement.get()) == CGP_PLACEMENT_ACTIVE &&
           cgp_placement_amount(placement.get(), CGP_RESOURCE_CPUS) > 0;
}

// Grid Engine may give out more slots than there are CPUs. A job that finds too few free runs on
// all, for the time that its slots are worth.
Limits cpu_limits(const Placement &placement, uint64_t slots) {
    auto limits = make<Limits>(cgp_limits_new);
    const bool own = has_cpus(placement);
    call(cgp_limits_set_text, limits.get(), CGP_LIMIT_CPUS, 0U,
         own ? cgp_placement_cpus(placement.get()) : "max");
    call(cgp_limits_set, limits.get(), CGP_LIMIT_CPU_PERIOD_USEC, 0U, period_usec);
    call(cgp_limits_set, limits.get(), CGP_LIMIT_CPU_QUOTA_USEC, 0U,
         own ? CGP_UNLIMITED : slots * period_usec);
    return limits;
}

} // namespace

void attempt(const std::string &job, const std::function<void()> &step) try {
    step();
} catch (const std::exception &failure) {
    syslog(LOG_ERR, "job %s: %s", job.c_str(), failure.what());
}

Host::Host(const Settings &settings) : settings_(settings), files_(settings.unit) {
    umask(022); // any user may look at jobs
    boost::filesystem::create_directories(files_.file("tasks"));
    auto how = options<cgp_context_options>();
    how.required_controllers = CGP_CONTROLLER_MEMORY | CGP_CONTROLLER_CPU | CGP_CONTROLLER_CPUSET |
                               CGP_CONTROLLER_DEVICES | CGP_CONTROLLER_FREEZER;
    how.controllers =
        how.required_controllers | CGP_CONTROLLER_CPUACCT | CGP_CONTROLLER_PIDS | CGP_CONTROLLER_IO;
    const cgp::Fd held = lock();
    tree_ = JobTree::establish(settings.unit, "jobs", how);
    shepherds_ = tree_.beside("shepherds");
    ledger_ = tree_.ledger(files_.file("ledger"));
    attach_process(tree_.beside(supervisor_leaf.data()).get(), getpid());
}

cgp::Fd Host::enlist(const std::string &job, const std::string &task) {
    const cgp::Fd held = lock();
    sweep_locked();
    cgp::Fd file = cgp::lock_file(files_.task_file(job, task), cgp::Deadline(locked_timeout_ms));
    if (!file)
        throw cgp::Error(CGP_E_BUSY, "an earlier run of job " + job + " is still on this host",
                         "end its shepherd");
    return file;
}

void Host::admit(const Task &task, const Grant &grant) {
    // The GPUs of a job whose supervisor was killed are free only once its processes have died.
    for (const cgp::Deadline deadline(kill_timeout_ms);; sleep(1)) {
        const cgp::Fd held = lock();
        try {
            if (task.is_master() || !state(task.job()))
                create(task, grant);
            return;
        } catch (const cgp::Error &failure) {
            if (failure.code() != CGP_E_BUSY || deadline.passed())
                throw;
        }
        sweep_locked();
    }
}

void Host::create(const Task &task, const Grant &grant) {
    const std::string job = task.job();
    for (cgp_group *parent : {tree_.jobs(), shepherds_.get()}) // of an earlier run
        destroy_child(parent, job, locked_timeout_ms).throw_unless_removed();
    call(cgp_ledger_release, ledger_.get(), job.c_str());

    const cgp_place_options where = place_options(grant.accelerators.get());
    Placement placement = place_if_free(cgp_ledger_place, ledger_.get(), job.c_str(),
                                        request_of(grant.slots, grant).get(), &where);
    if (!placement)
        placement = make<Placement>(cgp_ledger_place, ledger_.get(), job.c_str(),
                                    request_of(0, grant).get(), &where);

    State state = grant;
    state.began_usec = cgp_clock_usec();
    Devices devices;
    if (grant.accelerators) {
        devices = make<Devices>(cgp_devices_new, CGP_DEVICES_ALLOW);
        call(cgp_accelerators_confine, grant.accelerators.get(), placement.get(), devices.get());
        state.variables = accelerator_variables(grant.accelerators.get(), placement.get(), true);
    }
    auto how = options<cgp_group_options>();
    how.devices = devices.get(); // the epilog gets the job's GPUs, and no others
    make<Group>(cgp_group_create, shepherds_.get(), job.c_str(), &how);

    const Limits limits = cpu_limits(placement, grant.slots);
    if (grant.memory_bytes) {
        call(cgp_limits_set, limits.get(), CGP_LIMIT_MEMORY_MAX_BYTES, 0U, *grant.memory_bytes);
        if (has_feature(tree_.context(), CGP_FEATURE_SWAP))
            call(cgp_limits_set, limits.get(), CGP_LIMIT_SWAP_MAX_BYTES, 0U, 0U);
    }
    const Group group = tree_.create(ledger_.get(), job, limits.get(), devices.get());
    if (settings_.gpu_accounting && (grant.gpus > 0 || !devices))
        attempt(job, [&] { account_gpus(group.get(), accelerator_ids(placement.get())); });
    files_.save(job, state);
}

Group Host::job_group(const std::string &job) const {
    return make<Group>(cgp_group_open, tree_.jobs(), job.c_str());
}

Group Host::shepherds_group(const std::string &job) const {
    return make<Group>(cgp_group_open, shepherds_.get(), job.c_str());
}

cgp::Fd Host::stand_in_for_master(const std::string &job) const {
    if (std::ranges::count(files_.tasks_of(job), master_task) > 0 || !state(job))
        return {};
    return cgp::lock_file(files_.stand_in_file(job));
}

// Grid Engine keeps the consumables of a suspended job, so its GPUs are not lent.
void Host::lend_cpus(const std::string &job) {
    const cgp::Fd held = lock();
    call(cgp_ledger_suspend, ledger_.get(), job.c_str(), 0U);
}

bool Host::has_lent_cpus(const std::string &job) const {
    return cgp_placement_state(make<Placement>(cgp_ledger_get, ledger_.get(), job.c_str()).get()) ==
           CGP_PLACEMENT_SUSPENDED;
}

bool Host::claim_cpus(const std::string &job) {
    const cgp::Fd held = lock();
    auto placement = make<Placement>(cgp_ledger_get, ledger_.get(), job.c_str());
    if (has_cpus(placement))
        return true;
    const State granted = state(job).value();
    const Accelerators accelerators = granted.gpus > 0 ? managed_accelerators(settings_) : nullptr;
    const cgp_place_options where = place_options(accelerators.get());
    if (cgp_placement_state(placement.get()) == CGP_PLACEMENT_SUSPENDED)
        placement = place_if_free(cgp_ledger_resume, ledger_.get(), job.c_str(), &where);
    if (placement && !has_cpus(placement))
        placement = place_if_free(cgp_ledger_resize, ledger_.get(), job.c_str(),
                                  request_of(granted.slots, granted).get(), &where);
    call(cgp_group_limit, job_group(job).get(), cpu_limits(placement, granted.slots).get(), 0U);
    return has_cpus(placement);
}

Ending Host::end(const std::string &job, const std::string &task, uint32_t max_rss_kib) {
    // Outside the lock, since a process with much memory takes long to die.
    if (const Group group = tree_.job(task == master_task ? job : cgp::join(job, task)))
        cgp_group_kill(group.get(), kill_timeout_ms, nullptr);
    const cgp::Fd held = lock();
    return remove(job, task, locked_timeout_ms, max_rss_kib);
}

Ending Host::remove(const std::string &job, const std::string &task, uint32_t timeout_ms,
                    uint32_t max_rss_kib) {
    const bool last = files_.tasks_of(job).size() <= 1;
    Ending ending;
    if (task == master_task || last) {
        const auto was = state(job);
        ending = destroy_child(tree_.jobs(), job, timeout_ms, CGP_SAMPLE_ALL, max_rss_kib);
        cgp_ledger_release(ledger_.get(), job.c_str(), nullptr); // refused while processes live
        files_.forget(job);
        if (was && settings_.remove_leftovers)
            remove_leftovers(was->owner);
    } else {
        ending = destroy_child(tree_.jobs(), cgp::join(job, task), timeout_ms);
    }
    // The shepherds of other tasks have yet to report to execd.
    const Ending rest = last ? destroy_child(shepherds_.get(), job, timeout_ms) : Ending();
    if (last)
        cgp::remove_file(files_.stand_in_file(job));
    if (ending.removed() && rest.removed())
        cgp::remove_file(files_.task_file(job, task));
    else
        syslog(LOG_ERR, "job %s: %s", job.c_str(),
               (ending.removed() ? rest : ending).error.c_str());
    return ending;
}

void Host::remove_leftovers(uint32_t owner) const {
    if (std::ranges::none_of(tree_.names(), [&](const std::string &job) {
            const auto other = state(job);
            return other && other->owner == owner;
        }))
        remove_shared_memory(owner);
}

void Host::sweep_locked() {
    for (const std::string &name : cgp::names_in(files_.file("tasks"))) {
        std::string_view rest = name;
        const std::string job(cgp::take_until(rest, '_'));
        const std::string task(rest);
        if (cgp::lock_file(files_.task_file(job, task))) {
            syslog(LOG_WARNING, "job %s: clearing up after its task %s", job.c_str(), task.c_str());
            remove(job, task, orphan_timeout_ms);
        }
    }
}

void Host::sweep() {
    const cgp::Fd held = lock();
    sweep_locked();
}

} // namespace gridengine
