"""`mcfloat simulate`, from the command line."""
import json
import subprocess
from xml.etree import ElementTree

import pytest

SMALL = ["--candidates", "12x16", "--others", "8x8", "--days", 6, "--period", 6]


def simulate(*arguments, status=0):
    result = subprocess.run(["mcfloat", "simulate", *map(str, arguments)], capture_output=True,
                            text=True)
    assert result.returncode == status, result.stderr
    return result.stdout + result.stderr


def test_on_the_default_farm_little_idles_and_no_multicore_job_starves():
    report = json.loads(simulate("--days", 28, "--json"))
    assert (report["nodes"], report["slots"], report["candidates"]) == (325, 4400, 152)
    results = report["strategies"]
    assert results["no_pool"]["multicore"]["never_started"] > 1000
    for variant in ("nikhef", "pic"):
        jobs = results[variant]["multicore"]
        assert 0 < results[variant]["draining_idle_percent"] < 2
        assert jobs["never_started"] == 0 and jobs["max_wait_seconds"] < 86400
        assert jobs["mean_wait_seconds"] < results["static_pool"]["multicore"]["mean_wait_seconds"]


def test_a_seed_names_one_result():
    def results(seed):
        return json.loads(simulate(*SMALL, "--seed", seed, "--json"))["strategies"]
    assert results(5) == results(5) != results(6)


def test_the_policy_comes_from_the_configuration(tmp_path):
    (tmp_path / "policy.json").write_text('{"MAXDRAIN": 0, "MAXFREE": 50}')
    report = json.loads(simulate(*SMALL, "-c", tmp_path / "policy.json", "--json"))
    assert report["strategies"]["nikhef"]["moves"] == 0


def test_the_chart_has_a_line_per_strategy_in_each_panel(tmp_path):
    assert "Idle through draining" in simulate(*SMALL, "--svg", tmp_path / "chart.svg")
    root = ElementTree.parse(tmp_path / "chart.svg").getroot()
    lines = root.findall("{*}polyline")
    assert len(lines) == 16
    for point in " ".join(line.get("points") for line in lines).split():
        x, y = map(float, point.split(","))
        assert 0 < x < float(root.get("width")) and 0 < y < float(root.get("height"))


@pytest.mark.parametrize("encoding, newline", [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_a_trace_is_replayed(tmp_path, encoding, newline):
    rest = " -1" * 13
    trace = tmp_path / "trace.swf"
    trace.write_text(f"; Version: 2.2\n1 0 0 1000 1{rest}\n2 10 0 2000 8{rest}\n",
                     encoding=encoding, newline=newline)
    report = json.loads(simulate("--swf", trace, "--candidates", "1x8", "--json"))
    assert report["strategies"]["no_pool"]["multicore"]["mean_wait_seconds"] == 990


@pytest.mark.parametrize("arguments, status, message", [
    (["--candidates", "16"], 1, "write 130x16"),
    (["--candidates", "4x4"], 1, "no candidate has the 8 slots"),
    (["--candidates", "999999x8"], 1, "at most 200000 nodes"),
    (["--days", 3000], 1, "fewer days or nodes"),
    (["--static-nodes", 153], 1, "152 candidates"),
    (["--swf", "/dev/null"], 1, "has no job"),
    (["--swf", "/dev/null", "--seed", 2], 2, "excludes")])
def test_bad_arguments_name_the_cause(arguments, status, message):
    assert message in simulate(*arguments, status=status)
