// v1 has none of v2's cgroup.* files. Every cgroup has the controllers of its hierarchy, and may
// hold processes beside children.
#include "hierarchy/procs.hpp"
#include "hierarchy/v1/v1.hpp"
#include "model/controllers.hpp"

namespace cgp::v1 {
namespace {

class CoreFiles final : public Core {
public:
    uint32_t id() const override { return 0; }
    // v1 builds cgroup.procs from the live threads.
    std::vector<int32_t> pids(const Dir &dir) const override { return listed_processes(dir); }
    std::optional<State> state(const Dir & /*dir*/) const override { return std::nullopt; }
    const char *state_file() const override { return nullptr; }
    void await_empty(const Dir & /*dir*/, Deadline /*deadline*/) const override {}
    bool kill(const Dir & /*dir*/) const override { return false; }
    DirPtr process_directory(DirPtr dir, const std::string & /*leaf*/) const override {
        return dir;
    }
    // Since Linux 6.0 a thread that moves only itself need not wait for an RCU grace period.
    const char *single_thread_file() const override { return "tasks"; }
    bool applies_cpuset_at_birth(const Dir & /*dir*/) const override { return false; }
    uint32_t kernel_features(uint32_t /*wanted*/) const override { return 0; }
    const char *other_limit(const Dir & /*dir*/) const override { return nullptr; }
};

class SubtreeFiles final : public Subtree {
public:
    bool is_top(const Dir &dir) const override { return dir.has(top_only_file); }
    void check_domain(const Dir & /*dir*/) const override {}
    uint32_t offered(const Mount &mount) const override { return mount.controllers; }
    uint32_t available(const Dir & /*dir*/) const override { return all_controllers; }
    uint32_t enabled(const Dir & /*dir*/, KeptFiles * /*kept*/) const override {
        return all_controllers;
    }
    uint32_t enable(const Dir & /*dir*/, uint32_t controllers,
                    uint32_t /*required*/) const override {
        return controllers;
    }
    bool try_enable(const Dir & /*dir*/, uint32_t /*controllers*/) const override { return true; }
    void try_disable(const Dir & /*dir*/, uint32_t /*controllers*/) const override {}
    bool needs_leaf(uint32_t /*controllers*/) const override { return false; }

    void delegate(const Dir & /*dir*/, uint32_t /*uid*/, uint32_t /*gid*/) const override {
        throw Error(CGP_E_UNSUPPORTED, "cgroup v1 cannot delegate a subtree safely",
                    "boot the node with cgroup v2, or do without delegation");
    }
};

const CoreFiles core_files;
const SubtreeFiles subtree_files;

} // namespace

const Core &core = core_files;
const Subtree &subtree = subtree_files;

} // namespace cgp::v1
