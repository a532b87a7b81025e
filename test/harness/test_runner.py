"""test/run must never take a crash, a skip or silence for a pass."""
import pytest

import suites
from execution import Options, execute
from suites import SetupError, choose, read_suites


@pytest.fixture
def declare(tmp_path, monkeypatch):
    monkeypatch.setattr(suites, "build_folder", lambda release: tmp_path / "build")
    folder = tmp_path / "suite"
    folder.mkdir()

    def write(settings, tests=""):
        (folder / "suites.ini").write_text(settings)
        (folder / "test_it.py").write_text(f"import os, pytest, time\n{tests}\n")
        return read_suites(tmp_path)

    return write


def outcomes(declared, pattern=""):
    results = execute(choose(declared, [], False, [], []), Options({}, pattern, 1, False))
    return [(result.outcome, result.reason) for result in results]


@pytest.mark.parametrize("tests, expected", [
    ("def test_a(): pass", [("passed", "")]),
    ("def test_a(): assert 0", [("failed", "in its call, at test_it.py:2: assert 0")]),
    ("def test_a(): pytest.skip('no GPU')", [("skipped", "no GPU")]),
    ("def test_a(): os._exit(0)", [("failed", "the suite ended in it, with status 0")]),
    ("import missing_module", [("failed", "")]),
    ("", [("failed", "ended with status 5")]),
], ids=["pass", "failure", "skip", "exit", "import error", "no test"])
def test_a_pytest_suite_is_counted_as_what_happened(declare, tests, expected):
    assert outcomes(declare("[s]\npytest = test_it.py", tests)) == expected


@pytest.mark.parametrize("settings, expected", [
    ("command = true", ("passed", "")),
    ("command = false", ("failed", "ended with status 1")),
    ("command = sh -c 'echo no disk; exit 77'", ("skipped", "no disk")),
    ("command = sleep 600\ntimeout = 1", ("failed", "ended with status 124")),
    ("catch2 = true", ("failed", "ran no test")),
], ids=["pass", "failure", "skip", "hang", "silence"])
def test_a_program_is_counted_by_how_it_ends(declare, settings, expected):
    assert outcomes(declare(f"[s]\n{settings}")) == [expected]


def test_a_pattern_runs_only_the_tests_that_match(declare):
    declared = declare("[s]\npytest = test_it.py", "def test_a_b(): pass\ndef test_c(): assert 0")
    assert outcomes(declared, "a b") == [("passed", "")]
    assert outcomes(declared, "nothing") == []


def test_slow_runs_need_all_or_their_name(declare):
    declared = declare("[a]\ncommand = x\nmodes = v2\nall-modes = v1\nall-releases = trixie\n"
                       "kernels = own bullseye\n[b]\ncommand = x\nonly-all = yes")

    def names(*choice):
        return [run.name for run in choose(declared, *choice)]

    assert names([], False, [], []) == ["a/v2"]
    assert names([], True, [], []) == ["a/v2", "a/v1", "a/trixie", "a/v2/bullseye", "b"]
    assert names([], False, [], [], "bullseye") == ["a/v2/bullseye"]
    assert names([], False, ["v2"], []) == ["a/v2"]
    assert names(["b"], False, [], []) == ["b"]
    assert names([], False, ["v1"], []) == ["a/v1"]
    assert names([], False, [], ["trixie"]) == ["a/trixie"]


@pytest.mark.parametrize("settings, place", [("modes = v2\nkernels = forky", "s/v2/forky"),
                                             ("all-releases = arm64", "s/arm64")])
def test_a_suite_for_another_kernel_or_processor_runs_only_there(declare, settings, place):
    declared = declare(f"[s]\ncommand = x\n{settings}")
    assert choose(declared, [], False, [], []) == []
    for choice in ([], True), (["s"], False):
        assert [run.name for run in choose(declared, *choice, [], [])] == [place]


@pytest.mark.parametrize("line", ["mode = v2", "modes = v3", "timeout = soon", "env = 'open",
                                  "kernels = 5.10"])
def test_a_mistake_in_a_suite_is_an_error_that_names_the_file(declare, line):
    with pytest.raises(SetupError, match="suites.ini"):
        declare(f"[s]\ncommand = true\n{line}")
