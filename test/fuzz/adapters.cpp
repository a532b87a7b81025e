// The adapters' parsers.
#include "cli/doctor/pam.hpp"
#include "cli/doctor/slurm_config.hpp"
#include "cli/keep_list.hpp"
#include "common/json.hpp"
#include "common/text.hpp"
#include "mcfloat/config.hpp"
#include "mcfloat/ranges.hpp"
#include "mcfloat/simulate/workload.hpp"
#include "pbs/events/message.hpp"
#include "pbs/rules/config.hpp"
#include "pbs/rules/share.hpp"
#include "slurm/claims.hpp"
#include "slurm/options.hpp"
#include "targets.hpp"

namespace fuzz {
namespace {

using namespace std::string_view_literals;

void slurm_options(std::string_view input) {
    const std::string valid = adapter::valid_utf8(input);
    require(adapter::valid_utf8(valid) == valid);
    adapter::slurm::parse_claim_name(input);
    adapter::slurm::parse_options(input, "input", true);
}

void pbs_config(std::string_view input) {
    pbs::parse_config(input, "input", {"n1", "compute"});
}

void pbs_event(std::string_view input) try {
    const pbs::Event event = pbs::parse_event(input);
    pbs::parse_share(event.exec_vnode, event.place, event.host);
} catch (const pbs::UnfitJob &unfit) {
    require(*unfit.what() != '\0');
}

void cli_files(std::string_view input) {
    cli::doctor::plugin_version(std::string(input));
    // Without a slash, an include line stays in the fuzzer's own folder.
    if (input.find('/') == std::string_view::npos) {
        cli::doctor::SlurmFile(file_holding(input)).get("CgroupPlugin");
        cli::doctor::judge_pam(cli::doctor::read_pam_stack(".", "input"));
    }
    cli::KeepList().add(input);
}

void mcfloat_config(std::string_view input) try {
    const auto root = adapter::json::parse(input, "input");
    const std::vector<std::string> names = mcfloat::read_config(root).candidates;
    require(mcfloat::expand_ranges(mcfloat::compress_ranges(names)).size() == names.size());
} catch (const std::invalid_argument &refusal) {
    require(*refusal.what() != '\0');
}

void mcfloat_trace(std::string_view input) {
    mcfloat::sim::read_swf(input, "input", 8);
}

} // namespace

std::vector<Target> adapter_targets() {
    return {
        {"slurm-options", R"({"delegate": true, "pids_max": "100"})", slurm_options},
        {"pbs-config",
         R"({"cgroup_prefix": "pbs", "exclude_hosts": ["n[2-3]"], "cgroup": {)"
         R"("cpuset": {"enabled": true, "exclude_cpus": [0]},)"
         R"("devices": {"enabled": "vntype in: compute", "allow": ["c *:* m", ["fuse", "rwm"]]},)"
         R"("memory": {"enabled": true, "default": "256MB", "reserve_percent": 1}}})",
         pbs_config},
        {"pbs-event",
         "version=1\0mom_home=/m\0host=n1\0pid=7\0place=scatter:exclhost\0"
         "exec_vnode=(n1[0]:ncpus=2:mem=1024kb+n1[1]:ngpus=1)+(n2:ncpus=1)\0"sv,
         pbs_event},
        {"cli-files",
         "CgroupPlugin=autodetect # note\nInclude other\naccount [a=b c=d] pam_slurm_adopt.so x\n"
         "@include other\n\"12.srv\", 13_[1-4]\n",
         cli_files},
        {"mcfloat-config",
         R"({"scheduler": "slurm", "multicore_queues": ["mc"], "single_core_queues": ["sc"],)"
         R"("candidates": ["td[070-085,090]", "r[1-2]n[1-4]"], "maxdrain": 2, "maxfree": 9})",
         mcfloat_config},
        {"mcfloat-trace",
         "; MaxProcs: 8\n1 0 5 60 1 -1 -1 1 99 -1 1 1 1 -1 1 -1 -1 -1\n"
         "2 9 5 60 8 -1 -1 8 99 -1 1 1 1 -1 1 -1 -1 -1\n",
         mcfloat_trace}};
}

} // namespace fuzz
