"""A task that cannot be confined does not run."""
import re
import subprocess
from contextlib import contextmanager

import pytest

from cluster import WORK, read, roots, run, sbatch, srun, wait_for
from site_files import NO_CGROUPS, RELEASE, V2

NO_BPF = "SystemCallFilter=~bpf\nSystemCallErrorNumber=EPERM"


def ran(*options):
    return "it ran" in srun(*options, "load", "say", "it ran", check=False).stdout


def logged(cluster, pattern):
    return re.search(f"error: cgplugin: .*{pattern}", cluster.log())


@contextmanager
def failing(cluster, call, *paths):
    """Makes a system call on these files fail in new slurmstepds."""
    report = WORK / "strace.txt"
    with open(report, "w") as file:
        tracer = subprocess.Popen(
            ["strace", "-f", "-o/dev/null", f"-p{cluster.slurmd_pid()}", f"-etrace={call}",
             f"-einject={call}:error=EIO", *(f"-P{path}" for path in paths)], stderr=file)
    try:
        wait_for(lambda: "attached" in read(report), "strace")
        yield
    finally:
        tracer.terminate()
        tracer.wait()


@contextmanager
def no_room_for(cluster, group):
    """Makes the creation of this group fail, and gives the error's text."""
    if not V2:
        with failing(cluster, "mkdirat", group):
            yield "Input/output error"
        return
    limit = roots()[0] / "cgroup.max.descendants"
    limit.write_text(str(["system", "job", "step_0", "slurm", "user", "task_special",
                          "task_0"].index(group)))
    try:
        yield "Resource temporarily unavailable"
    finally:
        limit.write_text("max")


@pytest.mark.needs(v2=True)
@pytest.mark.site(unit=NO_BPF)
@pytest.mark.parametrize("options, group", [
    (["--gres=gpu:1"], "step_0/user"), (["-n2", "--gpus-per-task=1"], r"task_\d")],
    ids=["job", "task"])
def test_no_task_runs_without_its_device_filter(cluster, options, group):
    assert ran(*options) == (not cluster.ours and RELEASE < (25, 5))
    assert not cluster.ours or logged(cluster, rf"cannot load the device filter.*/{group}\b")
    cluster.resume_nodes()


def test_no_task_runs_on_cpus_that_it_was_not_given(cluster):
    assert cluster.ours or ran()  # the stock plugin makes its v1 root for the first job
    root = next(root for root in roots() if (root / "cpuset.cpus").exists())
    cluster.settle()
    (root / "cpuset.cpus").write_text("3")
    try:
        # v2 lends a group its parent's CPUs when it cannot have its own.
        assert ran() == (not cluster.ours and V2)
        assert not cluster.ours or logged(cluster, "which the parent group does not have")
    finally:
        (root / "cpuset.cpus").write_text("0-3")
        cluster.resume_nodes()


@pytest.mark.site(cgroup={"CgroupJobIdPaths": "yes"} if RELEASE >= (26, 5) else {})
@pytest.mark.parametrize("fault", ["memory limit", "root cpuset"] + ([] if V2 else ["devices"]))
def test_no_task_runs_after_a_control_file_fails(cluster, fault):
    if not cluster.ours:
        assert ran()
    # A held job takes a number, and needs no slurmstepd.
    previous = sbatch("true", "--hold")
    run("scancel", previous.id)
    job = f"job_{previous.id + 1}" if V2 else f"uid_1000/job_{previous.id + 1}"
    call, file, stock_runs = {
        "memory limit": ("write,pwrite64", f"{job}/memory.{'max' if V2 else 'limit_in_bytes'}",
                         False),
        "root cpuset": ("read,pread64", "cpuset.mems.effective" if V2 else "cpuset.mems", True),
        "devices": ("write,pwrite64", f"{job}/devices.deny", False)}[fault]
    with failing(cluster, call, *(root / file for root in roots())):
        it_ran = ran()
    cluster.resume_nodes()
    assert it_ran == (stock_runs and not cluster.ours)
    assert not cluster.ours or logged(cluster, f"(?=.*{file}).*Input/output error")


@pytest.mark.ours_only
@pytest.mark.site(slurm=NO_CGROUPS | {"JobAcctGatherType": "jobacct_gather/cgroup"})
def test_no_task_runs_without_its_group_though_slurm_ignores_the_gatherer(cluster):
    for group in ["task_0", "step_0"] + ["uid_1000"] * (not V2):
        with no_room_for(cluster, group) as error:
            assert not ran("-n3"), group
        assert logged(cluster, f"(?=.*{group}).*{error}")
        assert cluster.settle() == []
        cluster.resume_nodes()
    assert ran("-n3")
