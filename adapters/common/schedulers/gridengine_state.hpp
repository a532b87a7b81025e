// What cgplugin-gridengine keeps in /run/UNIT about the jobs on this host. Only root can write
// there.
//     JOB.json          its state, for as long as it has a group
//     JOB.stand-in      locked by the supervisor that follows a master on another host
//     tasks/JOB_TASK    locked by the process that supervises the task
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace adapter::gridengine {

// The task that runs a job's script. Those of `qrsh -inherit` are named as in "1.node1".
constexpr const char *master_task = "master";

// The amounts are those on this host.
struct State {
    uint32_t owner = 0;
    std::string name;
    uint64_t began_usec = 0;
    uint64_t slots = 0, gpus = 0;
    std::optional<uint64_t> memory_bytes;
    std::string memory_resource; // the one that has set them
    bool memory_per_slot = false;
    std::vector<std::string> variables; // "NAME=value", for its GPUs
};

class StateDirectory {
public:
    explicit StateDirectory(std::string_view unit) : path_("/run/" + std::string(unit)) {}

    std::string file(const std::string &name) const { return path_ + "/" + name; }
    std::string task_file(const std::string &job, const std::string &task) const {
        return file("tasks/" + job + "_" + task);
    }
    std::string stand_in_file(const std::string &job) const { return file(job + ".stand-in"); }
    // Those that have a file, whether or not it is locked.
    std::vector<std::string> tasks_of(const std::string &job) const;

    std::optional<State> load(const std::string &job) const;
    void save(const std::string &job, const State &state) const;
    void forget(const std::string &job) const;

private:
    std::string path_;
};

} // namespace adapter::gridengine
