#include "gpu_program/meter.hpp"

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "gpu/usage.hpp"
#include "host/process.hpp"
#include "node/accelerators/discovery.hpp"
#include "node/accelerators/nvidia.hpp"

#include <algorithm>
#include <set>
#include <unistd.h>

namespace cgp::gpu {
namespace {

// A driver gives the utilisation of its last period, which is 1/6 to 1 second.
constexpr uint64_t shortest_period_usec = 166666;
constexpr uint64_t longest_period_usec = 1000000;

// Nothing for a process that is hidden, or has begun to exit: v1 shows that one at the top.
std::optional<std::string> cgroups_if_alive(int32_t pid) try {
    auto cgroups = read_cgroups(pid);
    const auto process = read_process(pid);
    return process && process->resident_pages != 0 ? std::move(cgroups) : std::nullopt;
} catch (const Error &) {
    return std::nullopt;
}

// Completes a GPU's readings with what earlier ones tell.
class History {
public:
    void complete(Reading &reading, uint64_t now) {
        const bool continuous = read_ != 0 && now - read_ <= stale_usec;
        reading.usec = now;
        reading.span_usec = continuous ? now - read_ : shortest_period_usec;
        if (!continuous)
            explained_ = now;
        find_cgroups(reading);
        if (reading.clients && !reading.clients->empty()) {
            clients_ = *reading.clients;
            occupied_ = explained_ = now;
        } else if (reading.clients) {
            explain_vacancy(reading, continuous && occupied_ == read_);
        }
        read_ = now;
    }

private:
    void find_cgroups(Reading &reading) const {
        if (!reading.clients)
            return;
        for (auto &[pid, client] : *reading.clients) {
            // A driver lists a process for a while after it has ended.
            if (const auto cgroups = cgroups_if_alive(pid)) {
                client.cgroups = *cgroups;
            } else if (const auto known = clients_.find(pid); known != clients_.end()) {
                client.cgroups = known->second.cgroups;
            } else if (nested_pid_namespace()) {
                // The driver's pids are the host's.
                reading.clients.reset();
                return;
            }
        }
    }

    void explain_vacancy(Reading &reading, bool just_left) {
        const bool busy = reading.percent.value_or(0) > 0;
        if (!busy)
            explained_ = reading.usec;
        if (just_left || (busy && reading.usec - occupied_ <= 2 * longest_period_usec)) {
            // It is still their work that shows.
            reading.clients = clients_;
            for (auto &[pid, client] : *reading.clients)
                client.memory = 0;
        } else if (reading.usec - explained_ > stale_usec) {
            // Somebody whom the driver does not list is at work.
            reading.clients.reset();
        }
    }

    Clients clients_;        // the last that were seen
    uint64_t read_ = 0;      // when the GPU was last read,
    uint64_t occupied_ = 0;  // had clients,
    uint64_t explained_ = 0; // and had clients or no work
};

} // namespace

std::vector<std::string> boards(const Sysroot &root) {
    const std::vector<std::string> nvidia = root.list(nvidia_driver_gpus);
    std::set<std::string> addresses(nvidia.begin(), nvidia.end());
    Accelerators amd;
    discover_amd(root, amd);
    for (const Accelerator &each : amd.all)
        addresses.insert(each.address);
    return {addresses.begin(), addresses.end()};
}

void serve_readings(const Sysroot &root, const std::string &address, int in, int out) {
    const std::vector<std::string> nvidia = root.list(nvidia_driver_gpus);
    const auto meter = std::find(nvidia.begin(), nvidia.end(), address) != nvidia.end()
                           ? nvidia_meter(root, address)
                           : amd_meter(root, address);
    std::map<std::string, History> histories;
    for (char request = 0; ::read(in, &request, 1) == 1;) {
        std::vector<Reading> readings = meter->read();
        const uint64_t now = boot_clock_usec();
        for (Reading &reading : readings)
            histories[reading.id].complete(reading, now);
        write_all(out, line_of(readings), "a reading");
    }
}

} // namespace cgp::gpu
