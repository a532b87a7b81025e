"""A real slurmctld and three slurmds, in a guest. n1 and n2 are candidates, and jobs are 4 wide."""
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from site_under_test import Site
from waiting import until

SLURM_CONF = """\
ClusterName=mcfloat
SlurmctldHost=node1
SlurmUser=root
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/spool-%n
SlurmdPidFile={folder}/%n.pid
SlurmctldPidFile={folder}/slurmctld.pid
MessageTimeout=60
MpiDefault=none
ProctrackType=proctrack/pgid
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
PriorityType=priority/basic
SchedulerParameters=sched_interval=2,batch_sched_delay=0,bf_interval=5
SlurmdParameters=config_overrides
ReturnToService=2
ReconfigFlags=KeepPartInfo
NodeName=n[1-3] NodeHostname=node1 Port=[17001-17003] CPUs=4
PartitionName=score Nodes=n[1-3] Default=YES
PartitionName=mcore Nodes=n[1-2]
PartitionName=debug Nodes=n[1-3]
"""
SITE_FILES = Path(__file__).parents[2] / "adapters/mcfloat/site"


def run(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def submit(*options):
    return run("sbatch", "--parsable", "-D/tmp", "-o/dev/null", *options, "--wrap=exec sleep 3000")


def running(node):
    return set(run("squeue", "-h", "-tR", "-w", node, "-o%i").split())


def state(job):
    return run("squeue", "-h", "-j", job, "-o%t")


def partitions():
    lines = run("sinfo", "-hN", "-o%R %N").splitlines()
    return {name: {line.split()[1] for line in lines if line.startswith(f"{name} n")}
            for name in ("score", "mcore", "debug")}


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    assert "CGP_GUEST_MODE" in os.environ, "Slurm is started only in a test guest"
    folder = tmp_path_factory.mktemp("slurm")
    Path("/etc/slurm/slurm.conf").write_text(SLURM_CONF.format(folder=folder))
    run("systemctl", "start", "munge")
    units = {"slurmctld": ["slurmctld", "-D"],
             **{node: ["slurmd", "-D", "-N", node] for node in ("n1", "n2", "n3")}}
    for name, command in units.items():
        run("systemd-run", "-q", "--collect", f"--unit=test-{name}", "-pDelegate=yes", *command)
    try:
        until(lambda: subprocess.getoutput("sinfo -hN -pscore -o%T").split() == ["idle"] * 3,
              "the nodes are up")
        yield
    finally:
        subprocess.run(["systemctl", "stop", *(f"test-{name}" for name in units)])


@pytest.fixture
def site(slurm, tmp_path):
    yield Site(tmp_path, scheduler="slurm", multicore_queues=["mcore"], candidates=["n[1-2]"],
               single_core_queues=["score"], job_width=4, maxdrain=1, maxfree=8)
    run("scancel", "-uroot")
    until(lambda: not run("squeue", "-h"), "all jobs have ended")
    run("scontrol", "update", "PartitionName=score", "Nodes=n[1-3]")
    run("scontrol", "update", "PartitionName=mcore", "Nodes=")


def test_a_starving_job_starts_and_the_node_goes_back_when_demand_ends(site):
    submit("--array=1-40")
    until(lambda: len(running("n[1-3]")) == 12, "single-core jobs fill the cluster")
    wide = submit("-pmcore", "-c4")

    # Without mcfloat a whole node's jobs end, and each slot goes to another single-core job.
    for job in running("n1"):
        run("scancel", job)
        until(lambda: len(running("n1") - {job}) == 4, "the slot is taken again")
    assert state(wide) == "PD"

    before = running("n[1-3]")
    assert "Adding n1" in site.run()
    assert "Draining nodes: 0" in site.run()
    expected = {"score": {"n2", "n3"}, "mcore": {"n1"}, "debug": {"n1", "n2", "n3"}}
    assert partitions() == expected
    run("scontrol", "reconfigure")
    assert partitions() == expected
    assert running("n[1-3]") == before

    first, *others = running("n1")
    run("scancel", first)
    until(lambda: "Draining slots: 1" in site.run(), "the slot stays free")
    run("scancel", *others)
    until(lambda: state(wide) == "R", "the multicore job starts")
    assert running("n1") == {wide}
    site.run()
    site.run()
    assert partitions() == expected

    run("scancel", wide)
    until(lambda: "Nodes with too few jobs: 1" in site.run(), "the node is empty")
    assert partitions() == expected
    assert "Returning n1 (empty slots: 4, running multicore jobs: 0)" in site.run()
    assert partitions() == {**expected, "score": {"n1", "n2", "n3"}, "mcore": set()}
    until(lambda: len(running("n1")) == 4, "single-core jobs use the node again")


def test_only_jobs_that_lack_room_are_demand_and_an_empty_partition_takes_them(site):
    site.run()
    assert not partitions()["mcore"]
    held = submit("-pmcore", "-c4", "--hold")
    submit("-pmcore", "-c4", "--begin=now+1hour")
    submit("-pmcore", "-c4", f"--dependency=afterok:{held}")
    array = submit("-pmcore", "-c4", "--array=1-3")
    # Until the scheduler's next pass, the empty partition is the reason that Slurm gives for all.
    until(lambda: {"JobHeldUser", "BeginTime", "Dependency"} <= set(
        run("squeue", "-h", "-o%r").split()), "the scheduler has seen the jobs")
    run("scontrol", "update", "NodeName=n1", "State=DRAIN", "Reason=State=IDLE CPUTot=99")
    try:
        log = site.run(env={**os.environ, "SQUEUE_USERS": "user1"})
    finally:
        run("scontrol", "update", "NodeName=n1", "State=RESUME")
    assert "Multicore jobs waiting: 3" in log, run("squeue")
    assert partitions()["mcore"] == {"n2"}
    until(lambda: running("n2") == {f"{array}_1"}, "the array starts")


def test_a_half_moved_node_is_mended_and_a_node_that_is_no_candidate_stays(site):
    run("scontrol", "update", "PartitionName=score", "Nodes=n1")
    run("scontrol", "update", "PartitionName=mcore", "Nodes=n[1,3]")
    until(lambda: site.status()["candidates"] == 2, "both candidates are online")
    site.run()
    assert partitions() == {"score": {"n1", "n2"}, "mcore": {"n3"}, "debug": {"n1", "n2", "n3"}}


def test_a_controller_that_does_not_answer_changes_nothing(site):
    site.configure(command_timeout_seconds=2)
    submit("-pmcore", "-c4")
    before = partitions()
    run("systemctl", "kill", "--signal=STOP", "test-slurmctld")
    try:
        log = site.run(status=1)
    finally:
        run("systemctl", "kill", "--signal=CONT", "test-slurmctld")
    assert "Nothing was changed" in log and "did not answer" in log
    assert partitions() == before


def test_the_shipped_systemd_units_run_it(site):
    Path("/etc/cgplugin").mkdir(exist_ok=True)
    del site.settings["state_file"]
    site.configure()
    shutil.copy(site.config, "/etc/cgplugin/mcfloat.json")
    Path("/usr/local/bin/mcfloat").symlink_to(shutil.which("mcfloat"))
    for unit in ("mcfloat.service", "mcfloat.timer"):
        shutil.copy(SITE_FILES / unit, "/etc/systemd/system")
    run("systemctl", "start", "mcfloat.service", "mcfloat.timer")
    assert "mcfloat.service" in run("systemctl", "list-timers", "mcfloat.timer")
    run("systemctl", "stop", "mcfloat.timer")
    assert "INFO Dedicated WN: 0" in Path("/var/log/mcfloat.log").read_text()
    assert "MCFLOAT OK" in run("runuser", "-uuser1", "--", "mcfloat", "check", "--dedicated=-1")
