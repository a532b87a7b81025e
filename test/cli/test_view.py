"""ls, show, which, top and metrics."""
import json
import os
import shutil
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
    job("mine", "--memory", "64M", "--cpus", "1", "--cpu-quota", "50%", load="anon 16M")
    cgplugin("create", "mine/step")
    shell = start("sh", "-c", 'read x; "$0" show', PROGRAM, user=1000)
    cgplugin("attach", "mine/step", shell.pid)
    shell.stdin.write("\n")
    shell.stdin.flush()
    text = " ".join(shell.stdout.read().split())
    for fact in ("Job manual:mine user user1", "memory 64 MiB", "cpus 1 ", "50% of a CPU",
                 "% of the limit", "Verdict so far ok"):
        assert fact in text
    assert data("show", "mine/step")["limits"]["memory_max_bytes"] == 64 * MIB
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


@pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is not installed")
@pytest.mark.more
def test_promtool_accepts_the_metrics(job):
    job('odd"\\name', "--memory", "64M", "--pids", "9")
    job("plain")
    subprocess.run(["promtool", "check", "metrics"], input=cgplugin("metrics").stdout, text=True,
                   check=True)
