"""`mcfloat run` and `mcfloat status`, against the stand-in for Torque."""
import re
import shutil
import subprocess
from pathlib import Path

import pytest

SITE_FILES = Path(__file__).parents[2] / "adapters/mcfloat/site"


def test_demand_in_any_queue_dedicates_the_nodes_nearest_to_room(torque):
    torque.change("queued", cms=50)
    torque.change("td03", jobs=[1] * 12)
    torque.change("td05", jobs=[1] * 10)
    torque.change("other", jobs=[])
    torque.change("td06", jobs=[], state="offline")
    expected = {**torque.properties(), "td03": ["el9", "mc"], "td05": ["el9", "mc"]}
    torque.run()
    assert torque.properties() == expected
    assert "Limit to growth: MAXDRAIN is 2" in torque.run("run")
    assert torque.properties() == expected


def test_held_jobs_are_no_demand(torque):
    assert "Multicore jobs waiting: 0" in torque.run()
    assert not torque.labelled("mc")


def test_the_first_run_labels_the_candidates_and_no_other_node(torque):
    for name in torque.properties():
        torque.change(name, properties=[])
    torque.run()
    assert torque.labelled("sc") == set(torque.properties()) - {"other"}


def test_the_log_has_the_lines_and_fields_that_sites_read(torque):
    torque.dedicate("td01", jobs=[8])
    torque.dedicate("td02", jobs=[8, 1, 1, 1])
    torque.dedicate("td03", jobs=[8, 8])
    torque.change("td06", state="down,offline")
    torque.run()
    assert torque.run("-l", torque.log) == ""
    lines = torque.log.read_text().splitlines()
    assert all(re.match(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d,\d{3} INFO ", line) for line in lines)
    assert [line.split(" ", 3)[3] for line in lines[:7]] == [
        "Starting script...", "Candidate nodes: 5. Total slots: 80", "Draining nodes: 2",
        "Draining slots: 13", "Dedicated WN: 3", "Nodes underpopulated: 1",
        "Nodes with too few jobs: 1"]
    assert [line.split()[5] for line in lines[4:6]] == ["3", "1"]
    assert "Returning td01 (empty slots: 8, running multicore jobs: 1)" in lines[-1]


def test_the_log_level_is_read_in_any_case_before_or_after_the_command(torque):
    assert "DEBUG Running `pbsnodes -a`" in torque.run("-L", "debug", "run")
    assert torque.run("run", "-L", "Warning") == ""
    assert "LOUD" in torque.run("-L", "LOUD", status=2)


@pytest.mark.parametrize("arguments", [["--dry-run"], ["run", "--dry-run"], ["-n", "run"]])
def test_a_dry_run_logs_its_moves_and_changes_nothing(torque, arguments):
    torque.change("queued", atlas=1)
    assert "Would add td01" in torque.run(*arguments)
    assert not torque.labelled("mc")
    assert not torque.state.parent.exists()


def test_nikhef_returns_half_at_each_run(torque):
    torque.dedicate("td01", "td02", "td03", "td04", "td05")
    sizes = []
    for _ in range(5):
        torque.run()
        sizes.append(len(torque.labelled("mc")))
    assert sizes == [5, 3, 2, 1, 0]
    assert set(map(tuple, torque.properties().values())) == {("el9", "sc")}


def test_pic_keeps_a_small_pool_until_demand_has_long_ended(torque):
    torque.configure(shrink={"variant": "PIC", "idle_seconds": 1000})
    torque.dedicate("td01", "td02")
    torque.run()
    torque.run()
    assert torque.labelled("mc") == {"td01", "td02"}
    torque.age_state(1000)
    assert "no multicore job has waited" in torque.run()
    assert not torque.labelled("mc")


def test_limits_that_let_no_node_join_are_a_warning(torque):
    torque.configure(candidates="td01", maxfree=8)
    torque.change("td01", jobs=[])
    torque.change("queued", atlas=5)
    assert "no node can join the empty pool: MAXFREE is 8" in torque.run("-L", "WARNING")


def test_status_shows_the_pool_and_the_next_moves_and_changes_nothing(torque):
    torque.dedicate("td02", jobs=[8, 1, 1])
    torque.change("queued", atlas=3)
    text = torque.call("status").stdout
    assert re.search(r"^td02 +16 +6 +2 +1 +draining$", text, re.MULTILINE)
    assert "add td01: multicore jobs wait" in text
    status = torque.status()
    assert (status["dedicated"], status["waiting_jobs"], status["last_run_time"]) == (1, 3, None)
    assert [(move["node"], move["to"]) for move in status["moves"]] == [("td01", "multicore")]
    assert torque.labelled("mc") == {"td02"}


@pytest.mark.parametrize("scheduler", ["slurm", "openpbs", "torque"])
def test_the_sample_configurations_are_valid(scheduler):
    result = subprocess.run(["env", "PATH=/nonexistent", shutil.which("mcfloat"), "--dry-run",
                             "-c", SITE_FILES / f"{scheduler}.json"],
                            capture_output=True, text=True)
    assert "could not be started from PATH" in result.stderr
