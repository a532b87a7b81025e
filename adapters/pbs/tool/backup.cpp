#include "tool/backup.hpp"

#include "base/files.hpp"
#include "base/json.hpp"

#include <boost/filesystem/operations.hpp>

namespace pbs {
namespace {

constexpr int backup_version = 1;
constexpr size_t max_backup_bytes = size_t{64} << 20U;

} // namespace

void save_backup(const std::string &path, const Hook &hook) {
    cgp::json::Writer out(cgp::json::Writer::Style::pretty);
    out.begin_object()
        .member("version", backup_version)
        .member("existed", hook.exists)
        .member("enabled", hook.enabled)
        .member("added_events", hook.missing_events)
        .member("config", hook.config)
        .member("script", hook.script);
    if (hook.vnodes) {
        out.key("vnodes").begin_array();
        for (const ServerVnode &vnode : *hook.vnodes) {
            out.begin_object().member("name", vnode.name).key("resources_available").begin_object();
            for (const auto &[resource, value] : vnode.available)
                out.member(resource, value);
            out.end().end();
        }
        out.end();
    }
    out.end();
    boost::filesystem::create_directories(boost::filesystem::absolute(path).parent_path());
    cgp::replace_file(path, out.str() + "\n", {.mode = 0600});
}

bool is_ours(const std::string &script) {
    return script.starts_with("# libcgplugin's cgroup hook");
}

Hook load_backup(const std::string &path) {
    const auto backup = cgp::json::parse_file(path, {.max_bytes = max_backup_bytes});
    if (backup.at("version").integer() != backup_version)
        backup.at("version").fail("roll back with the release that installed the hook");
    Hook hook{backup.at("existed").boolean(), backup.at("enabled").boolean(),
              backup.strings_or_none("added_events"), backup.at("script").string()};
    if (const cgp::json::Value *config = backup.find("config"))
        hook.config = config->string();
    if (const cgp::json::Value *vnodes = backup.find("vnodes")) {
        hook.vnodes.emplace();
        for (const cgp::json::Value &item : vnodes->items()) {
            hook.vnodes->push_back({.name = item.at("name").string()});
            for (const cgp::json::Value &value : item.at("resources_available").members())
                hook.vnodes->back().available[value.key()] = value.string();
        }
    }
    return hook;
}

void back_up(const std::string &path, const Hook &hook) {
    const bool foreign = !is_ours(hook.script);
    // A hook that the site has deleted since must not come back.
    if (!hook.exists || !boost::filesystem::exists(path)) {
        if (foreign)
            save_backup(path, hook);
        return;
    }
    Hook earlier = load_backup(path);
    if (foreign && !hook.script.empty()) {
        if (!earlier.exists)
            earlier = hook;
        earlier.script = hook.script;
    }
    if (!earlier.config)
        earlier.config = hook.config;
    save_backup(path, earlier);
}

} // namespace pbs
