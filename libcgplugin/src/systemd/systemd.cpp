#include "systemd/systemd.hpp"

#include "model/error.hpp"
#include "sys/child.hpp"
#include "systemd/bus.hpp"

#include <fmt/core.h>

#include <cstdlib>
#include <unistd.h>
#include <utility>

namespace cgp::systemd {

#ifdef CGP_HAVE_SYSTEMD

namespace {

const char *interface_of(std::string_view unit) {
    return unit.ends_with(".scope") ? "Scope" : "Service";
}

std::string object_of(const std::string &unit) {
    char *path = nullptr;
    check(sd().path_encode("/org/freedesktop/systemd1/unit", unit.c_str(), &path));
    return std::unique_ptr<char, void (*)(void *)>(path, std::free).get();
}

Message transient_unit(Bus &bus, const Request &request, int32_t pid) {
    Message call = bus.manager_call("StartTransientUnit");
    sd_bus_message *m = call.get();
    check(sd().message_append(m, "ss", request.unit.c_str(), "fail"));
    check(sd().message_open_container(m, 'a', "(sv)"));
    check(sd().message_append(m, "(sv)", "Description", "s", "Batch jobs (libcgplugin)"));
    check(sd().message_append(m, "(sv)", "Delegate", "b", 1));
    check(sd().message_append(m, "(sv)", "TasksMax", "t", UINT64_MAX));
    check(sd().message_append(m, "(sv)", "CollectMode", "s", "inactive-or-failed"));
    if (!request.slice.empty())
        check(sd().message_append(m, "(sv)", "Slice", "s", request.slice.c_str()));
    if (request.unit.ends_with(".scope")) {
        check(sd().message_append(m, "(sv)", "PIDs", "au", 1, static_cast<uint32_t>(pid)));
    } else {
        check(sd().message_append(m, "(sv)", "ExecStart", "a(sasb)", 1, sleep_program(), 2, "sleep",
                                  "infinity", 0));
        // systemd would end every job with the keeper.
        if (::geteuid() == 0)
            check(sd().message_append(m, "(sv)", "OOMScoreAdjust", "i", -1000));
        // Else the job ends while the child has yet to join the unit's cgroup, and it would fail to
        // once that has children.
        check(sd().message_append(m, "(sv)", "Type", "s", "exec"));
    }
    check(sd().message_close_container(m));
    check(sd().message_append(m, "a(sa(sv))", 0));
    return call;
}

// False if somebody else got there first.
bool start(Bus &bus, const Request &request, bool has_unit_file) {
    std::optional<Keeper> keeper;
    if (request.keeper && request.unit.ends_with(".scope"))
        keeper.emplace();
    const Message call = has_unit_file
                             ? bus.manager_call("StartUnit")
                             : transient_unit(bus, request, keeper ? keeper->pid() : ::getpid());
    if (has_unit_file)
        check(sd().message_append(call.get(), "ss", request.unit.c_str(), "fail"));
    const std::string result = bus.run_job(call, "org.freedesktop.systemd1.UnitExists");
    if (result.empty())
        return false;
    if (result != "done")
        throw Error(CGP_E_SYSTEM,
                    fmt::format("systemd could not start {}: {}", request.unit, result),
                    fmt::format("see journalctl -u {}", request.unit));
    if (keeper)
        keeper->release();
    return true;
}

} // namespace

bool available() {
    return ::access("/run/systemd/system", F_OK) == 0;
}

std::optional<bool> caller_is_delegated(Deadline deadline) {
    try {
        Bus bus(deadline);
        const Message call = bus.manager_call("GetUnitByPID");
        check(sd().message_append(call.get(), "u", 0U));
        const Message reply = bus.send(call);
        const char *object = nullptr;
        check(sd().message_read(reply.get(), "o", &object));
        return bus.flag(object, interface_of(bus.text(object, "Unit", "Id")), "Delegate");
    } catch (const Error &) {
        return std::nullopt;
    }
}

Unit ensure_unit(const Request &request, Deadline deadline) {
    if (!available())
        throw Error(CGP_E_UNSUPPORTED,
                    fmt::format("systemd does not run, to start {}", request.unit),
                    "name a path as the root instead");
    Bus bus(deadline);
    const std::string object = object_of(request.unit);
    const char *interface = interface_of(request.unit);
    for (bool started = false;;) {
        const std::string state = bus.text(object, "Unit", "ActiveState");
        if (state == "active") {
            if (!bus.flag(object, interface, "Delegate"))
                throw Error(CGP_E_NOT_DELEGATED,
                            fmt::format("{} runs without delegation", request.unit),
                            "give it Delegate=yes, stop it, or choose another name");
            // Empty if the unit has ended since.
            if (std::string cgroup = bus.text(object, interface, "ControlGroup"); !cgroup.empty())
                return {std::move(cgroup), started};
        } else if (request.look_only) {
            throw Error(CGP_E_GONE, fmt::format("{} does not run", request.unit), "check its name");
        } else if (state == "failed") {
            const Message call = bus.manager_call("ResetFailedUnit");
            check(sd().message_append(call.get(), "s", request.unit.c_str()));
            bus.send(call, "org.freedesktop.systemd1.NoSuchUnit");
        } else if (state == "inactive") {
            const bool has_unit_file = request.unit.ends_with(".service") &&
                                       !bus.text(object, "Unit", "FragmentPath").empty();
            const bool again = std::exchange(started, start(bus, request, has_unit_file));
            // Its job is done, so there is nothing to wait for, unless the unit keeps ending.
            if (started && !again)
                continue;
        }
        if (!deadline.pause())
            throw Error(CGP_E_TIMED_OUT, fmt::format("{} stayed {}", request.unit, state),
                        fmt::format("see systemctl status {}", request.unit));
    }
}

#else

bool available() {
    return false;
}

std::optional<bool> caller_is_delegated(Deadline /*deadline*/) {
    return std::nullopt;
}

Unit ensure_unit(const Request &request, Deadline /*deadline*/) {
    throw Error(CGP_E_UNSUPPORTED, fmt::format("this build cannot start {}", request.unit),
                "rebuild with libsystemd, or name a path as the root");
}

#endif

} // namespace cgp::systemd
