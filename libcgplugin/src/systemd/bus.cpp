#include "systemd/bus.hpp"

#ifdef CGP_HAVE_SYSTEMD

#include "model/error.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <sys/socket.h>
#include <unistd.h>

namespace cgp::systemd {
namespace {

constexpr const char *service = "org.freedesktop.systemd1";
constexpr const char *manager_interface = "org.freedesktop.systemd1.Manager";

thread_local const Bus *outermost = nullptr;

sd_bus *disconnect(sd_bus *bus) {
    sd().close(bus);
    return sd().unref(bus);
}

Error timed_out() {
    return {CGP_E_TIMED_OUT, "systemd did not answer in time",
            "check systemctl list-jobs, or allow a longer timeout"};
}

int record_finished_job(sd_bus_message *message, void *jobs, sd_bus_error * /*error*/) noexcept {
    uint32_t id = 0;
    const char *job = nullptr;
    const char *unit = nullptr;
    const char *result = nullptr;
    if (sd().message_read(message, "uoss", &id, &job, &unit, &result) < 0)
        return 0;
    try {
        (*static_cast<std::map<std::string, std::string> *>(jobs))[job] = result;
        return 0;
    } catch (...) {
        return -ENOMEM;
    }
}

} // namespace

void check(int result) {
    if (result < 0)
        throw os_error(-result, "cannot talk to systemd")
            .explained(CGP_E_SYSTEM, "check that D-Bus runs (systemctl status dbus)");
}

Bus::Bus(Deadline deadline, bool system)
    : deadline_(deadline), system_(system || ::geteuid() == 0), bus_(nullptr, disconnect) {
    if (outermost != nullptr && outermost->system_ == system_) {
        bus_ = {outermost->bus_.get(), [](sd_bus *borrowed) { return borrowed; }};
        return;
    }
    sd_bus *bus = nullptr;
    const int result = system_ ? sd().open_system(&bus) : sd().open_user(&bus);
    bus_.reset(bus);
    if (result < 0)
        throw os_error(-result, "cannot reach systemd to ask for a delegated cgroup")
            .explained(CGP_E_NOT_DELEGATED,
                       system_ ? "start D-Bus (systemctl start dbus), or name a root to work below"
                               : "log in through a session that has a user manager (or: loginctl "
                                 "enable-linger) and keep its XDG_RUNTIME_DIR, or run as root");
    if (outermost == nullptr)
        outermost = this;
}

Bus::~Bus() {
    if (outermost == this)
        outermost = nullptr;
}

Message Bus::manager_call(const char *method) {
    sd_bus_message *call = nullptr;
    check(sd().message_new_method_call(bus_.get(), &call, service, manager_object,
                                       manager_interface, method));
    return {call, sd().message_unref};
}

Message Bus::send(const Message &call, const char *tolerated) {
    sd_bus_error error{};
    const std::unique_ptr<sd_bus_error, void (*)(sd_bus_error *)> owner(&error, sd().error_free);
    sd_bus_message *reply = nullptr;
    // sd-bus would take 0 for its own default.
    const uint64_t usec = uint64_t{1000} * deadline_.remaining_ms() + 1;
    const int result = sd().call(bus_.get(), call.get(), usec, &error, &reply);
    if (result >= 0 || sd().error_has_name(&error, tolerated) > 0)
        return {reply, sd().message_unref};
    if (result == -ETIMEDOUT)
        throw timed_out();
    // These are no answer of systemd's.
    if (result == -ENOMEM || result == -ECONNRESET || result == -ENOTCONN)
        check(result);
    throw Error(result == -EINVAL ? CGP_E_INVALID : CGP_E_NOT_DELEGATED,
                fmt::format("systemd refused {}: {}", sd().message_get_member(call.get()),
                            quote(error.message != nullptr ? error.message : "")),
                Error::Detail{.advice = "check the unit's and the slice's names, and journalctl",
                              .number = -result});
}

std::string Bus::run_job(const Message &call, const char *tolerated) {
    // Listening starts before the call, or a quick job would be missed.
    sd_bus_slot *slot = nullptr;
    check(sd().match_signal_async(bus_.get(), &slot, service, manager_object, manager_interface,
                                  "JobRemoved", record_finished_job, nullptr, &finished_jobs_));
    const std::unique_ptr<sd_bus_slot, sd_bus_slot *(*)(sd_bus_slot *)> owner(slot,
                                                                              sd().slot_unref);
    const Message reply = send(call, tolerated);
    if (!reply)
        return "";
    const char *job = nullptr;
    check(sd().message_read(reply.get(), "o", &job));
    while (!finished_jobs_.contains(job)) {
        if (deadline_.passed())
            throw timed_out();
        int result = sd().process(bus_.get(), nullptr);
        if (result == 0)
            result = sd().wait(bus_.get(), uint64_t{1000} * deadline_.remaining_ms());
        check(result == -EINTR ? 0 : result);
    }
    return finished_jobs_[job];
}

Message Bus::property(const std::string &object, const char *interface, const char *name) {
    sd_bus_message *raw = nullptr;
    check(sd().message_new_method_call(bus_.get(), &raw, service, object.c_str(),
                                       "org.freedesktop.DBus.Properties", "Get"));
    const Message call(raw, sd().message_unref);
    check(sd().message_append(raw, "ss", fmt::format("{}.{}", service, interface).c_str(), name));
    return send(call);
}

std::string Bus::text(const std::string &object, const char *interface, const char *name) {
    const Message reply = property(object, interface, name);
    const char *value = nullptr;
    check(sd().message_read(reply.get(), "v", "s", &value));
    return value;
}

bool Bus::flag(const std::string &object, const char *interface, const char *name) {
    int value = 0;
    check(sd().message_read(property(object, interface, name).get(), "v", "b", &value));
    return value != 0;
}

uint64_t Bus::number(const std::string &object, const char *interface, const char *name) {
    uint64_t value = 0;
    check(sd().message_read(property(object, interface, name).get(), "v", "t", &value));
    return value;
}

std::vector<std::string> Bus::list(const std::string &object, const char *interface,
                                   const char *name) {
    const Message reply = property(object, interface, name);
    check(sd().message_enter_container(reply.get(), 'v', "as"));
    check(sd().message_enter_container(reply.get(), 'a', "s"));
    std::vector<std::string> values;
    for (const char *value = nullptr;;) {
        const int result = sd().message_read(reply.get(), "s", &value);
        check(result);
        if (result == 0)
            return values;
        values.emplace_back(value);
    }
}

bool Bus::has_pairs(const std::string &object, const char *interface, const char *name) {
    const Message reply = property(object, interface, name);
    check(sd().message_enter_container(reply.get(), 'v', "a(ss)"));
    check(sd().message_enter_container(reply.get(), 'a', "(ss)"));
    const int found = sd().message_enter_container(reply.get(), 'r', "ss");
    check(found);
    return found > 0;
}

bool Bus::shares_pid_namespace() {
    // The kernel gives 0 for a peer that the caller's namespace does not hold.
    ucred peer{};
    socklen_t size = sizeof peer;
    return ::getsockopt(sd().get_fd(bus_.get()), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           peer.pid > 0;
}

} // namespace cgp::systemd

#endif
