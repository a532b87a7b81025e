#include "layout.hpp"

namespace cli {
namespace {

// What lives beside jobs: the library's leaf, schedulers' daemons, and systemd's units.
bool is_infrastructure(std::string_view path) {
    const std::string_view parent = cgp::parent_of(path);
    if (parent == "/" || parent.ends_with(".slice") || cgp::last_of(parent).starts_with("user@"))
        for (const char *unit : {".slice", ".service", ".scope", ".mount", ".socket", ".swap"})
            if (path.ends_with(unit))
                return true;
    return cgp::last_of(path) == supervisor_leaf || holds_daemons(path);
}

} // namespace

std::optional<Job> job_at(std::string_view path, std::string_view root) {
    auto job = job_in_known_layout(path);
    if (root.empty())
        return job;
    if (!cgp::within(path, root) || path == root)
        return std::nullopt;
    const std::string child(path.substr(0, path.find('/', root.size() + 1)));
    if (leads_to_jobs(child) || (job && job->path == child))
        return job;
    if (is_infrastructure(child))
        return std::nullopt;
    return Job{manual_scheduler().name(), std::string(cgp::last_of(child)), std::string(root),
               child};
}

} // namespace cli
