"""A task that cannot be confined does not run, and a bad file stops slurmd."""
import subprocess
from contextlib import contextmanager

import pytest

from cluster import WORK, read, roots, run, sbatch, srun, wait_for
from site_files import ETC, NO_CGROUPS, RELEASE, V2

NO_BPF = "SystemCallFilter=~bpf\nSystemCallErrorNumber=EPERM"


def ran(*options):
    return "it ran" in srun(*options, "load", "say", "it ran", check=False).stdout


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


@pytest.mark.needs(v2=True)
@pytest.mark.site(unit=NO_BPF)
@pytest.mark.parametrize("options", [["--gres=gpu:1"], ["-n2", "--gpus-per-task=1"]],
                         ids=["job", "task"])
def test_no_task_runs_without_its_device_filter(cluster, options):
    assert ran(*options) == (not cluster.ours and RELEASE < (25, 5))
    assert not cluster.ours or "error: cgplugin: " in cluster.log()
    cluster.resume_nodes()


@pytest.mark.more
def test_no_task_runs_on_cpus_that_it_was_not_given(cluster):
    assert ran()  # the stock plugin makes its v1 root for the first job
    root = next(root for root in roots() if (root / "cpuset.cpus").exists())
    cluster.settle()
    (root / "cpuset.cpus").write_text("3")
    try:
        # v2 lends a group its parent's CPUs when it cannot have its own.
        assert ran() == (not cluster.ours and V2)
    finally:
        (root / "cpuset.cpus").write_text("0-3")
        cluster.resume_nodes()


@pytest.mark.more
@pytest.mark.site(cgroup={"CgroupJobIdPaths": "yes"} if RELEASE >= (26, 5) else {})
@pytest.mark.parametrize("fault", ["memory limit", "root cpuset"] + ["devices"] * (not V2))
def test_no_task_runs_after_a_control_file_fails(cluster, fault):
    previous = sbatch("true")
    previous.wait()
    if fault == "memory limit":
        below = f"job_{previous.id + 1}/memory." + ("max" if V2 else "limit_in_bytes")
        call, names = "write,pwrite64", [below, f"uid_1000/{below}"]
    elif fault == "devices":
        call, names = "write,pwrite64", [f"uid_1000/job_{previous.id + 1}/devices.deny"]
    else:
        call, names = "read,pread64", ["cpuset.mems.effective", "cpuset.mems"]
    with failing(cluster, call, *(root / name for root in roots() for name in names)):
        it_ran = ran()
    cluster.resume_nodes()
    if cluster.ours:
        assert not it_ran and "Input/output error" in cluster.log()
    elif fault == "memory limit":
        assert not it_ran


@pytest.mark.more
@pytest.mark.ours_only
@pytest.mark.site(slurm=NO_CGROUPS | {"JobAcctGatherType": "jobacct_gather/cgroup"})
@pytest.mark.parametrize("group", ["task_0", "step_0"] + ["uid_1000"] * (not V2))
def test_no_task_runs_without_its_group_though_slurm_ignores_the_gatherer(cluster, group):
    with failing(cluster, "mkdirat", group):
        it_ran = ran("-n3")
    cluster.resume_nodes()
    assert not it_ran and "Input/output error" in cluster.log()
    assert ran("-n3")


@pytest.mark.ours_only
def test_a_bad_options_file_stops_slurmd_with_the_line_and_the_cause(cluster):
    (ETC / "cgplugin.json").write_text('{\n"max_rss": "own",\n"pids_max": "many"\n}\n')
    cluster.site = None
    run("systemctl", "restart", "slurmd")
    wait_for(lambda: run("systemctl", "is-failed", "slurmd", check=False).returncode == 0,
             "slurmd to stop")
    assert '/etc/slurm/cgplugin.json:3: pids_max is "many"' in cluster.log()
