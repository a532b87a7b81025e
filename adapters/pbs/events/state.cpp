#include "events/state.hpp"

#include "common/text.hpp"
#include "rules/words.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <ctime>

namespace pbs {
namespace {

using adapter::Durable;

constexpr size_t max_small_file = size_t{1} << 16U;

std::string accelerators_path(const Event &event, const Config &config) {
    return fmt::format("{}/cgplugin.accelerators-{}", data_directory(event), managed_kinds(config));
}

std::string offline_marker(const Event &event) {
    return fmt::format("{}/mom_priv/hooks/{}.offline", event.mom_home, event.hook_name);
}

// Sites search for this text, and the stock hook brings back a node that has it.
std::string offline_comment(const Event &event) {
    return fmt::format("Hook {}: Unable to clean up one or more cgroups", event.hook_name);
}

} // namespace

std::string data_directory(const Event &event) {
    return event.mom_home + "/mom_priv/hooks/hook_data";
}

std::vector<std::string> list_directory(const std::string &path) {
    const adapter::Handle<DIR, closedir> directory(opendir(path.c_str()));
    if (!directory && errno != ENOENT)
        adapter::fail_errno("list", path);
    std::vector<std::string> names;
    // NOLINTNEXTLINE(concurrency-mt-unsafe): the stream is not shared
    while (const dirent *entry = directory ? readdir(directory.get()) : nullptr)
        names.emplace_back(entry->d_name);
    return names;
}

std::string current_vntype(const Event &event) {
    const std::string path = event.mom_home + "/mom_priv/vntype";
    const auto lines =
        split(adapter::decode_text(adapter::read_file_if_present(path, max_small_file).value_or(""),
                                   path),
              '\n');
    const std::string saved = lines.empty() ? "" : lines.front();
    if (!event.vntype.empty() && event.vntype != saved)
        adapter::replace_file(path, event.vntype + "\n");
    return event.vntype.empty() ? saved : event.vntype;
}

uint64_t alarm_seconds(const Event &event) {
    constexpr uint64_t unless_stated = 30;
    const std::string path =
        fmt::format("{}/mom_priv/hooks/{}.HK", event.mom_home, event.hook_name);
    for (const std::string &line :
         split(adapter::read_file_if_present(path, max_small_file).value_or(""), '\n'))
        if (std::string_view value = line; adapter::take_until(value, '=') == "alarm")
            return adapter::whole_number(value).value_or(unless_stated);
    return unless_stated;
}

Config load_config(const Event &event) {
    if (event.config_path.empty())
        throw adapter::Failure(CGP_E_INVALID,
                               fmt::format("hook {} has no configuration: import one with "
                                           "`cgplugin-pbs install --config FILE`",
                                           event.hook_name));
    return read_config(event.config_path, {event.host, current_vntype(event)});
}

adapter::Descriptor lock_host(const Event &event, const std::string &path) {
    const std::string name = path.empty() ? event.mom_home + "/mom_priv/cgroups.lock" : path;
    adapter::Descriptor file(open(name.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600));
    // Whoever can open the file can hold the lock, and the stock hook leaves it readable.
    if (!file || fchmod(file.get(), 0600) != 0)
        adapter::fail_errno("open", name);

    constexpr uint64_t patience_seconds = 60; // the hook's alarm is 90
    const uint64_t deadline = cgp_clock_usec() + patience_seconds * 1'000'000;
    // The kernel's wait for a lock takes no timeout.
    while (flock(file.get(), LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK && errno != EINTR)
            adapter::fail_errno("lock", name);
        if (cgp_clock_usec() > deadline)
            throw adapter::Failure(CGP_E_TIMED_OUT,
                                   fmt::format("{} has been locked for {} s: see lslocks for the "
                                               "process that holds it",
                                               name, patience_seconds));
        usleep(5000);
    }
    if (mkdir(data_directory(event).c_str(), 0700) != 0 && errno != EEXIST)
        adapter::fail_errno("make", data_directory(event));
    return file;
}

void warn_once(const Event &event, const std::vector<std::string> &warnings, Reply &reply) {
    const std::string path = data_directory(event) + "/cgplugin.warnings";
    const std::string digest =
        warnings.empty() ? ""
                         : fmt::format("1 {:x}\n", std::hash<std::string>()(join(warnings, "\n")));
    if (adapter::read_file_if_present(path, max_small_file).value_or("") == digest)
        return;
    for (const std::string &warning : warnings)
        reply.log("", warning);
    adapter::replace_file(path, digest, 0600, Durable::no);
}

Accelerators rediscover_accelerators(const Event &event, const Config &config, Reply &reply) {
    const std::string path = accelerators_path(event, config);
    remove_file(path); // if discovery fails, jobs must not be confined by an old list
    Accelerators accelerators = discover_accelerators(config);
    if (accelerators)
        adapter::call(cgp_accelerators_save, accelerators.get(), path.c_str());
    for (const std::string &warning : discovery_warnings(accelerators.get()))
        reply.log("", warning);
    return accelerators;
}

Accelerators known_accelerators(const Event &event, const Config &config, Reply &reply) {
    if (managed_kinds(config) == 0)
        return nullptr;
    try {
        return adapter::make<Accelerators>(cgp_accelerators_load,
                                           accelerators_path(event, config).c_str());
    } catch (const adapter::Failure &failure) {
        if (failure.code() != CGP_E_GONE)
            throw;
    }
    return rediscover_accelerators(event, config, reply);
}

void take_offline(const Event &event, uint32_t server_timeout_ms, Reply &reply) {
    const std::string marker = offline_marker(event);
    reply.set_online(false, marker, server_timeout_ms, offline_comment(event));
    if (access(marker.c_str(), F_OK) != 0)
        adapter::replace_file(marker, std::to_string(time(nullptr)));
}

bool offline_long_enough(const Event &event, const Config &config) {
    struct stat status {};
    return stat(offline_marker(event).c_str(), &status) == 0 &&
           time(nullptr) - status.st_mtime >= config.online_delay_seconds;
}

void bring_online(const Event &event, const Config &config, Reply &reply) {
    reply.set_online(true, offline_marker(event), config.server_timeout_ms, offline_comment(event));
}

} // namespace pbs
