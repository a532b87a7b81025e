#!/usr/bin/python3
"""Times srun under our plugin, the stock one, and with no cgroup plugin at all, which take turns.

Ours has the memory probe and writes records. A time is the median of all rounds.
"""
import statistics
import sys
import time
from pathlib import Path

from cluster import Cluster, read, run, slurmstepds, srun, wait_for
from site_files import NO_CGROUPS, RECORDS, Site

# Slurm's other ways to track and account scan /proc, which costs more than cgroups do.
NOTHING = NO_CGROUPS | {"ProctrackType": "proctrack/pgid",
                        "JobAcctGatherType": "jobacct_gather/none"}
SITES = {"none": Site(ours=False, slurm=NOTHING), "stock": Site(ours=False),
         "ours": Site(options={"record_file": str(RECORDS)})}
# By the number of tasks: the steps of a round, and the goal against stock.
STEPS = {1: (8, 1.0), 32: (3, 0.6)}
ROUNDS = 5


def seconds(tasks: int) -> float:
    start = time.perf_counter()
    srun("-O", f"-n{tasks}", "--gres=gpu:1", "--mem=1000", "/bin/true")
    elapsed = time.perf_counter() - start
    wait_for(lambda: not slurmstepds(), "the step's end")
    return elapsed


def main() -> int:
    cluster = Cluster()
    times: dict[tuple[str, int], list[float]] = {}
    for _ in range(ROUNDS):
        for name, site in SITES.items():
            cluster.use(site)
            seconds(1)  # the first step also sets the scope up, and loads the probe
            for tasks, (steps, _) in STEPS.items():
                times.setdefault((name, tasks), []).extend(seconds(tasks) for _ in range(steps))
            if site.ours and not (Path("/sys/fs/bpf/cgplugin").exists() and read(RECORDS)):
                sys.exit("our plugin ran without the probe, or wrote no record")
            cluster.settle()
    cluster.stop()
    run("systemctl", "stop", "slurmctld")

    print(f"{'tasks':>5}{'none':>8}{'stock':>8}{'ours':>8}{'none/stock':>12}{'ours/stock':>12}")
    for tasks, (_, goal) in STEPS.items():
        none, stock, ours = (statistics.median(times[name, tasks]) for name in SITES)
        print(f"{tasks:5}{none:8.3f}{stock:8.3f}{ours:8.3f}{none / stock:12.2f}{ours / stock:12.2f}"
              f"  goal {goal}: {'met' if ours <= stock * goal else 'MISSED'}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
