"""Suspend, cancel, requeue, restarts, and what a dead slurmstepd leaves."""
import fcntl
import json
import os
import re
import signal
from pathlib import Path

import pytest

from cluster import (WORK, alive, cgroup_of, job_groups, read, run, sbatch, slurmstepds, srun,
                     wait_for)
from frozen_disk import frozen_disk
from site_files import ETC, RECORDS, SPOOL, STRICT_OPTIONS, V2

NO_SUCH_PID = 4194303


def cpu_ticks(pid):
    return sum(map(int, read(Path(f"/proc/{pid}/stat")).split()[13:15]))


def frozen(pid):
    state = read(cgroup_of(pid, "freezer") / ("cgroup.events" if V2 else "freezer.state"))
    return "frozen 1" in state or "FROZEN" in state


def kill_slurmstepd(step):
    pid = slurmstepds()[step]
    os.kill(pid, signal.SIGKILL)
    wait_for(lambda: not alive(pid), "slurmstepd to die")


def test_a_job_is_suspended_resumed_and_cancelled_with_its_detached_child(cluster):
    job = sbatch("trap '' TERM TSTP; load daemon pid burn 600; load pause")
    child = job.pids()[0]
    run("scontrol", "suspend", job.id)
    wait_for(lambda: frozen(child), "the freeze")
    ticks = cpu_ticks(child)
    assert re.search(rf"JobId={job.id}\b", run("scontrol", "pidinfo", child).stdout)
    assert "JobId" not in run("scontrol", "pidinfo", NO_SUCH_PID, check=False).stdout
    assert cpu_ticks(child) == ticks
    assert "cgplugin" not in job.output and str(NO_SUCH_PID) not in cluster.log()
    run("scontrol", "resume", job.id)
    wait_for(lambda: cpu_ticks(child) > ticks, "the child to go on")
    run("scancel", job.id)
    wait_for(lambda: not alive(child) and cluster.jobs_are_gone(), "the job to go")


def test_a_job_keeps_its_limits_through_restarts_and_reloads(cluster):
    job = sbatch("load ready await $SLURM_JOB_ID.go widen open /dev/fakegpu0 r "
                 "child anon 200M end; srun load say stepped", "--mem=100")
    job.expect("ready")
    before = job_groups()
    cluster.start_slurmd("restart")
    run("scontrol", "reconfigure")
    run("systemctl", "daemon-reload")
    assert job_groups() == before
    job.go()
    assert job.wait() == "OUT_OF_MEMORY"
    assert re.search(r"cpus: \d\nopen: EPERM\nchild: signal 9\nstepped", job.output)


def test_a_dead_slurmstepds_processes_are_gone_before_the_next_step_starts(cluster):
    bystander, job = sbatch("exec load pid pause"), sbatch("load daemon pid pause; load pid pause")
    orphans, innocent = job.pids(2), bystander.pids()[0]
    groups = cgroup_of(orphans[0])
    kill_slurmstepd(f"{job.id}.batch")
    run("scancel", job.id)
    seen = srun("sh", "-c", f"cat /proc/{orphans[0]}/cmdline /proc/{orphans[1]}/cmdline; true")
    assert ("pause" not in seen.stdout) == cluster.ours
    assert (not groups.exists()) == cluster.ours
    assert alive(innocent)


@pytest.mark.more
def test_a_dead_slurmstepds_suspended_processes_are_gone_when_slurmd_starts(cluster):
    job = sbatch("trap '' TSTP; exec load pid pause")
    orphan = job.pids()[0]
    freezer = cgroup_of(orphan, "freezer")
    run("scontrol", "suspend", job.id)
    wait_for(lambda: frozen(orphan), "the freeze")
    kill_slurmstepd(f"{job.id}.batch")
    cluster.start_slurmd("restart")
    assert (not alive(orphan) and not job_groups()) == cluster.ours
    if not cluster.ours and not V2:
        (freezer / "freezer.state").write_text("THAWED")
    run("scancel", job.id)


@pytest.mark.more
@pytest.mark.ours_only
@pytest.mark.site(options=STRICT_OPTIONS)
def test_an_orphan_that_cannot_be_killed_is_tried_again_and_recorded(cluster):
    with frozen_disk() as folder:
        job = sbatch(f"exec load pid touch {folder}/file")
        orphan = job.pids()[0]
        wait_for(lambda: "percpu_rwsem" in read(Path(f"/proc/{orphan}/wchan")), "state D")
        kill_slurmstepd(f"{job.id}.batch")
        run("scancel", job.id)
        other = sbatch("load say unharmed")
        # While that step waits for the orphan, others can take the root's lock.
        wait_for(lambda: any(map(read, SPOOL.glob(f"node1/cgplugin.*/*.{job.id}.*.batch"))),
                 "the first kill")
        with open("/run/cgplugin.lock", "r+") as lock:
            fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            assert "cannot clear up" not in cluster.log()
        assert other.wait() == "COMPLETED" and other.output == "unharmed\n"
        assert re.search(rf"clear up step {job.id}\.batch: .*\b{orphan}\b", cluster.log())
    srun("true")
    assert not alive(orphan)
    assert any(record["orphaned"] for record in map(json.loads, read(RECORDS).splitlines())
               if record["job_id"] == job.id)


@pytest.mark.more
@pytest.mark.ours_only
def test_a_process_that_cannot_be_frozen_keeps_no_other_running_in_a_suspended_job(cluster):
    with frozen_disk() as folder:
        job = sbatch(f"trap '' TSTP; load pid touch {folder}/file & "
                     "load await $SLURM_JOB_ID.go pid burn 600")
        waiting = job.pids()[0]
        wait_for(lambda: "percpu_rwsem" in read(Path(f"/proc/{waiting}/wchan")), "state D")
        job.go()
        busy = job.pids(2)[1]
        run("scontrol", "suspend", job.id)
        wait_for(lambda: ") T " in read(Path(f"/proc/{busy}/stat")), "the stop")
        ticks = cpu_ticks(busy)
        run("scontrol", "resume", job.id)
        wait_for(lambda: cpu_ticks(busy) > ticks, "the job to go on")


@pytest.mark.more
@pytest.mark.needs(v2=True)  # on v1 it is outside the step's group, under the stock plugin too
@pytest.mark.site(slurm={"TaskEpilog": "/usr/local/bin/stall"})
def test_a_task_epilog_that_hangs_can_be_cancelled(cluster):
    stall = Path("/usr/local/bin/stall")
    stall.write_text(f"#!/bin/sh\nexec load pid pause >{WORK}/$SLURM_JOB_ID.epilog\n")
    stall.chmod(0o755)
    job = sbatch("true")
    epilog = int(wait_for(lambda: read(WORK / f"{job.id}.epilog"), "the epilog").split()[1])
    run("scancel", job.id)
    wait_for(lambda: not alive(epilog), "the epilog to end")


@pytest.mark.more
@pytest.mark.ours_only
def test_a_group_that_an_exporter_made_goes_with_the_job(cluster):
    job = sbatch("exec load pid await $SLURM_JOB_ID.go")
    task = cgroup_of(job.pids()[0])
    (task.parents[2 if V2 else 1] / "gpu_probe").mkdir()
    job.go()
    wait_for(lambda: not job_groups(), "the job to go")


@pytest.mark.more
@pytest.mark.ours_only
def test_a_dead_step_is_cleared_up_with_its_job_and_spares_its_sibling(cluster):
    job = sbatch("srun load pid pause & load await $SLURM_JOB_ID.go say sibling")
    orphan = job.pids()[0]
    kill_slurmstepd(f"{job.id}.0")
    job.go()
    job.expect("sibling")
    wait_for(lambda: not alive(orphan) and not job_groups(), "the orphan to go")
    assert f"step {job.id}.0 had no slurmstepd" in cluster.log()


@pytest.mark.more
@pytest.mark.site(slurm={"AuthInfo": "cred_expire=10"})
def test_a_requeued_job_starts_with_fresh_counters(cluster):
    job = sbatch('test "$SLURM_RESTART_COUNT" || load anon 150M ready pause; '
                 'exec load say again pause', "--mem=200", "--open-mode=append")
    job.expect("ready")
    run("scontrol", "requeue", job.id)
    wait_for(lambda: "again" in job.output, "the second run")
    assert int(job.sstat("batch", "MaxRSS")[0]) < 20 << 20


@pytest.mark.more
@pytest.mark.ours_only
def test_listing_gres_beside_a_running_slurmd_changes_nothing(cluster):
    job = sbatch("exec load pid pause")
    task = job.pids()[0]
    (ETC / "cgplugin.json").write_text("not for slurmd -G")
    try:
        assert "gpu" in run("slurmd", "-G").stdout
        assert alive(task) and srun("load", "say", "fine").stdout.endswith("fine\n")
    finally:
        (ETC / "cgplugin.json").unlink()


@pytest.mark.more
@pytest.mark.needs(since=(25, 5))
def test_a_step_waits_for_its_tasks_children_on_request(cluster):
    result = srun("--wait-for-children", "load", "daemon", "sleep", "2", "say", "late")
    assert "late" in result.stdout
