#!/usr/bin/python3
"""How a run scales: 10,000 nodes and 500,000 jobs against a tenth of that, for each scheduler.

The scheduler's commands are scripts that print prepared answers. Every node is a candidate, and
jobs wait, so all are ranked. The time is the CPU time of the run and its commands.
"""
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

ROUNDS = 15
SLOTS = 48  # 45 running and 5 waiting jobs for each node
RUNNING, WAITING = 45, 5


def names(count):
    return [f"td{number:05}" for number in range(count)]


def slurm_answers(count):
    nodes = "".join(
        f"NodeName={name} Arch=x86_64 CoresPerSocket=24  CPUAlloc={RUNNING} CPUEfctv={SLOTS} "
        f"CPUTot={SLOTS} CPULoad=44.90 AvailableFeatures=(null) ActiveFeatures=(null) Gres=(null) "
        f"NodeAddr={name} NodeHostName={name} Version=22.05.8 OS=Linux 6.1.0 #1 SMP  "
        "RealMemory=192000 AllocMem=90000 FreeMem=60000 Sockets=2 Boards=1 State=MIXED "
        "ThreadsPerCore=1 TmpDisk=0 Weight=1 Owner=N/A MCS_label=N/A Partitions=score  "
        "BootTime=2024-01-01T00:00:00 SlurmdStartTime=2024-01-01T00:01:00 "
        "CfgTRES=cpu=48,mem=187.50G,billing=48 AllocTRES=cpu=45,mem=90000M\n"
        for name in names(count))
    partitions = (f"PartitionName=score Nodes=td[00000-{count - 1:05}] TotalNodes={count}\n"
                  "PartitionName=mcore Nodes=(null) TotalNodes=0\n")
    jobs = ("ST|PARTITION|CPUS|NODELIST|REASON\n" + "PD|mcore|8||Priority\n" * WAITING * count
            + "".join(f"R|score|1|{name}|None\n" for name in names(count)) * RUNNING)
    return {"scontrol-nodes": nodes, "scontrol-partitions": partitions, "squeue": jobs}


def pbs_answers(count, torque):
    nodes = []
    for index, name in enumerate(names(count)):
        jobs = [(slot, f"{index * RUNNING + slot:07}.head.example.org") for slot in range(RUNNING)]
        if torque:
            attributes = {"np": SLOTS, "properties": "el9,sc",
                          "jobs": ",".join(f"{slot}/{job}" for slot, job in jobs)}
        else:
            attributes = {"jobs": ", ".join(f"{job}/{slot}" for slot, job in jobs),
                          "resources_available.mcfloat": "sc", "resources_available.ncpus": SLOTS,
                          "resources_assigned.ncpus": RUNNING}
        lines = "".join(f"     {key} = {value}\n" for key, value in attributes.items())
        nodes.append(f"{name}\n     state = free\n     ntype = cluster\n{lines}\n")
    return {"pbsnodes": "".join(nodes),
            "qstat": f"Queue: mcore\n    state_count = Transit:0 Queued:{WAITING * count} Held:0\n"
                     "    started = True\n\n",
            "qselect": "".join(f"{job}.head.example.org\n" for job in range(WAITING * count))}


def prepare(folder, scheduler, count):
    folder.mkdir()
    config = {"scheduler": scheduler, "multicore_queues": ["mcore"], "maxdrain": 500,
              "maxfree": 5000, "candidates": [f"td[00000-{count - 1:05}]"],
              "state_file": str(folder / "state.json"), "command_directory": str(folder)}
    if scheduler == "slurm":
        config["single_core_queues"] = ["score"]
    answers = (slurm_answers(count) if scheduler == "slurm"
               else pbs_answers(count, scheduler == "torque"))
    for name, text in answers.items():
        (folder / f"{name}.txt").write_text(text)
        program = folder / name.partition("-")[0]
        program.write_text('#!/bin/sh\nexec cat "$0-$4.txt"\n' if "-" in name
                           else '#!/bin/sh\nexec cat "$0.txt"\n')
        program.chmod(0o755)
    (folder / "config.json").write_text(json.dumps(config))


def measure(folder, count):
    """CPU seconds and peak megabytes."""
    log = folder / "log"
    log.write_text("")
    process = subprocess.Popen(["mcfloat", "--dry-run", "-c", folder / "config.json", "-l", log])
    _, status, usage = os.wait4(process.pid, 0)
    text = log.read_text()
    assert status == 0 and f"Candidate nodes: {count}." in text, text
    assert f"waiting: {WAITING * count}" in text and text.count("Would add") == 500
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main():
    print(f"{'':10}{'1,000 nodes':>14}{'10,000 nodes':>14}{'ratio':>8}{'peak':>10}")
    missed = False
    for scheduler in ("slurm", "openpbs", "torque"):
        with tempfile.TemporaryDirectory() as scratch:
            sizes = {count: Path(scratch, str(count)) for count in (1000, 10000)}
            for count, folder in sizes.items():
                # In another process: a child's peak memory starts from its parent's.
                subprocess.run([sys.executable, __file__, folder, scheduler, str(count)],
                               check=True)
            rounds = [[measure(folder, count) for count, folder in sizes.items()]
                      for _ in range(ROUNDS)]
        small, large = (statistics.median(run[size][0] for run in rounds) for size in (0, 1))
        peak = max(run[1][1] for run in rounds)
        print(f"{scheduler:10}{small * 1000:11.0f} ms{large * 1000:11.0f} ms{large / small:8.1f}"
              f"{peak:7.0f} MB")
        missed |= large / small > 12 or peak >= 500
    print("The aim is a ratio of at most 12, and a peak under 500 MB:",
          "missed" if missed else "met")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        prepare(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]))
    else:
        main()
