#include "mcfloat/config.hpp"

#include "common/text.hpp"
#include "mcfloat/ranges.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <stdexcept>

namespace mcfloat {
namespace {

using cgp::json::Value;
constexpr int64_t year_seconds = int64_t{366} * 86400;
constexpr const char *name_rule =
    "use only letters, digits, '.', '_' and '-', and begin with a letter or digit";

// A lone string stands for a list of one.
std::vector<Value> entries(const Value &list) {
    if (list.is_array() && list.items().empty())
        list.fail("name at least one");
    return list.is_string() ? std::vector<Value>{list} : list.items();
}

std::string plain_name(const Value &value) {
    const std::string_view name = cgp::trim(value.string());
    if (!is_plain_name(name))
        value.fail(name_rule);
    return std::string(name);
}

std::vector<std::string> queue_names(const Value &list) {
    std::set<std::string> names;
    for (const Value &entry : entries(list))
        names.insert(plain_name(entry));
    return {names.begin(), names.end()};
}

std::vector<std::string> candidate_names(const Value &list) {
    std::set<std::string> names;
    size_t total = 0;
    for (const Value &entry : entries(list)) {
        try {
            const std::vector<std::string> expanded = expand_ranges(entry.string());
            if (expanded.empty() || !std::all_of(expanded.begin(), expanded.end(), is_plain_name))
                entry.fail(name_rule);
            total += expanded.size();
            if (total > max_nodes)
                entry.fail(fmt::format("name at most {} nodes in all", max_nodes));
            names.insert(expanded.begin(), expanded.end());
        } catch (const std::invalid_argument &error) {
            entry.fail(error.what());
        }
    }
    return {names.begin(), names.end()};
}

// Cron, systemd and Nagios each start in a different directory.
void read_path(const Value &root, std::string_view key, std::string &path) {
    if (const Value *value = root.find(key)) {
        path = cgp::trim(value->string());
        if (!path.starts_with('/'))
            value->fail("write an absolute path");
    }
}

void refuse(const Value &root, const cgp::json::Words &keys, std::string_view advice) {
    for (const std::string_view key : keys)
        if (const Value *value = root.find(key))
            value->fail(advice);
}

void read_partitions(const Value &root, Config &config) {
    refuse(root, {"multicore_label", "single_core_label"},
           "remove it: under Slurm, nodes move between partitions");
    const Value &list = root.at("single_core_queues");
    config.single_core_queues = queue_names(list);
    for (const std::string &name : config.single_core_queues)
        if (std::count(config.multicore_queues.begin(), config.multicore_queues.end(), name) > 0)
            list.fail(fmt::format("{} is also in multicore_queues; keep it in one", name));
}

void read_labels(const Value &root, Config &config) {
    refuse(root, {"single_core_queues"},
           "remove it: under PBS, those queues ask for single_core_label");
    if (const Value *value = root.find("resource"))
        config.resource = plain_name(*value);
    const Value *multicore = root.find("multicore_label");
    const Value *single_core = root.find("single_core_label");
    if (multicore)
        config.multicore_label = plain_name(*multicore);
    if (single_core)
        config.single_core_label = plain_name(*single_core);
    for (const Value *value : {single_core, multicore})
        if (value && cgp::equal_ignoring_case(config.multicore_label, config.single_core_label))
            value->fail("give the two pools different labels");
}

} // namespace

Policy read_policy(const Value &root) {
    root.refuse_unknown_keys({"version", "scheduler", "multicore_queues", "single_core_queues",
                              "resource", "multicore_label", "single_core_label", "candidates",
                              "allow_missing_candidates", "job_width", "maxdrain", "maxfree",
                              "shrink", "state_file", "state_max_age_seconds", "command_directory",
                              "command_timeout_seconds"});
    if (const Value *version = root.find("version"); version && version->integer() != 1)
        version->fail("this mcfloat reads version 1");

    Policy policy;
    policy.job_width = root.integer_or("job_width", policy.job_width, 2, 4096);
    policy.maxdrain = root.at("maxdrain").integer(0, max_nodes);
    policy.maxfree = root.at("maxfree").integer(0, INT32_MAX);
    if (policy.maxfree < policy.job_width)
        root.at("maxfree").fail(
            fmt::format("write at least the job width, {}, or no room for a job could be made",
                        policy.job_width));
    policy.state_max_age_seconds =
        root.integer_or("state_max_age_seconds", policy.state_max_age_seconds, 1, year_seconds);

    if (const Value *shrink = root.find("shrink")) {
        shrink->refuse_unknown_keys({"variant", "nikhef_percent", "pic_threshold", "idle_seconds"});
        if (const Value *variant = shrink->find("variant"))
            policy.variant = static_cast<Variant>(variant->keyword({"nikhef", "pic"}));
        policy.nikhef_percent = shrink->integer_or("nikhef_percent", policy.nikhef_percent, 1, 100);
        policy.pic_threshold =
            shrink->integer_or("pic_threshold", policy.pic_threshold, 0, max_nodes);
        policy.idle_seconds =
            shrink->integer_or("idle_seconds", policy.idle_seconds, 0, year_seconds);
    }
    return policy;
}

Config read_config(const Value &root) {
    Config config;
    config.policy = read_policy(root);
    config.scheduler =
        static_cast<Scheduler>(root.at("scheduler").keyword({"slurm", "openpbs", "torque"}));
    config.multicore_queues = queue_names(root.at("multicore_queues"));
    if (config.scheduler != Scheduler::openpbs)
        refuse(root, {"resource"}, "remove it: only OpenPBS keeps the labels in a resource");
    if (config.scheduler == Scheduler::slurm)
        read_partitions(root, config);
    else
        read_labels(root, config);

    config.candidates = candidate_names(root.at("candidates"));
    config.allow_missing_candidates = root.boolean_or("allow_missing_candidates", false);
    read_path(root, "state_file", config.state_file);
    if (config.state_file.ends_with('/'))
        root.at("state_file").fail("name a file, not a directory");
    read_path(root, "command_directory", config.command_directory);
    config.command_timeout_seconds =
        root.integer_or("command_timeout_seconds", config.command_timeout_seconds, 1, 3600);
    return config;
}

} // namespace mcfloat
