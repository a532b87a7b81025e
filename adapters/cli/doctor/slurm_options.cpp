// Whether the Slurm plugin would accept its cgplugin.json.
#include "common/slurm_options.hpp"
#include "doctor/finding.hpp"
#include "doctor/slurm_config.hpp"

#include <boost/filesystem/operations.hpp>

#include <cerrno>

namespace cli::doctor {
namespace {

Finding finding(Status status, const std::string &summary, const std::string &advice = "") {
    return {"slurm_options", status, summary, advice};
}

// Without making the file, as the plugin would.
bool can_hold_records(const boost::filesystem::path &path) {
    namespace fs = boost::filesystem;
    boost::system::error_code error;
    const fs::file_status status = fs::symlink_status(path, error);
    if (status.type() == fs::file_not_found)
        return fs::is_directory(path.parent_path(), error);
    return !fs::is_symlink(status) && !fs::is_directory(status);
}

} // namespace

Finding check_slurm_options() {
    const std::string path = adapter::slurm::options_path(slurm_conf_path());
    uint32_t hierarchy = 0;
    adapter::call(cgp_host_hierarchy, &hierarchy);
    adapter::slurm::Options options;
    try {
        const auto bytes = adapter::slurm::read_options_file(path);
        if (!bytes)
            return finding(Status::skipped, "there is no " + path);
        options = adapter::slurm::parse_options(*bytes, path, hierarchy == CGP_HIERARCHY_V2);
    } catch (const cgp::Error &failure) {
        if (failure.number() == EACCES)
            throw;
        return finding(Status::failure, failure.what(),
                       "Mend the file, and run scontrol reconfigure.");
    }
    if (!options.record_file.empty() && !can_hold_records(options.record_file))
        return finding(Status::warning, "no step can be recorded in " + options.record_file,
                       "Set record_file in " + path +
                           " to a file, not a link, in a directory that exists.");
    return finding(Status::ok, path + " is valid");
}

} // namespace cli::doctor
