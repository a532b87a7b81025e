// Contexts and groups of the C header, in few words. Calls that return no Result throw.
#pragma once

#include "rig/area.hpp"
#include "rig/process.hpp"
#include "rig/system.hpp"
#include "rig/values.hpp"

namespace rig {

using Names = std::vector<std::string>;
using Pids = std::vector<int32_t>;

struct Outcome {
    Result result;
    Sample stats;
    Verdict verdict;
    Pids survivors;
};

class Job : public Shared<adapter::Group> {
public:
    using Shared::Shared;

    Job create(const std::string &name, const Limits &limits = {},
               const cgp_devices *devices = nullptr) const;
    Job create_with(const std::string &name, const cgp_group_options &settings) const;
    Result try_create(const std::string &name, const Limits &limits = {},
                      const cgp_devices *devices = nullptr) const;
    Job open(const std::string &path) const;
    Names children() const;

    Result limit(const Limits &limits, uint32_t flags = 0) const;
    Limits limits(uint32_t flags = 0) const;
    Result set_devices(const Policy &policy) const;

    Process spawn(const Names &command, cgp_spawn_options settings) const;
    // Starts the load program; `run` also waits for it, as Process::finish does.
    Process start(const std::string &actions) const;
    std::string run(const std::string &actions) const;
    // A process that has done `actions`, and stays.
    Process hold(const std::string &actions = "") const;
    Result attach(const Pids &pids, uint32_t flags = 0) const;
    Pids pids(uint32_t flags = 0) const;
    bool holds(int pid) const;
    uint32_t state() const;

    Sample sample(uint32_t what = CGP_SAMPLE_ALL) const;
    Verdict verdict() const;
    Outcome destroy(uint32_t flags = 0, uint32_t timeout_ms = 0) const;

    std::string directory(uint32_t controller = CGP_CONTROLLER_MEMORY) const;
    std::string cgroup_path(uint32_t controller = CGP_CONTROLLER_MEMORY) const;
    std::string read(uint32_t controller, const std::string &file) const;
};

class Context : public Shared<adapter::Context> {
public:
    explicit Context(const cgp_context_options &settings);
    static Result attempt(const cgp_context_options &settings);
    Job root() const;
    uint32_t features() const;
};

// Options with a timeout that suits an emulator. `path` must outlive them.
cgp_context_options rooted(uint32_t root, uint32_t flags = 0);
cgp_context_options rooted_at(const std::string &path, uint32_t flags = 0);

// A root of its own for one test.
struct Sandbox {
    explicit Sandbox(uint32_t masked_features = 0);

    Area area;
    cgp_context_options settings;
    Context context;
    Job root;
};

// Limits under which a job that asks for more is killed, whether or not there is swap.
Limits memory_limit(const std::string &size);

} // namespace rig
