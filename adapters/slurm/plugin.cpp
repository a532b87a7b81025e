#include "slurm/plugin.hpp"

#include "common/text.hpp"
#include "slurm/daemon_group.hpp"
#include "slurm/groups.hpp"

#include <fmt/format.h>

namespace adapter::slurm {

void Plugin::start_in_slurmd(const Site &site) {
    const bool v2 = host_is_v2(site);
    if (v2 && (site.ignore_systemd || site.ignore_systemd_on_failure))
        empty_container_cgroup(site);
    in_slurmd_ = true;
    // From 25.05 such a node still has its host's name here, and the state directory is by name.
    awaits_name_ = site.dynamic_future;
    if (awaits_name_)
        open_root(site, {}, v2);
    else
        open_node(site, v2);
}

void Plugin::finish_start(const Site &site) {
    const bool v2 = node().v2;
    awaits_name_ = false;
    // Slurm overlooks a failure here, but not that of the calls that follow.
    node_.reset();
    open_node(site, v2);
}

void Plugin::open_root(const Site &site, const Options &options, bool v2) {
    node_ = std::make_unique<Node>(site, options, v2, root_directory_);
    root_directory_ = v2 ? node_->directory() : "";
    // Before slurmd counts the CPUs that it can see.
    attempt("lift slurmd's old limits", [&] { lift_daemon_limits(*node_); });
}

void Plugin::open_node(const Site &site, bool v2) {
    open_root(site, publish_options(site, v2), v2);
    sweep(*node_, Level::error);
    log(Level::info,
        fmt::format("version {} keeps jobs in {}", cgp_version(),
                    text(cgp_group_cgroup_path, node_->root.get(), CGP_CONTROLLER_FREEZER)));
}

void Plugin::start_in_slurmstepd(const Site &site, const std::string &root) {
    const bool v2 = host_is_v2(site);
    node_ = std::make_unique<Node>(site, published_options(site, v2), v2, root);
    if (v2)
        node_->move_to_system_group();
}

void Plugin::reconfigure(const Site &site) {
    attempt("lift slurmd's old limits", [&] { lift_daemon_limits(node()); });
    attempt("reconfigure, so the old options stay",
            [&] { node_->options = publish_options(site, node_->v2); });
}

const Node &Plugin::node() const {
    if (!node_)
        throw cgp::Error(CGP_E_INVALID, "the plugin has not started in this process");
    return *node_;
}

bool Plugin::has_swap() const {
    // slurmd has asked already, and a limit that cannot be set stops the step anyway.
    return !in_slurmd_ || has_feature(node().context.get(), CGP_FEATURE_SWAP);
}

std::string Plugin::root_cpuset(const std::string &kind) const {
    const std::string file = node().v2 ? "cpuset." + kind + ".effective" : "cpuset." + kind;
    return std::string(
        cgp::trim(text(cgp_group_read, node().root.get(), CGP_CONTROLLER_CPUSET, file.c_str())));
}

void Plugin::create_step(uint32_t controller, const std::function<StepInfo()> &describe) {
    if (!step_)
        step_ = std::make_unique<Step>(node(), describe());
    ++references_[controller];
    if (controller == CGP_CONTROLLER_CPUSET)
        step_->expect_cpuset();
}

void Plugin::destroy_step(uint32_t controller) {
    // After a failed launch Slurm destroys what it never created, or not all that it did.
    // proctrack's controller is always destroyed, and last.
    const auto held = references_.find(controller);
    if (held == references_.end())
        return;
    if (--held->second == 0)
        references_.erase(held);
    if (controller == CGP_CONTROLLER_FREEZER)
        references_.clear();
    if (references_.empty())
        std::exchange(step_, nullptr)->end();
}

Step &Plugin::step() {
    if (!step_)
        throw cgp::Error(CGP_E_GONE, "this process has no step");
    return *step_;
}

} // namespace adapter::slurm
