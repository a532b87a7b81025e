"""Where `run` and `create` put a job, and what they leave there."""
import os
import signal
import subprocess
from pathlib import Path

import pytest
from tool import (CGROUPS, DEADLINE, LOAD, MODE, PROGRAM, cgplugin, cgroups_named, has_ended,
                  proceed)
from waiting import until

pytestmark = pytest.mark.usefixtures("guest")

on_v1 = pytest.mark.skipif(MODE == "v2", reason="only v1 has trees that systemd does not manage")


def own_unit():
    return Path("/proc/self/cgroup").read_text().split("name=systemd:")[1].split()[0]


def start_run(start, *before):
    """A `run` whose command is waiting, and that command's pid."""
    process = start(*before, PROGRAM, "run", "-q", "--cpus", "0", "--", LOAD, "pid", "input")
    return process, int(process.stdout.readline().split()[1])


def test_run_stays_within_the_limit_of_a_service():
    def in_service(*properties):
        # The command must be the OOM killer's choice, even where a sanitizer swells `run`.
        return subprocess.run(
            ["systemd-run", "-q", "--pipe", "--collect", "-pMemoryMax=320M", "-pMemorySwapMax=0",
             "-pOOMPolicy=continue", *properties, PROGRAM, "run", "--", LOAD, "anon", "400M"],
            stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=DEADLINE)
    refused = in_service()
    assert refused.returncode == 125
    assert "memory_max_bytes" in refused.stderr and "Delegate=yes" in refused.stderr
    assert in_service("-pDelegate=yes").returncode == 137


@pytest.mark.parametrize("user", ["root"] + ["user1"] * (MODE == "v2"))
def test_run_works_from_a_login(user):
    done = subprocess.run(
        ["systemd-run", "-q", "--pipe", "--collect", f"-pUser={user}", "-pPAMName=login",
         "sh", "-c",
         'cat /proc/self/cgroup; "$0" run -q --memory 16M -- "$1" anon 32M; echo status $?',
         PROGRAM, LOAD], stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=DEADLINE)
    subprocess.run(["loginctl", "terminate-user", user], check=False)
    assert "/session-" in done.stdout
    assert "status 137" in done.stdout, done.stderr


def test_huge_pages_can_be_limited_on_a_stock_node():
    pool = Path("/proc/sys/vm/nr_hugepages")
    pool.write_text("8")
    try:
        done = cgplugin("run", "--hugetlb", "2M=4M", "--", LOAD, "hugetlb", "8M", "hugetlb", "4M")
    finally:
        pool.write_text("0")
    assert done.stdout == "hugetlb: ENOMEM\nhugetlb: ok\n"


@on_v1
def test_other_units_move_no_job_of_a_named_root(roots, start):
    roots.append("/named")
    subprocess.run(["systemctl", "stop", "cgplugin.service", "cgplugin-controllers.service"])
    cgplugin("create", "job", "--root", "/named")
    process = start(LOAD, "input", "ready", "pause")
    cgplugin("attach", "job", process.pid, "--root", "/named")
    proceed(process)
    cgplugin("limit", "job", "--root", "/named", "--io-read-bps", "/dev/vdb=1M")
    before = Path(f"/proc/{process.pid}/cgroup").read_text()
    subprocess.run(["systemd-run", "-q", "--wait", "-pIOWeight=50", "true"], check=True)
    assert Path(f"/proc/{process.pid}/cgroup").read_text() == before
    assert ":blkio:/named/job" in before


@on_v1
def test_the_last_of_parallel_runs_removes_their_directories(start):
    runs = [start_run(start)[0] for _ in range(3)]
    for process in runs:
        print(file=process.stdin, flush=True)
        assert process.wait(DEADLINE) == 0
    for tree in ("freezer", "cpuset"):
        assert not (CGROUPS / tree / own_unit().lstrip("/")).exists()


def helpers_of(process, command):
    """The two processes that would clean up after a killed `run`."""
    listed = Path(f"/proc/{process.pid}/task/{process.pid}/children")
    until(lambda: len(listed.read_text().split()) == 3, pause=0.02)
    return [pid for pid in map(int, listed.read_text().split()) if pid != command]


@on_v1
@pytest.mark.parametrize("helpers_too", [False, True])
def test_a_killed_run_or_else_destroy_removes_its_directories(start, helpers_too):
    process, command = start_run(start)
    helpers = helpers_of(process, command)
    for pid in [*helpers * helpers_too, process.pid]:
        os.kill(pid, 9)
    until(lambda: all(map(has_ended, helpers)))
    if helpers_too:
        cgplugin("destroy", f"run:{process.pid}")
    for tree in ("freezer", "cpuset"):
        assert not (CGROUPS / tree / own_unit().lstrip("/")).exists()


@on_v1
def test_the_next_run_removes_what_systemd_leaves_of_a_killed_runs_scope(start):
    process, command = start_run(start, "systemd-run", "-q", "--scope")
    scope = f"cgplugin-{process.pid}.scope"
    for pid in (*helpers_of(process, command), process.pid, command):
        os.kill(pid, 9)
        until(lambda: has_ended(pid), pause=0.02)
    until(lambda: not (CGROUPS / "systemd/system.slice" / scope).exists())
    assert cgroups_named(scope) != []
    cgplugin("run", "--", "true")
    assert cgroups_named(scope) == []


@on_v1
def test_the_next_run_removes_a_killed_runs_scope_that_systemd_keeps(start):
    process, command = start_run(start, "systemd-run", "-q", "--scope")
    scope = f"cgplugin-{process.pid}.scope"
    others = [*helpers_of(process, command), command]
    # If `run` itself dies last, systemd does not notice that the scope is empty.
    process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, process.pid, os.WSTOPPED)
    for pid in (*others, process.pid):
        os.kill(pid, 9)
        until(lambda: has_ended(pid), pause=0.02)
    cgplugin("run", "--", "true")
    until(lambda: not cgroups_named(scope), "the scope is gone")
