"""slurmd itself: how it is started, and the cores and memory that are set aside for it."""
import os
import re
import signal
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from cluster import (CGROUPS, WORK, alive, cgroup_of, is_confined, read, remove_groups, run, sbatch,
                     srun, wait_for)
from site_files import ETC, RELEASE, SPOOL, V2

SPECIALISED = "CpuSpecList=3 MemSpecLimit=300"
SERVICE = CGROUPS / "system.slice/slurmd.service"
EPILOG = Path("/usr/local/bin/leave-a-process")


def memory_limit(pid):
    return read(cgroup_of(pid) / ("memory.max" if V2 else "memory.limit_in_bytes")).strip()


def is_specialised(pid):
    return len(os.sched_getaffinity(pid)) == 1 and memory_limit(pid) == str(300 << 20)


@pytest.fixture
def left_by_epilog():
    """Returns the pid of the process that an Epilog has left."""
    note = WORK / "epilog.pid"
    EPILOG.write_text(f"#!/bin/sh\n/usr/local/bin/load daemon pid pause >{note} 2>&1 </dev/null\n"
                      f"until test -s {note}; do sleep 0.1; done\n")
    EPILOG.chmod(0o755)
    yield lambda: int(wait_for(lambda: read(note), "the Epilog").split()[1])
    if read(note):
        os.kill(int(read(note).split()[1]), signal.SIGKILL)
        note.unlink()


@pytest.mark.ours_only
@pytest.mark.more_on_v1
@pytest.mark.site(node="CoreSpecCount=1 MemSpecLimit=300", slurm={"Epilog": str(EPILOG)})
def test_a_specialised_slurmd_restarts_beside_what_an_epilog_left(left_by_epilog, cluster):
    cpus, = re.findall(r"cpus: (\S+)", srun("-c3", "load", "widen").stdout)
    assert {int(cpu) for cpu in cpus.split(",")} == {0, 1, 2, 3} - os.sched_getaffinity(
        cluster.slurmd_pid())
    left = left_by_epilog()
    if V2:  # or systemd could put no new slurmd there
        assert read(SERVICE / "cgroup.subtree_control").strip() == ""
    cluster.start_slurmd("restart")
    assert alive(left) and is_specialised(cluster.slurmd_pid())
    run("systemctl", "daemon-reload")
    wait_for(lambda: is_specialised(cluster.slurmd_pid()), "the limits after a reload")
    cluster.resume_nodes()


@pytest.mark.more
@pytest.mark.site(node=SPECIALISED)
def test_slurmd_keeps_to_the_specialised_core_and_memory_and_jobs_to_the_rest(cluster):
    assert os.sched_getaffinity(cluster.slurmd_pid()) == {3}
    assert "cpus: 0,1,2" in srun("-c3", "load", "widen").stdout
    assert memory_limit(cluster.slurmd_pid()) == str(300 << 20)


@pytest.mark.more
@pytest.mark.ours_only
@pytest.mark.site(node=SPECIALISED)
def test_ending_the_specialisation_frees_slurmd(cluster):
    assert is_specialised(cluster.slurmd_pid())
    cluster.write(replace(cluster.site, node=""))
    cluster.site, cluster.controller_conf = None, ""
    run("systemctl", "reload", "slurmd")
    wait_for(lambda: memory_limit(cluster.slurmd_pid()) != str(300 << 20), "the limit to go")
    assert "0-3" in read(cgroup_of(cluster.slurmd_pid(), "cpuset") /
                         ("cpuset.cpus.effective" if V2 else "cpuset.cpus"))


@pytest.mark.more
@pytest.mark.needs(since=(23, 11))
@pytest.mark.site(unit="Type=notify\nExecStart=\nExecStart=/usr/sbin/slurmd --systemd")
def test_specialisation_begins_at_a_reconfigure_under_slurms_own_unit(cluster):
    def slurmd():
        return int(run("systemctl", "show", "-PMainPID", "slurmd").stdout)

    task, old = sbatch("exec load pid pause").pids()[0], slurmd()
    cluster.write(replace(cluster.site, node=SPECIALISED))
    cluster.site, cluster.controller_conf = None, ""
    cluster.await_slurmd(lambda: run("systemctl", "reload", "slurmd"))
    wait_for(lambda: not alive(old), "the old slurmd to end")
    assert os.sched_getaffinity(slurmd()) == {3} and alive(task)


@pytest.mark.more
@pytest.mark.ours_only
@pytest.mark.needs(v2=True)
@pytest.mark.site(node=SPECIALISED, unit=(
    f"ExecStart=\nExecStart=sh -ec 'cd {SERVICE}; mkdir slurmd; echo 0 >slurmd/cgroup.procs; "
    "echo +cpuset +memory >cgroup.subtree_control; echo 0 >slurmd/cpuset.cpus; exec slurmd -D'"))
def test_a_slurmd_that_another_plugin_left_in_a_child_group_can_be_restarted(cluster):
    assert read(SERVICE / "cgroup.subtree_control").strip() == ""
    assert os.sched_getaffinity(cluster.slurmd_pid()) == {3}
    assert read(SERVICE / "memory.max") == f"{300 << 20}\n"


def end_slurmd(pid):
    run("kill", pid)
    wait_for(lambda: not alive(pid), "slurmd to end")


@pytest.mark.more
@pytest.mark.site(node=SPECIALISED)
@pytest.mark.parametrize("how", [
    ["systemd-run", "--unit=node-daemon", "-pDelegate=yes", "-pLimitMEMLOCK=infinity",
     "-pKillMode=process", "slurmd", "-D"], ["slurmd"]], ids=["systemd-run", "by hand"])
def test_slurmd_works_when_started_without_its_unit(cluster, how):
    cluster.stop()
    cluster.await_slurmd(lambda: run(*how))
    slurmd = cluster.slurmd_pid()
    try:
        cluster.resume_nodes()
        assert is_confined()
        assert os.sched_getaffinity(slurmd) == {3} and len(os.sched_getaffinity(0)) == 4
        if V2 and how[0] == "systemd-run":
            assert "node-daemon.service" in cgroup_of(slurmd).parts
    finally:
        end_slurmd(slurmd)


@pytest.mark.more
@pytest.mark.ours_only
@pytest.mark.needs(v2=True)
@pytest.mark.site(node=SPECIALISED)
def test_a_service_that_only_launched_slurmd_gets_none_of_its_limits(cluster):
    cluster.stop()
    cluster.await_slurmd(lambda: run("systemd-run", "--unit=boot-script", "sh", "-c",
                                     "slurmd; exec load pause"))
    slurmd = cluster.slurmd_pid()
    try:
        script = int(run("systemctl", "show", "-PMainPID", "boot-script").stdout)
        assert is_specialised(slurmd) and cgroup_of(slurmd).parent.name == "node1_slurmstepd.scope"
        assert len(os.sched_getaffinity(script)) == 4 and memory_limit(script) == "max"
    finally:
        end_slurmd(slurmd)
        run("systemctl", "stop", "boot-script")


@pytest.mark.more
@pytest.mark.ours_only
@pytest.mark.needs(v2=True)
@pytest.mark.site(cgroup={"IgnoreSystemd": "yes"})
def test_slurmd_may_be_a_containers_first_process(cluster):
    cluster.stop()
    box = CGROUPS / "box"
    box.mkdir()
    inside = (f"mount -t proc proc /proc; umount {CGROUPS}; mount -t cgroup2 none {CGROUPS}; "
              "load pause & exec slurmd -D")
    enter = f"echo 0 >{box}/cgroup.procs; exec unshare --cgroup --mount sh -ec '{inside}'"
    containers = []
    try:
        cluster.await_slurmd(lambda: containers.append(subprocess.Popen(
            ["unshare", "--pid", "--kill-child", "sh", "-ec", enter])))
        cluster.resume_nodes()
        assert is_confined()
        assert len(read(box / "system/cgroup.procs").split()) == 2
    finally:
        for container in containers:
            container.kill()
            container.wait()
        wait_for(lambda: remove_groups([Path(folder) for folder, _, _ in os.walk(box)]), "the box")


@pytest.mark.more
@pytest.mark.ours_only
@pytest.mark.site(options={"pids_max": 5})
def test_a_dynamic_future_node_keeps_its_state_under_the_name_that_it_is_given(cluster):
    cluster.stop()
    cluster.controller_conf = ""
    hardware = re.search(r"CPUs=.*ThreadsPerCore=\d+", run("slurmd", "-C").stdout)[0]
    (ETC / "slurm.conf").write_text(re.sub(
        r"NodeName=node1 .*", f"NodeName=later Port=6818 {hardware} RealMemory=2600 Gres=gpu:2 "
        "State=FUTURE", read(ETC / "slurm.conf")))
    run("systemctl", "restart", "slurmctld")
    wait_for(lambda: "UP" in run("scontrol", "ping", check=False).stdout, "slurmctld")
    run("systemd-run", "--unit=slurmd-future", "-pDelegate=yes", "slurmd", "-D", "-F")
    try:
        # From 25.05 the spool directory keeps the host's name.
        state = SPOOL / ("node1" if RELEASE >= (25, 5) else "later") / "cgplugin.later"
        wait_for((state / "cgplugin.json").exists, "the options")
        cluster.resume_nodes()
        (ETC / "cgplugin.json").unlink()
        assert "forks: 4\n" in srun("load", "forks", "10").stdout
        assert list(SPOOL.glob("*/cgplugin.*")) == [state]
        cluster.settle()
    finally:
        run("systemctl", "stop", "slurmd-future")
