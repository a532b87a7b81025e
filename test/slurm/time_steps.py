#!/usr/bin/python3
"""Times srun under our plugin, the stock one, and without cgroups, which take turns.

Ours writes records, with and without the memory probe. The host's speed drifts by more than
the plugins differ, so each round gives a ratio of its own, and the figure is their median.
"""
import shutil
import statistics
import sys
from pathlib import Path

from cluster import Cluster, read, run
from count_calls import step
from site_files import NO_CGROUPS, RECORDS, Site

RECORD = {"record_file": str(RECORDS)}
# task/affinity keeps the tasks on the job's one CPU, as the others' cpusets do.
FLOOR = NO_CGROUPS | {"TaskPlugin": "task/affinity", "JobAcctGatherType": "jobacct_gather/none"}
SITES = {"no cgroups": Site(ours=False, slurm=FLOOR),
         "ours": Site(options=RECORD), "stock": Site(ours=False),
         "no probe": Site(options={**RECORD, "memory_probe": False})}
# By the number of tasks: the steps of a round, and the goal against stock.
STEPS = {1: (3, 1.0), 32: (1, 0.6)}
# Of 21 ratios in order, the 6th and the 16th hold the true median between them 97 times in 100.
ROUNDS, LOW, HIGH = 21, 5, 15
PROBE = Path("/sys/fs/bpf/cgplugin")


def main() -> int:
    cluster = Cluster()
    times: dict[tuple[str, int], list[float]] = {}
    for number in range(ROUNDS):
        for name in list(SITES)[::-1 if number % 2 else 1]:
            cluster.use(SITES[name])
            if name != "ours" and PROBE.exists():
                shutil.rmtree(PROBE)
            RECORDS.unlink(missing_ok=True)
            step(1)  # the first step also sets the scope up, and loads the probe
            for tasks, (steps, _) in STEPS.items():
                times.setdefault((name, tasks), []).append(
                    statistics.median(step(tasks) for _ in range(steps)))
            if (PROBE.exists(), bool(read(RECORDS))) != (name == "ours", SITES[name].ours):
                sys.exit(f"{name}: the probe or the record is not as it should be")
            cluster.settle()
    cluster.stop()
    run("systemctl", "stop", "slurmctld")

    for tasks, (_, goal) in STEPS.items():
        stock = times["stock", tasks]
        print(f"{tasks} tasks, against stock's {statistics.median(stock):.3f} s (goal {goal}):")
        for name in ("no cgroups", "no probe", "ours"):
            ratios = sorted(own / theirs for own, theirs in zip(times[name, tasks], stock))
            print(f"  {name:11}{statistics.median(ratios):.2f} "
                  f"({ratios[LOW]:.2f} to {ratios[HIGH]:.2f})")
    return 0


if __name__ == "__main__":
    sys.exit(main())
