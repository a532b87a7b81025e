"""Times each event under a real mom: our hook, its floor and the stock hook, beside one that only
loads a library. A time is from exec to exit of pbs_python, by the kernel's process events.
"""
import json
import os
import re
import socket
import statistics
import struct
import sys
import threading
from collections import defaultdict
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))
import pbs_kernel  # noqa: E402
from pbs_cluster import EXEC  # noqa: E402
from pbs_site import Site  # noqa: E402
from pbs_tables import SHIPPED, changed  # noqa: E402

EVENTS = ("begin", "launch", "epilogue", "end")
# One event's time varies by a fifth. The stock hook is too far behind for that to matter.
JOBS, STOCK_JOBS = int(os.environ.get("CGP_TEST_JOBS", 40)), 5
RECORDS = Path("/var/log/cgplugin-bench.jsonl")
LOAD = f"__import__('ctypes').CDLL('{pbs_kernel.STAND_IN}').cgp_pbs_event(b'', 0, -1)\n"
ACCEPT = "import pbs\npbs.event().accept()\n"
SCRIPT = Path(os.environ["CGP_SOURCE_DIR"], "adapters/pbs/pbs_cgroups.py").read_text()
UNUSED = SCRIPT.removesuffix("main()\n")
# The thin hook, and two that do no more than it: with our script compiled, and in a child too.
PEERS = {"thin": LOAD + ACCEPT, "compiled": UNUSED + LOAD + ACCEPT,
         "forked": f"{UNUSED}in_child(lambda _: {LOAD})\n{ACCEPT}"}
LEAST = Path(__file__).with_name("least_hook.py").read_text().replace(
    "libcgplugin-pbs.so.1", str(pbs_kernel.LIBRARY))
NETLINK_CONNECTOR, PROCESS_EVENTS, LISTEN, EXEC_EVENT, EXIT_EVENT = 11, 1, 1, 2, 1 << 31


class Stopwatch(threading.Thread):
    def __init__(self):
        super().__init__(daemon=True)
        self.seconds = defaultdict(list)
        self.socket = socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, NETLINK_CONNECTOR)
        self.socket.bind((0, PROCESS_EVENTS))
        self.socket.send(struct.pack("=IHHII IIIIHH I", 40, 3, 0, 0, 0, 1, 1, 0, 0, 4, 0, LISTEN))
        self.job_ended = threading.Semaphore(0)

    def run(self):
        running = {}
        while True:
            what, _, nanoseconds, pid = struct.unpack_from("=IIQI", self.socket.recv(256), 36)
            if what == EXEC_EVENT and (name := self.hook_of(pid)):
                running[pid] = name, nanoseconds
            elif what == EXIT_EVENT and pid in running:
                name, start = running.pop(pid)
                self.seconds[name].append((nanoseconds - start) / 1e9)
                if name == ("end", "pbs_cgroups"):
                    self.job_ended.release()

    @staticmethod
    def hook_of(pid):
        try:
            command = Path(f"/proc/{pid}/cmdline").read_text()
        except OSError:
            return None
        found = re.search(r"hook_execjob_([a-z]+)_([a-z_]+)_\d+\.in", command)
        return found.groups() if found else None


def run_jobs(site, watch, jobs):
    for number in range(1 + jobs):
        job = site.submit("true", "-l", "select=ncpus=1:mem=100mb")
        assert watch.job_ended.acquire(timeout=600), "the job did not end"
        assert site.finished(job)["Exit_status"] == 0
        if number == 0:
            watch.seconds.clear()


def figures_of(name, watch, jobs):
    """For each event: the medians of the hook, of the thin one, and of their ratio in each job."""
    results = {}
    for event in EVENTS:
        hook, thin = watch.seconds[event, name], watch.seconds[event, "thin"]
        assert len(hook) == len(thin) == jobs
        results[event] = {"seconds": statistics.median(hook),
                          "thin_seconds": statistics.median(thin),
                          "to_thin": statistics.median(a / b for a, b in zip(hook, thin))}
    return results


def main():
    site = Site().start()
    site.qmgr("set hook pbs_cgroups freq=3600")
    site.install()
    site.configure(changed(job_report=True, record_file=str(RECORDS)))
    for name, script in PEERS.items():
        site.add_hook(name, script, f'event="{",".join(f"execjob_{e}" for e in EVENTS)}",order=1')
    watch = Stopwatch()
    watch.start()
    run_jobs(site, watch, JOBS)
    results = {name: figures_of(name, watch, JOBS) for name in ("compiled", "forked")}
    results["cgplugin"] = figures_of("pbs_cgroups", watch, JOBS)
    for name in "compiled", "forked":
        site.delete_hook(name)
    site.import_script("pbs_cgroups", LEAST)
    run_jobs(site, watch, JOBS)
    results["least"] = figures_of("pbs_cgroups", watch, JOBS)
    assert len(RECORDS.read_text().splitlines()) == 2 * (1 + JOBS)
    assert Path("/sys/fs/bpf/cgplugin").exists(), "the probe is not loaded"
    if not pbs_kernel.V2:
        site.install()
        site.configure(SHIPPED)
        stock = EXEC / "lib/python/altair/pbs_hooks/pbs_cgroups.PY"
        site.import_script("pbs_cgroups", stock.read_text())
        run_jobs(site, watch, STOCK_JOBS)
        results["stock"] = figures_of("pbs_cgroups", watch, STOCK_JOBS)
    site.delete_hook("thin")

    Path(os.environ["CGP_TEST_OUTPUT"], "pbs-bench.json").write_text(
        json.dumps({"version": 1, "jobs": JOBS, "stock_jobs": STOCK_JOBS, **results}, indent=1))
    print("hook      event      seconds     thin  to thin")
    for hook, events in results.items():
        for event, figures in events.items():
            print(f"{hook:10}{event:9}" + "".join(f"{value:9.2f}" for value in figures.values()))


main()
