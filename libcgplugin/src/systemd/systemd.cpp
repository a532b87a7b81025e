#include "systemd/systemd.hpp"

#include "host/keeper.hpp"
#include "host/process.hpp"
#include "model/error.hpp"
#include "model/mounts.hpp"
#include "model/names.hpp"
#include "systemd/bus.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <sys/statvfs.h>
#include <unistd.h>
#include <utility>

namespace cgp::systemd {

#ifdef CGP_HAVE_SYSTEMD

namespace {

const char *interface_of(std::string_view unit) {
    return unit.ends_with(".scope") ? "Scope" : "Service";
}

constexpr const char *units_object = "/org/freedesktop/systemd1/unit";
using Allocated = std::unique_ptr<char, void (*)(void *)>;

std::string object_of(const std::string &unit) {
    char *path = nullptr;
    check(sd().path_encode(units_object, unit.c_str(), &path));
    return Allocated(path, std::free).get();
}

// Empty if it is not a unit's.
std::string unit_of(const char *object) {
    char *name = nullptr;
    check(sd().path_decode(object, units_object, &name));
    return name != nullptr ? Allocated(name, std::free).get() : "";
}

// "a.slice/a-b.slice" for "a-b.slice".
std::string path_of_slice(const std::string &name) {
    if (name.empty() || name == "-.slice")
        return "";
    std::string path;
    for (size_t dash = name.find('-'); dash != std::string::npos; dash = name.find('-', dash + 1))
        path = join(path, name.substr(0, dash) + ".slice");
    return join(path, name);
}

// systemd keeps a transient unit in a file. It does not report a failed write, only that the unit
// is not found, or is masked.
void check_space(const std::string &unit) {
    const std::string directory =
        ::geteuid() == 0 ? "/run/systemd" : fmt::format("/run/user/{}/systemd", ::geteuid());
    struct statvfs space {};
    // A tmpfs without a limit gives 0 for its total.
    if (::statvfs(directory.c_str(), &space) == 0 &&
        ((space.f_blocks != 0 && space.f_bfree == 0) || (space.f_files != 0 && space.f_ffree == 0)))
        throw os_error(ENOSPC, fmt::format("systemd cannot store the unit {}", unit), directory)
            .explained(CGP_E_SYSTEM, "/run is full: delete files there, or enlarge it");
}

// `bound_to` is given for a unit that only holds controllers: the unit with which it ends, or
// empty.
Message transient_unit(Bus &bus, const Request &request, uint32_t pid,
                       const std::optional<std::string> &bound_to) {
    const char *description = bound_to
                                  ? "Keeps jobs in their blkio and devices cgroups (libcgplugin)"
                                  : "Batch jobs (libcgplugin)";
    Message call = bus.manager_call("StartTransientUnit");
    sd_bus_message *m = call.get();
    check(sd().message_append(m, "ss", request.unit.c_str(), "fail"));
    check(sd().message_open_container(m, 'a', "(sv)"));
    check(sd().message_append(m, "(sv)", "Description", "s", description));
    check(sd().message_append(m, "(sv)", "Delegate", "b", 1));
    if (request.hold_controllers)
        check(sd().message_append(m, "(sv)", "DelegateControllers", "as", 2, "blkio", "devices"));
    check(sd().message_append(m, "(sv)", "TasksMax", "t", request.tasks_max));
    check(sd().message_append(m, "(sv)", "CollectMode", "s", "inactive-or-failed"));
    if (!request.slice.empty())
        check(sd().message_append(m, "(sv)", "Slice", "s", request.slice.c_str()));
    if (bound_to && !bound_to->empty())
        check(sd().message_append(m, "(sv)", "BindsTo", "as", 1, bound_to->c_str()));
    if (request.unit.ends_with(".scope")) {
        check(sd().message_append(m, "(sv)", "PIDs", "au", 1, pid));
    } else {
        // Active without a process, since systemd would end every job with a main process.
        check(sd().message_append(m, "(sv)", "Type", "s", "oneshot"));
        check(sd().message_append(m, "(sv)", "RemainAfterExit", "b", 1));
        check(sd().message_append(m, "(sv)", "ExecStart", "a(sasb)", 1,
                                  coreutils_program("true").c_str(), 1, "true", 0));
    }
    check(sd().message_close_container(m));
    check(sd().message_append(m, "a(sa(sv))", 0));
    return call;
}

// False if somebody else got there first.
bool run_start_job(Bus &bus, const Message &call, const std::string &unit) {
    const std::string result = bus.run_job(call, "org.freedesktop.systemd1.UnitExists");
    if (!result.empty() && result != "done")
        throw Error(CGP_E_SYSTEM, fmt::format("systemd could not start {}: {}", unit, result),
                    fmt::format("see journalctl -u {}", unit));
    return !result.empty();
}

bool start_transient(Bus &bus, const Request &request,
                     const std::optional<std::string> &bound_to = std::nullopt) {
    check_space(request.unit);
    std::optional<Keeper> keeper;
    if (request.keeper && request.unit.ends_with(".scope")) {
        if (!bus.shares_pid_namespace())
            throw Error(CGP_E_UNSUPPORTED,
                        fmt::format("cannot start {} with a keeper from another PID namespace "
                                    "than systemd's",
                                    request.unit),
                        "name a service, which needs no keeper, or run in the host's namespace");
        keeper.emplace(request.unit);
    }
    // systemd takes 0 for the sender, whose pid the kernel translates into systemd's namespace.
    const Message call = transient_unit(bus, request, keeper ? keeper->pid() : 0, bound_to);
    try {
        if (!run_start_job(bus, call, request.unit))
            return false;
    } catch (const Error &) {
        check_space(request.unit);
        throw;
    }
    if (keeper)
        keeper->release();
    return true;
}

bool start(Bus &bus, const Request &request, const std::string &object) {
    if (request.unit.ends_with(".scope") || bus.text(object, "Unit", "FragmentPath").empty())
        return start_transient(bus, request);
    const Message call = bus.manager_call("StartUnit");
    check(sd().message_append(call.get(), "ss", request.unit.c_str(), "fail"));
    return run_start_job(bus, call, request.unit);
}

// systemd removes a service's cgroup when its command exits. Setting any resource property brings
// the cgroup back, and then it stays, empty or not, until the service is stopped.
void realize_cgroup(Bus &bus, const std::string &unit) {
    const Message call = bus.manager_call("SetUnitProperties");
    check(
        sd().message_append(call.get(), "sba(sv)", unit.c_str(), 1, 1, "TasksAccounting", "b", 1));
    bus.send(call, "org.freedesktop.systemd1.NoSuchUnit");
}

// The kernel can say it for a scope that holds the caller, while systemd is still busy with it.
std::string cgroup_of_new_scope(Bus &bus, const std::string &scope) {
    const std::string own = own_cgroups();
    for (const std::string_view path : tracked_memberships(own))
        if (last_of(path) == scope && within(path, "/"))
            return std::string(path);
    return bus.text(object_of(scope), "Scope", "ControlGroup");
}

} // namespace

bool available() {
    constexpr const char *mark = "/run/systemd/system";
    if (::access(mark, F_OK) == 0)
        return true;
    if (errno != ENOENT && errno != ENOTDIR && errno != EACCES)
        throw os_error(errno, "cannot tell whether systemd runs", mark);
    return false;
}

std::optional<OwnUnit> own_unit(Deadline deadline) {
    try {
        const auto bus = std::make_shared<Bus>(deadline);
        const Message call = bus->manager_call("GetUnitByPID");
        check(sd().message_append(call.get(), "u", 0U));
        const Message reply = bus->send(call, "org.freedesktop.systemd1.NoUnitForPID");
        if (!reply)
            return std::nullopt;
        const char *object = nullptr;
        check(sd().message_read(reply.get(), "o", &object));
        const std::string name = unit_of(object);
        if (!name.ends_with(".scope") && !name.ends_with(".service"))
            return std::nullopt;
        return OwnUnit{name, bus->text(object, interface_of(name), "ControlGroup"),
                       bus->flag(object, interface_of(name), "Delegate"), bus};
    } catch (const Error &error) {
        // Only a user can be without a manager, and not while in one of its units.
        const std::string manager = fmt::format("/user@{}.service/", ::geteuid());
        if (::geteuid() == 0 || error.code() == CGP_E_TIMED_OUT ||
            own_cgroups().find(manager) != std::string::npos)
            throw;
        return std::nullopt;
    }
}

Slice slice_for_scope(const std::string &named, const std::optional<OwnUnit> &unit,
                      Deadline deadline) {
    Bus bus(deadline);
    Slice slice{named};
    const std::string_view parent = unit ? parent_of(unit->cgroup) : "";
    if (named.empty() && parent.ends_with(".slice")) {
        // systemd puts an underscore before a name that might be taken for a control file's.
        slice.name = last_of(parent).substr(last_of(parent).starts_with('_') ? 1 : 0);
        slice.cgroup = parent;
    } else {
        if (named.empty() && ::geteuid() == 0)
            slice.name = "system.slice";
        slice.cgroup = join("/" + clean_path(bus.text(manager_object, "Manager", "ControlGroup")),
                            path_of_slice(slice.name));
    }
    slice.default_tasks_max = bus.number(manager_object, "Manager", "DefaultTasksMax");
    return slice;
}

Unit ensure_unit(const Request &request, Deadline deadline) {
    if (!available())
        throw Error(CGP_E_UNSUPPORTED,
                    fmt::format("systemd does not run, to start {}", request.unit),
                    "name a path as the root instead");
    Bus bus(deadline);
    const std::string object = object_of(request.unit);
    const char *interface = interface_of(request.unit);
    for (bool started = false, ask = !request.likely_new;; ask = true) {
        const std::string state = ask ? bus.text(object, "Unit", "ActiveState") : "inactive";
        if (state == "active") {
            // A unit that has ended since has no delegation either.
            if (!bus.flag(object, interface, "Delegate") &&
                bus.text(object, "Unit", "ActiveState") == "active" &&
                !bus.flag(object, interface, "Delegate"))
                throw Error(CGP_E_NOT_DELEGATED,
                            fmt::format("{} runs without delegation", request.unit),
                            "give it Delegate=yes, stop it, or choose another name");
            std::string cgroup = bus.text(object, interface, "ControlGroup");
            if (cgroup.empty() && request.look_only)
                throw Error(CGP_E_GONE, fmt::format("{} has no cgroup", request.unit),
                            "open it for writing first");
            if (cgroup.empty() && bus.text(object, "Unit", "SubState") == "exited") {
                realize_cgroup(bus, request.unit);
                cgroup = bus.text(object, interface, "ControlGroup");
            }
            // Empty if the unit has ended since.
            if (!cgroup.empty())
                return {std::move(cgroup), started};
        } else if (request.look_only) {
            throw Error(CGP_E_GONE, fmt::format("{} does not run", request.unit), "check its name");
        } else if (state == "failed") {
            const Message call = bus.manager_call("ResetFailedUnit");
            check(sd().message_append(call.get(), "s", request.unit.c_str()));
            bus.send(call, "org.freedesktop.systemd1.NoSuchUnit");
        } else if (state == "inactive") {
            const bool again = std::exchange(started, start(bus, request, object));
            // A scope of our own making is delegated, and runs for as long as it has a cgroup.
            if (started && request.unit.ends_with(".scope"))
                if (std::string cgroup = cgroup_of_new_scope(bus, request.unit); !cgroup.empty())
                    return {std::move(cgroup), true};
            // Its job is done, so there is nothing to wait for, unless the unit keeps ending.
            if (started && !again)
                continue;
        }
        if (!deadline.pause())
            throw Error(CGP_E_TIMED_OUT, fmt::format("{} stayed {}", request.unit, state),
                        fmt::format("see systemctl status {}", request.unit));
    }
}

bool may_filter_devices(const std::string &cgroup, Deadline deadline) {
    if (parent_of(cgroup).find("/user@") != std::string_view::npos)
        return false;
    const std::string unit(last_of(cgroup));
    const std::string object = object_of(unit);
    const char *interface = unit.ends_with(".slice") ? "Slice" : interface_of(unit);
    Bus bus(deadline, true);
    return bus.text(object, interface, "ControlGroup") != cgroup ||
           bus.text(object, interface, "DevicePolicy") != "auto" ||
           bus.has_pairs(object, interface, "DeviceAllow");
}

bool is_active(const std::string &unit, Deadline deadline) {
    return Bus(deadline).text(object_of(unit), "Unit", "ActiveState") == "active";
}

void start_controllers_unit(Request request, const std::string &bound_to, Deadline deadline) {
    request.hold_controllers = true;
    Bus bus(deadline);
    for (std::string state;
         (state = bus.text(object_of(request.unit), "Unit", "ActiveState")) != "active";) {
        if (state == "inactive" && start_transient(bus, request, bound_to))
            return;
        if (!deadline.pause())
            throw Error(CGP_E_TIMED_OUT, fmt::format("{} stayed {}", request.unit, state),
                        fmt::format("see systemctl status {}", request.unit));
    }
}

// A running unit's delegation cannot be changed.
void hold_controllers_beside(const std::string &unit, Deadline deadline) {
    Bus bus(deadline);
    const std::string object = object_of(unit);
    const std::string slice = bus.text(object, interface_of(unit), "Slice");
    if (slice == "system.slice" || slice == "-.slice")
        return;
    const auto has = bus.list(object, interface_of(unit), "DelegateControllers");
    if (std::count(has.begin(), has.end(), "blkio") > 0 &&
        std::count(has.begin(), has.end(), "devices") > 0)
        return;
    std::string name = fmt::format("cgplugin-controllers-{:.200}.service", unit);
    std::replace(name.begin(), name.end(), '@', '-');
    start_controllers_unit({name, slice}, unit, deadline);
}

#else

namespace {

Error not_built() {
    return {CGP_E_UNSUPPORTED, "this build cannot talk to systemd",
            "rebuild with libsystemd, or name a path as the root"};
}

} // namespace

bool available() {
    return false;
}

std::optional<OwnUnit> own_unit(Deadline /*deadline*/) {
    return std::nullopt;
}

Slice slice_for_scope(const std::string & /*named*/, const std::optional<OwnUnit> & /*unit*/,
                      Deadline /*deadline*/) {
    throw not_built();
}

Unit ensure_unit(const Request & /*request*/, Deadline /*deadline*/) {
    throw not_built();
}

bool may_filter_devices(const std::string & /*cgroup*/, Deadline /*deadline*/) {
    throw not_built();
}

bool is_active(const std::string & /*unit*/, Deadline /*deadline*/) {
    throw not_built();
}

void start_controllers_unit(Request /*request*/, const std::string & /*bound_to*/,
                            Deadline /*deadline*/) {
    throw not_built();
}

void hold_controllers_beside(const std::string & /*unit*/, Deadline /*deadline*/) {
    throw not_built();
}

#endif

} // namespace cgp::systemd
