#include "common/record/census.hpp"

#include "base/files.hpp"
#include "base/text.hpp"
#include "common/handles.hpp"
#include "common/proc.hpp"

#include <fmt/format.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>

namespace adapter::record {
namespace {

uint64_t bytes_in(const std::string &status, const std::string &key) {
    return cgp::whole_number(status_field(status, key)).value_or(0) * 1024;
}

uint64_t runnable_threads(int32_t pid, const std::string &status) {
    if (status_field(status, "Threads") == "1")
        return status_field(status, "State") == "R" ? 1 : 0;
    const auto threads = ids_in(fmt::format("/proc/{}/task", pid));
    return std::count_if(threads.begin(), threads.end(), [&](int32_t thread) {
        const std::string stat = process_file(pid, fmt::format("task/{}/stat", thread));
        const size_t name_end = stat.rfind(')');
        return name_end != std::string::npos && stat.compare(name_end, 3, ") R") == 0;
    });
}

void add_io(Census &census, std::string_view io) {
    const auto count = [&](const char *key) { return cgp::field(io, key).value_or(0); };
    census.cached_read_bytes += cgp::minus(count("rchar:"), count("read_bytes:"));
    census.written_bytes += count("write_bytes:");
}

Process read_process(int32_t pid) {
    const std::string status = process_file(pid, "status");
    Process process = parse_process(status, process_file(pid, "stat"), process_file(pid, "io"));
    process.own.runnable = runnable_threads(pid, status);
    return process;
}

void add_totals(Census &sum, const Census &one) {
    sum.cached_read_bytes += one.cached_read_bytes;
    sum.written_bytes += one.written_bytes;
    sum.cpu_usec += one.cpu_usec;
}

uint64_t usec_of(const timeval &time) {
    return static_cast<uint64_t>(time.tv_sec) * 1'000'000 + static_cast<uint64_t>(time.tv_usec);
}

} // namespace

Process parse_process(const std::string &status, std::string_view stat, std::string_view io) {
    Process process{.parent = static_cast<int32_t>(
                        cgp::whole_number(status_field(status, "PPid")).value_or(0))};
    Census &own = process.own;
    own.mapped_bytes = bytes_in(status, "RssFile");
    own.process_peak_bytes = bytes_in(status, "VmHWM");
    own.swapped_bytes = bytes_in(status, "VmSwap");
    own.stopped = status_field(status, "State") == "T";
    own.runtimes =
        status.starts_with("Name:\tjava\n") || status.starts_with("Name:\tdotnet\n") ? 1 : 0;
    own.launchers = status.starts_with("Name:\tsrun\n") ? 1 : 0;
    add_io(own, io);

    // After the name, fields 12 to 15 are utime, stime, cutime and cstime.
    const auto fields = cgp::split(stat.substr(stat.rfind(')') + 1));
    for (size_t field = 11; field < std::min<size_t>(fields.size(), 15); ++field)
        own.cpu_usec += cgp::whole_number(fields[field]).value_or(0) * 1'000'000 /
                        static_cast<uint64_t>(sysconf(_SC_CLK_TCK));
    return process;
}

Census CensusTaker::take(cgp_group *group) {
    std::map<int32_t, Process> live;
    for (const int32_t pid : array<int32_t>(cgp_group_pids, group, 0U))
        if (pid != getpid())
            live.emplace(pid, read_process(pid));
    Census census = count(std::move(live));
    // The sum counts a page once for each process, and the node's figure only once.
    if (const auto node = cgp::read_file("/proc/meminfo"))
        census.mapped_bytes = std::min(census.mapped_bytes, bytes_in(*node, "Mapped"));
    return census;
}

Census CensusTaker::count(std::map<int32_t, Process> live) {
    // One that ended while it was read has no parent.
    std::erase_if(live, [](const auto &entry) { return entry.second.parent == 0; });
    // A parent that waits takes over its child's totals, so only those without an heir are kept.
    for (const auto &[pid, process] : last_) {
        int32_t heir = pid;
        for (size_t steps = 0; steps < last_.size() && !live.contains(heir) && last_.contains(heir);
             ++steps)
            heir = last_.at(heir).parent;
        if (!live.contains(heir))
            add_totals(ended_, process.own);
    }
    Census census = ended_;
    census.stopped = !live.empty();
    for (const auto &[pid, process] : live) {
        const Census &own = process.own;
        add_totals(census, own);
        census.runnable += own.runnable;
        census.mapped_bytes += own.mapped_bytes;
        census.process_peak_bytes = std::max(census.process_peak_bytes, own.process_peak_bytes);
        census.swapped_bytes += own.swapped_bytes;
        census.runtimes += own.runtimes;
        census.launchers += own.launchers;
        census.stopped = census.stopped && own.stopped;
        // One that is exiting has nothing mapped.
        if (const auto was = last_.find(pid); was != last_.end() && own.mapped_bytes > 0)
            census.unmapped = census.unmapped || own.mapped_bytes < was->second.own.mapped_bytes;
    }
    last_ = std::move(live);
    return census;
}

Census census_of_children() {
    rusage children{};
    getrusage(RUSAGE_CHILDREN, &children);
    Census census{.process_peak_bytes = static_cast<uint64_t>(children.ru_maxrss) * 1024,
                  .cpu_usec = usec_of(children.ru_utime) + usec_of(children.ru_stime)};
    add_io(census, process_file(getpid(), "io"));
    return census;
}

uint64_t cpu_time_usec(clockid_t clock) {
    timespec time{};
    clock_gettime(clock, &time);
    return static_cast<uint64_t>(time.tv_sec) * 1'000'000 +
           static_cast<uint64_t>(time.tv_nsec) / 1000;
}

uint64_t threads_per_core(cgp_group *group) {
    const Limits limits = read_limits(group, 0, {CGP_LIMIT_CPUS});
    const char *list = cgp_limits_get_list(limits.get(), CGP_LIMIT_CPUS);
    const auto cpus = list ? array<uint32_t>(cgp_ids_parse, list) : std::vector<uint32_t>();
    const auto core =
        cgp::read_file(fmt::format("/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list",
                                   cpus.empty() ? 0 : cpus.front()));
    auto siblings = array<uint32_t>(cgp_ids_parse, core.value_or("0").c_str());
    std::erase_if(siblings, [&](uint32_t cpu) {
        return !cpus.empty() && !std::binary_search(cpus.begin(), cpus.end(), cpu);
    });
    return std::max<uint64_t>(siblings.size(), 1);
}

} // namespace adapter::record
