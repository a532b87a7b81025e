#include "grant.hpp"

#include "qmaster.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace gridengine {
namespace {

constexpr uint32_t qmaster_patience_ms = 300'000;
// The shepherd starts in the job's group, and takes a few MiB of it.
constexpr double least_memory = 8 << 20;
constexpr double unlimited = 0x1p62;

// Asks each question once at most.
class Qmaster {
public:
    Qmaster(const Task &task, const std::string &binaries) : task_(task), binaries_(binaries) {}

    const std::vector<Complex> &complexes() {
        if (complexes_.empty())
            complexes_ = parse_complexes(ask({binaries_ + "/qconf", "-sc"}, qmaster_patience_ms));
        return complexes_;
    }

    const Listing &listing() {
        if (listing_.slots == 0)
            listing_ = list_job(task_, binaries_, qmaster_patience_ms);
        if (listing_.slots == 0)
            throw UnfitJob("qstat does not list the job on this host any more");
        return listing_;
    }

    std::optional<double> request(const std::string &resource) {
        const auto found = listing().requests.find(resource);
        return found == listing_.requests.end()
                   ? std::nullopt
                   : std::optional(parse_amount(resource, found->second));
    }

private:
    const Task &task_;
    const std::string &binaries_;
    std::vector<Complex> complexes_;
    Listing listing_;
};

void add_memory(const Task &task, const Settings &settings, Qmaster &qmaster, Grant &grant) {
    for (const std::string &name : settings.memory_resources) {
        const auto complex = [&] { return memory_complex(qmaster.complexes(), name, settings); };
        // For a limit of queue_conf(5), execd gives the request, else the queue's.
        const bool of_queue = name.starts_with("h_") || name.starts_with("s_");
        const auto each = of_queue && task.has(name) ? parse_amount(name, task.at(name))
                                                     : qmaster.request(complex().name);
        if (!each || *each >= unlimited)
            continue;
        // A consumable gives its default to a job that requests none, and 0 then means nothing.
        if (*each == 0 && complex().consumable != "NO" &&
            parse_amount(name, complex().default_request) == 0)
            continue;
        const bool per_slot = grant.slots > 1 && complex().consumable != "JOB";
        const double bytes =
            std::min(*each * static_cast<double>(per_slot ? grant.slots : 1), unlimited);
        // The lowest counts, or a request that nobody books could lift one that is booked.
        if (grant.memory_bytes && static_cast<double>(*grant.memory_bytes) <= bytes)
            continue;
        grant.memory_resource = name;
        grant.memory_per_slot = per_slot;
        grant.memory_bytes = static_cast<uint64_t>(bytes);
        if (bytes < least_memory)
            throw UnfitJob(fmt::format("{} gives the job {}, too little to start in: request {}=8M "
                                       "or more",
                                       name, adapter::size_text(*grant.memory_bytes), name));
    }
}

uint64_t gpus(const Task &task, const Settings &settings, Qmaster &qmaster, uint64_t slots) {
    const Complex complex = gpu_complex(qmaster.complexes(), settings);
    // Grid Engine books a consumable of the kind JOB on the master's host only.
    const uint64_t times = complex.consumable != "JOB" ? slots : task.is_master() ? 1 : 0;
    const double count = qmaster.request(complex.name).value_or(0) * static_cast<double>(times);
    // Sites let 4 slots of 0.25 make a GPU.
    if (count > UINT16_MAX || std::abs(count - std::round(count)) > 0.01)
        throw UnfitJob(fmt::format("{} gives the job {} GPUs on this host: request whole ones",
                                   complex.name, count));
    return std::lround(count);
}

} // namespace

// Anew for each job, since nothing runs between jobs that could notice a change.
adapter::Accelerators managed_accelerators(const Settings &settings) {
    if (settings.gpu_resource.empty())
        return nullptr;
    auto options = adapter::options<cgp_discovery_options>();
    options.kinds = CGP_ACCELERATOR_NVIDIA | CGP_ACCELERATOR_AMD;
    auto found = adapter::make<adapter::Accelerators>(cgp_accelerators_discover, &options);
    // A GPU that is passed over with a warning must still be closed.
    if (cgp_accelerators_count(found.get()) == 0 && !cgp_accelerators_warning(found.get(), 0))
        return nullptr;
    return found;
}

Grant read_grant(const Task &task, const Settings &settings, const std::string &binaries) {
    Qmaster qmaster(task, binaries);
    Grant grant;
    grant.accelerators = managed_accelerators(settings);
    grant.owner = adapter::find_user(task.at("job_owner")).uid;
    // For other tasks, host_slots is right only under some settings of execd.
    grant.slots = task.is_master() ? task.number("host_slots") : qmaster.listing().slots;
    grant.name = task.is_master() ? task.at("job_name") : qmaster.listing().name;
    add_memory(task, settings, qmaster, grant);
    if (grant.accelerators && cgp_accelerators_count(grant.accelerators.get()) > 0)
        grant.gpus = gpus(task, settings, qmaster, grant.slots);
    return grant;
}

} // namespace gridengine
