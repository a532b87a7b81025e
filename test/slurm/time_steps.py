#!/usr/bin/python3
"""Times srun under our plugin, the stock one, and without cgroups, which take turns.

Ours has the memory probe and writes records. A time is the median of all rounds.
"""
import statistics
import sys
from pathlib import Path

from cluster import Cluster, read, run
from count_calls import step
from site_files import NO_CGROUPS, RECORDS, Site

# Without cgroups Slurm tracks and accounts through /proc. This turns that off too.
NOTHING = NO_CGROUPS | {"ProctrackType": "proctrack/pgid",
                        "JobAcctGatherType": "jobacct_gather/none"}
SITES = {"nothing": Site(ours=False, slurm=NOTHING),
         "no cgroups": Site(ours=False, slurm=NO_CGROUPS), "stock": Site(ours=False),
         "ours": Site(options={"record_file": str(RECORDS)})}
# By the number of tasks: the steps of a round, and the goal against stock.
STEPS = {1: (8, 1.0), 32: (3, 0.6)}
ROUNDS = 5


def main() -> int:
    cluster = Cluster()
    times: dict[tuple[str, int], list[float]] = {}
    for _ in range(ROUNDS):
        for name, site in SITES.items():
            cluster.use(site)
            step(1)  # the first step also sets the scope up, and loads the probe
            for tasks, (steps, _) in STEPS.items():
                times.setdefault((name, tasks), []).extend(step(tasks) for _ in range(steps))
            if site.ours and not (Path("/sys/fs/bpf/cgplugin").exists() and read(RECORDS)):
                sys.exit("our plugin ran without the probe, or wrote no record")
            cluster.settle()
    cluster.stop()
    run("systemctl", "stop", "slurmctld")

    for tasks, (_, goal) in STEPS.items():
        stock = statistics.median(times["stock", tasks])
        print(f"{tasks} tasks, against stock's {stock:.3f} s (goal {goal}):", ", ".join(
            f"{name} {statistics.median(times[name, tasks]) / stock:.2f}" for name in SITES))
    return 0


if __name__ == "__main__":
    sys.exit(main())
