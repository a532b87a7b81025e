// An explanation as JSON, and as text for people.
#include "base/json.hpp"
#include "common/text.hpp"
#include "rules/words.hpp"
#include "tool/explanation.hpp"

#include <fmt/format.h>

namespace pbs {
namespace {

using cgp::json::Writer;

constexpr int format_version = 1;

void write_value(Writer &out, const Setting &setting) {
    std::visit([&](const auto &value) { out.value(value); }, setting.value);
}

// Settings come section by section, the top level first.
void write_config(Writer &out, const Config &config) {
    std::string section;
    out.key("config").begin_object();
    for (const Setting &setting : config.settings) {
        if (setting.section != section) {
            (section.empty() ? out.key("cgroup").begin_object() : out.end())
                .key(setting.section)
                .begin_object();
            section = setting.section;
        }
        write_value(out.key(setting.key), setting);
    }
    out.end().end().end();
}

void write_resources(Writer &out, const Vnode &vnode) {
    out.member("name", vnode.name)
        .member("ncpus", vnode.ncpus)
        .member("mem_bytes", vnode.mem)
        .member("vmem_bytes", vnode.vmem)
        .member("hpmem_bytes", vnode.hpmem)
        .member("cgswap_bytes", vnode.cgswap)
        .member("ngpus", vnode.ngpus)
        .member("nmics", vnode.nmics);
}

template <class Value>
std::optional<Value> only_if(bool condition, Value value) {
    return condition ? std::optional(value) : std::nullopt;
}

void write_node(Writer &out, const Explanation &explanation) {
    const Config &config = explanation.config;
    const Capacity &capacity = explanation.capacity;
    write_resources(out.begin_object(), explanation.total);
    out.member("memory_max_bytes",
               only_if(config.memory.enabled || config.memsw.enabled, capacity.memory))
        .member("swap_max_bytes", only_if(config.memsw.enabled, capacity.swap))
        .member("hugetlb_max_bytes", only_if(config.hugetlb.enabled, capacity.huge_pages));
    out.key("vnodes").begin_array();
    for (const Vnode &vnode : explanation.vnodes) {
        write_resources(out.begin_object(), vnode);
        out.end();
    }
    out.end().end();
}

void write_job(Writer &out, const Config &config, const JobExplanation &job) {
    const Plan &plan = job.plan;
    out.begin_object()
        .member("cpus", job.cpus)
        .member("mems", job.mems)
        .member("memory_max_bytes", plan.memory_max)
        .member("memory_low_bytes", plan.memory_low)
        .member("swap_max_bytes", plan.swap_max)
        .member("hugetlb_max_bytes", plan.huge_pages_max)
        .member("cpu_shares", only_if(config.cpu.enabled, plan.cpu_shares))
        .member("cpu_weight", only_if(config.cpu.enabled, plan.cpu_weight))
        .member("cpu_quota_usec", plan.cpu_quota_usec)
        .member("pids_max", config.pids_max)
        .member("accelerators", job.accelerators)
        .member("environment", job.environment)
        .end();
}

std::string line(std::string_view label, std::string_view value) {
    return fmt::format("  {:<34}{}\n", label, value);
}

std::string limit_text(std::optional<uint64_t> bytes) {
    return bytes ? fmt::format("{} ({} bytes)", adapter::size_text(*bytes), *bytes) : "unlimited";
}

std::string config_text(const Config &config) {
    std::string text;
    bool enabled = true;
    for (const Setting &setting : config.settings) {
        const bool is_switch = setting.key == "enabled";
        if (is_switch)
            enabled = std::get<bool>(setting.value);
        if (!enabled && !is_switch)
            continue;
        Writer value;
        write_value(value, setting);
        const bool is_size = setting.key == "default" || setting.key == "reserve_amount";
        text += line(setting.section.empty() ? setting.key : setting.section + "." + setting.key,
                     is_size ? adapter::size_text(std::get<int64_t>(setting.value)) : value.str());
    }
    if (config.memsw.enabled)
        text += config.default_is_swap
                    ? "  A job without vmem gets memsw.default as swap, on top of its mem.\n"
                    : "  A job with mem but no vmem gets vmem = mem; one with neither gets "
                      "memsw.default as its vmem.\n";
    return text;
}

std::string job_text(const Config &config, const JobExplanation &job) {
    const Plan &plan = job.plan;
    std::string text = line("CPUs", job.cpus) + line("memory nodes", job.mems) +
                       line("memory", limit_text(plan.memory_max)) +
                       line("swap", limit_text(plan.swap_max));
    if (plan.memory_low)
        text += line("soft limit", limit_text(plan.memory_low));
    if (plan.huge_pages_max)
        text += line("huge pages", limit_text(plan.huge_pages_max));
    if (config.cpu.enabled)
        text += line("CPU shares (v1), weight (v2)",
                     fmt::format("{}, {}", plan.cpu_shares, plan.cpu_weight));
    if (plan.cpu_quota_usec)
        text += line("CPU quota",
                     fmt::format("{} us in {} us", *plan.cpu_quota_usec, config.cpu.period_usec));
    if (!job.accelerators.empty())
        text += line("accelerators", join(job.accelerators, " "));
    for (const std::string &variable : job.environment)
        text += line("environment", variable);
    return text;
}

} // namespace

std::string as_json(const Explanation &explanation) {
    const Host &host = explanation.host;
    Writer out(Writer::Style::pretty);
    out.begin_object()
        .member("version", format_version)
        .member("host", host.name)
        .member("vntype", only_if(!host.vntype.empty(), host.vntype))
        .member("managed", explanation.config.controllers != 0);
    write_config(out, explanation.config);
    if (explanation.vnodes.empty())
        out.key("node").null();
    else
        write_node(out.key("node"), explanation);
    if (explanation.job)
        write_job(out.key("job"), explanation.config, *explanation.job);
    else
        out.key("job").null();
    return out.member("warnings", explanation.warnings).end().str() + "\n";
}

std::string as_text(const Explanation &explanation) {
    const Host &host = explanation.host;
    std::string text =
        fmt::format("Configuration for host {}, vntype {}\n{}", cgp::printable(host.name),
                    host.vntype.empty() ? "not set" : cgp::printable(host.vntype),
                    config_text(explanation.config));
    text +=
        explanation.vnodes.empty() ? "\nThe host publishes nothing.\n" : "\nThe host publishes\n";
    for (const Vnode &vnode : explanation.vnodes)
        text += fmt::format("  {}\n", describe(vnode));
    if (explanation.job)
        text +=
            "\nOn the idle host, the job gets\n" + job_text(explanation.config, *explanation.job);
    if (!explanation.warnings.empty())
        text += "\n";
    for (const std::string &warning : explanation.warnings)
        text += fmt::format("warning: {}\n", warning);
    return text;
}

} // namespace pbs
