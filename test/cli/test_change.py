"""The subcommands for prolog and epilog scripts."""
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from tool import (DEADLINE, LOAD, MIB, MODE, PROGRAM, cgplugin, cgroups_named, data, has_ended,
                  plant, proceed, trees)

SLURM = "/slurmstepd.scope" if MODE == "v2" else "/slurm"
SLURM_JOBS = SLURM if MODE == "v2" else SLURM + "/uid_0"


def test_a_group_confines_what_is_attached_and_gives_its_verdict_at_the_end(job):
    process = job("a", "--memory", "16M", load="child anon 64M end")
    assert "exists" in cgplugin("create", "a", status=1).stderr
    ending = data("destroy", "a")
    assert (ending["verdict"], ending["stats"]["oom_kills"]) == ("oom_limit", 1)
    assert has_ended(process.pid)
    assert "no group a" in cgplugin("destroy", "a", status=1).stderr
    assert data("destroy", "--if-exists", "a")["removed"] is False


def test_limits_change_under_a_running_job(job):
    process = job("a", "--memory", "64M", load="anon 32M")
    cgplugin("limit", "a", "--cpus", "0", "--dry-run")
    assert len(os.sched_getaffinity(process.pid)) > 1
    cgplugin("limit", "a", "--cpus", "1")
    assert os.sched_getaffinity(process.pid) == {1}
    cgplugin("limit", "a", "--memory", "8M", status=1)
    assert not has_ended(process.pid)
    cgplugin("limit", "a", "--memory", "8M", "--force")
    assert process.wait(DEADLINE) == -signal.SIGKILL


def test_a_memory_limit_can_be_lifted(job, start):
    job("a", "--memory", "16M")
    cgplugin("limit", "a", "--memory", "max")
    script = '"$0" attach a $$ && exec "$1" anon 64M'
    assert start("sh", "-c", script, PROGRAM, LOAD).wait(DEADLINE) == 0


def test_a_first_memory_limit_allows_no_swap_and_a_later_one_keeps_the_grant(swap, job, start):
    job("a")
    cgplugin("limit", "a", "--memory", "16M")
    script = '"$0" attach a $$ && exec "$1" anon 32M'
    assert start("sh", "-c", script, PROGRAM, LOAD).wait(DEADLINE) == -signal.SIGKILL
    cgplugin("limit", "a", "--swap", "64M")
    cgplugin("limit", "a", "--memory", "20M")
    assert data("show", "a")["limits"]["swap_max_bytes"] == 64 * MIB


@pytest.mark.parametrize("how", [[], ["--session"]])
def test_attach_takes_protection_away_and_refuses_what_is_over_the_limit(job, start, how):
    job("a", "--memory", "16M")
    small, large = (start(LOAD, "anon", size, "ready", "pause", start_new_session=True)
                    for size in ("1M", "32M"))
    assert small.stdout.readline() == large.stdout.readline() == "ready\n"
    score = Path(f"/proc/{small.pid}/oom_score_adj")
    score.write_text("-1000")
    cgplugin("attach", *how, "a", small.pid)
    assert score.read_text() == "0\n"
    assert "limit of 16 MiB" in cgplugin("attach", *how, "a", large.pid, status=1).stderr
    assert large.pid not in data("show", "a")["pids"]


def test_oom_kill_all_acts_or_is_refused(job):
    if MODE == "v2":
        process = job("a", "--memory", "16M", "--oom-kill-all")
        subprocess.run(["sh", "-c", '"$0" attach a $$ && exec "$1" anon 32M', PROGRAM, LOAD])
        assert process.wait(DEADLINE) == -signal.SIGKILL
        return
    assert "cgplugin run" in cgplugin("create", "a", "--oom-kill-all", status=1).stderr
    job("a", "--oom-kill-all", "--best-effort")
    assert "cgplugin run" in cgplugin("limit", "a", "--oom-kill-all", status=1).stderr
    assert not data("show", "a")["limits"]["oom_kill_all"]


def test_oom_kill_all_can_be_added_to_a_run(start):
    process = start(PROGRAM, "run", "--memory", "16M", "--", LOAD,
                    *"ready input child anon 32M end pause".split())
    assert process.stdout.readline() == "ready\n"
    cgplugin("limit", f"run:{process.pid}", "--oom-kill-all")
    process.stdin.close()
    assert process.wait(DEADLINE) == 137


@pytest.mark.more_on_v1
def test_a_group_that_create_accepts_is_listed_and_can_be_kept(job):
    names = ["cgplugin-run-x", " a", "[b]", "c d"]
    for name in names:
        cgplugin("create", name)
    assert {found["job"] for found in data("ls")["jobs"]} == set(names)
    assert results("--grace", "0", "--keep", *names) == {}
    assert results("--grace", "0", "--keep-from", "-", input=" a\n") == {
        name: "removed" for name in names if name != " a"}
    assert "reserved" in cgplugin("create", "--root", "/", "a.slice", status=1).stderr


def test_a_device_policy_is_replaced_only_with_its_default(job):
    job("a", "--deny-device", "/dev/zero")
    assert "--devices-default" in cgplugin("limit", "a", "--deny-device", "/dev/full",
                                           status=1).stderr
    cgplugin("limit", "a", "--devices-default", "allow", "--deny-device", "/dev/full")
    script = '"$0" attach a $$ && exec "$1" open /dev/zero r open /dev/full r'
    assert subprocess.check_output(["sh", "-c", script, PROGRAM, LOAD], text=True) == (
        "open: ok\nopen: EPERM\n")


@pytest.mark.more_on_v1
def test_an_unset_shell_variable_harms_no_job(job):
    process = job("a")
    cgplugin("destroy", "a/", status=1)
    cgplugin("kill", "--signal", "", "a", status=2)
    cgplugin("sweep", "--keep-from", "", "--keep-none", "--grace", "0", status=2)
    assert not has_ended(process.pid)


@pytest.mark.more_on_v1
def test_a_frozen_job_takes_its_signal_only_once_thawed(job, start):
    job("a")
    shell = start("sh", "-c", "trap 'exit 5' USR1; read x; echo ready; read x")
    cgplugin("create", "a/shell")
    cgplugin("attach", "a/shell", shell.pid)
    proceed(shell)
    cgplugin("freeze", "a")
    cgplugin("kill", "--signal", "usr1", "a/shell")
    assert data("show", "a")["state"] == "frozen"
    assert shell.poll() is None
    cgplugin("thaw", "a")
    assert shell.wait(DEADLINE) == 5


@pytest.mark.more_on_v1
def test_kill_takes_a_whole_attached_session_and_leaves_the_group(job, start):
    job("a")
    leader = start(LOAD, "forks", "2", "pause", start_new_session=True)
    leader.stdout.readline()
    cgplugin("attach", "--session", "a", leader.pid)
    pids = data("show", "a")["pids"]
    assert len(pids) == 4
    cgplugin("kill", "a")
    assert all(map(has_ended, pids))
    assert data("show", "a")["state"] == "empty"


def test_a_given_root_takes_groups_and_a_failed_create_leaves_nothing(roots):
    cgplugin("create", "--root", "/given", "a", "--cpus", "99", status=1)
    assert cgroups_named("given") == []
    roots.append("/given")
    cgplugin("create", "--root", "/given", "a", "--memory", "1.5G")
    [listed] = data("ls", "--root", "/given")["jobs"]
    assert (listed["cgroup"], listed["limits"]["memory_max_bytes"]) == ("/given/a", 1536 * MIB)
    cgplugin("destroy", "--root", "/given", "a")
    assert data("ls", "--root", "/given")["jobs"] == []


def test_without_systemd_the_default_root_is_a_plain_cgroup(roots):
    roots.append("/cgplugin")
    script = ('mount -t tmpfs none /run/systemd; "$0" create a --memory 16M; '
              'sh -c \'"$0" attach a $$ && exec "$1" anon 64M\' "$0" "$1" || "$0" destroy a')
    text = subprocess.check_output(["unshare", "-m", "sh", "-ec", script, PROGRAM, LOAD], text=True)
    assert "oom_limit" in text and (trees()[0] / "cgplugin").is_dir()


def test_only_jobs_can_be_changed_and_a_schedulers_only_by_its_full_name(roots, start):
    roots += [SLURM, "/other"]
    bystander, slurm_job = start(LOAD, "pause"), start(LOAD, "pause")
    plant("/other/group", bystander.pid)
    plant(SLURM_JOBS + "/job_7", slurm_job.pid)
    assert "not a job" in cgplugin("destroy", "/other/group", status=1).stderr
    cgplugin("destroy", "--if-exists", "7")
    assert not has_ended(bystander.pid) and not has_ended(slurm_job.pid)
    cgplugin("destroy", "slurm:7")
    assert has_ended(slurm_job.pid) and cgroups_named("job_7") == []


def results(*words, **options):
    return {orphan["job"]: orphan["result"]
            for orphan in data("sweep", *words, **options)["orphans"]}


@pytest.mark.more_on_v1
def test_sweep_destroys_only_old_groups_that_are_not_kept(job):
    kept, orphan = job("kept"), job("orphan")
    assert results("--keep", "kept", "--grace", "1000") == {"orphan": "too_young"}
    assert results("--keep", "kept", "--grace", "0", "--dry-run") == {"orphan": "would_remove"}
    for name in "manual:kept/step", data("show", "kept")["cgroup"]:
        assert results("--keep", name, "--grace", "1000") == {"orphan": "too_young"}
    assert not has_ended(orphan.pid)
    assert results("--keep-from", "-", "--grace", "0", input="\ufeffkept\r\n") == {
        "orphan": "removed"}
    assert has_ended(orphan.pid) and not has_ended(kept.pid)


def test_sweep_keeps_to_one_schedulers_jobs(roots, start):
    roots += [SLURM, "/pbs_jobs.service"]
    for path in (SLURM + "/system", SLURM_JOBS + "/job_1", SLURM_JOBS + "/job_2/step_0",
                 "/pbs_jobs.service/jobid/2.server"):
        plant(path)
    time.sleep(1.1)  # a group that the library did not make passes for a second younger
    assert results("--scheduler", "slurm", "--keep", "1", "--grace", "0") == {"2": "removed"}
    assert [found["name"] for found in data("ls")["jobs"]] == ["pbs:2.server", "slurm:1"]
    assert any(folder.endswith(SLURM + "/system") for folder in cgroups_named("system"))


def test_sweep_takes_the_list_of_one_slurmd_for_no_other(roots):
    other = "/n2_slurmstepd.scope" if MODE == "v2" else "/slurm_n2"
    roots += [SLURM, other]
    plant(SLURM_JOBS + "/job_1")
    plant(SLURM_JOBS.replace(SLURM, other) + "/job_2")
    words = "--scheduler", "slurm", "--keep", "1", "--grace", "0"
    assert "choose with --root" in cgplugin("sweep", *words, status=1).stderr
    assert results("--root", SLURM, *words) == {} and cgroups_named("job_2")


@pytest.mark.more_on_v1
def test_sweep_keeps_array_tasks_and_components_by_slurms_names(roots, tmp_path):
    roots.append(SLURM)
    for number in 20, 21, 31:
        plant(f"{SLURM_JOBS}/job_{number}")
    squeue = tmp_path / "squeue"
    squeue.write_text("#!/bin/sh\necho 20_5 21; echo 30+1 31\n")
    squeue.chmod(0o755)
    words, env = ("--scheduler", "slurm", "--dry-run", "--keep"), {"PATH": str(tmp_path)}
    assert list(results(*words, "20_5", "slurm:30+1", env=env)) == ["20"]
    # A job that squeue hides may be running.
    assert '"20_6" is unknown to squeue' in cgplugin("sweep", *words, "20_5", "20_6", status=1,
                                                     env=env).stderr
    squeue.unlink()
    assert "cannot ask squeue" in cgplugin("sweep", *words, "20_5", status=1, env=env).stderr


def test_destroy_words_the_verdict_on_a_slurm_job_as_show_does(roots):
    roots.append(SLURM)
    plant(f"{SLURM_JOBS}/job_7/step_0")
    cgplugin("limit", "slurm:7", "--memory", "16M")
    script = '"$0" attach slurm:7/step_0 $$ && exec "$1" anon 32M'
    assert subprocess.run(["sh", "-c", script, PROGRAM, LOAD]).returncode == -signal.SIGKILL
    sentence = data("show", "slurm:7/step_0")["verdict_sentence"]
    assert "--mem" in sentence
    assert f"oom_limit: {sentence}\n" in cgplugin("destroy", "slurm:7/step_0").stdout
