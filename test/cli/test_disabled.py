"""A kernel that was booted with cgroup_disable=memory."""
import json

import pytest
from tool import LOAD, cgplugin, data

pytestmark = pytest.mark.usefixtures("guest")


def test_a_memory_limit_is_refused_and_the_command_does_not_run():
    done = cgplugin("run", "--memory", "64M", "--", LOAD, "say", "ran", status=125)
    assert "memory" in done.stderr and done.stdout == ""


def test_other_limits_hold_and_the_report_claims_nothing_about_memory(tmp_path):
    path = tmp_path / "report.json"
    done = cgplugin("run", "--cpus", "0", "--report", path, "--", LOAD, "widen")
    report = json.loads(path.read_text())
    assert done.stdout == "cpus: 0\n"
    assert report["stats"]["memory_peak_bytes"] is None and report["stats"]["oom_kills"] is None
    assert (report["verdict"], report["verdict_certain"]) == ("ok", False)


def test_the_doctor_names_the_controller():
    findings = {found["check"]: found for found in data("doctor", status=1)["findings"]}
    assert findings["controllers"]["status"] == "failure"
    assert "memory" in findings["controllers"]["summary"]
