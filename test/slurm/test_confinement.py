"""Jobs stay on their cores, within their memory and away from others' GPUs."""
import re
from pathlib import Path

import pytest

from cluster import (WORK, cgroup_of, job_groups, read, roots, run, sbatch, slurmstepds, srun,
                     wait_for)
from site_files import RELEASE, V2

PROBE = "load widen open /dev/fakegpu0 rw open /dev/fakegpu1 rw open /dev/fuse r"
TRY_GPUS = "load open /dev/fakegpu0 rw open /dev/fakegpu1 rw"
MIB = 1 << 20


def opens(output):
    return re.findall(r"open: (\w+)", output)


def cpus(output):
    return [set(found.split(",")) for found in re.findall(r"cpus: (\S+)", output)]


def test_a_batch_job_and_its_step_keep_to_their_cores_and_gpus_and_show_in_sstat(cluster):
    job = sbatch(f"{PROBE}; srun -n1 --exact --gres=none {PROBE} anon 40M burn 1.2 ready "
                 "await $SLURM_JOB_ID.go", "-n2", "--gres=gpu:1", "--mem=200")
    job.expect("ready")
    of_job, of_step = cpus(job.output)
    assert len(of_job) == 2 and len(of_step) == 1 and of_step < of_job
    # /dev/fuse is another name for the first GPU.
    assert opens(job.output) == ["ok", "EPERM", "ok", "EPERM", "EPERM", "EPERM"]
    rss, cpu = job.sstat("0", "MaxRSS,AveCPU")
    assert 40 * MIB <= int(rss) < 50 * MIB
    assert re.fullmatch(r"(00:)?00:0[12](\.\d+)?", cpu)
    job.go()
    assert job.wait() == "COMPLETED"
    wait_for(cluster.jobs_are_gone, "the job to go")


def test_the_directories_are_those_of_the_stock_plugin(cluster):
    job = sbatch("umask 077; srun load pid pause", "-n2")
    task = job.pids(2)[0]
    found = {re.sub(r"^(uid_1000/)?(job_\d+|s\w{13})", r"\1JOB", str(group.relative_to(root)))
             + ("" if V2 else f" {root.parent.name}")
             for root in roots() for group in job_groups() if root in group.parents}
    tasks = {"step_batch": ["task_0"], "step_0": ["task_0", "task_1"]}
    if V2:
        assert roots() == [Path("/sys/fs/cgroup/system.slice/node1_slurmstepd.scope")]
        assert cgroup_of(task).parts[-4].startswith("s" if RELEASE >= (26, 5) else "job_")
        expected = {"JOB"} | {f"JOB/{step}{below}" for step, names in tasks.items() for below in
                              ["", "/slurm", "/user", "/user/task_special",
                               *(f"/user/{name}" for name in names)]}
    else:
        steps = ["uid_1000", "uid_1000/JOB", *(f"uid_1000/JOB/{step}" for step in tasks)]
        leaves = [f"uid_1000/JOB/{step}/{name}" for step in tasks for name in tasks[step]]
        expected = {f"{path} {tree}" for tree in ("freezer", "cpuset") for path in steps} | {
            f"{path} {tree}" for tree in ("memory", "cpu,cpuacct", "devices")
            for path in steps + leaves}
    if not cluster.ours:  # some releases make it only for a process that needs it
        found |= {path for path in expected if path.endswith("task_special")}
    assert found == expected
    assert all(group.stat().st_mode & 0o555 == 0o555 for group in job_groups())
    assert re.search(r"/step_0/(user/)?task_[01]$", str(cgroup_of(task)))


@pytest.mark.more
def test_slurmstepd_counts_toward_the_job_and_not_the_step(cluster):
    job = sbatch("exec load pid pause")
    limited = cgroup_of(job.pids()[0]).parent
    daemon = cgroup_of(slurmstepds()[f"{job.id}.batch"])
    assert daemon.is_relative_to(limited.parents[1 if V2 else 0])
    assert daemon.is_relative_to(limited) == (not V2 and not cluster.ours)


@pytest.mark.more
@pytest.mark.needs(since=(26, 5))
@pytest.mark.site(slurm={"PrologFlags": "Contain"})
def test_a_running_job_is_held_to_a_lowered_memory_limit(cluster):
    job = sbatch("load ready await $SLURM_JOB_ID.go child anon 200M end", "--mem=400")
    job.expect("ready")
    run("scontrol", "update", f"JobId={job.id}", "MinMemoryNode=100")
    wait_for(lambda: any(read(group / "memory.max") == f"{100 * MIB}\n" for group in job_groups()),
             "the new limit")
    job.go()
    assert job.wait() == "OUT_OF_MEMORY"


def test_each_task_opens_only_its_own_gpu(cluster):
    output = srun("-l", "-n2", "--gpus-per-task=1", *TRY_GPUS.split()).stdout
    assert re.findall(r"^0: open: (\w+)", output, re.M) == ["ok", "EPERM"]
    assert re.findall(r"^1: open: (\w+)", output, re.M) == ["EPERM", "ok"]


def test_a_job_that_passes_its_memory_is_out_of_memory(cluster):
    job = sbatch("load child anon 200M end say survived", "--mem=60")
    assert job.wait() == "OUT_OF_MEMORY"
    assert "child: signal 9" in job.output and "survived" in job.output
    if cluster.ours:
        verdict = (rf"step {job.id}\.batch: oom_limit: A process was killed for lack of memory at "
                   r"the job's memory limit of 60(\.0)? MiB: request more with --mem ")
        assert re.search(verdict, job.output) and re.search(verdict, cluster.log())


def test_a_later_task_that_is_killed_for_memory_is_reported(cluster):
    script = 'test $SLURM_PROCID = 0 || exec load await $SLURM_JOB_ID.go anon 200M'
    job = sbatch(f"srun -v --mem=60 sh -c '{script}'", "-n2", "--mem=200")
    job.expect("Received task exit notification")
    job.go()
    assert job.wait() == "FAILED"
    assert (f"step {job.id}.0: oom_limit: A process was killed" in job.output) == cluster.ours
    assert ("task 1: Out Of Memory" in job.output) == cluster.ours


@pytest.mark.more
def test_concurrent_steps_get_cores_of_their_own(cluster):
    job = sbatch("for step in 1 2 3; do srun -n1 --exact --mem=50 load widen "
                 "await $SLURM_JOB_ID.go & done; wait", "-n3", "--mem=200")
    assert len(set(job.expect(r"cpus: (\d)$", 3))) == 3
    job.go()
    assert job.wait() == "COMPLETED"


@pytest.mark.more
def test_every_element_of_an_array_is_confined(cluster):
    job = sbatch("load widen", "--array=1-4", "-oarray-%A-%a.out")
    outputs = [WORK / f"array-{job.id}-{index}.out" for index in range(1, 5)]
    wait_for(lambda: all(cpus(read(path)) for path in outputs), "the array")
    assert [len(cpus(read(path))[0]) for path in outputs] == [1] * 4


@pytest.mark.more
@pytest.mark.site(slurm={"PrologFlags": "Contain", "LaunchParameters": "use_interactive_step"})
def test_an_interactive_step_is_confined_beside_the_extern_step(cluster):
    shell = f"{TRY_GPUS} widen cat /proc/self/cgroup; find /sys/fs/cgroup -name step_extern"
    output = run("salloc", "-n1", "--gres=gpu:1", "srun", "--interactive", "sh", "-c", shell,
                 user=1000).stdout
    assert opens(output) == ["ok", "EPERM"] and len(cpus(output)[0]) == 1
    assert "/step_interactive" in output and "/step_extern" in output


@pytest.mark.more
@pytest.mark.site(cgroup={"AllowedSwapSpace": "50"})
def test_swap_is_used_up_to_the_allowed_share(cluster):
    swap = WORK / "swap"
    run("sh", "-c", f"fallocate -l 400M {swap} && chmod 600 {swap} && mkswap {swap}")
    run("swapon", swap)
    try:
        within, beyond = (sbatch(f"load anon {size}", "--mem=100") for size in ("120M", "200M"))
        assert within.wait() == "COMPLETED"
        # Stock 22.05 on v2 gives memory plus swap as the limit of swap alone.
        generous = not cluster.ours and V2 and RELEASE < (23, 2)
        assert beyond.wait() == ("COMPLETED" if generous else "OUT_OF_MEMORY")
    finally:
        run("swapoff", swap)


@pytest.mark.more
@pytest.mark.needs(v1=True)
@pytest.mark.site(cgroup={"MemorySwappiness": "7"})
def test_swappiness_reaches_the_job(cluster):
    job_group = cgroup_of(sbatch("load pid pause").pids()[0]).parent.parent
    assert read(job_group / "memory.swappiness") == "7\n"


@pytest.mark.more
@pytest.mark.site(nodes=("node1", "node2"))
def test_a_job_on_two_nodes_is_confined_and_accounted_on_each(cluster):
    job = sbatch(f"srun -l sh -c 'exec {TRY_GPUS} anon $((20 + 20 * SLURM_PROCID))M pid pause'",
                 "-N2", "-n4", "--ntasks-per-node=2", "--gpus-per-task=1", "--mem=300")
    job.pids(4)
    for task in range(4):
        assert sorted(re.findall(rf"^{task}: open: (\w+)", job.output, re.M)) == ["EPERM", "ok"]
        group = cgroup_of(int(job.expect(rf"^{task}: pid: (\d+)")[0]))
        assert f"node{task // 2 + 1}" in str(group)
        assert group.name == f"task_{task}" or not cluster.ours
    if cluster.ours:
        rss, task = job.sstat("0", "MaxRSS,MaxRSSTask")
        assert 80 * MIB <= int(rss) < 90 * MIB and task == "3"
