// Whatever fails inside a call, it gives an error or a correct result: never a crash, a half-made
// group or an unconfined job.
#include "catch.hpp"
#include "common/handles.hpp"
#include "inject.hpp"

#include <array>
#include <csignal>
#include <cstdlib>
#include <fcntl.h>
#include <filesystem>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utility>

using namespace adapter;
using faults::attempt;
using faults::fail_each;
using faults::Kind;

namespace {

using Values = std::vector<std::pair<uint32_t, std::string>>;

Values first_limits() {
    return {{CGP_LIMIT_MEMORY_MAX_BYTES, "134217728"},
            {CGP_LIMIT_SWAP_MAX_BYTES, "1048576"},
            {CGP_LIMIT_CPUS, "0"},
            {CGP_LIMIT_CPU_QUOTA_USEC, "50000"},
            {CGP_LIMIT_PIDS_MAX, "50"}};
}

Values second_limits() {
    return {{CGP_LIMIT_MEMORY_MAX_BYTES, "268435456"},
            {CGP_LIMIT_SWAP_MAX_BYTES, "0"},
            {CGP_LIMIT_CPUS, "1"},
            {CGP_LIMIT_CPU_QUOTA_USEC, "70000"},
            {CGP_LIMIT_PIDS_MAX, "60"}};
}

Limits limits_from(const Values &values) {
    auto limits = make<Limits>(cgp_limits_new);
    for (const auto &[key, value] : values)
        call(cgp_limits_set_text, limits.get(), key, 0, value.c_str());
    return limits;
}

Values limits_of(cgp_group *group) {
    const auto limits = make<Limits>(cgp_limits_new);
    call(cgp_group_limits, group, 0, limits.get());
    Values values = first_limits();
    for (auto &[key, value] : values) {
        uint64_t number = 0;
        REQUIRE(cgp_limits_get(limits.get(), key, 0, &number) == CGP_OK);
        const char *list = cgp_limits_get_list(limits.get(), key);
        value = list != nullptr ? list : std::to_string(number);
    }
    return values;
}

Devices denying(std::initializer_list<const char *> nodes) {
    auto policy = make<Devices>(cgp_devices_new, CGP_DEVICES_ALLOW);
    for (const char *node : nodes)
        call(cgp_devices_add, policy.get(), CGP_DEVICES_DENY, node);
    return policy;
}

// Asks a process inside the group.
bool opens(cgp_group *group, const char *device) {
    const auto entry = make<Entry>(cgp_entry_open, group);
    const pid_t child = ::fork();
    if (child == 0)
        ::_exit(cgp_entry_enter(entry.get()) != CGP_OK ? 2 : ::open(device, O_RDONLY) >= 0 ? 0 : 1);
    int status = 0;
    REQUIRE(::waitpid(child, &status, 0) == child);
    REQUIRE(WEXITSTATUS(status) < 2);
    return status == 0;
}

class Sleeper {
public:
    Sleeper() : pid_(::fork()) {
        while (pid_ == 0)
            ::pause();
    }
    ~Sleeper() {
        ::kill(pid_, SIGKILL);
        ::waitpid(pid_, nullptr, 0);
    }
    Sleeper(const Sleeper &) = delete;
    Sleeper &operator=(const Sleeper &) = delete;

    const int32_t *pid() const { return &pid_; }
    bool dies() const {
        siginfo_t info{};
        // It leaves its cgroup a moment before its parent is told.
        for (int attempt = 0; attempt < 500 && info.si_pid == 0; ++attempt)
            if (::waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid == 0)
                ::usleep(10000);
        return info.si_pid == pid_;
    }

private:
    int32_t pid_;
};

// The group "outer", which ends with the test, and what the tests make below it.
struct Node {
    Node() {
        if (std::getenv("CGP_GUEST_MODE") == nullptr) // NOLINT(concurrency-mt-unsafe): one thread
            SKIP("it changes cgroups, so it runs only in a test guest");
        auto wanted = options<cgp_context_options>();
        wanted.root = CGP_ROOT_PATH;
        wanted.path = "/faults";
        wanted.flags = CGP_CONTEXT_CREATE | CGP_CONTEXT_ENABLE_ANCESTORS | CGP_CONTEXT_TEMPORARY;
        wanted.controllers =
            CGP_CONTROLLERS_DEFAULT & ~(CGP_CONTROLLER_IO | CGP_CONTROLLER_HUGETLB);
        context = make<Context>(cgp_context_open, &wanted);
        outer = make<Group>(cgp_group_create, make<Group>(cgp_context_root, context.get()).get(),
                            "outer", nullptr);
        confined.limits = limits.get();
        confined.devices = devices.get();
    }
    ~Node() { cgp_group_destroy(outer.get(), nullptr, nullptr, nullptr); }
    Node(const Node &) = delete;
    Node &operator=(const Node &) = delete;

    Group create() const { return make<Group>(cgp_group_create, outer.get(), "job", &confined); }
    bool any_directory() const {
        const uint32_t controllers = cgp_context_controllers(context.get());
        for (uint32_t controller = 1; controller <= controllers; controller <<= 1)
            if ((controllers & controller) != 0 &&
                std::filesystem::exists(text(cgp_group_directory, outer.get(), controller) +
                                        "/job"))
                return true;
        return false;
    }

    Context context;
    Group outer;
    Limits limits = limits_from(first_limits());
    Devices devices = denying({"/dev/zero"});
    cgp_group_options confined = options<cgp_group_options>();
    Kind kind = GENERATE(Kind::system_calls, Kind::allocations);
};

} // namespace

TEST_CASE_METHOD(Node, "A create that meets a fault gives a confined group or leaves nothing") {
    cgp_group *made = nullptr;
    fail_each(kind,
              {[] {},
               [&] { return attempt(cgp_group_create, outer.get(), "job", &confined, &made); },
               [&](bool succeeded) {
                   cgp_group_close(std::exchange(made, nullptr));
                   REQUIRE(any_directory() == succeeded);
                   if (!succeeded)
                       return;
                   const auto job = make<Group>(cgp_group_open, outer.get(), "job");
                   REQUIRE(limits_of(job.get()) == first_limits());
                   REQUIRE_FALSE(opens(job.get(), "/dev/zero"));
                   call(cgp_group_destroy, job.get(), nullptr, nullptr);
               }});
}

TEST_CASE_METHOD(Node, "A change of limits that meets a fault is made whole or not at all") {
    const Group job = create();
    const auto step = make<Group>(cgp_group_create, job.get(), "step", nullptr);
    const Limits changed = limits_from(second_limits());
    fail_each(kind,
              {[] {}, [&] { return attempt(cgp_group_limit, job.get(), changed.get(), 0); },
               [&](bool succeeded) {
                   REQUIRE(limits_of(job.get()) == (succeeded ? second_limits() : first_limits()));
                   if (succeeded)
                       call(cgp_group_limit, job.get(), limits.get(), 0);
               }});
}

TEST_CASE_METHOD(Node,
                 "A change of device policy that meets a fault opens nothing that both deny") {
    const Group job = create();
    const Devices before = denying({"/dev/zero", "/dev/full"});
    const Devices after = denying({"/dev/zero", "/dev/urandom"});
    fail_each(kind, {[&] { call(cgp_group_set_devices, job.get(), before.get()); },
                     [&] { return attempt(cgp_group_set_devices, job.get(), after.get()); },
                     [&](bool succeeded) {
                         REQUIRE_FALSE(opens(job.get(), "/dev/zero"));
                         if (!succeeded)
                             return;
                         REQUIRE_FALSE(opens(job.get(), "/dev/urandom"));
                         REQUIRE(opens(job.get(), "/dev/full"));
                     }});
}

TEST_CASE_METHOD(Node, "An attach that meets a fault never reports success for a process outside") {
    const Group job = create();
    std::optional<Sleeper> process;
    fail_each(kind,
              {[&] { process.emplace(); },
               [&] { return attempt(cgp_group_attach, job.get(), process->pid(), 1, nullptr); },
               [&](bool succeeded) {
                   uint32_t inside = 0;
                   call(cgp_group_contains, job.get(), *process->pid(), &inside);
                   REQUIRE((inside == 1 || !succeeded));
               }});
}

TEST_CASE_METHOD(Node, "An entry that meets a fault never reports success from outside") {
    const Group job = create();
    // Entering allocates nothing, and only a trial of system calls has a process of its own.
    const bool enters = kind == Kind::system_calls;
    cgp_entry *entry = nullptr;
    const auto enter_and_leave_a_child = [&]() -> int {
        if (const int opened = attempt(cgp_entry_open, job.get(), &entry); opened != 0 || !enters)
            return opened;
        const pid_t child = cgp_entry_enter(entry) == CGP_OK ? ::fork() : -1;
        while (child == 0) // NOLINT(bugprone-infinite-loop): until it is killed
            ::pause();
        return child > 0 ? CGP_OK : CGP_E_SYSTEM;
    };
    fail_each(kind, {[] {}, enter_and_leave_a_child,
                     [&](bool succeeded) {
                         cgp_entry_close(std::exchange(entry, nullptr));
                         uint32_t inside = 0;
                         for (const int32_t pid : array<int32_t>(cgp_group_pids, job.get(), 0))
                             call(cgp_group_contains, job.get(), pid, &inside);
                         REQUIRE((inside == 1) == (succeeded && enters));
                         call(cgp_group_kill, job.get(), 0);
                     }});
}

TEST_CASE_METHOD(Node, "A spawn that meets a fault runs the job in its group or not at all") {
    const Group job = create();
    const std::array<const char *, 3> argv{"load", "pause", nullptr};
    auto with = options<cgp_spawn_options>();
    with.flags = CGP_SPAWN_SEARCH_PATH;
    int32_t pid = 0;
    fail_each(kind,
              {[] {}, [&] { return attempt(cgp_group_spawn, job.get(), argv.data(), &with, &pid); },
               [&](bool succeeded) {
                   REQUIRE(array<int32_t>(cgp_group_pids, job.get(), 0).size() ==
                           (succeeded ? 1 : 0));
                   call(cgp_group_kill, job.get(), 0);
                   while (::wait(nullptr) > 0) {
                   }
               }});
}

TEST_CASE_METHOD(Node, "A freeze or thaw that meets a fault is done, or leaves the job as it was") {
    const bool freezes = GENERATE(true, false);
    const Group job = create();
    const Sleeper process;
    call(cgp_group_attach, job.get(), process.pid(), 1, nullptr);
    const auto set = [&](bool frozen) {
        return frozen ? attempt(cgp_group_freeze, job.get(), 0)
                      : attempt(cgp_group_thaw, job.get());
    };
    fail_each(kind, {[&] { REQUIRE(set(!freezes) == CGP_OK); }, [&] { return set(freezes); },
                     [&](bool succeeded) {
                         uint32_t state = 0;
                         call(cgp_group_state, job.get(), &state);
                         REQUIRE(((state & CGP_STATE_FROZEN) != 0) == (freezes == succeeded));
                     }});
    // On v1 a frozen process could not be killed.
    call(cgp_group_thaw, job.get());
}

TEST_CASE_METHOD(Node, "A destroy that meets a fault finishes, or can be repeated") {
    Group job;
    std::optional<Sleeper> process;
    cgp_outcome *outcome = nullptr;
    auto brief = options<cgp_destroy_options>();
    brief.sample = CGP_SAMPLE_OOM;
    // On v1 each further tree only repeats the calls, at a cost that grows with their square.
    if (cgp_context_hierarchy(context.get()) != CGP_HIERARCHY_V2) {
        confined.limits = nullptr;
        confined.controllers =
            CGP_CONTROLLER_MEMORY | CGP_CONTROLLER_FREEZER | CGP_CONTROLLER_DEVICES;
    }
    fail_each(kind, {[&] {
                         job = create();
                         process.emplace();
                         call(cgp_group_attach,
                              make<Group>(cgp_group_create, job.get(), "step", nullptr).get(),
                              process->pid(), 1, nullptr);
                     },
                     [&] { return attempt(cgp_group_destroy, job.get(), &brief, &outcome); },
                     [&](bool succeeded) {
                         cgp_outcome_free(std::exchange(outcome, nullptr));
                         if (!succeeded && any_directory())
                             make<Outcome>(cgp_group_destroy, job.get(), &brief);
                         REQUIRE_FALSE(any_directory());
                         REQUIRE(process->dies());
                     }});
}

TEST_CASE_METHOD(Node, "A watch that meets a fault reports the event all the same") {
    auto few = options<cgp_group_options>();
    few.controllers = CGP_CONTROLLER_MEMORY;
    Group job;
    Watch watch;
    // As a host's event loop does. A lost event or wake-up ends the trial with SIGABRT.
    const auto read_until_removed = [&] {
        int result = CGP_OK;
        auto event = options<cgp_event>();
        for (pollfd request{cgp_watch_fd(watch.get()), POLLIN, 0};
             event.type != CGP_EVENT_REMOVED;) {
            if (::poll(&request, 1, 30000) == 0)
                std::abort();
            if (const int code = cgp_watch_read(watch.get(), &event, nullptr);
                code != CGP_OK && code != CGP_E_ABSENT)
                result = code;
        }
        return result;
    };
    fail_each(kind, {[&] {
                         job = make<Group>(cgp_group_create, outer.get(), "job", &few);
                         watch = make<Watch>(cgp_watch_new);
                         call(cgp_watch_add, watch.get(), job.get(), 1, nullptr);
                         call(cgp_group_remove, job.get());
                     },
                     read_until_removed, [](bool) {}});
}
