"""Faults of the host, of the hook and of jobs."""
import json
import os
import shlex
import signal
import subprocess
from pathlib import Path

import pbs_hardware
import pbs_kernel as kernel
from mom import RECORDED, UID
from pbs_cluster import run
from pbs_site import size_in_bytes
from pbs_tables import MB, MEMSW, NUMA, ON, SHIPPED, changed
from waiting import until

PROMPT = changed(online_nodes_min_delay=0)


def test_a_hosts_fault_takes_all_its_vnodes_offline_until_it_is_mended(mom):
    config = changed(NUMA, online_nodes_min_delay=0)
    mom.start(config)
    mom.server.update({"node1[0]": {"state": 0, "comment": "rack 7"},
                       "node1[1]": {"state": 1, "comment": "new fan"}})
    before = json.dumps(mom.server)
    mom.library = "/nowhere/libcgplugin-pbs.so.1"
    job = mom.queue("(node1[0]:ncpus=1)")
    answer = mom.fire("begin", job)
    assert (answer.accepted, answer.rerun, answer.hold) == (False, True, None)
    assert [vnode["state"] for vnode in mom.server.values()] == [1, 1, 1]
    assert mom.server["node1[0]"]["comment"].startswith("rack 7 Hook pbs_cgroups: [/nowhere/")

    # Only a trial job finds this fault.
    mom.library = kernel.LIBRARY
    (mom.home / "aux/0.cgplugin-trial.env").mkdir()
    mom.periodic()
    assert mom.server["node1"]["state"] == 1 and "trial.env" in mom.server["node1"]["comment"]
    (mom.home / "aux/0.cgplugin-trial.env").rmdir()
    mom.periodic()
    assert json.dumps(mom.server) == before and not kernel.groups_named("0.cgplugin-trial")


def test_a_lost_gpu_costs_that_gpu_and_a_broken_driver_the_host(mom, tmp_path):
    tool = pbs_hardware.nvidia_smi(tmp_path, 2)
    with kernel.nvidia_driver(2):
        mom.start(changed(PROMPT, devices=ON, **{"nvidia-smi": str(tool)}))
        assert mom.periodic().available == {"node1": {}}
        pbs_hardware.nvidia_smi(tmp_path, 2, lost=0)
        assert mom.periodic().available["node1"]["ngpus"] == 1
        task = mom.run("ncpus=1:ngpus=1", kernel.OPEN_GPUS)
        assert kernel.may_open(task.output)[:2] == [False, True]
        assert mom.server["node1"]["state"] == 0
        tool.write_text("#!/bin/sh\necho version mismatch; exit 18\n")
        mom.periodic()
        assert mom.server["node1"]["state"] == 1 and "mismatch" in mom.server["node1"]["comment"]
    assert mom.start(SHIPPED).available["node1"]["ngpus"] == 0
    assert "ngpus" not in mom.start(SHIPPED).available["node1"]


def test_small_limits_bind_the_job_and_not_the_hook_whose_death_starts_no_task(mom):
    [limits] = {json.dumps(event["job"]["Resource_List"]) for event in RECORDED
                if event["name"] == "EXECJOB_LAUNCH" and "file" in event["job"]["Resource_List"]}
    mom.configure(SHIPPED)
    task = mom.run("ncpus=1:mem=50mb:vmem=50mb", "ulimit -t; ulimit -f; ulimit -v",
                   **json.loads(limits))
    assert task.output.split() == ["60", "1000", "51200"]
    assert kernel.group_of(task.pid).endswith(task.job)
    mom.hook_dies = True
    second = mom.launch(task.job)
    mom.hook_dies = False
    assert not second.ran and kernel.is_alive(task.pid)


def test_the_guard_is_started_again_with_mom(mom):
    def guard():
        return run("fuser", mom.data / "cgplugin.guard", check=False).split()

    mom.configure(SHIPPED)
    mom.begin("ncpus=1")
    os.kill(int(guard()[0]), signal.SIGTERM)
    until(lambda: not guard(), "it has ended with mom's unit")
    mom.start(SHIPPED)
    assert guard()


def test_a_job_that_cannot_run_gets_a_user_hold_and_the_cause(mom):
    mom.configure(SHIPPED)
    job = mom.queue("ncpus=1", file="1kb")
    answer = mom.fire("begin", job)
    assert answer.hold == "u"
    assert "request 9kb or more" in answer.variables["PBS_HOLD_REASON"]
    assert mom.server["node1"]["state"] == 0


def test_the_epilogue_script_runs_once_as_under_mom(mom):
    mom.configure(SHIPPED)
    script = mom.home / "mom_priv/epilogue"
    script.write_text('#!/bin/sh\nprintf "%s\\n" "$@" "$PWD" >&2\n')
    script.chmod(0o700)
    job = mom.begin("ncpus=1", mem="50mb")
    errors = Path(f"/var/tmp/{job}.ER")  # the hook opens it as the user
    mom.jobs[job]["stderr_file"] = str(errors)
    errors.write_text("")
    os.chown(errors, UID, UID)
    mom.must(mom.fire("epilogue", job))
    lines = errors.read_text().splitlines()
    assert lines[:4] + lines[5:6] + lines[7:9] + lines[10:] == [
        job, "user1", "user1", "STDIN", "mem=50mb", "workq", "null", "/home/user1"]

    mom.must(mom.fire("epilogue", job, in_ms_mom="False"))
    script.chmod(0o720)
    mom.must(mom.fire("epilogue", job))
    assert "mom_priv/epilogue failed" in mom.log[-1]
    script.chmod(0o700)
    (mom.home / "mom_priv/hooks/site.PY").touch()
    (mom.home / "mom_priv/hooks/site.HK").write_text("event=execjob_epilogue\n")
    mom.must(mom.fire("epilogue", job))
    assert errors.read_text().splitlines() == lines


def test_mom_gets_the_servers_name_for_the_host_before_anything_is_published(mom):
    name, pending = "node1.example.org", mom.home / "mom_priv/config.d/cgplugin_momname"
    mom.server = {name: {"state": 0, "comment": None}}
    with subprocess.Popen(["load", "pause"]) as daemon:
        (mom.home / "mom_priv/mom.lock").write_text(f"{daemon.pid}\n")
        assert mom.start(SHIPPED).available == {"node1": {}}
        assert daemon.wait(60) == -signal.SIGHUP and pending.read_text() == f"$momname {name}\n"
    task = mom.run(f"({name}:ncpus=1)")
    assert kernel.group_of(task.pid).endswith(task.job)
    mom.host = name
    assert mom.start(SHIPPED).available[name]["ncpus"] == 4 and not pending.exists()


def test_a_suspended_job_is_frozen_takes_no_task_and_can_be_killed(mom):
    mom.configure(SHIPPED)
    task = mom.run("ncpus=1", "load daemon pid pause | head -n 1")
    child = int(task.output.split()[1])
    mom.must(mom.fire("postsuspend", task.job))
    assert kernel.is_frozen(child)
    assert "suspended" in mom.launch(task.job, substate=43).message
    mom.must(mom.fire("preresume", task.job))
    assert not kernel.is_frozen(child)
    mom.must(mom.fire("postsuspend", task.job))
    os.kill(task.pid, signal.SIGKILL)  # as mom does to delete or requeue it
    until(lambda: not kernel.is_alive(task.pid), "the job's shell has died")
    until(lambda: kernel.is_frozen(child), "the rest is still frozen")
    mom.finish(task.job)
    assert not kernel.is_alive(child) and mom.server["node1"]["state"] == 0


def test_no_job_begins_in_memory_that_leftovers_hold(mom):
    kept = int(run("awk", "/MemTotal/ { print $2 }", "/proc/meminfo")) // 1024 - 100
    config = changed(PROMPT, memory={"reserve_amount": f"{kept}MB", "default": "70MB"})
    whole = size_in_bytes(mom.start(config).available["node1"]["mem"])
    left = Path("/dev/shm/left")
    try:
        mom.finish(mom.run("ncpus=1:mem=60mb", f"load write {left} 40M").job)
        less = size_in_bytes(mom.periodic().available["node1"]["mem"])
        assert whole - 42 * MB <= less <= whole - 40 * MB
        small = mom.begin("ncpus=1:mem=30mb")
        assert not mom.fire("launch", mom.queue("ncpus=1")).accepted
        assert mom.server["node1"]["state"] == 0, "that refusal had nothing to do with leftovers"
        mom.end(small)
        job = mom.queue("ncpus=1")
        assert "left 40" in mom.fire("begin", job).message
        assert mom.server["node1"]["state"] == 1, "the scheduler would go on sending such jobs"
    finally:
        left.unlink(missing_ok=True)
    until(lambda: mom.periodic() and mom.server["node1"]["state"] == 0, "the host is back")
    mom.must(mom.fire("begin", job))


def test_leftovers_are_removed_with_their_users_last_job(mom):
    mom.configure(changed(memory={"remove_leftovers": True}))
    others, outside = Path("/dev/shm/others"), Path("/var/tmp/outside")
    others.touch()
    first = mom.run("ncpus=1", f"mkdir -p {outside} /dev/shm/a/b; touch {outside}/f /dev/shm/a/b/f;"
                    f"ln -s {outside} /dev/shm/link; chmod 0 /dev/shm/a; ipcmk -M 4096")
    second = mom.begin("ncpus=1")
    mom.finish(first.job)
    assert Path("/dev/shm/a/b/f").exists() and "user1" in run("ipcs", "-m")
    mom.finish(second)
    assert [path for path in others.parent.iterdir() if path.lstat().st_uid == UID] == []
    assert (outside / "f").exists() and "user1" not in run("ipcs", "-m")
    others.unlink()


def test_a_process_limit_and_an_oom_kill_that_ends_the_job_are_told_in_words_that_parse(mom):
    mom.start(changed(MEMSW, memory={"oom_kill_job": True}, pids={**ON, "pids_max": 10}))
    forker = mom.run("ncpus=1", "load forks 30 ready pause")
    assert forker.output == "forks: 8\n"
    hog = mom.run("ncpus=1:mem=20mb", "load ready child anon 40M end pause")
    until(lambda: not kernel.is_alive(hog.pid), "the whole job is killed")
    for task, words in (forker, "Cgroup pids limit exceeded: "), (hog, "Cgroup memsw limit"):
        used, errors = mom.finish(task.job)
        [logged] = shlex.split(f"'{used['diag_messages']}'")  # as the server quotes it
        assert words in errors and json.loads(logged)["node1"].startswith(words)
