#!/usr/bin/python3
"""Counts slurmstepd's cgroup and bpf system calls under the stock plugin and ours.

Runs in a v2 guest with Slurm 23.02 or later. Exits with 1 if a goal is missed. The traces stay in
$CGP_TEST_OUTPUT.
"""
import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable

from cluster import WORK, Cluster, read, run, sbatch, slurmstepds, srun, wait_for
from site_files import RELEASE, Site

WORKS = ("1-task step", "32-task step", "sstat")
# Against stock, for each of them. The memory probe adds calls for each group, which stock lacks.
GOALS = {"no-probe": (1 / 2, 1 / 4, 1 / 3), "ours": (0.55, 1 / 4, 1 / 3)}
SITES = {"stock": Site(ours=False), "no-probe": Site(options={"memory_probe": False}),
         "ours": Site()}
SKIPPED = 77


def count(name: str, pid: int, work: Callable[[], object]) -> int:
    """The calls of `pid` and its new children that name a cgroup file or descriptor, or are bpf."""
    trace, report = WORK / f"{name}.strace", WORK / "strace.txt"
    with open(report, "w") as file:
        tracer = subprocess.Popen(["strace", "-fy", f"-o{trace}", f"-p{pid}",
                                   "-etrace=%file,%desc,bpf"], stderr=file)
    wait_for(lambda: "attached" in read(report), "strace")
    work()
    tracer.terminate()
    tracer.wait()
    calls = [line for line in read(trace).splitlines()
             if re.match(r"\d+ +(bpf\(|\w+\(.*[\"<]/sys/fs/cgroup)", line)]
    trace.write_text("\n".join(calls) + "\n")
    shutil.copy(trace, os.environ["CGP_TEST_OUTPUT"])
    return len(calls)


def step(tasks: int) -> float:
    """Returns the seconds that srun took, once the step's slurmstepd has ended too."""
    start = time.perf_counter()
    srun("-O", f"-n{tasks}", "--gres=gpu:1", "--mem=1000", "/bin/true")
    elapsed = time.perf_counter() - start
    wait_for(lambda: not slurmstepds(), "the step's end")
    return elapsed


def measure(cluster: Cluster, name: str) -> list[int]:
    cluster.use(SITES[name])
    step(1)  # the first step also sets the scope up
    counts = [count(f"{name}-1", cluster.slurmd_pid(), lambda: step(1)),
              count(f"{name}-32", cluster.slurmd_pid(), lambda: step(32))]
    job = sbatch("exec load ready pause")
    job.expect("ready")
    job.sstat("batch", "MaxRSS")
    counts.append(count(f"{name}-sstat", slurmstepds()[f"{job.id}.batch"],
                        lambda: job.sstat("batch", "MaxRSS")))
    cluster.settle()
    return counts


def main() -> int:
    if RELEASE < (23, 2):
        print("stock 22.05 reads its files a byte at a time, and is no fair peer")
        return SKIPPED
    cluster = Cluster()
    counts = {name: measure(cluster, name) for name in SITES}
    cluster.stop()
    run("systemctl", "stop", "slurmctld")
    missed = False
    for name, goals in GOALS.items():
        print(f"{'':14}{'stock':>7}{name:>10}{'ratio':>7}{'goal':>7}")
        for work, goal, theirs, own in zip(WORKS, goals, counts["stock"], counts[name]):
            print(f"{work:14}{theirs:7}{own:10}{own / theirs:7.2f}{goal:7.2f}")
            missed = missed or own > theirs * goal
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
