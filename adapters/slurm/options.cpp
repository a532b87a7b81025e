#include "slurm/options.hpp"

#include "common/files.hpp"
#include "common/json.hpp"
#include "slurm/record.hpp"

#include <boost/filesystem/operations.hpp>

namespace adapter::slurm {
namespace {

constexpr json::Bounds bounds{.max_bytes = 64 * 1024, .max_depth = 8};
constexpr int64_t most_pids = 4'000'000; // with the reserve, within the kernel's 4,194,304

std::string path_in(const std::string &directory) {
    return (boost::filesystem::path(directory) / "cgplugin.json").string();
}

std::string read_or_defaults(const std::string &path) {
    return read_file_if_present(path, bounds.max_bytes).value_or("{}");
}

} // namespace

Options parse_options(std::string_view bytes, const std::string &origin, bool v2) {
    const json::Value file = json::parse(bytes, origin, bounds);
    if (const auto *version = file.find("version"); version && version->integer() != 1)
        version->fail("this release reads version 1");
    file.refuse_unknown_keys({"version", "max_rss", "soft_limit", "oom_kill_step", "delegate",
                              "pids_max", "record_file"});

    Options options;
    if (const auto *value = file.find("max_rss"))
        options.charged_rss = value->keyword({"own", "charged"}) == 1;
    if (const auto *value = file.find("soft_limit"))
        options.soft_limit_protects = value->keyword({"high", "low"}) == 1;
    options.oom_kill_step = file.boolean_or("oom_kill_step", false);
    options.delegate = file.boolean_or("delegate", false);
    if (options.delegate && !v2)
        file.at("delegate").fail("delegation needs cgroup v2, and this node has v1");
    if (const auto *value = file.find("pids_max"))
        options.pids_max = value->integer(1, most_pids);
    if (const auto *value = file.find("record_file")) {
        options.record_file = value->string();
        if (!options.record_file.starts_with('/'))
            value->fail("write an absolute path, or remove the key");
    }
    return options;
}

Options publish_options(const Site &site, const std::string &state_directory, bool v2) {
    const std::string path = path_in(site.config_directory);
    const std::string bytes = read_or_defaults(path);
    Options options = parse_options(bytes, path, v2);
    if (!options.record_file.empty())
        open_record_file(options.record_file);
    boost::filesystem::create_directories(state_directory);
    replace_file(path_in(state_directory), bytes, 0644, Durable::no);
    return options;
}

Options published_options(const Site &site, const std::string &state_directory, bool v2) {
    const std::string copy = path_in(state_directory);
    if (const auto bytes = read_file_if_present(copy, bounds.max_bytes))
        return parse_options(*bytes, copy, v2);
    // A slurmd that still runs the stock plugin has left no copy.
    const std::string path = path_in(site.config_directory);
    return parse_options(read_or_defaults(path), path, v2);
}

} // namespace adapter::slurm
