#include "events/record.hpp"

#include "common/files.hpp"
#include "common/json.hpp"
#include "events/state.hpp"
#include "rules/words.hpp"

#include <fmt/core.h>

#include <array>

namespace pbs {
namespace {

constexpr int record_version = 1;
constexpr size_t max_record_bytes = size_t{1} << 20U;

constexpr std::array<std::pair<const char *, bool Terms::*>, 6> flags{{
    {"cpuacct", &Terms::cpuacct},
    {"memory", &Terms::memory},
    {"memsw", &Terms::memsw},
    {"hugetlb", &Terms::hugetlb},
    {"report_own_peak", &Terms::report_own_peak},
    {"manage_rlimit_as", &Terms::manage_rlimit_as},
}};
constexpr std::array<std::pair<const char *, uint32_t Terms::*>, 3> numbers{{
    {"controllers", &Terms::controllers},
    {"kill_timeout_ms", &Terms::kill_timeout_ms},
    {"server_timeout_ms", &Terms::server_timeout_ms},
}};

std::string record_path(const Event &event, const std::string &job) {
    return data_directory(event) + "/" + job;
}

std::string environment_path(const Event &event, const std::string &job) {
    return fmt::format("{}/aux/{}.env", event.mom_home, job);
}

Terms read_terms(const adapter::json::Value &record) {
    const adapter::json::Value &object = record.at("cgplugin");
    if (object.at("version").integer() != record_version)
        object.at("version").fail("another release wrote this record");
    Terms terms;
    terms.mem = record.at("mem").unsigned_integer();
    terms.prefix = object.at("prefix").string();
    terms.lock_file = object.at("lock_file").string();
    terms.began_usec = object.at("began_usec").unsigned_integer();
    for (const auto &[key, member] : numbers)
        terms.*member = static_cast<uint32_t>(object.at(key).unsigned_integer(UINT32_MAX));
    for (const auto &[key, member] : flags)
        terms.*member = object.at(key).boolean();
    return terms;
}

} // namespace

Terms terms_of(const Config &config) {
    return {.prefix = config.prefix,
            .lock_file = config.lock_file,
            .controllers = config.controllers,
            .kill_timeout_ms = config.kill_timeout_ms,
            .server_timeout_ms = config.server_timeout_ms,
            .cpuacct = config.cpuacct,
            .memory = config.memory.enabled,
            .memsw = config.memsw.enabled,
            .hugetlb = config.hugetlb.enabled,
            .report_own_peak = config.report_own_peak,
            .manage_rlimit_as = config.manage_rlimit_as && config.memsw.enabled};
}

void save_record(const Event &event, const Terms &terms, const cgp_placement *placement) {
    adapter::json::Writer out;
    out.begin_object()
        .member("cpuset.cpus",
                adapter::array<uint32_t>(cgp_ids_parse, cgp_placement_cpus(placement)))
        .member("cpuset.mems",
                adapter::array<uint32_t>(cgp_ids_parse, cgp_placement_mems(placement)))
        .member("mem", terms.mem)
        .member("device_names", accelerator_ids(placement));
    out.key("cgplugin")
        .begin_object()
        .member("version", record_version)
        .member("prefix", terms.prefix)
        .member("lock_file", terms.lock_file)
        .member("began_usec", terms.began_usec);
    for (const auto &[key, member] : numbers)
        out.member(key, terms.*member);
    for (const auto &[key, member] : flags)
        out.member(key, terms.*member);
    // No job outlives a power cut, so nothing here waits for the disk.
    adapter::replace_file(record_path(event, event.job), out.end().end().str() + "\n", 0644,
                          adapter::Durable::no);
}

std::optional<Terms> load_terms(const Event &event, const std::string &job, Reply &reply) {
    const std::string path = record_path(event, job);
    try {
        if (const auto text = adapter::read_file_if_present(path, max_record_bytes)) {
            const adapter::json::Value record = adapter::json::parse(*text, path);
            if (record.find("cgplugin"))
                return read_terms(record);
        }
    } catch (const adapter::Failure &failure) {
        reply.log(job, fmt::format("{}; going by the configuration instead", failure.what()));
    }
    return std::nullopt;
}

void save_environment(const Event &event, const std::vector<std::string> &variables) {
    const std::string path = environment_path(event, event.job);
    if (variables.empty())
        remove_file(path);
    else
        adapter::replace_file(path, join(variables, "\n") + "\n", 0644, adapter::Durable::no);
}

std::vector<std::string> load_environment(const Event &event) {
    const std::string path = environment_path(event, event.job);
    return split(adapter::read_file_if_present(path, max_record_bytes).value_or(""), '\n');
}

std::vector<std::string> recorded_jobs(const Event &event) {
    std::vector<std::string> names = list_directory(data_directory(event));
    std::erase_if(names, [](const std::string &name) { return !is_job_id(name); });
    return names;
}

void forget_job(const Event &event, const std::string &job) {
    remove_file(environment_path(event, job));
    remove_file(record_path(event, job));
}

} // namespace pbs
