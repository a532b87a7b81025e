// What the command line decides without a kernel.
#include "base/files.hpp"
#include "catch.hpp"
#include "common/schedulers/slurmstepd.hpp"
#include "doctor/pam.hpp"
#include "doctor/plugin_file.hpp"
#include "doctor/slurm_config.hpp"
#include "keep_list.hpp"
#include "layout.hpp"
#include "limit_flags.hpp"
#include "relay.hpp"

#include <boost/filesystem/operations.hpp>

using namespace cli;
using doctor::Status;

namespace {

std::string name_at(const char *path, const char *root = "") {
    const auto job = job_at(path, root);
    return job ? job->name() : "none";
}

class Folder {
public:
    Folder() { create_directory(path_); }
    Folder(const Folder &) = delete;
    Folder &operator=(const Folder &) = delete;
    ~Folder() { remove_all(path_); }

    std::string path() const { return path_.string(); }
    std::string put(const char *name, const std::string &text) const {
        std::string file = (path_ / name).string();
        cgp::replace_file(file, text, {.durable = false});
        return file;
    }

private:
    boost::filesystem::path path_ =
        boost::filesystem::temp_directory_path() / boost::filesystem::unique_path();
};

} // namespace

TEST_CASE("Jobs are recognised in every scheduler's layout") {
    CHECK(name_at("/system.slice/slurmstepd.scope/job_7") == "slurm:7");
    CHECK(name_at("/system.slice/n1_slurmstepd.scope/job_7/step_0/user/task_0") == "slurm:7");
    CHECK(name_at("/a.slice/a-b.slice/slurmstepd.scope/sBG5MANW0JX200") == "slurm:sBG5MANW0JX200");
    CHECK(name_at("/slurm/uid_1000/job_7/step_batch") == "slurm:7");
    CHECK(name_at("/slurm_n1/uid_0/job_7") == "slurm:7");
    CHECK(name_at("/pbs_jobs.service/jobid/2[1].server") == "pbs:2[1].server");
    CHECK(name_at("/pbs_jobs.service/jobs/12.1/3") == "pbs:12.1");
    CHECK(name_at("/system.slice/cgplugin.service/mine/part") == "manual:mine");
    CHECK(name_at("/cgplugin/mine") == "manual:mine");
    CHECK(name_at("/user.slice/user-1.slice/user@1.service/x.scope/cgplugin-run-9") == "run:9");
    CHECK(name_at("/slurm/uid_0/job_7/step_0/cgplugin-run-9") == "slurm:7");
}

TEST_CASE("What lives beside jobs is no job") {
    for (const char *path :
         {"/", "/system.slice/slurmstepd.scope", "/system.slice/slurmstepd.scope/system",
          "/slurm/uid_0", "/slurm/system", "/slurm/uid_0/job_", "/pbs_jobs.service/jobid/notajob",
          "/cgplugin/supervisor", "/cgplugin-run-", "/pbs_jobs.service/jobs",
          "/system.slice/print.service/jobs/1", "/slurmstepd.scope/slurm_exporter"})
        CHECK(name_at(path) == "none");
}

TEST_CASE("A user's delegated cgroups cannot pose as a scheduler's") {
    CHECK(name_at("/user.slice/user-1.slice/user@1.service/slurmstepd.scope/job_7") == "none");
    CHECK(name_at("/user.slice/user-1.slice/user@1.service/jobid/7.server") == "none");
    CHECK(name_at("/user.slice/user-1.slice/user@1.service/cgplugin.service/mine") == "none");
}

TEST_CASE("Below a given root every child is a job, except units and a scheduler's own groups") {
    CHECK(name_at("/mine/a/b", "/mine") == "manual:a");
    CHECK(name_at("/mine-too/a", "/mine") == "none");
    CHECK(name_at("/mine/supervisor", "/mine") == "none");
    CHECK(name_at("/init.scope", "/") == "none");
    CHECK(name_at("/system.slice", "/") == "none");
    CHECK(name_at("/system.slice/ssh.service", "/system.slice") == "none");
    CHECK(name_at("/user.slice/user@1.service/app.slice", "/user.slice/user@1.service") == "none");
    CHECK(name_at("/slurm/system", "/slurm") == "none");
    CHECK(name_at("/system.slice/slurmstepd.scope/slurmd", "/system.slice/slurmstepd.scope") ==
          "none");
    CHECK(name_at("/slurm/uid_0", "/slurm") == "none");
    CHECK(name_at("/slurm/uid_0/job_7", "/slurm") == "slurm:7");
}

TEST_CASE("A job's root is the cgroup that its scheduler works below") {
    const auto root_at = [](const char *path) { return job_at(path).value().root; };
    CHECK(root_at("/system.slice/slurmstepd.scope/job_7/step_0") ==
          "/system.slice/slurmstepd.scope");
    CHECK(root_at("/slurm/uid_0/job_7") == "/slurm");
    CHECK(root_at("/a/b/cgplugin-run-9/c") == "/a/b");
    CHECK(root_at("/cgplugin-run-9") == "/");
}

TEST_CASE("Every limit of the library has its flag") {
    for (uint32_t key = 1; cgp_limit_name(key) != nullptr; ++key) {
        CAPTURE(cgp_limit_name(key));
        CHECK(std::ranges::count(limit_flags(), key, &LimitFlag::key) == 1);
    }
}

TEST_CASE("A slurmstepd's title gives its job and step") {
    const auto step = adapter::step_in_stepd_title("slurmstepd: [1234.batch stepmgr]");
    CHECK((step && step->job_id == "1234" && step->step == "batch"));
    CHECK(!adapter::step_in_stepd_title("/usr/sbin/slurmstepd infinity"));
}

TEST_CASE("A job in PBS Professional's layout is known by the id that qstat prints") {
    const Job plain = job_at("/pbs_jobs.service/jobs/12.1").value();
    const Job subjob = job_at("/pbs_jobs.service/jobs/30.5").value();
    CHECK((is_named(plain, "12") && is_named(plain, "pbs:12.server")));
    CHECK((is_named(subjob, "30[4]") && is_named(subjob, "30[4].server")));
    CHECK((!is_named(subjob, "30[5]") && !is_named(subjob, "30.4") && !is_named(plain, "120")));
    KeepList list;
    list.add("12.server 30[4].server");
    list.resolve(pbs_scheduler());
    CHECK((list.holds(plain) && list.holds(subjob)));
}

TEST_CASE("A keep list spares a job however its id is written") {
    KeepList list;
    list.add("12.serv*\r\n\"3[1].server.example.org\", pbs:40\n");
    list.resolve(pbs_scheduler());
    for (const char *id : {"12.server", "3[1].server", "40.server"})
        CHECK(list.holds({"pbs", id}));
    for (const char *id : {"1.server", "120.server", "3[2].server"})
        CHECK(!list.holds({"pbs", id}));
}

TEST_CASE("A keep list spares a name that holds separators, with them or without") {
    for (const auto &[id, text] : {std::pair{" a", " a"},
                                   {" a", "a"},
                                   {"a ", "x\na \ny"},
                                   {" a", "manual: a/step"},
                                   {"a b", "x,\"a b\",y"},
                                   {"a, b", "/cgplugin/a, b"},
                                   {"[a]", "a"},
                                   {"a", "[x,a]"},
                                   {" ", "x"}}) {
        CAPTURE(id, text);
        KeepList list;
        list.add(text);
        CHECK(list.holds({"manual", id, "/cgplugin", std::string("/cgplugin/") + id}));
        CHECK(!list.holds({"manual", "step", "/cgplugin", "/cgplugin/step"}));
        CHECK(!list.holds({"manual", "a bc", "/cgplugin", "/cgplugin/a bc"}));
    }
}

TEST_CASE("Only a name that run could have made is a run's") {
    CHECK(name_at("/cgplugin/cgplugin-run-12-3") == "run:12-3");
    CHECK(name_at("/cgplugin/cgplugin-run-x") == "manual:cgplugin-run-x");
    CHECK(name_at("/cgplugin/cgplugin-run-12x") == "manual:cgplugin-run-12x");
    CHECK(name_at("/cgplugin/cgplugin-run-") == "manual:cgplugin-run-");
}

TEST_CASE("A keep list with ids that would match no running job is refused") {
    for (const auto &[scheduler, id] : {std::pair{"slurm", "123_[4-9]"},
                                        {"slurm", "123.0"},
                                        {"slurm", "JOBID"},
                                        {"pbs", "3[].server"},
                                        {"pbs", "qstat:"}}) {
        KeepList list;
        list.add(id);
        CHECK_THROWS_WITH(list.resolve(scheduler_named(scheduler)), ContainsSubstring(id));
    }
}

TEST_CASE("A terminal's signal is passed on only where the command did not get it") {
    Delivery interrupt{.signal_number = SIGINT, .from_kernel = true, .shares_process_group = true};
    CHECK(!should_forward(interrupt));
    interrupt.shares_process_group = false;
    CHECK(should_forward(interrupt));

    Delivery hangup{.signal_number = SIGHUP, .from_kernel = true, .shares_process_group = true};
    CHECK(!should_forward(hangup));
    hangup.leads_session = true;
    CHECK(should_forward(hangup));
}

TEST_CASE("Real-time tasks are blamed only when the cpu controller is off") {
    doctor::RealTime facts{.tasks = {"multipathd (812)"}, .cpu_on_v2 = true};
    const auto blocked = doctor::judge_real_time(facts);
    CHECK(blocked.status == Status::warning);
    CHECK_THAT(blocked.summary, ContainsSubstring("multipathd (812)"));
    facts.cpu_granted = true;
    CHECK(doctor::judge_real_time(facts).status == Status::ok);
}

TEST_CASE("Dying cgroups are a warning from a thousand on") {
    CHECK(doctor::judge_dying(999).status == Status::ok);
    CHECK(doctor::judge_dying(1000).status == Status::warning);
}

TEST_CASE("pam_systemd is found through includes, and not in comments or other stacks") {
    const Folder folder;
    const auto judge = [&](const std::string &rest) {
        folder.put("sshd",
                   "-account [success=ok default=die] \\\n /lib/pam_slurm_adopt.so\n" + rest);
        return doctor::judge_pam(doctor::read_pam_stack(folder.path(), "sshd"), {});
    };
    folder.put("common", "# a comment\r\n-Session optional pam_systemd.so\r\n");
    CHECK_THAT(judge("@include common\n").advice, ContainsSubstring("/common:2"));
    CHECK(judge("session substack common\n").status == Status::warning);
    CHECK(judge("auth include common\n").status == Status::ok);
    CHECK(judge("# session optional pam_systemd.so\n").status == Status::ok);
    CHECK_THROWS_WITH(judge("@include sshd\n"), ContainsSubstring("16 levels"));
}

TEST_CASE("A PAM stack that refuses a job's owner, or lets a login run unconfined, fails") {
    const Folder folder;
    const auto advice = [&](const std::string &stack) {
        folder.put("sshd", stack);
        const auto found = doctor::judge_pam(doctor::read_pam_stack(folder.path(), "sshd"),
                                             {.adoption_refuses_our_name = true});
        CHECK(found.status == (found.advice.empty() ? Status::ok : Status::failure));
        return found.advice;
    };
    const std::string adopt = "account required pam_slurm_adopt.so";
    const std::string ours = "account required pam_cgplugin.so\nsession Required pam_cgplugin.so\n";
    for (const char *rest : {"\n", " action_unknown=allow\n"})
        CHECK_THAT(advice(adopt + rest),
                   ContainsSubstring("/sshd:1 with 'account required pam_cgplugin.so', and add "
                                     "'session required pam_cgplugin.so'"));
    CHECK(advice(adopt + " action_unknown=deny\n").empty());
    CHECK(advice(ours + "session optional pam_systemd.so\n").empty());
    CHECK(advice("account optional pam_slurm_adopt.so\n" + ours).empty());
    CHECK_THAT(advice(adopt + "\n" + ours), ContainsSubstring("/sshd:1, or make it 'optional'"));
    CHECK_THAT(advice("account required pam_cgplugin.so\n"), StartsWith("Add 'session required"));
    CHECK_THAT(advice("session optional pam_cgplugin.so\n"), EndsWith("/sshd:1 'required'."));
    CHECK_THAT(advice("session sufficient pam_unix.so\n" + ours), StartsWith("Move the rule"));
}

TEST_CASE("Users' service managers beside pam_cgplugin are a warning") {
    const auto found = doctor::judge_pam(
        {{"session", "optional", "pam_systemd.so"}, {"session", "required", "pam_cgplugin.so"}},
        {.has_user_managers = true});
    CHECK(found.status == Status::warning);
    CHECK_THAT(found.advice, ContainsSubstring("systemctl mask user@.service"));
}

TEST_CASE("Slurm's files are read with includes, comments, quotes and any letter case") {
    const Folder folder;
    folder.put("lab.conf", "constraincores = \"YES\" # ConstrainDevices=yes\r\n");
    const doctor::SlurmFile file(
        folder.put("slurm.conf", "\xEF\xBB\xBF"
                                 "ClusterName=lab\ninclude %c.conf\nPluginDir=/a:\\\n/b\n"));
    CHECK(file.is_yes("ConstrainCores"));
    CHECK(!file.is_yes("ConstrainDevices"));
    CHECK(file.get("PluginDir") == "/a:/b");
    CHECK_THROWS_WITH(doctor::SlurmFile(folder.put("loop", "Include loop\n")),
                      ContainsSubstring("8 levels"));
}

TEST_CASE("A file that is no Slurm plugin, whole or cut short, has no plugin version") {
    const std::string program = cgp::read_input("/bin/sh", size_t{64} << 20U);
    for (const size_t length :
         {size_t{0}, size_t{4}, size_t{64}, program.size() - 100, program.size()})
        CHECK(!doctor::plugin_version(program.substr(0, length)));
}
