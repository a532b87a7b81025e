"""`cgplugin run` stands in for its command."""
import json
import os
import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest
from frozen_disk import frozen_disk
from terminal import Terminal
from tool import (CGROUPS, DEADLINE, LOAD, MODE, PROGRAM, cgplugin, cgroups_named, data,
                  has_ended, process_state)
from waiting import until

pytestmark = pytest.mark.usefixtures("guest")

# Names each SIGINT's sender, the kernel being 0, until SIGUSR1 comes.
SENDERS = """
import signal
wanted = {signal.SIGINT, signal.SIGUSR1}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print("ready", flush=True)
while (info := signal.sigwaitinfo(wanted)).si_signo == signal.SIGINT:
    print(f"interrupt from {info.si_pid}.", flush=True)
print("done")
"""

# Prints the number of each signal that it gets, until SIGTERM comes.
COUNTER = """
import signal
wanted = signal.valid_signals() - {signal.SIGTERM}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print("ready", flush=True)
while True:
    print(signal.sigwaitinfo(wanted).si_signo, flush=True)
"""
CATCHABLE = sorted(signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP, signal.SIGTERM})


def children(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def start_run(start, *words):
    """A run in a process group of its own, as a shell starts a job."""
    process = start(PROGRAM, "run", "-q", *words, preexec_fn=os.setpgrp)
    assert process.stdout.readline() == "ready\n"
    until(lambda: len(children(process.pid)) == 3, pause=0.02)
    process.child, *process.witnesses = children(process.pid)
    return process


def next_change(process):
    """The signal that stops it next, or SIGCONT."""
    return until(lambda: os.waitid(os.P_PID, process.pid,
                                   os.WSTOPPED | os.WCONTINUED | os.WNOHANG), pause=0.02).si_status


@pytest.fixture
def paused(start):
    return start_run(start, LOAD, "ready", "pause")


def test_a_signal_ends_the_command_and_the_group_is_removed(paused):
    paused.terminate()
    assert paused.wait(DEADLINE) == -signal.SIGTERM
    assert cgroups_named("cgplugin-run-") == []


@pytest.mark.parametrize("name", ["INT", "QUIT", "SEGV", "PIPE", "KILL", "RTMIN"])
@pytest.mark.more_on_v1
def test_it_dies_of_the_signal_that_killed_the_command_and_dumps_no_core(tmp_path, name):
    number = signal.Signals["SIG" + name]
    cgplugin("run", "--root", "/made", "--report", "report", "--", "sh", "-c",
             f"ulimit -c 0; kill -{number.value} $$", status=-number, cwd=tmp_path,
             preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CORE, (-1, -1)))
    assert os.listdir(tmp_path) == ["report"] and cgroups_named("made") == []
    assert json.loads((tmp_path / "report").read_text())["exit_code"] == 128 + number


@pytest.mark.more
def test_every_signal_arrives_once_however_it_is_addressed(start):
    process = start_run(start, "python3", "-IS", "-c", COUNTER)

    def by_name(pid, number):
        for each in *reversed(process.witnesses), pid:
            os.kill(each, number)

    # Real-time signals queue, so a second copy of any other would come before this one.
    marker = signal.SIGRTMAX
    for send in os.kill, os.killpg, by_name:
        for number in CATCHABLE:
            send(process.pid, number)
            assert process.stdout.readline() == f"{int(number)}\n", send
            os.kill(process.pid, marker)
            assert process.stdout.readline() == f"{int(marker)}\n", (send, number)


@pytest.mark.parametrize("target, name", [("run", "TSTP"), ("run", "TTIN"), ("group", "TSTP"),
                                          ("group", "STOP"), ("command", "TTOU"),
                                          ("command", "STOP")])
@pytest.mark.more_on_v1
def test_it_stops_and_continues_with_the_command(paused, target, name):
    number = signal.Signals["SIG" + name]
    pids = {"run": paused.pid, "group": -paused.pid, "command": paused.child}
    for pid in pids.values():
        os.kill(pids[target], number)
        assert next_change(paused) == number
        until(lambda: process_state(paused.child) == "T", pause=0.02)
        os.kill(pid, signal.SIGCONT)
        if (target, name, pid) == ("group", "STOP", paused.child):
            # SIGSTOP has stopped it before it could ask to be woken.
            os.kill(paused.pid, signal.SIGCONT)
        assert next_change(paused) == signal.SIGCONT
        until(lambda: process_state(paused.child) == process_state(paused.pid) == "S", pause=0.02)


@pytest.mark.more_on_v1
def test_it_ends_when_the_stopped_command_is_killed(paused):
    os.kill(paused.child, signal.SIGSTOP)
    assert next_change(paused) == signal.SIGSTOP
    os.kill(paused.child, signal.SIGKILL)
    assert paused.wait(DEADLINE) == -signal.SIGKILL
    assert all(map(has_ended, paused.witnesses))


@pytest.mark.more_on_v1
def test_ctrl_c_ends_a_shell_loop():
    loop = f"for round in 1 2; do {PROGRAM} run -q -- {LOAD} ready pause; done"
    with Terminal("bash", "-c", loop) as terminal:
        terminal.expect("ready")
        terminal.type("\x03")
        assert terminal.process.wait(DEADLINE) == -signal.SIGINT


@pytest.mark.more_on_v1
def test_a_shell_can_suspend_it_and_move_it_between_background_and_foreground():
    with Terminal("bash", "--norc", "-ib") as terminal:
        terminal.type(f"{PROGRAM} run -q -- {LOAD} say go$? input say got$? exit 7\n")
        terminal.expect("go0")
        terminal.type("\x1a")
        terminal.expect("Stopped")
        # It reads from the terminal, which stops it again.
        terminal.type("bg\n")
        terminal.expect("Stopped")
        terminal.type("fg; exit\n")
        terminal.expect("exit 7")
        terminal.type("\n")
        terminal.expect("got0")
        assert terminal.process.wait(DEADLINE) == 7


@pytest.mark.parametrize("script", ["exec {}",
                                    pytest.param("trap : TERM; {}", marks=pytest.mark.more)])
@pytest.mark.more_on_v1
def test_after_sigterm_a_stuck_command_is_given_up_at_the_timeout(start, tmp_path, script):
    with frozen_disk() as folder:
        process = start_run(start, "--timeout", "1", "--report", tmp_path / "report", "sh", "-c",
                            script.format(f"{LOAD} ready touch {folder}/file"))
        [stuck] = children(process.child) or [process.child]
        until(lambda: process_state(stuck) == "D", pause=0.02)
        process.terminate()
        assert process.wait(30) == 125
    assert json.loads((tmp_path / "report").read_text())["survivors"] == [stuck]
    # systemd may be quicker to remove the empty group.
    cgplugin("destroy", "--if-exists", f"run:{process.pid}")


@pytest.mark.more
def test_after_sigterm_a_command_may_take_longer_than_the_timeout_to_end(start):
    process = start_run(start, "--timeout", "1", "sh", "-c",
                        "trap 'read x; exit 5' TERM; echo ready; read x")
    process.terminate()
    time.sleep(2)
    process.stdin.close()
    assert process.wait(DEADLINE) == 5


@pytest.mark.more_on_v1
def test_a_private_tmp_ends_with_the_command(tmp_path):
    segments = subprocess.check_output(["ipcs", "-m"])
    script = "ls -A /tmp /dev/shm; touch /tmp/left /dev/shm/left; ipcmk -M 4096 >/dev/null"
    done = cgplugin("run", "--private-tmp", "--report", tmp_path / "report", "sh", "-ec", script)
    assert done.stdout.split() == ["/dev/shm:", "/tmp:"]
    assert not os.path.exists("/tmp/left") and not os.path.exists("/dev/shm/left")
    assert subprocess.check_output(["ipcs", "-m"]) == segments
    assert json.loads((tmp_path / "report").read_text())["exit_code"] == 0


@pytest.mark.more_on_v1
def test_ctrl_c_arrives_once():
    with Terminal(PROGRAM, "run", "-q", "--", "python3", "-IS", "-c", SENDERS) as terminal:
        terminal.expect("ready")
        # While cgplugin is stopped, a second interrupt cannot merge with the first.
        terminal.process.send_signal(signal.SIGSTOP)
        until(lambda: process_state(terminal.process.pid) == "T")
        terminal.type("\x03")
        terminal.expect("interrupt from 0.")
        terminal.process.send_signal(signal.SIGCONT)
        terminal.process.send_signal(signal.SIGUSR1)
        assert "interrupt" not in terminal.expect("done")
        assert terminal.process.wait(DEADLINE) == 0


@pytest.mark.more_on_v1
def test_ctrl_c_reaches_a_command_that_left_the_process_group():
    with Terminal(PROGRAM, "run", "--", "setsid", LOAD, "ready", "pause") as terminal:
        terminal.expect("ready")
        terminal.type("\x03")
        assert terminal.process.wait(DEADLINE) == -signal.SIGINT


@pytest.mark.more_on_v1
def test_a_hangup_reaches_the_command():
    with Terminal(PROGRAM, "run", "--", LOAD, "ready", "pause") as terminal:
        terminal.expect("ready")
        terminal.hang_up()
        assert terminal.process.wait(DEADLINE) == -signal.SIGHUP


@pytest.mark.more_on_v1
def test_ignored_signals_stay_ignored_and_the_status_survives():
    def ignore():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    cgplugin("run", "--", "sh", "-c", "kill -HUP $$; exit 7", status=7, preexec_fn=ignore)


@pytest.mark.skipif(MODE == "v2", reason="v2 has one tree")
def test_a_run_with_different_paths_in_the_trees_is_one_job(roots, start):
    roots += ["/apart"]
    (CGROUPS / "memory/apart").mkdir()
    # Out of systemd's sight, the group is made below the caller's cgroup in each tree.
    script = (f"mount -t tmpfs none /run/systemd; echo $$ > {CGROUPS}/memory/apart/cgroup.procs; "
              f"exec {PROGRAM} run -q --memory 64M -- {LOAD} ready pause")
    process = start("unshare", "-m", "sh", "-ec", script)
    assert process.stdout.readline() == "ready\n"
    name = f"run:{process.pid}"
    cgplugin("limit", name, "--memory", "32M")
    cgplugin("freeze", name)
    [job] = data("ls")["jobs"]
    assert (job["state"], job["limits"]["memory_max_bytes"]) == ("frozen", 32 << 20)
    assert job["stats"]["pids"] == 1
    cgplugin("destroy", name)
    assert process.wait(DEADLINE) == -signal.SIGKILL
    assert cgroups_named("cgplugin-run-") == []


def test_killing_it_kills_the_command_and_leaves_nothing(paused):
    paused.kill()
    paused.wait()
    until(lambda: all(map(has_ended, [paused.child, *paused.witnesses])))
    assert cgroups_named("cgplugin-run-") == []


@pytest.mark.more_on_v1
def test_the_command_starts_with_the_callers_signal_mask():
    def block():
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR2, signal.SIGRTMAX})

    show = ["grep", "SigBlk", "/proc/self/status"]
    bare = subprocess.run(show, capture_output=True, text=True, preexec_fn=block).stdout
    assert bare.split() == ["SigBlk:", "8000000000000800"]
    assert cgplugin("run", "-q", "--", *show, preexec_fn=block).stdout == bare


@pytest.mark.more_on_v1
def test_the_job_of_a_run_that_is_killed_with_its_helpers_is_found_and_can_be_destroyed(paused):
    name = f"run:{paused.pid}"
    assert cgplugin("which", paused.child).stdout == name + "\n"
    for pid in (*paused.witnesses, paused.pid):
        os.kill(pid, signal.SIGKILL)
    paused.wait()
    findings = {finding["check"]: finding for finding in data("doctor", status=None)["findings"]}
    assert name in findings["orphans"]["summary"]
    cgplugin("destroy", name)
    assert cgroups_named("cgplugin-run-") == []
