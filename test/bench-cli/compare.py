"""Times cgplugin beside its peers, which take turns. It leaves its jobs in the guest.

The times are medians of the rounds.
"""
import argparse
import os
import random
import re
import resource
import subprocess
import time
from pathlib import Path
from statistics import median

from tool import CGROUPS, MODE, cgplugin, data, installed

Commands = dict[str, list[str]]
PREFIX = "/usr/local"
PROGRAM = f"{PREFIX}/bin/cgplugin"
PARENT = "system.slice/cgplugin.service"
PROBE = Path("/sys/fs/bpf/cgplugin")

# By hierarchy, the least that gives the columns of `ls` with its verdict, and what `metrics` adds.
NEEDED = {
    "v2": {
        "ls": {"": "cgroup.events cgroup.procs cpuset.cpus.effective cpu.stat memory.stat "
                   "memory.max memory.events memory.pressure pids.events"},
        "metrics": {"": "cpu.max cpu.pressure io.pressure io.stat memory.current memory.peak "
                        "memory.swap.current memory.swap.max pids.current pids.max"},
    },
    "v1": {
        "ls": {"freezer": "freezer.state cgroup.procs", "cpuset": "cpuset.effective_cpus",
               "cpuacct": "cpuacct.usage", "pids": "pids.events",
               "memory": "memory.stat memory.limit_in_bytes memory.oom_control"},
        "metrics": {"cpuacct": "cpuacct.stat cpu.stat cpu.cfs_quota_us cpu.cfs_period_us",
                    "pids": "pids.current pids.max",
                    "memory": "memory.usage_in_bytes memory.max_usage_in_bytes "
                              "memory.kmem.usage_in_bytes memory.memsw.limit_in_bytes",
                    "blkio": "blkio.throttle.io_service_bytes_recursive "
                             "blkio.throttle.io_serviced_recursive"},
    },
}
# What the least of runs writes and reads, likewise.
RUN_NEEDS = {
    "v2": {"": "memory.max=64M memory.swap.max=0 cpu.stat io.stat memory.peak memory.stat "
               "memory.events pids.events"},
    "v1": {"memory": "memory.limit_in_bytes=64M memory.memsw.limit_in_bytes=64M memory.stat "
                     "memory.max_usage_in_bytes memory.oom_control",
           "cpuacct": "cpuacct.usage cpuacct.stat", "pids": "pids.events", "freezer": "",
           "blkio": "blkio.throttle.io_service_bytes_recursive"},
}


def seconds(command: list[str]) -> float:
    # For systemd and the kernel to clear up after the last command. A wait for an RCU grace period
    # ends with a tick, so the start must not keep step with those.
    time.sleep(random.uniform(0.5, 0.52))
    start = time.perf_counter()
    done = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    elapsed = time.perf_counter() - start
    if done.returncode != 0:
        raise SystemExit(f"{' '.join(command)} failed: {done.stderr}")
    return elapsed


def race(commands: Commands, rounds: int) -> dict[str, float]:
    times = [{name: seconds(command) for name, command in commands.items()} for _ in range(rounds)]
    return {name: median(each[name] for each in times) for name in commands}


def race_without_agent(commands: Commands, rounds: int) -> dict[str, float]:
    """Nobody waits for v1's release agent, but --icount adds its work on the other CPU."""
    tree = CGROUPS / "systemd"
    agent = (tree / "release_agent").read_text().strip()
    (tree / "release_agent").write_text("\n")
    times = race(commands, rounds)
    (tree / "release_agent").write_text(agent)
    for scope in list(tree.glob("system.slice/*.scope")):
        subprocess.run([agent, f"/system.slice/{scope.name}"], check=True)
    return times


def reads(command: list[str]) -> int:
    """Its read calls, which the kernel adds to ours. strace would slow it enough to change them."""
    def so_far() -> int:
        return int(Path("/proc/self/io").read_text().partition("syscr:")[2].split()[0])

    before = so_far()
    seconds(command)
    return so_far() - before


def kernel_share(command: list[str], rounds: int) -> float:
    """The part of its CPU time that the kernel takes."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    for _ in range(rounds):
        seconds(command)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    kernel = after.ru_stime - before.ru_stime
    return kernel / (kernel + after.ru_utime - before.ru_utime)


def report(name: str, ours: float, peer: str, theirs: float, goal: float | None = None) -> None:
    ratio = ours / theirs
    verdict = f"  goal {goal}: {'met' if ratio <= goal else 'MISSED'}" if goal else ""
    print(f"{name:24}{ours * 1000:9.1f} ms {ratio:5.2f} times {peer}{verdict}", flush=True)


def bare_run(new_scope: bool) -> list[str]:
    command = [f"{PREFIX}/bin/bench_bare_{'scope' if new_scope else 'run'}"]
    for hierarchy, files in RUN_NEEDS[MODE].items():
        # systemd gives a scope no cgroup in the other two.
        in_scope = new_scope and hierarchy not in ("freezer", "blkio")
        command += [f"{CGROUPS / hierarchy}/{'system.slice/' if in_scope else 'probe'}",
                    *files.split()]
    # A job in a scope has a cgroup in systemd's own hierarchy too.
    if new_scope and MODE == "v1":
        command.append(f"{CGROUPS}/systemd/system.slice/")
    return command


def compare_runs(rounds: int) -> None:
    """The first load is timed by `create`, and the unload by `destroy`, beside ones without."""
    def make(name: str) -> list[str]:
        return [PROGRAM, "create", "--root", "/probe", name]

    def remove(name: str) -> list[str]:
        return [PROGRAM, "destroy", "--root", "/probe", name]

    if PROBE.exists():
        raise SystemExit("the probe is loaded already: use a fresh guest")
    probe = race({"load": make("first"), "create": make("second"),
                  "destroy": remove("second"), "unload": remove("first")}, max(rounds // 8, 2))
    if PROBE.exists():
        raise SystemExit("the probe was not unloaded")
    report("create, first load", probe["load"], "create", probe["create"])
    report("destroy, unload", probe["unload"], "destroy", probe["destroy"])

    seconds(make("first"))
    run = [PROGRAM, "run", "--memory", "64M"]
    if not re.search(r"/cgplugin-\d+\.scope/", cgplugin("run", "cat", "/proc/self/cgroup").stdout):
        raise SystemExit("run makes no new scope: start this outside a delegated unit")
    peer = "systemd-run --scope"
    commands = {"run, no new scope": [*run, "--root", "/probe", "--", "true"],
                "  its bare calls": bare_run(False),
                "run, new scope": [*run, "--", "true"],
                "  the bare calls of that": bare_run(True),
                peer: [*peer.split(), "-p", "MemoryMax=64M", "true"]}
    times = race(commands, rounds)
    for name, goal in zip(times, (0.5, None, 1.0, None)):
        report(name, times[name], peer, times[peer], goal)
    if MODE == "v1":
        times = race_without_agent({name: commands[name] for name in ("run, new scope", peer)},
                                   rounds)
        report("run, new scope, no agent", times["run, new scope"], peer, times[peer], 1.0)
    seconds(remove("first"))


def viewers(jobs: int) -> Commands:
    commands = {"ls": [PROGRAM, "ls"], "metrics": [PROGRAM, "metrics"]}
    files: dict[str, list[str]] = {}
    for name, needed in NEEDED[MODE].items():
        for hierarchy, names in needed.items():
            files.setdefault(str(CGROUPS / hierarchy / PARENT), []).extend(names.split())
        commands["bare " + name] = [installed("bin/bench_bare_reads"), str(jobs)]
        for parent, listed in files.items():
            commands["bare " + name] += [parent, *listed]
    return commands


def add_jobs(first: int, end: int) -> None:
    # The sleepers would hold a pipe open.
    subprocess.run([installed("bin/bench_jobs"), str(first), str(end)], check=True,
                   stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
    if data("show", end - 1)["user"] != "user1":
        raise SystemExit("the last job has no sleeper")


def compare_viewers(sizes: list[int], rounds: int) -> None:
    few, *more = sizes
    add_jobs(0, few)
    if len(cgplugin("ls").stdout.splitlines()) != few + 1:
        raise SystemExit("ls does not list every job")
    peer = "systemd-cgtop"
    commands = {**viewers(few), peer: [peer, "-b", "-n1", "--depth=4"]}
    print("Reads for each job:", ", ".join(
        f"{name} {reads(command) / few:.1f}" for name, command in commands.items()), flush=True)
    times = race(commands, rounds)
    for name in NEEDED[MODE]:
        report(f"{name}, {few} jobs", times[name], peer, times[peer], 1.0)
        report("", times[name], "the bare reads", times["bare " + name], 1.5)
        report("  the kernel's part", times[name] * kernel_share(commands[name], rounds),
               "the bare reads", times["bare " + name])
        report("  the bare reads", times["bare " + name], peer, times[peer])
    for before, many in zip(sizes, more):
        add_jobs(before, many)
        scaled = race(viewers(many), max(rounds // 2, 1))
        for name, elapsed in scaled.items():
            report(f"{name}, a job of {many}", elapsed / many, f"one of {few}", times[name] / few)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=41, help="rounds of `run`; 0 for none")
    parser.add_argument("--looks", type=int, default=7, help="rounds of `ls`; 0 for none")
    parser.add_argument("--jobs", type=int, nargs="+", default=[1000, 10000])
    arguments = parser.parse_args()
    if MODE is None:
        raise SystemExit(f"it installs into {PREFIX} and leaves jobs: use test/run bench-cli")
    subprocess.run(["cp", "-aT", f"{os.environ['CGP_BUILD_DIR']}/test-bench-cli", PREFIX],
                   check=True)
    subprocess.run(["/sbin/ldconfig"], check=True)
    # The checkout is a slow share.
    os.chdir("/")
    os.environ["PATH"] = "/usr/bin"
    if arguments.runs:
        compare_runs(arguments.runs)
    if arguments.looks:
        compare_viewers(arguments.jobs, arguments.looks)


if __name__ == "__main__":
    main()
