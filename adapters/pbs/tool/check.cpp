#include "tool/check.hpp"

#include "base/files.hpp"
#include "rules/machine.hpp"
#include "rules/words.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace pbs {
namespace {

using Names = std::vector<std::string>;

// Adds the sentence, with the first few names in place of {}, unless there are none.
void report(std::vector<std::string> &findings, Names names, std::string_view sentence) {
    constexpr size_t most = 8;
    if (names.empty())
        return;
    const size_t more = names.size() - std::min(names.size(), most);
    names.resize(names.size() - more);
    findings.push_back(std::string(sentence).replace(
        sentence.find("{}"), 2,
        join(names, ", ") + (more > 0 ? fmt::format(" and {} more", more) : "")));
}

void check_resources(const Qmgr &qmgr, Findings &findings) {
    Qmgr::Objects defined = qmgr.list("resource", "Resource");
    for (const auto &[name, type, flag] : needed_resources)
        if (const auto found = defined.find(std::string(name));
            found != defined.end() && found->second["type"] != type)
            findings.errors.push_back(fmt::format(
                "the resource {0} has the type {1}, and the hook needs {2}: qmgr -c 'set resource "
                "{0} type={2}'",
                name, found->second["type"], type));
}

void check_hook(const Qmgr &qmgr, const Config &config, Findings &findings) {
    Qmgr::Attributes hook = qmgr.list("hook pbs_cgroups", "Hook")["pbs_cgroups"];
    if (hook["user"] != "pbsadmin")
        findings.errors.emplace_back(
            "pbs_cgroups does not run as root: qmgr -c 'set hook pbs_cgroups user=pbsadmin'");
    if (const uint64_t alarm = cgp::whole_number(hook["alarm"]).value_or(30);
        config.kill_timeout_ms >= alarm * 1000)
        findings.errors.push_back(
            fmt::format("kill_timeout is not below the hook's alarm of {} s, at which mom kills "
                        "the hook: lower it, or raise the alarm with qmgr",
                        alarm));
}

// Only for schedulers whose files are on this host.
void check_schedulers(const Qmgr &qmgr, const Names &counted, Findings &findings) {
    for (auto &[name, attributes] : qmgr.list("sched", "Sched")) {
        const std::string path = attributes["sched_priv"] + "/sched_config";
        const auto text = cgp::read_input_if_present(path, max_config_bytes);
        if (!text)
            continue;
        Names missing = counted;
        for (const std::string &line : split(*text, '\n'))
            if (line.starts_with("resources:"))
                std::erase_if(missing, [&](const std::string &resource) {
                    return line.find(resource) != std::string::npos;
                });
        report(
            findings.warnings, missing,
            "the scheduler does not count {}: if jobs request that, add it to the resources line "
            "of " +
                path + " and send SIGHUP to pbs_sched");
    }
}

bool has_a_twin(const ServerVnode &vnode, const std::vector<ServerVnode> &vnodes) {
    return std::any_of(vnodes.begin(), vnodes.end(), [&](const ServerVnode &other) {
        return other.mom == vnode.mom && other.name != vnode.name && other.name == other.host() &&
               short_name(other.name) == vnode.name;
    });
}

// The jobs of a vnode leave out the suspended ones.
bool has_suspended_jobs(const Qmgr &qmgr) {
    return !cgp::trim(qmgr.run_beside("qselect", "-sS")).empty();
}

} // namespace

Findings check_install(const Qmgr &qmgr, const Hook &hook, const std::string &config) {
    Findings findings;
    check_resources(qmgr, findings);
    if (hook.exists)
        check_hook(qmgr, parse_config(config, "pbs_cgroups.CF", {}), findings);

    Names busy;
    Names twins;
    Names with_domain;
    Names with_gpus;
    bool gpus = false;
    bool swap = false;
    const std::vector<ServerVnode> vnodes = hook.vnodes.value_or(std::vector<ServerVnode>());
    for (const ServerVnode &vnode : vnodes) {
        const Config own = vnode.config(config);
        if (own.controllers == 0)
            continue;
        const bool discovers = (managed_kinds(own) & CGP_ACCELERATOR_NVIDIA) != 0;
        gpus = gpus || discovers;
        swap = swap || own.memsw.enabled;
        if (vnode.has_jobs && !hook.enabled)
            busy.push_back(vnode.name);
        if (has_a_twin(vnode, vnodes))
            twins.push_back(vnode.name);
        if (vnode.name == vnode.host() && vnode.name != short_name(vnode.name) && !hook.enabled)
            with_domain.push_back(vnode.name);
        if (const auto count = vnode.available.find("ngpus");
            discovers && !hook.enabled && count != vnode.available.end() && count->second != "0")
            with_gpus.push_back(vnode.name);
    }
    report(findings.errors, busy,
           "jobs run without a cgroup on {}. They could start no further task, and their CPUs "
           "would pass for free: drain those vnodes, or name them in exclude_hosts for now");
    if (!hook.enabled && has_suspended_jobs(qmgr))
        findings.errors.emplace_back("suspended jobs would resume without a cgroup: let those that "
                                     "`qselect -sS` lists end first");
    report(findings.errors, twins,
           "the server has {} both with and without the domain, so it would fill such a host "
           "twice: qmgr -c 'delete node NAME' for the name without");
    report(findings.warnings, with_domain,
           "the server knows {} by the full domain name. Unless PBS_MOM_NODE_NAME does so already, "
           "the hook gives mom that name, and other hooks then see it too");
    report(findings.warnings, with_gpus,
           "ngpus is set on {}. Where the hook finds GPUs it publishes their number instead: set "
           "ngpus_ext_managed to keep yours");
    Names counted;
    if (gpus)
        counted.emplace_back("ngpus");
    if (swap)
        counted.emplace_back("vmem");
    check_schedulers(qmgr, counted, findings);
    return findings;
}

Findings check_rollback(const Qmgr &qmgr, const Hook &earlier) {
    Findings findings;
    Names busy;
    for (const ServerVnode &vnode : read_vnodes(qmgr))
        if (vnode.has_jobs && (!earlier.enabled || vnode.has_accelerator_jobs ||
                               made_by_the_hook(vnode, earlier.vnodes, earlier.enabled)))
            busy.push_back(vnode.name);
    report(findings.errors, busy,
           earlier.enabled ? "the stock hook would not see which GPUs or vnodes the jobs on {} "
                             "have: drain those vnodes"
                           : "no hook would remove the cgroups of the jobs on {}: drain those "
                             "vnodes");
    if (has_suspended_jobs(qmgr))
        findings.errors.emplace_back("jobs are suspended, and no other hook would thaw them: "
                                     "resume or delete those that `qselect -sS` lists");
    return findings;
}

} // namespace pbs
