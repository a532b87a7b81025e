// What /proc says about a job's processes, and its cgroup does not.
#pragma once

#include <cgplugin/cgplugin.h>

#include <cstdint>
#include <ctime>
#include <map>
#include <string>

namespace adapter::record {

struct Census {
    uint64_t runnable = 0;           // threads that have a CPU or wait for one
    uint64_t mapped_bytes = 0;       // of files, whoever they are charged to; this much at most
    uint64_t process_peak_bytes = 0; // the highest VmHWM
    uint64_t swapped_bytes = 0;
    // Sums over the processes that have been seen, ended or not, with the children they waited for.
    uint64_t cached_read_bytes = 0; // read, and not from a disk
    uint64_t written_bytes = 0;     // to the file cache
    uint64_t cpu_usec = 0;
    uint64_t runtimes = 0;  // processes that size their heap by the memory limit
    uint64_t launchers = 0; // processes that start steps with requests of their own
    bool unmapped = false;  // a process has less of files mapped than at the last census
    bool stopped = false;   // there are processes, and a signal has stopped them all
};

struct Process {
    int32_t parent = 0;
    Census own;
};

// From these files of /proc/PID. Its runnable threads are not counted.
Process parse_process(const std::string &status, std::string_view stat, std::string_view io);

class CensusTaker {
public:
    // The caller is left out. It takes no lock that a process in state D could hold for long.
    Census take(cgp_group *group);
    // For processes that have been read already.
    Census count(std::map<int32_t, Process> live);

private:
    std::map<int32_t, Process> last_;
    Census ended_;
};

// For a supervisor whose children were the job, once it has waited for them.
Census census_of_children();
// Of the calling thread or process, as the clock says.
uint64_t cpu_time_usec(clockid_t clock);
// How many threads of a core the group may use.
uint64_t threads_per_core(cgp_group *group);

} // namespace adapter::record
