"""What `mcfloat run` does when the scheduler, the state or another run gets in its way."""
import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
from waiting import until


def start_and_await_hang(torque):
    process = subprocess.Popen(torque.command("-l", torque.log))
    until((torque.bin / "hung").exists, "the command hangs")
    return process


def hung_command_has_ended(torque):
    try:
        stat = Path(f"/proc/{int((torque.bin / 'hung').read_text())}/stat").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return True
    return stat.rpartition(") ")[2].startswith("Z")


@pytest.mark.parametrize("program, fault, message", [
    *[(program, fault, message) for program in ("pbsnodes", "qstat") for fault, message in [
        ("refuse", "Connection refused"), ("crash", "killed by signal 9"), ("empty", "cut short"),
        ("cut in a line", "cut short"), ("cut after a line", "cut short"),
        ("garbage", "unreadable")]],
    ("pbsnodes", "cut after a node", "does not list the candidates td[02-06]"),
    ("pbsnodes", "endless", "limit of 200 MiB")])
def test_a_bad_answer_changes_nothing_and_the_error_says_so(torque, program, fault, message):
    torque.dedicate("td01")
    torque.run()
    before = torque.properties(), torque.state.read_bytes()
    torque.change("faults", **{program: fault})
    errors = torque.run("-l", torque.log, status=1)
    assert "ERROR Nothing was changed" in errors and message in errors
    assert errors in torque.log.read_text()
    assert "Dedicated WN" not in torque.log.read_text()
    assert (torque.properties(), torque.state.read_bytes()) == before


def test_a_command_that_hangs_is_killed_at_the_timeout(torque):
    torque.configure(command_timeout_seconds=3)
    torque.change("faults", pbsnodes="hang")
    assert "Nothing was changed: `pbsnodes -a` did not answer within 3 s" in torque.run(status=1)
    if (torque.bin / "hung").exists():
        until(lambda: hung_command_has_ended(torque), "the command has ended", timeout=60)


def test_a_missing_command_names_the_setting(torque):
    (torque.bin / "qstat").unlink()
    assert "check command_directory" in torque.run(status=1)


def test_a_missing_candidate_is_an_error_unless_allowed(torque):
    torque.configure(candidates=["td[01-08]"])
    assert "td[07-08]" in torque.run(status=1)
    torque.configure(allow_missing_candidates=True)
    assert "Candidate nodes: 6." in torque.run()
    torque.configure(candidates=["td[1-6]"])
    assert "spell them as it does" in torque.run(status=1)


def test_a_second_run_leaves_while_the_first_holds_the_lock(torque):
    torque.change("faults", pbsnodes="hang")
    first = start_and_await_hang(torque)
    try:
        torque.change("faults", pbsnodes=None)
        torque.change("queued", atlas=1)
        assert "another run holds" in torque.run("-l", torque.log, status=75)
        assert torque.log.read_text().count("Starting script") == 1
        assert not torque.labelled("mc")
    finally:
        first.kill()
        first.wait()
    until(lambda: hung_command_has_ended(torque), "the command has died with its run", timeout=60)
    torque.run()
    assert torque.labelled("mc") == {"td01"}


@pytest.mark.parametrize("direction, demand_afterwards, labels", [
    ("in", 1, ["el9", "mc"]), ("in", 0, ["el9", "sc"]), ("out", 0, ["el9", "sc"])])
def test_a_run_killed_halfway_is_mended_by_the_next(torque, direction, demand_afterwards, labels):
    if direction == "in":
        torque.change("queued", atlas=1)
    else:
        torque.dedicate("td01")
        torque.run()
    torque.change("faults", qmgr="hang afterwards")
    process = start_and_await_hang(torque)
    process.kill()
    process.wait()
    assert sorted(torque.properties()["td01"]) == ["el9", "mc", "sc"]
    torque.change("faults", qmgr=None)
    torque.change("queued", atlas=demand_afterwards)
    torque.run()
    assert torque.properties()["td01"] == labels


@pytest.mark.parametrize("fault, message", [("refuse", "refused"), ("ignore", "did not move")])
def test_a_move_that_fails_is_not_recorded_as_a_complete_run(torque, fault, message):
    torque.change("queued", atlas=1)
    torque.change("faults", qmgr=fault)
    assert message in torque.run(status=1)
    assert "no run has completed" in torque.call("check", status=1).stdout


DAMAGE = {
    "lost": lambda site: site.state.unlink(),
    "empty": lambda site: site.state.write_text(""),
    "truncated": lambda site: site.state.write_text(site.state.read_text()[:70]),
    "stale": lambda site: site.age_state(1801),
    "from the future": lambda site: site.age_state(-3600),
    "of another version": lambda site: site.state.write_text(
        json.dumps({**json.loads(site.state.read_text()), "version": 2})),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_without_good_state_the_pool_grows_but_does_not_shrink(torque, damage):
    torque.dedicate("td01")
    torque.run()
    DAMAGE[damage](torque)
    torque.change("queued", atlas=3)
    assert "WARNING No shrinking in this run" in torque.run()
    assert torque.labelled("mc") == {"td01", "td02"}
    torque.run()
    assert torque.labelled("mc") == {"td02"}


def test_no_node_moves_if_the_state_cannot_be_written(torque):
    torque.state.mkdir(parents=True)
    torque.change("queued", atlas=1)
    assert "Nothing was changed: cannot replace" in torque.run(status=1)
    assert not torque.labelled("mc")


def test_a_full_log_disk_is_reported_and_stops_nothing(torque):
    torque.change("queued", atlas=1)
    assert "No space left on device" in torque.run("-l", "/dev/full")
    assert torque.labelled("mc") == {"td01"}


def test_a_bad_configuration_reaches_the_log(torque):
    torque.configure(maxdrain="many")
    torque.run("-l", torque.log, status=1)
    assert f'{torque.config}:11: maxdrain is "many"' in torque.log.read_text()


def test_an_odd_inheritance_does_no_harm(torque):
    def prepare():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        os.umask(0o077)
        os.close(0)
        os.close(1)
    torque.run(preexec_fn=prepare)
    assert torque.state.parent.stat().st_mode & 0o777 == 0o755
    assert torque.state.stat().st_mode & 0o777 == 0o644
