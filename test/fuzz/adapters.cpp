// The adapters' parsers.
#include "base/json.hpp"
#include "cli/doctor/pam.hpp"
#include "cli/doctor/plugin_file.hpp"
#include "cli/doctor/slurm_config.hpp"
#include "cli/keep_list.hpp"
#include "cli/layout.hpp"
#include "cli/limit_flags.hpp"
#include "cli/signals.hpp"
#include "common/proc.hpp"
#include "common/record/census.hpp"
#include "common/schedulers/gpu_variables.hpp"
#include "common/schedulers/pbs_mom.hpp"
#include "common/schedulers/slurmstepd.hpp"
#include "common/text.hpp"
#include "mcfloat/config.hpp"
#include "mcfloat/drivers/driver.hpp"
#include "mcfloat/ranges.hpp"
#include "mcfloat/scan.hpp"
#include "mcfloat/simulate/workload.hpp"
#include "mcfloat/state.hpp"
#include "pam/connection.hpp"
#include "pam/options.hpp"
#include "pbs/events/record.hpp"
#include "pbs/events/state.hpp"
#include "pbs/events/vnodes_file.hpp"
#include "pbs/rules/config.hpp"
#include "pbs/rules/exec_vnode.hpp"
#include "pbs/tool/backup.hpp"
#include "pbs/tool/qmgr.hpp"
#include "slurm/options_fallback.hpp"
#include "slurm/step_lock.hpp"
#include "targets.hpp"

#include <boost/algorithm/string/replace.hpp>
#include <boost/filesystem/operations.hpp>
#include <elf.h>

#include <array>
#include <cstdlib>

namespace fuzz {
namespace {

using namespace std::string_view_literals;

void slurm_options(std::string_view input) {
    const std::string valid = cgp::valid_utf8(input);
    require(cgp::valid_utf8(valid) == valid);
    adapter::slurm::parse_lock_name(input);
    const auto fallback = adapter::slurm::fallback_options(
        std::string(input), adapter::slurm::Options{.oom_kill_step = true, .pids_max = 100}, true);
    require(fallback && fallback->oom_kill_step && fallback->pids_max.value_or(101) <= 100);
    adapter::slurm::parse_options(input, "input", true);
}

void pbs_config(std::string_view input) {
    pbs::parse_config(input, "input", {"n1", "compute"});
}

void pbs_event(std::string_view input) try {
    const pbs::Event event = pbs::parse_event(input);
    pbs::parse_exec_vnode(event.exec_vnode, event.place, event.host);
} catch (const pbs::UnfitJob &unfit) {
    require(*unfit.what() != '\0');
}

void pbs_backup(std::string_view input) {
    pbs::load_backup(file_holding(input));
}

// The same text as pbs.conf and as the host's vntype.
void pbs_files(std::string_view input) {
    setenv("PBS_CONF_FILE", file_holding(input).c_str(), 1);
    const pbs::Qmgr qmgr("", true);
    const pbs::Event event{.mom_home = "."};
    boost::filesystem::create_directories("mom_priv");
    write_file("mom_priv/vntype", input);
    require(pbs::current_vntype(event).find('\n') == std::string::npos);
}

void pbs_vnodes(std::string_view input) {
    const pbs::Event event{.mom_home = "."};
    boost::filesystem::create_directories(pbs::data_directory(event));
    write_file(pbs::data_directory(event) + "/cgplugin.vnodes", input);
    const std::vector<pbs::Vnode> vnodes = pbs::load_vnodes(event);
    pbs::save_vnodes(event, vnodes);
    require(pbs::load_vnodes(event).size() == vnodes.size());
}

void cli_files(std::string_view input) {
    // Without a slash, an include line stays in the fuzzer's own folder.
    const std::string path = file_holding(boost::replace_all_copy(std::string(input), "/", "_"));
    cli::doctor::SlurmFile(path).get("CgroupPlugin");
    cli::doctor::judge_pam(cli::doctor::read_pam_stack(".", "input"), {true, true});
    cli::KeepList().add(input);
}

// A cgroup's path, a root, and then flags: each is a byte that chooses it, and its value.
void cli_words(std::string_view input) try {
    const std::string path(mcfloat::take_until(input, '\n'));
    const std::string root(mcfloat::take_until(input, '\n'));
    adapter::step_in_stepd_title(path);
    if (const auto job = cli::job_at(path, root))
        require(cli::is_named(*job, job->name()) && cli::path_below(job->path, path));
    cli::LimitArguments arguments;
    const auto flags = cli::limit_flags();
    while (!input.empty())
        if (const std::string_view line = mcfloat::take_until(input, '\n'); !line.empty())
            arguments.values.push_back({&flags[static_cast<uint8_t>(line[0]) % flags.size()],
                                        std::string(line.substr(1))});
    const cli::Confinement confinement(arguments);
} catch (const std::runtime_error &refusal) {
    throw cgp::Error(CGP_E_INVALID, refusal.what());
}

// What a login reads of a job, in part written by its user.
void login_texts(std::string_view input) {
    for (const auto &[name, value] : adapter::gpu_variables(input, '\n'))
        require(value.find_first_of(" \n$=") == std::string::npos);
    adapter::parse_pbs_conf(std::string(input));
    adapter::parse_printjob(std::string(input));
}

// The module's argument, and SSH_CONNECTION.
void pam_words(std::string_view input) {
    const std::string argument(mcfloat::take_until(input, '\n'));
    for (const auto &group : adapter::pam::read_options(std::array{argument.c_str()}).exempt_groups)
        require(!group.empty());
    if (const auto connection = adapter::pam::read_connection(input))
        require(connection->client_address.find('%') == std::string::npos);
}

// What /proc says of a process, which chooses its own name.
void process_status(std::string_view input) {
    require(adapter::status_field(std::string(input), "Uid").size() <= 32);
    adapter::record::parse_process(std::string(input), input, input);
}

void cli_signal(std::string_view input) try {
    const int number = cli::signal_from_text(std::string(input));
    require(cli::signal_from_text(std::to_string(number)) == number);
} catch (const std::runtime_error &refusal) {
    throw cgp::Error(CGP_E_INVALID, refusal.what());
}

void plugin_file(std::string_view input) {
    cli::doctor::plugin_version(std::string(input));
}

// The least that has a plugin_version, whose value is the start of its name.
std::string_view smallest_plugin() {
    struct File {
        Elf64_Ehdr header{
            .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
            .e_shoff = offsetof(File, sections),
            .e_shnum = 3};
        Elf64_Shdr sections[3]{
            {},
            {.sh_type = SHT_DYNSYM,
             .sh_offset = offsetof(File, symbol),
             .sh_size = sizeof(Elf64_Sym),
             .sh_link = 2},
            {.sh_type = SHT_STRTAB, .sh_offset = offsetof(File, name), .sh_size = 16}};
        Elf64_Sym symbol{.st_shndx = 2};
        char name[16] = "plugin_version";
    };
    static const File file;
    const std::string_view bytes(reinterpret_cast<const char *>(&file), sizeof file);
    require(cli::doctor::plugin_version(std::string(bytes)).has_value());
    return bytes;
}

// A PBS job's record and mcfloat's state. Neither throws for a damaged file.
void adapter_state(std::string_view input) {
    require(!pbs::is_job_id(input) || input.find('/') == std::string_view::npos);
    const pbs::Event event{.mom_home = "."};
    boost::filesystem::create_directories(pbs::data_directory(event));
    write_file(pbs::data_directory(event) + "/1", input);
    pbs::Reply reply;
    pbs::load_settings(event, "1", reply);
    const mcfloat::State state = mcfloat::load_state(file_holding(input));
    require(state.memory || !state.problem.empty());
}

void mcfloat_config(std::string_view input) try {
    const auto root = cgp::json::parse(input, "input");
    const std::vector<std::string> names = mcfloat::read_config(root).candidates;
    require(mcfloat::expand_ranges(mcfloat::compress_ranges(names)).size() == names.size());
} catch (const std::invalid_argument &refusal) {
    require(*refusal.what() != '\0');
}

// The answers to one run's commands, in their order, between form feeds.
template <mcfloat::Scheduler scheduler>
void mcfloat_answers(std::string_view input) try {
    const mcfloat::Config config{.scheduler = scheduler,
                                 .multicore_queues = {"mc"},
                                 .single_core_queues = {"sc"},
                                 .candidates = {"n1"}};
    const mcfloat::Runner run = [&](const mcfloat::Command & /*command*/) {
        return std::string(mcfloat::take_until(input, '\f'));
    };
    const auto make_driver = scheduler == mcfloat::Scheduler::slurm ? mcfloat::make_slurm_driver
                                                                    : mcfloat::make_pbs_driver;
    for (const mcfloat::Node &node : make_driver(config, run)->read_snapshot().candidates)
        require(node.free >= 0 && node.free <= node.slots);
} catch (const std::runtime_error &refusal) {
    throw cgp::Error(CGP_E_INVALID, refusal.what());
}

void mcfloat_trace(std::string_view input) try {
    mcfloat::sim::read_swf(input, "input", 8);
} catch (const std::invalid_argument &refusal) {
    require(*refusal.what() != '\0');
}

void mcfloat_farm(std::string_view input) try {
    const std::string_view candidates = mcfloat::take_until(input, '\n');
    require(mcfloat::sim::make_farm(candidates, input).total_slots() > 0);
} catch (const std::invalid_argument &refusal) {
    require(*refusal.what() != '\0');
}

} // namespace

std::vector<Target> adapter_targets() {
    return {
        {"slurm-options", R"({"delegate": true, "pids_max": "100"})", slurm_options},
        {"pbs-config",
         R"({"cgroup_prefix": "jobs", "exclude_hosts": ["n[2-3]"], "cgroup": {)"
         R"("cpuset": {"enabled": true, "exclude_cpus": [0]},)"
         R"("devices": {"enabled": "vntype in: compute", "allow": ["c *:* m", ["fuse", "rwm"]]},)"
         R"("memory": {"enabled": true, "default": "256MB", "reserve_percent": 1}}})",
         pbs_config},
        {"pbs-event",
         "version=1\0mom_home=/m\0host=n1\0pid=7\0place=scatter:exclhost\0"
         "exec_vnode=(n1[0]:ncpus=2:mem=1024kb+n1[1]:ngpus=1)+(n2:ncpus=1)\0"sv,
         pbs_event},
        {"pbs-backup",
         R"({"version": 1, "existed": true, "enabled": false, "added_events": ["execjob_abort"],)"
         R"("config": "{}", "script": "import pbs"})",
         pbs_backup},
        {"pbs-files", "compute\nalarm=90\nPBS_EXEC=/opt/pbs\n", pbs_files},
        {"pbs-vnodes",
         R"([{"name":"n1[0]","node":0,"ncpus":2,"mem":4,"vmem":4,"hpmem":0,"ngpus":1}])",
         pbs_vnodes},
        {"cli-files",
         "CgroupPlugin=autodetect # note\nInclude other\naccount [a=b c=d] pam_slurm_adopt.so x\n"
         "@include other\n\"12.srv\", 13_[1-4]\n",
         cli_files},
        {"cli-words", "/system.slice/n_slurmstepd.scope/job_7/step_0\n/system.slice\n\0001.5G"sv,
         cli_words},
        {"login-texts",
         "substate: 0x2a (42)\nsvrflgs: 0x1 (1)\neuser = a\nCUDA_VISIBLE_DEVICES=0\nPBS_HOME=/a\n",
         login_texts},
        {"pam-words", "exempt=\"wheel,adm\"\nfe80::1%eth0 5000 ::1 22", pam_words},
        {"process-status",
         "Name:\ta\nState:\tR (running)\nUid:\t1\t1\nVmHWM:\t9 kB\nrchar: 5\n"
         "7 (a) b) S 1 7 7 0 -1 64 1 2 3 4 5 6 7 8 20\n",
         process_status},
        {"cli-signal", "SIGTERM", cli_signal},
        {"plugin-file", smallest_plugin(), plugin_file},
        {"adapter-state",
         R"({"version": 1, "time": 5, "last_demand": 4, "too_few_jobs": ["n1"], "mem": 9,)"
         R"("last_run": {"time": 5, "waiting_jobs": 0, "candidates": 1, "slots": 8},)"
         R"("cgplugin": {"version": 1, "prefix": "p", "lock_file": "", "began_usec": 1,)"
         R"("controllers": 1, "kill_timeout_ms": 1, "server_timeout_ms": 1, "cpuacct": true}})",
         adapter_state},
        {"mcfloat-config",
         R"({"scheduler": "slurm", "multicore_queues": ["mc"], "single_core_queues": ["sc"],)"
         R"("candidates": ["td[070-085,090]", "r[1-2]n[1-4]"], "maxdrain": 2, "maxfree": 9})",
         mcfloat_config},
        {"mcfloat-slurm",
         "NodeName=n1 CPUAlloc=2 CPUTot=8 State=MIXED\n"
         "NodeName=n2 CPUAlloc=0 CPUTot=8 State=DOWN\n\f"
         "ST|PARTITION|CPUS|NODELIST|REASON\nPD|mc|8||Priority\nR|sc|2|n1|None\n\f"
         "PartitionName=mc Nodes=n[1-2] TotalNodes=2\n"
         "PartitionName=sc Nodes=(null) TotalNodes=0\n",
         mcfloat_answers<mcfloat::Scheduler::slurm>},
        {"mcfloat-openpbs",
         "n1\n     state = free\n     jobs = 1.srv/0, 2[4].srv/1\n"
         "     resources_available.mcfloat = mc\n     resources_available.ncpus = 8\n"
         "     resources_assigned.ncpus = 2\n\n\f"
         "Queue: mc\n    state_count = Queued:1 Begun\n\t:1 \n    started = True\n\n\f7[2].srv\n",
         mcfloat_answers<mcfloat::Scheduler::openpbs>},
        {"mcfloat-torque",
         "n1\n     state = free\n     np = 16\n     properties = mc\n"
         "     jobs = 0-3,6/7[1].srv,4/8.srv\n\n\f"
         "Queue: mc\n    state_count = Queued:1 Held:0 \n    started = True\n\n",
         mcfloat_answers<mcfloat::Scheduler::torque>},
        {"mcfloat-trace",
         "; MaxProcs: 8\n1 0 5 60 1 -1 -1 1 99 -1 1 1 1 -1 1 -1 -1 -1\n"
         "2 9 5 60 8 -1 -1 8 99 -1 1 1 1 -1 1 -1 -1 -1\n",
         mcfloat_trace},
        {"mcfloat-farm", "130x16, 2X8\n40x24", mcfloat_farm}};
}

} // namespace fuzz
