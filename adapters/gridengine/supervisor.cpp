#include "supervisor.hpp"

#include "base/deadline.hpp"
#include "base/files.hpp"
#include "base/fork.hpp"
#include "base/text.hpp"
#include "common/daemon.hpp"
#include "host.hpp"
#include "remote_suspension.hpp"
#include "report.hpp"

#include <boost/filesystem/operations.hpp>
#include <fcntl.h>
#include <fmt/format.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <syslog.h>
#include <unistd.h>

#include <array>
#include <cstring>

namespace gridengine {
namespace {

using namespace adapter;
using cgp::Deadline;

// What execd sends to a shepherd, and has blocked. TSTP means "kill", TTOU "migrate", and TTIN
// "pass on the signal in the file".
constexpr std::array from_execd{SIGTSTP, SIGTTOU, SIGTTIN, SIGCONT, SIGUSR1, SIGUSR2, SIGWINCH};
// From sge_status(5): stop_proc_args or the epilog has failed.
constexpr std::array failed_after_job{13, 15};
constexpr uint32_t freeze_timeout_ms = 10'000;
constexpr uint32_t claim_interval_ms = 10'000;

sigset_t handled_signals() {
    sigset_t set;
    sigemptyset(&set);
    for (const int number : from_execd)
        sigaddset(&set, number);
    for (const int number : {SIGCHLD, SIGTERM, SIGINT, SIGHUP})
        sigaddset(&set, number);
    return set;
}

// Leaves a process that ends the task if we are killed, or if its processes outlast us. It waits
// for the descriptor to be closed.
cgp::Fd start_guard(const Settings &settings, const Task &task) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0)
        throw cgp::file_error(errno, "make", "a pipe");
    const cgp::Fd reader(ends[0]);
    cgp::Fd writer(ends[1]);
    start_daemon("cgplugin-guard", {reader.get()}, [&] {
        std::string nothing;
        cgp::read_to_end(reader.get(), nothing);
        const std::string file = StateDirectory(settings.unit).task_file(task.job(), task.name());
        for (unsigned pause = 0; boost::filesystem::exists(file); pause += pause < 30 ? 1 : 0) {
            sleep(pause);
            attempt(task.job(), [&] { Host(settings).sweep(); });
        }
    });
    return writer;
}

// In a child. The shepherd starts in the task's group, so that the job is there from its first
// instruction, and with execd's signals and rights, which a spool on NFS may need.
[[noreturn]] void become_shepherd(const cgp_entry *entry, const Task &task,
                                  const std::string &program, const User &execd) try {
    if (cgp_entry_enter(entry) != CGP_OK)
        throw cgp::file_error(errno, "enter the group of", "job " + task.job());
    std::vector<cpu_set_t> every_cpu(8);
    std::memset(every_cpu.data(), 0xff, every_cpu.size() * sizeof(cpu_set_t));
    sched_setaffinity(0, every_cpu.size() * sizeof(cpu_set_t), every_cpu.data());
    uint64_t blocked = 0;
    for (const int number : from_execd)
        blocked |= uint64_t{1} << (number - 1);
    cgp::reset_signals(false, blocked);
    const ActingAs rights(execd);
    execl(program.c_str(), ("sge_shepherd-" + task.at("job_id")).c_str(), "-bg", nullptr);
    throw cgp::file_error(errno, "start", program);
} catch (const std::exception &failure) {
    _exit(refuse(failure));
}

class Shepherd {
public:
    Shepherd(Host &host, const Task &task, const std::string &program, const std::string &binaries,
             const User &execd)
        : host_(host), task_(task), job_(task.job()), group_(host.job_group(job_)),
          remote_(task, binaries) {
        const auto own = make<Group>(cgp_group_create, group_.get(), task.name().c_str(), nullptr);
        const auto entry = make<Entry>(cgp_entry_open, own.get());
        task.hide_binding(true);
        if ((pid_ = fork()) == 0)
            become_shepherd(entry.get(), task, program, execd);
        if (pid_ < 0)
            throw cgp::file_error(errno, "start", program);
    }

    // Whether all that followed the job ran outside it. A very short one ends before we look.
    bool left_in_time() const { return left_in_time_; }

    // Returns its wait status. `recorder` may be null.
    int wait(record::Recorder *recorder) {
        const sigset_t handled = handled_signals();
        int status = 0;
        while (waitpid(pid_, &status, WNOHANG) == 0) {
            int64_t pause_ms = job_started_ ? 1000 : 20;
            if (recorder) {
                recorder->poll(group_.get(), suspended_);
                pause_ms = std::min<int64_t>(pause_ms, recorder->time_to_next_sample().count());
            }
            const timespec pause{pause_ms / 1000, pause_ms % 1000 * 1'000'000};
            const int number = sigtimedwait(&handled, nullptr, &pause);
            if (number > 0 && number != SIGCHLD) {
                attempt(job_, [&] { prepare_for(number); });
                kill(pid_, number);
            }
            attempt(job_, [&] { tend(); });
        }
        stand_in_ = {}; // clearing up may take long
        return status;
    }

private:
    void prepare_for(int number) {
        if (number == SIGTTIN &&
            cgp::parse_number(cgp::read_input("signal", 100)) == uint64_t{SIGSTOP})
            suspend_soon();
        else if (number == SIGCONT || number == SIGTSTP || number == SIGTTOU)
            resume(number == SIGCONT);
    }

    void suspend_soon() {
        // With qsub -notify the job has this long to get ready.
        if (!suspend_at_ && !suspended_)
            suspend_at_ = Deadline(task_.number("notify") * 1000);
    }

    void resume(bool goes_on) {
        suspend_at_.reset();
        if (!std::exchange(suspended_, false))
            return;
        if (goes_on)
            attempt(job_, [&] { claim_cpus(); });
        // v1's freezer holds back even SIGKILL.
        if (freezes())
            thaw_or_continue(group_.get());
    }

    void tend() {
        // Outside the job, the shepherd is neither frozen nor killed with it, and nor is the
        // epilog.
        if (!job_started_ && boost::filesystem::exists("job_pid")) {
            job_started_ = true;
            attach_process(host_.shepherds_group(job_).get(), pid_, CGP_ATTACH_SKIP_GONE);
            left_in_time_ = !usage_of_job("exit_status");
            task_.hide_binding(false);
        }
        // A task cannot start in a frozen job, and may be the only one left to thaw it.
        if (!task_.is_master() && (job_started_ || waits_frozen()))
            attempt(job_, [&] { follow_master(); });
        if (job_started_ && suspend_at_ && suspend_at_->passed()) {
            suspend_at_.reset();
            suspended_ = true;
            attempt(job_, [&] { host_.lend_cpus(job_); });
            if (freezes())
                freeze_or_stop(group_.get(), freeze_timeout_ms);
        }
        if (!suspended_ && claim_at_ && claim_at_->passed() && !is_frozen(group_.get()))
            claim_cpus();
    }

    // Until the job has started, tend() comes round 50 times a second.
    bool waits_frozen() {
        if (!next_look_at_freezer_.passed())
            return false;
        next_look_at_freezer_ = Deadline(1000);
        return is_frozen(group_.get());
    }

    void follow_master() {
        if (!stand_in_ && freezes())
            stand_in_ = host_.stand_in_for_master(job_);
        const auto suspended = stand_in_ ? remote_.poll() : std::nullopt;
        if (suspended == true) {
            suspend_soon();
        } else if (suspended == false) {
            // Another supervisor may have suspended the job, and ended since.
            suspended_ = suspended_ || is_frozen(group_.get()) || host_.has_lent_cpus(job_);
            resume(true);
        }
    }

    void claim_cpus() {
        claim_at_ = Deadline(claim_interval_ms);
        if (host_.claim_cpus(job_))
            claim_at_.reset();
    }

    // A queue's own method may need the job to run, as to return its licences.
    bool freezes() const { return cgp::equal_ignoring_case(task_.at("suspend_method"), "none"); }

    Host &host_;
    const Task &task_;
    std::string job_;
    Group group_;
    RemoteSuspension remote_;
    cgp::Fd stand_in_;
    int32_t pid_ = 0;
    bool job_started_ = false;
    bool left_in_time_ = false;
    bool suspended_ = false;
    Deadline next_look_at_freezer_{0};
    std::optional<Deadline> suspend_at_;
    std::optional<Deadline> claim_at_{Deadline(claim_interval_ms)};
};

// Returns the shepherd's wait status.
int run(const Task &task, const Settings &settings, const std::string &binaries,
        const User &execd) {
    Host host(settings);
    const std::string job = task.job();
    const cgp::Fd guard = start_guard(settings, task);
    const cgp::Fd enlisted = host.enlist(job, task.name());
    std::optional<State> state;
    std::optional<Shepherd> shepherd;
    try {
        if (task.is_master() || !host.state(job))
            host.admit(task, read_grant(task, settings, binaries));
        state = host.state(job);
        if (!state)
            throw UnfitJob("the job has ended on this host");
        task.set_variables(state->variables);
        shepherd.emplace(host, task,
                         settings.shepherd.empty() ? binaries + "/sge_shepherd" : settings.shepherd,
                         binaries, execd);
    } catch (const std::exception &) {
        attempt(job, [&] { host.end(job, task.name(), 0); });
        attempt(job, [&] { task.hide_binding(false); });
        throw;
    }

    record::Recorder recorder(state->began_usec);
    const bool samples = task.is_master() && (settings.job_report || !settings.record_file.empty());
    const int status = shepherd->wait(samples ? &recorder : nullptr);
    Ending ending;
    attempt(job,
            [&] { ending = host.end(job, task.name(), usage_of_job("ru_maxrss").value_or(0)); });
    attempt(job, [&] { task.hide_binding(false); });
    if (!ending.outcome)
        return status;
    attempt(job, [&] { report_end(task, settings, *state, recorder, ending.outcome.get()); });
    const cgp_verdict *verdict = cgp_outcome_verdict(ending.outcome.get());
    if (cgp_verdict_code(verdict) != CGP_VERDICT_OOM_LIMIT)
        return status;
    // Execd would blame the host for a script of the site's that the job's own limit has killed.
    if (!boost::filesystem::exists("job_pid"))
        throw UnfitJob(fmt::format("before the job began: {}", cgp_verdict_sentence(verdict)));
    if (!shepherd->left_in_time() && std::ranges::count(failed_after_job, WEXITSTATUS(status)) > 0)
        throw UnfitJob(fmt::format("after the job ended: {}", cgp_verdict_sentence(verdict)));
    return status;
}

} // namespace

int supervise() {
    const sigset_t handled = handled_signals();
    sigprocmask(SIG_BLOCK, &handled, nullptr);
    openlog("cgplugin-gridengine", LOG_PID, LOG_DAEMON);
    setsid();
    const User execd{"", geteuid(), getegid()};
    try {
        if (!act_as_root())
            throw cgp::Error(CGP_E_NOT_DELEGATED, "execd does not run as root", "start it as root");
        // The shepherd and the commands lie beside execd.
        const std::string binaries =
            boost::filesystem::read_symlink(fmt::format("/proc/{}/exe", getppid()))
                .parent_path()
                .string();
        // An execd that starts anew gives up on a job unless this file names a shepherd that runs.
        prctl(PR_SET_NAME, "sge_shepherd");
        write_spool_file("pid", fmt::format("{}\n", getpid()));

        const int status = run(Task(), load_settings(), binaries, execd);
        if (WIFSIGNALED(status)) {
            cgp::reset_signals();
            prctl(PR_SET_DUMPABLE, 0);
            raise(WTERMSIG(status));
        }
        return WEXITSTATUS(status);
    } catch (const std::exception &failure) {
        return refuse(failure);
    }
}

} // namespace gridengine
