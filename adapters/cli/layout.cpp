#include "layout.hpp"

#include "text.hpp"

namespace cli {
namespace {

// What lives beside jobs: the library's leaf, schedulers' daemons, and systemd's units.
bool is_infrastructure(const std::string &parent, const std::string &name) {
    const bool user_manager = parent.substr(parent.rfind('/') + 1).starts_with("user@");
    if (parent == "/" || parent.ends_with(".slice") || user_manager)
        for (const char *unit : {".slice", ".service", ".scope", ".mount", ".socket", ".swap"})
            if (name.ends_with(unit))
                return true;
    return name == supervisor_leaf || adapter::holds_daemons(child_path(parent, name));
}

} // namespace

std::optional<Job> job_at(std::string_view path, std::string_view root) {
    auto job = adapter::job_in_known_layout(path);
    if (root.empty())
        return job;

    const auto below = path_below(root, path);
    if (!below || below->empty())
        return std::nullopt;
    const std::string parent = "/" + join(split(root, "/"), "/");
    const std::string name = below->substr(0, below->find('/'));
    const std::string child = child_path(parent, name);
    if (adapter::leads_to_jobs(child) || (job && job->path == child))
        return job;
    if (is_infrastructure(parent, name))
        return std::nullopt;
    return Job{adapter::manual_scheduler().name(), name, parent, child};
}

std::vector<std::string> schedulers_to_sweep() {
    std::vector<std::string> names;
    for (const adapter::Scheduler *scheduler : adapter::schedulers())
        if (scheduler != &adapter::run_scheduler())
            names.push_back(scheduler->name());
    return names;
}

} // namespace cli
