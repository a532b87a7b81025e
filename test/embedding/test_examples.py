"""The examples, built against an installed library and run in a guest."""
import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from waiting import until

EXAMPLES = Path(os.environ["CGP_SOURCE_DIR"], "examples")
WORK = Path(os.environ["CGP_BUILD_DIR"], "embedding")
LIBRARY = next(WORK.glob("prefix/**/libcgplugin.so.1"))
WITH_LIBRARY = ["env", f"LD_LIBRARY_PATH={LIBRARY.parent}"]
CGPLUGIN = WORK / "prefix/bin/cgplugin"
SCHEDULER = WORK / "cmake/scheduler"
MIB = 1 << 20


def fill(size):
    return ["dd", "if=/dev/zero", "of=/dev/null", f"bs={size}", "count=1", "status=none"]


def run(*argv, stdin=""):
    done = subprocess.run(argv, input=stdin, capture_output=True, text=True, timeout=300)
    print(done.stdout, done.stderr)
    return done


def groups():
    """Without the units, which come and go as systemd pleases."""
    return {path for path, _, _ in os.walk("/sys/fs/cgroup")
            if not path.endswith((".scope", ".service", ".slice", ".socket", ".mount"))}


@pytest.fixture(autouse=True)
def leaves_no_group_behind():
    before = groups()
    yield
    # A scope's leaf goes with the scope, a moment after its last process.
    until(lambda: groups() <= before, "the removal of the new groups", timeout=60, pause=0.05)


@pytest.mark.parametrize("confine", [[WORK / "cmake/confine"],
                                     [*WITH_LIBRARY, WORK / "pkg-config/confine"]],
                         ids=["find_package", "pkg-config"])
def test_confine_lets_a_small_job_finish_and_kills_a_large_one(confine):
    small = run(*confine, "64M", *fill("32M"))
    assert (small.returncode, small.stdout.split(":")[0]) == (0, "ok")
    assert 32 * MIB <= int(re.search(r"peak: (\d+)", small.stdout)[1]) <= 64 * MIB
    large = run(*confine, "64M", *fill("256M"))
    assert (large.returncode, large.stdout.split(":")[0]) == (137, "oom_limit")


def test_confine_runs_nothing_under_a_bad_limit():
    done = run(WORK / "cmake/confine", "plenty", "echo", "ran")
    assert (done.returncode, done.stdout) == (125, "")
    assert "plenty" in done.stderr


def test_the_scheduler_places_queues_and_judges_the_sample_jobs():
    done = run(SCHEDULER, stdin=(EXAMPLES / "embedding/jobs.txt").read_text())
    text = done.stdout
    assert done.returncode == 0
    assert re.search(r"fits: ended with status 0, .* verdict ok\.", text)
    assert "greedy: a process was killed" in text
    assert re.search(r"greedy: ended with status 137, .* verdict oom_limit\.", text)
    assert text.index("wide: started") > max(text.index("fits: ended"), text.index("greedy: ended"))
    assert "wide sees 2 CPUs" in text


def test_the_scheduler_gives_each_job_cpus_of_its_own():
    job = "1 64M grep Cpus_allowed_list /proc/self/status\n"
    done = run(SCHEDULER, stdin=f"\ufeff# As a Windows editor saves it\r\na {job}b {job}")
    assert sorted(re.findall(r"Cpus_allowed_list:\s*(\S+)", done.stdout)) == ["0", "1"]


def test_the_scheduler_refuses_a_job_that_can_never_fit_and_runs_the_next():
    done = run(SCHEDULER, stdin="huge 999 64M echo wrong\nnext 1 64M echo right\n")
    assert done.returncode == 1
    assert done.stderr.startswith("huge: ")
    assert "right" in done.stdout and "wrong" not in done.stdout


def test_the_scheduler_starts_nothing_if_a_line_is_bad():
    done = run(SCHEDULER, stdin="a 1 64M echo ran\nb one 64M true\n")
    assert (done.returncode, done.stdout) == (2, "")
    assert "line 2" in done.stderr


def test_the_scheduler_ends_its_jobs_when_it_is_told_to_stop():
    with subprocess.Popen([SCHEDULER], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          text=True) as scheduler:
        scheduler.stdin.write("long 1 64M sleep 600 & sleep 600\n")
        scheduler.stdin.close()
        assert "long: started" in scheduler.stdout.readline()
        scheduler.send_signal(signal.SIGTERM)
        # The end of the pipe shows that no process of the job is left.
        assert "long: ended with status 137" in scheduler.stdout.read()


def test_the_dlopen_client_sees_the_limits_of_the_job_that_it_runs_in():
    client = WORK / "cmake/dlopen_client"
    assert "libcgplugin" not in run("ldd", client).stdout
    done = run(CGPLUGIN, "run", "--memory", "96M", "--pids", "17", "--", *WITH_LIBRARY, client)
    assert f"memory_max_bytes = {96 * MIB}\npids_max = 17\n" in done.stdout


def test_the_ctypes_client_confines_and_accounts():
    client = [*WITH_LIBRARY, EXAMPLES / "embedding/ctypes_client.py"]
    report = json.loads(run(*client, "64M", *fill("256M")).stdout)
    assert (report["status"], report["verdict"]) == (-signal.SIGKILL, "oom_limit")
    assert report["stats"]["oom_kills"] == 1
    assert "plenty" in run(*client, "plenty", "true").stderr


def test_installed_programs_find_the_library_of_their_own_prefix():
    found = {}
    for path in WORK.glob("prefix/**/*"):
        if path.is_file() and path.read_bytes().startswith(b"\x7fELF"):
            loaded = run("ldd", path).stdout
            if match := re.search(r"libcgplugin\.so\.1 => (.*?)( \(0x|\n)", loaded):
                found[path] = Path(match[1]).resolve()
    assert CGPLUGIN in found
    assert found == dict.fromkeys(found, LIBRARY.resolve())


def test_the_quickstart_shows_a_job_that_fits_and_one_that_is_killed():
    done = run(EXAMPLES / "quickstart", CGPLUGIN)
    assert done.returncode == 0
    assert re.findall(r"Exit status (\d+)", done.stdout) == ["0", "137"]


def test_the_quickstart_explains_itself_to_a_user_without_a_cgroup():
    done = run("setpriv", "--reuid=user1", "--regid=user1", "--clear-groups",
               EXAMPLES / "quickstart", CGPLUGIN)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("cgplugin")
    assert "To get one" in done.stderr
