"""The viewers and the doctor beside real Slurm jobs, under the stock plugin and under ours."""
import json
import os
import signal
import subprocess

import pytest
from cluster import USER, Cluster, Job, run, sbatch, slurmstepds
from site_files import RELEASE, V2, Site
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


@pytest.mark.parametrize("plugin", ["ours", "stock"])
def test_jobs_and_steps_are_known_by_slurms_names(cluster):
    array = sbatch("load child anon 300M end; srun --mem=50 load pid pause", "--array=5,6",
                   "--mem=100", "--gres=gpu:1", "-o%A.out", "--open-mode=append")
    array.pids(2)
    number = run("squeue", "-h", "-o%A", f"-j{array.id}_5").stdout.strip()
    assert number != str(array.id)
    fifth, sixth = (data("show", f"{array.id}_{task}", user=USER, group=USER)
                    for task in (5, 6))
    assert (fifth["job"], sixth["job"]) == (number, str(array.id))
    assert (fifth["gpus"], sixth["gpus"]) == (["0"], ["1"])
    step = data("show", f"{array.id}_6.0")
    assert (step["limits"]["memory_max_bytes"], step["gpus"]) == (50 * MIB, ["1"])
    assert data("show", number, user=1001)["gpus"] is None
    assert "no job" in cgplugin("show", f"{array.id}_7", status=1).stderr
    assert "cannot ask squeue" in cgplugin("destroy", "--if-exists", f"slurm:{array.id}_5",
                                           status=1, env={"PATH": "/none"}).stderr

    swept = data("sweep", "--scheduler", "slurm", "--dry-run", "--keep", f"{array.id}_5")
    assert [orphan["job"] for orphan in swept["orphans"]] == [str(array.id)]

    for name in number, f"{number}.batch":
        text = " ".join(cgplugin("show", name).stdout.split())
        assert "GPUs 0" in text and "oom_limit: " in text and "--mem" in text
        assert "enclosing" not in text and "inside the job" not in text

    def states():
        return {job["job"]: job["state"] for job in data("ls")["jobs"]}
    run("scontrol", "suspend", number)
    until(lambda: states() == {number: "suspended", str(array.id): "running"})
    assert data("show", f"{number}.0")["state"] == "suspended"
    assert 'state="suspended"' in cgplugin("metrics").stdout
    run("scontrol", "resume", number)
    until(lambda: states()[number] == "running")
    # The stock plugin on v1 keeps slurmstepd in the step's group, where it would die too.
    if cluster.ours or V2:
        cgplugin("kill", f"slurm:{array.id}_5.0")
        until(lambda: list(states()) == [str(array.id)])


def test_a_component_of_a_heterogeneous_job_is_known_by_its_offset(daemons):
    daemons.use(Site(nodes=("node1", "node2")))
    job = Job(int(run("sbatch", "--parsable", "-o%j.out", "-wnode1",
                      "--wrap=srun --het-group=1 load pid pause", ":", "-wnode2",
                      user=USER).stdout))
    try:
        job.pids()
        assert data("show", f"{job.id}+1")["job"] == str(job.id + 1)
    finally:
        run("scancel", job.id)
        daemons.settle()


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
