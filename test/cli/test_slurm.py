"""The viewers and the doctor beside real Slurm jobs, under the stock plugin and under ours."""
import json
import os
import signal
import subprocess

import pytest
from cluster import USER, Cluster, run, sbatch, slurmstepds
from site_files import RELEASE, Site
from tool import MIB, PROGRAM, cgplugin, data, has_ended
from waiting import until

SITES = {"stock": Site(ours=False), "ours": Site(), "stock_names": Site(stock_names=True)}


@pytest.fixture(scope="module")
def daemons():
    cluster = Cluster()
    yield cluster
    cluster.stop()
    run("systemctl", "stop", "slurmctld")


@pytest.fixture
def cluster(daemons, plugin):
    daemons.use(SITES[plugin])
    yield daemons
    daemons.settle()


def finding(check):
    [found] = [one for one in data("doctor")["findings"] if one["check"] == check]
    return f"{found['status']}: {found['summary']}"


@pytest.mark.parametrize("plugin", SITES)
def test_a_job_is_seen_and_its_plugin_named(cluster, plugin):
    job = sbatch(f"{PROGRAM} show; srun load anon 50M pid burn 1000", "--mem=200", "-c2")
    [pid] = job.pids()
    name = f"slurm:{job.id}"
    assert name in job.output and "200 MiB" in job.output

    [listed] = data("ls", user=USER)["jobs"]
    assert (listed["name"], listed["user"], listed["verdict"]) == (name, "user1", "ok")
    assert {step["name"] for step in listed["children"]} == {f"{name}/step_0", f"{name}/step_batch"}
    assert 50 * MIB <= listed["stats"]["memory_own_bytes"] <= 100 * MIB
    assert data("which", pid)["name"].startswith(f"{name}/step_0/")
    assert data("show", job.id)["limits"]["memory_max_bytes"] == 200 * MIB

    [watched] = json.loads(cgplugin("top", "--json", "--count", "1").stdout)["jobs"]
    assert watched["cpus_granted"] == 2 and 0 < watched["cpus_used"] < 1.5
    assert f'cgplugin_job_cpu_seconds_total{{scheduler="slurm",jobid="{job.id}"' in \
        cgplugin("metrics").stdout
    assert finding("slurm_plugin").endswith("not selected" if plugin == "stock" else "is in use")
    assert finding("orphans") == "ok: none"


@pytest.mark.parametrize("plugin", ["stock"])
def test_what_the_stock_plugin_leaves_after_a_crash_is_found_and_swept(cluster):
    lost, running = sbatch("load pid pause"), sbatch("load pid pause")
    [lost_pid], [running_pid] = lost.pids(), running.pids()
    os.kill(slurmstepds()[f"{lost.id}.batch"], signal.SIGKILL)
    run("scancel", lost.id)

    def queue():
        return subprocess.check_output(["squeue", "-h", "-o", "%A"], text=True)
    until(lambda: queue().split() == [str(running.id)])
    # Without its slurmstepd, nothing gives the number of a job that is named by its SLUID.
    assert f"{lost.id if RELEASE < (26, 5) else ''} (no slurmstepd)" in finding("orphans")
    cgplugin("sweep", "--scheduler", "slurm", "--grace", "0", "--keep", queue())
    assert has_ended(lost_pid) and not has_ended(running_pid)
    assert [job["job"] for job in data("ls")["jobs"]] == [str(running.id)]
