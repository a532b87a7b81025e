"""Faults of the host, of the hook and of jobs, on one host."""
import json
import os
import shlex
import subprocess
from pathlib import Path

import pytest

import pbs_kernel as kernel
from pbs_cluster import HOMES, USER, WORK, run
from pbs_site import SHOW_GROUP, size_in_bytes
from pbs_tables import MB, MEMSW, ON, SHIPPED, changed
from waiting import until

PROMPT = changed(online_nodes_min_delay=0)
# With this environment the launch hook takes seconds under emulation.
MANY_VARIABLES = ["-v", ",".join(f"V{number}=x" for number in range(2800))]
SHOW_TASK = f"pbsdsh -- /bin/sh -c {shlex.quote('ulimit -t; ' + SHOW_GROUP)}"


def available(site, resource):
    return site.nodes()["node1"]["resources_available"][resource]


def test_a_host_without_the_library_is_offline_until_it_is_back(site):
    site.configure(PROMPT)
    site.qmgr('set node node1 comment="rack 7"')
    hidden = kernel.LIBRARY.rename(kernel.LIBRARY.with_suffix(".hidden"))
    try:
        jobs = [site.submit(SHOW_GROUP, "-l", "select=ncpus=1") for _ in range(2)]
        until(lambda: "offline" in site.state("node1"), "the host is offline")
        comment = site.nodes()["node1"]["comment"]
        assert comment.startswith("rack 7 Hook pbs_cgroups: [") and "cannot open" in comment
    finally:
        hidden.rename(kernel.LIBRARY)
    until(lambda: "offline" not in site.state("node1"), "the host is back")
    site.qmgr("set server scheduling=true")  # a cycle, without waiting for scheduler_iteration
    for job in jobs:
        assert site.finished(job)["run_count"] <= 3 and site.output(job) == f"jobid/{job}\n"
    assert site.nodes()["node1"]["comment"] == "rack 7"


def test_a_lost_gpu_costs_that_gpu_only(site, two_gpus):
    site.configure(changed(devices=ON))
    two_gpus.change(["lost", ""])
    until(lambda: available(site, "ngpus") == 1, "one GPU is withdrawn")
    job, output, _ = site.run_job("ncpus=1:ngpus=1",
                                  f"echo $CUDA_VISIBLE_DEVICES; {kernel.OPEN_GPUS}")
    assert (job["run_count"], output.split()[0]) == (1, "GPU-1")
    assert kernel.may_open(output)[:2] == [False, True]
    site.configure(SHIPPED)


@pytest.mark.parametrize("select, limits, ulimit, expected", [
    ("ncpus=1", "cput=60", "-t", "60"), ("ncpus=1", "file=500kb", "-f", "1000"),
    ("ncpus=1:mem=30mb:vmem=50mb", "walltime=600", "-v", "51200"),
    ("ncpus=1", "pvmem=16mb", "-v", "16384"), ("ncpus=1", "pcput=2", "-t", "2")])
def test_jobs_and_tasks_with_small_limits_run_confined(site, select, limits, ulimit, expected):
    site.configure(SHIPPED)
    show = f"ulimit {ulimit}; {SHOW_GROUP}"
    many = MANY_VARIABLES if "pcput" in limits else []
    job = site.submit(f"{show}; pbsdsh -- /bin/sh -c {shlex.quote(show)}", "-l",
                      f"select={select}", "-l", limits, *many)
    assert site.reaches(job, "FH")["run_count"] == 1
    assert site.output(job).split() == [expected, f"jobid/{job}"] * 2


def test_a_task_runs_confined_after_qalter_has_lowered_cput(site):
    site.configure(SHIPPED)
    go = WORK / next(site.names)
    job = site.submit(f"load await {go}; {SHOW_TASK}", "-l", "select=ncpus=1", "-l", "cput=600",
                      *MANY_VARIABLES)
    until(lambda: site.job(job)["substate"] == 42, "the job runs")
    site.as_user("qalter", "-l", "cput=3", job)
    go.touch()
    assert site.finished(job)["run_count"] == 1
    assert site.output(job).split() == ["3", f"jobid/{job}"]


def test_a_job_runs_confined_where_cputmult_shrinks_its_limit(site):
    path = HOMES["node1"] / "mom_priv/config"
    before = path.read_text()
    path.write_text(before + "$cputmult 600\n")
    try:
        site.configure(SHIPPED)
        job = site.submit(f"ulimit -t; {SHOW_GROUP}; {SHOW_TASK}", "-l", "select=ncpus=1", "-l",
                          "cput=1200", *MANY_VARIABLES)
        assert site.finished(job)["run_count"] == 1
    finally:
        path.write_text(before)
        site.configure(SHIPPED)
    assert site.output(job).split() == ["2", f"jobid/{job}"] * 2


def test_an_interactive_job_runs_confined_and_can_be_suspended(site):
    site.configure(SHIPPED)
    note = WORK / next(site.names)
    keyboard, terminal = os.openpty()
    with subprocess.Popen(["qsub", "-I", "-S", "/bin/sh", "-l", "select=ncpus=1:mem=50mb", "-l",
                           "cput=60"], user=USER, group=USER, cwd=WORK, stdin=terminal,
                          stdout=terminal, env={"PATH": os.environ["PATH"]}) as qsub:
        os.close(terminal)
        try:
            screen = b""
            while b"$ " not in screen:
                screen += os.read(keyboard, 4096)
            os.write(keyboard, f"PATH={os.environ['PATH']}; {{ echo $$; ulimit -t; {SHOW_GROUP};"
                     f"}} >{note}.new; mv {note}.new {note}\n".encode())
            until(note.exists, "the shell has answered")
            [job] = run("qselect").split()
            shell, *shown = note.read_text().split()
            assert shown == ["60", f"jobid/{job}"]
            assert kernel.memory_limits(kernel.group_of(shell))[0] == 50 * MB
            for signal, frozen in ("suspend", True), ("resume", False):
                run("qsig", "-s", signal, job)
                until(lambda: kernel.is_frozen(shell) == frozen, f"the shell obeys {signal}")
            os.write(keyboard, b"exit\n")
            assert site.finished(job)["run_count"] == 1
        finally:
            qsub.kill()
            os.close(keyboard)
    until(lambda: not kernel.groups_named(job), "its group is gone")


def test_a_task_runs_confined_when_mom_cannot_start_the_launch_hook(site):
    """As when PBS_HOME has no room for the hook's input file."""
    site.configure(SHIPPED)
    note = WORK / next(site.names)
    task = f"pbsdsh -- /bin/sh -c '{SHOW_GROUP} >{note} || echo outside >{note}'"
    job = site.start_job("ncpus=1", f"(load await {note}.go; {task}) &")[0]
    skipped = f"{job};Internal server error encountered. Skipping hook pbs_cgroups"
    run("chattr", "+i", HOMES["node1"] / "mom_priv/hooks/tmp")
    try:
        Path(f"{note}.go").touch()
        assert until(lambda: note.exists() and note.read_text()) == f"jobid/{job}\n"
    finally:
        run("chattr", "-i", HOMES["node1"] / "mom_priv/hooks/tmp")
    assert skipped in site.mom_log()


def test_a_job_that_cannot_run_is_held_with_its_cause_and_its_owner_can_release_it(site):
    site.configure(MEMSW)
    for request, cause in ((["select=ncpus=1:vmem=100mb"], "less than the default mem"),
                           (["select=ncpus=1", "-l", "file=1kb"], "kb or more")):
        job = site.submit('printf %s "$ODD"', "-v", "ODD='a,b c=d\\e'", "-l", *request)
        held = site.reaches(job, "H")
        assert held["Hold_Types"] == "u" and cause in held["Variable_List"]["PBS_HOLD_REASON"]
        assert not kernel.groups_named(job) and site.state("node1") == {"free"}
    site.as_user("qalter", "-l", "file=100kb", job)
    site.as_user("qrls", job)
    assert site.finished(job)["Exit_status"] == 0
    never_held = site.run_job("ncpus=1", 'printf %s "$ODD"', "-v", "ODD='a,b c=d\\e'")[1]
    assert site.output(job) == never_held != ""


@pytest.mark.parametrize("order", [1, 200])
def test_no_task_runs_outside_its_group_when_a_launch_hook_dies(site, order):
    """Mom skips the hooks that come after one that dies, and starts the task."""
    site.configure(SHIPPED)
    trigger = WORK / next(site.names)
    site.add_hook("crasher", f"import os\nif os.path.exists('{trigger}'):\n"
                  f"    os.unlink('{trigger}')\n    os.abort()\n",
                  f"event=execjob_launch,order={order}")
    try:
        trigger.touch()
        task = f"pbsdsh -- /bin/sh -c {shlex.quote(SHOW_GROUP + ' || echo outside')}"
        job, output, _ = site.run_job("ncpus=1", f"{SHOW_GROUP}; touch {trigger}; {task}; {task}")
    finally:
        site.delete_hook("crasher")
    groups = [word for word in output.split() if word.startswith("jobid/")]
    assert "outside" not in output
    assert (job["run_count"], len(groups)) == ((2, 2) if order == 1 else (1, 3))


def test_the_prologue_and_epilogue_scripts_still_run(site):
    site.configure(SHIPPED)
    scripts = [HOMES["node1"] / "mom_priv" / name for name in ("prologue", "epilogue")]
    for script in scripts:
        script.write_text(f'#!/bin/sh\nprintf "%s\\n" {script.name} "$@" "$PWD"\n')
        script.chmod(0o700)
    try:
        # The server may never hear the session of so short a job.
        job = site.submit("cut -d ' ' -f 6 /proc/$$/stat; exit 3", "-N", "named",
                          "-l", "select=ncpus=1:mem=50mb")
        site.finished(job)
    finally:
        for script in scripts:
            script.unlink()
    before, after = (part.splitlines() for part in site.output(job).split("\nepilogue\n"))
    assert before[:4] == ["prologue", job, "user1", "user1"]
    assert after[:5] == [job, "user1", "user1", "named", before[-1]]
    assert "mem=50mb" in after[5].split(",") and "cput=00:00:" in after[6]
    assert after[7:] == ["workq", "null", "3", "/home/user1"]


def test_a_suspended_job_is_frozen_until_it_is_resumed_requeued_or_deleted(site):
    site.configure(SHIPPED)
    for end in ["qdel"], ["qrerun", "-W", "force"]:
        # The bare number, since start_job waits for a line with "pid: ".
        script = "load daemon pid burn 9999 | head -n 1 | cut -d ' ' -f 2"
        job, _, output = site.start_job("ncpus=1", script)
        child = int(output)
        for signal, state, frozen in ("suspend", "S", 1), ("resume", "R", 0), ("suspend", "S", 1):
            run("qsig", "-s", signal, job)
            site.reaches(job, state)
            until(lambda: kernel.is_frozen(child) == frozen, f"the child obeys {signal}")
        run(*end, job)
        until(lambda: not kernel.is_alive(child), f"the child has ended by {end}")
        until(lambda: (now := site.job(job))["job_state"] == "F"
              or (now["run_count"], now["substate"]) == (2, 42), "the job has ended, or runs again")


def test_no_job_is_sent_into_memory_that_leftovers_hold(site):
    site.configure(SHIPPED)
    whole, left = size_in_bytes(available(site, "mem")), Path("/dev/shm/left")
    try:
        site.run_job("ncpus=1:mem=400mb", f"load write {left} 300M")
        until(lambda: size_in_bytes(available(site, "mem")) <= whole - 300 * MB, "mem is less")
        large = site.submit("true", "-l", f"select=ncpus=1:mem={whole // MB - 100}mb")
        until(lambda: "Insufficient" in site.job(large).get("comment", ""), "the large job waits")
        site.import_config(json.dumps(changed(memory={"remove_leftovers": True})))
        site.run_job("ncpus=1:mem=100mb", "true")
        assert not left.exists() and site.finished(large)["run_count"] == 1
    finally:
        left.unlink(missing_ok=True)


def test_a_process_limit_and_an_oom_kill_that_ends_the_job_are_in_the_accounting_log(site):
    site.configure(changed(MEMSW, memory={"oom_kill_job": True}, pids={**ON, "pids_max": 20}))
    for script, status, words in (("load forks 50", 0, "Cgroup pids limit exceeded"),
                                  ("load child anon 100M end pause", 9, "Cgroup memsw limit")):
        job = site.submit(script, "-l", "select=ncpus=1:mem=50mb")
        assert site.finished(job)["Exit_status"] % 128 == status
        assert words in site.output(job, "e")
        logs = (HOMES["node1"] / "server_priv/accounting").iterdir()
        # OpenPBS's record of a suspension can hold stray bytes.
        [record] = [line.decode() for log in logs for line in log.read_bytes().splitlines()
                    if f";E;{job};".encode() in line]
        _, _, _, text = record.split(";")
        fields = dict(word.split("=", 1) for word in shlex.split(text))
        assert json.loads(fields["resources_used.diag_messages"])["node1"].startswith(words)
