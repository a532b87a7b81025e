"""`cgplugin run` stands in for its command."""
import signal

import pytest
from terminal import Terminal
from tool import (CGROUPS, DEADLINE, LOAD, MODE, PROGRAM, cgplugin, cgroups_named, data,
                  process_state)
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


@pytest.fixture
def paused(start):
    process = start(PROGRAM, "run", "-q", "--", LOAD, "pid", "pause")
    process.child = int(process.stdout.readline().split()[1])
    return process


def test_a_signal_ends_the_command_and_the_group_is_removed(paused):
    paused.terminate()
    assert paused.wait(DEADLINE) == 128 + signal.SIGTERM
    assert cgroups_named("cgplugin-run-") == []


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


def test_ctrl_c_reaches_a_command_that_left_the_process_group():
    with Terminal(PROGRAM, "run", "--", "setsid", LOAD, "ready", "pause") as terminal:
        terminal.expect("ready")
        terminal.type("\x03")
        assert terminal.process.wait(DEADLINE) == 128 + signal.SIGINT


def test_a_hangup_reaches_the_command():
    with Terminal(PROGRAM, "run", "--", LOAD, "ready", "pause") as terminal:
        terminal.expect("ready")
        terminal.hang_up()
        assert terminal.process.wait(DEADLINE) == 128 + signal.SIGHUP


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
    assert process.wait(DEADLINE) == 137
    assert cgroups_named("cgplugin-run-") == []


def test_the_job_of_a_killed_run_is_found_and_can_be_destroyed(paused):
    name = f"run:{paused.pid}"
    assert cgplugin("which", paused.child).stdout == name + "\n"
    paused.kill()
    paused.wait()
    findings = {finding["check"]: finding for finding in data("doctor", status=None)["findings"]}
    assert name in findings["orphans"]["summary"]
    cgplugin("destroy", name)
    assert cgroups_named("cgplugin-run-") == []
