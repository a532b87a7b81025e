"""ls, show, which, top and metrics."""
import json
import os
import re
import subprocess
import termios

import pytest
from terminal import Terminal
from tool import DEADLINE, LOAD, MIB, MODE, PROGRAM, cgplugin, data, plant, proceed


def test_ls_shows_the_jobs_of_every_layout_to_any_user(roots, start):
    roots += ["/n1_slurmstepd.scope", "/slurm_n1", "/pbs_jobs.service"]
    process = start(LOAD, "input", "anon", "16M", "ready", "pause", user=1001)
    plant("/n1_slurmstepd.scope/system")
    plant("/n1_slurmstepd.scope/job_10/step_0/user/task_0", process.pid)
    plant("/slurm_n1/uid_1000/job_9/step_batch")
    plant("/pbs_jobs.service/jobid/2[1].server")
    plant("/pbs_jobs.service/jobs/3.1/1")
    proceed(process)

    jobs = data("ls", user=1000)["jobs"]
    assert [job["name"] for job in jobs] == ["pbs:2[1].server", "pbs:3.1", "slurm:9", "slurm:10"]
    assert (jobs[3]["user"], jobs[3]["state"], jobs[3]["processes"]) == ("user2", "running", 1)
    assert jobs[3]["stats"]["memory_own_bytes"] >= 15 * MIB
    text = cgplugin("ls", "--depth", "3", user=1000).stdout
    assert "\n      `- task_0 " in text and "\x1b" not in text
    assert cgplugin("which", process.pid, user=1000).stdout == "slurm:10/step_0/user/task_0\n"
    assert data("show", "2[1]")["job"] == "2[1].server"
    assert data("show", "3.server")["cgroup"] == "/pbs_jobs.service/jobs/3.1"
    step = "slurm:10/step_0" + ("/user" if MODE == "v2" else "")
    assert data("show", "10.0")["name"] == step
    assert "no job slurm:10." in cgplugin("freeze", "slurm:10.", status=1).stderr
    cgplugin("freeze", "slurm:10.0")
    states = [job["state"] for job in data("ls")["jobs"]]
    cgplugin("thaw", "slurm:10.0")
    assert states == ["empty", "empty", "empty", "suspended"]
    assert "in no job" in cgplugin("which", 1, status=1).stderr


@pytest.mark.more_on_v1
def test_a_job_named_by_its_sluid_is_known_by_its_number(roots, start, tmp_path):
    roots.append("/slurmstepd.scope")
    (tmp_path / "slurmstepd").symlink_to("/bin/cat")
    stand_in = start("slurmstepd: [41.batch]", executable=tmp_path / "slurmstepd")
    plant("/slurmstepd.scope/sBG5MANW0JX200/step_batch/slurm", stand_in.pid)
    assert data("show", "41")["cgroup"] == "/slurmstepd.scope/sBG5MANW0JX200"
    assert data("show", "sBG5MANW0JX200")["name"] == "slurm:41"


@pytest.mark.more_on_v1
def test_show_describes_the_callers_job_to_its_owner(job, start):
    job("mine", "--memory", "256M", "--cpus", "1", "--cpu-quota", "50%", load="anon 16M")
    cgplugin("create", "mine/step")
    shell = start("sh", "-c", 'read x; "$0" show', PROGRAM, user=1000)
    cgplugin("attach", "mine/step", shell.pid)
    shell.stdin.write("\n")
    shell.stdin.flush()
    text = " ".join(shell.stdout.read().split())
    for fact in ("Job manual:mine user user1", "memory 256 MiB", "cpus 1 ", "50% of a CPU",
                 "% of the limit", "Verdict so far ok"):
        assert fact in text
    assert data("show", "mine/step")["limits"]["memory_max_bytes"] == 256 * MIB
    assert "GPU" not in text and data("show", "mine")["gpu_stats"] is None
    assert "not inside a job" in cgplugin("show", status=1).stderr


@pytest.mark.more_on_v1
def test_top_sets_use_against_the_grant(job):
    job("idle", "--memory", "64M", load="anon 16M")
    job("busy", "--cpu-quota", "30%", load="ready burn 1000")
    lines = cgplugin("top", "--json", "--count", "2", "--interval", "1").stdout.splitlines()
    assert len(lines) == 2
    busy, idle = json.loads(lines[1])["jobs"]
    assert (busy["job"], busy["cpus_granted"]) == ("busy", 0.3)
    assert idle["cpus_used"] < busy["cpus_used"] < 0.6
    assert (busy["cpu_wait"] is None) == (MODE == "v1")
    assert "GPU" not in cgplugin("top", "--count", "1", "--interval", "0.1").stdout


@pytest.mark.more_on_v1
def test_ls_gives_each_group_the_limits_of_its_own_ancestors(job):
    job("large", "--memory", "96M")
    job("small", "--memory", "32M", "--cpus", "1")
    cgplugin("create", "large/a")
    cgplugin("create", "large/b", "--memory", "48M")
    cgplugin("create", "small/a", "--memory", "48M")
    rows = [line.split() for line in cgplugin("ls").stdout.splitlines()[1:]]
    assert [(row[-8], row[-3]) for row in rows] == [
        ("0-1", "96"), ("0-1", "96"), ("0-1", "48"), ("1", "32"), ("1", "32")]


@pytest.mark.more_on_v1
def test_top_follows_limits_processes_and_a_job_of_the_same_name(job, start):
    job("kept", "--memory", "64M")
    cgplugin("create", "again", "--memory", "16M")
    top = start(PROGRAM, "top", "--json", "--interval", "0.3", "--sort", "job")

    def wait_for(*expected):
        for _ in range(100):
            seen = [(each["job"], each["limits"]["memory_max_bytes"], each["processes"])
                    for each in json.loads(top.stdout.readline())["jobs"]]
            if seen == list(expected):
                break
        assert seen == list(expected)

    wait_for(("again", 16 * MIB, 0), ("kept", 64 * MIB, 1))
    cgplugin("destroy", "again")
    job("again", "--memory", "32M")
    cgplugin("limit", "kept", "--memory", "48M")
    cgplugin("attach", "kept", start("sleep", "600").pid)
    wait_for(("again", 32 * MIB, 1), ("kept", 48 * MIB, 2))


@pytest.mark.more_on_v1
def test_top_reopens_nothing(roots, job, start, tmp_path):
    roots += ["/slurmstepd.scope", "/pbs_jobs.service"]
    job("plain", "--memory", "64M")
    plant("/slurmstepd.scope/job_1/step_0/user/task_0", start("sleep", "600", user=1000).pid)
    plant("/pbs_jobs.service/jobid/2.server", start("sleep", "600").pid)
    subprocess.run(["strace", "-o", tmp_path / "trace", "-e", "trace=open,openat,write",
                    "-EASAN_OPTIONS=detect_leaks=0",  # that check needs ptrace for itself
                    PROGRAM, "top", "--count", "3", "--interval", "0.3"],
                   stdout=subprocess.DEVNULL, check=True, timeout=DEADLINE)
    first, _, *later, _ = re.split(r"(?m)^write\(1, .*$", (tmp_path / "trace").read_text())
    opened = re.compile(r'(?m)^open\w*\([^"]*"([^"]*)".* = \d+$')
    assert "memory.stat" in opened.findall(first) and len(later) == 1
    # An open cgroup.procs of v1 would give its last list again.
    assert set(opened.findall(later[0])) == (set() if MODE == "v2" else {"cgroup.procs"})


@pytest.mark.more_on_v1
def test_top_sorts_on_a_key_and_restores_the_terminal(job):
    job("a")
    job("b", load="anon 16M")
    with Terminal(PROGRAM, "top", "--sort", "job") as terminal:
        screen = terminal.expect("by job")
        assert "\x1b[1m" in screen and screen.index("manual:a") < screen.index("manual:b")
        terminal.type("m")
        screen = terminal.expect("by memory")
        assert screen.rindex("manual:b") < screen.rindex("manual:a")
        terminal.type("q")
        terminal.expect("\x1b[?1049l")
        assert terminal.process.wait(DEADLINE) == 0
        assert termios.tcgetattr(terminal.slave)[3] & termios.ECHO


@pytest.mark.more_on_v1
def test_metrics_replace_their_file_and_escape_names(job, tmp_path):
    job('odd"\\name', "--memory", "64M", load="anon 16M")
    file = tmp_path / "jobs.prom"
    file.write_text("old")
    with file.open() as reader:
        cgplugin("metrics", "--output", file, umask=0o077)
        assert reader.read() == "old"
    assert os.listdir(tmp_path) == ["jobs.prom"] and file.stat().st_mode & 0o777 == 0o644
    values = {line.split("{")[0]: float(line.split()[-1])
              for line in file.read_text().splitlines() if 'jobid="odd\\"\\\\name"' in line}
    assert values["cgplugin_job_memory_limit_bytes"] == 64 * MIB
    assert 15 * MIB <= values["cgplugin_job_memory_own_bytes"] <= 20 * MIB
    assert "cgplugin_job_threads_limit" not in values
    assert [name for name in values if "gpu" in name] == []
