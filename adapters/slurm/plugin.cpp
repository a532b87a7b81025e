#include "slurm/plugin.hpp"

#include "common/text.hpp"
#include "slurm/daemon_group.hpp"
#include "slurm/groups.hpp"

#include <fmt/core.h>

namespace adapter::slurm {

void Plugin::start_in_slurmd(const Site &site) {
    const bool v2 = host_is_v2(site);
    node_ = std::make_unique<Node>(site, publish_options(site, state_directory(site), v2), v2);
    in_slurmd_ = true;
    root_directory_ = v2 ? node_->directory() : "";
    // Before slurmd counts the CPUs that it can see.
    attempt("lift slurmd's old limits", [&] { free_daemon_group(*node_); });
    sweep(*node_, Level::error);
    log(Level::info,
        fmt::format("version {} keeps jobs in {}", cgp_version(),
                    text(cgp_group_cgroup_path, node_->root.get(), CGP_CONTROLLER_FREEZER)));
}

void Plugin::start_in_slurmstepd(const Site &site, const std::string &root) {
    const bool v2 = host_is_v2(site);
    node_ =
        std::make_unique<Node>(site, published_options(site, state_directory(site), v2), v2, root);
    if (v2)
        node_->park();
}

void Plugin::reconfigure(const Site &site) {
    attempt("lift slurmd's old limits", [&] { free_daemon_group(node()); });
    attempt("reconfigure, so the old options stay", [&] {
        node_->options = publish_options(site, state_directory(node_->site), node_->v2);
    });
}

const Node &Plugin::node() const {
    if (!node_)
        throw Failure(CGP_E_INVALID, "the plugin has not started in this process");
    return *node_;
}

bool Plugin::has_swap() const {
    // slurmd has asked already, and a limit that cannot be set stops the step anyway.
    return !in_slurmd_ || has_feature(node().context.get(), CGP_FEATURE_SWAP);
}

std::string Plugin::root_cpuset(const std::string &kind) const {
    const std::string file = node().v2 ? "cpuset." + kind + ".effective" : "cpuset." + kind;
    return std::string(
        trim(text(cgp_group_read, node().root.get(), CGP_CONTROLLER_CPUSET, file.c_str())));
}

void Plugin::join_daemon_group(uint32_t controller, int32_t pid) const {
    // On v2 slurmd is there already, and slurmstepd stays with its job.
    if (!node().v2)
        attach(open_daemon_group(node()).get(), pid, controller);
}

void Plugin::limit_daemon_cpus(const std::string &cpus) const {
    set_cpuset(open_daemon_group(node()).get(), cpus);
}

void Plugin::limit_daemon_memory(uint64_t bytes) const {
    const Group group = open_daemon_group(node());
    set_limits(group.get(), {{CGP_LIMIT_MEMORY_MAX_BYTES, bytes}});
    // As stock: at the limit the daemons wait, and none is killed.
    if (!node().v2)
        call(cgp_group_write, group.get(), CGP_CONTROLLER_MEMORY, "memory.oom_control", "1");
}

void Plugin::hold_step(uint32_t controller, const std::function<StepInfo()> &describe) {
    if (!step_)
        step_ = std::make_unique<Step>(node(), describe());
    ++holds_[controller];
    if (controller == CGP_CONTROLLER_CPUSET)
        step_->expect_cpuset();
}

void Plugin::release_step(uint32_t controller) {
    // After a failed launch Slurm releases what it never held, or not all that it did. Tracking is
    // always released, and last.
    const auto held = holds_.find(controller);
    if (held == holds_.end())
        return;
    if (--held->second == 0)
        holds_.erase(held);
    if (controller == CGP_CONTROLLER_FREEZER)
        holds_.clear();
    if (holds_.empty())
        std::exchange(step_, nullptr)->end();
}

Step &Plugin::step() {
    if (!step_)
        throw Failure(CGP_E_GONE, "this process has no step");
    return *step_;
}

} // namespace adapter::slurm
