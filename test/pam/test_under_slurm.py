"""ssh into the jobs of a real Slurm. Scenarios named "elsewhere" need another configuration."""
import json
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from cluster import CGROUPS, Cluster, alive, read, run, sbatch, wait_for
from logins import ACCOUNT, SESSION, SSH
from site_files import RELEASE, V2, Site

CGPLUGIN = shutil.which("cgplugin")
CONTAIN = {"PrologFlags": "Contain"}
GPUS = "open /dev/fakegpu0 r open /dev/fakegpu1 r"
FACTS = 'echo "job $SLURM_JOB_ID [$SLURM_JOB_GPUS] [$CUDA_VISIBLE_DEVICES] [$LEAK]"'


@pytest.fixture(scope="module")
def daemons():
    cluster = Cluster()
    # Each login would wait for the user's service manager to start.
    run("systemctl", "mask", "user@.service")
    yield cluster
    cluster.stop()
    run("systemctl", "stop", "slurmctld")


@pytest.fixture
def cluster(daemons, request):
    daemons.use(getattr(request, "param", Site(slurm=CONTAIN)))
    yield daemons
    assert daemons.settle() == [] or not daemons.ours


def running_job(script=":", *options):
    job = sbatch(f"echo ready; {script}; exec load pause", "--gres=gpu:1", "--mem=100",
                 "--export=ALL,LEAK=yes", *options)
    job.expect("ready")
    return job


def two_jobs(script=":"):
    """Both wait for Job.go before they run the script."""
    return [running_job(f"load await $SLURM_JOB_ID.go; {script}") for _ in range(2)]


def check_confined(sshd, job, gpu, step):
    """Returns a process that the login leaves behind."""
    text = sshd.run("user1", f"{FACTS}; echo session $XDG_SESSION_ID; cat /proc/self/oom_score_adj;"
                    f"load widen {GPUS} child anon 300M end;"
                    "load daemon pid pause >pid 2>&1 </dev/null").stdout
    assert f"job {job.id} [{gpu}] [0] []\n" in text
    assert re.search(r"^session \w+\n0\ncpus: \d\n", text, re.M), text
    assert re.findall(r"open: (\w+)", text) == (["ok", "EPERM"], ["EPERM", "ok"])[gpu]
    assert "child: signal 9" in text
    pid = int(wait_for(lambda: read(Path("/home/user1/pid")), "the pid").split()[1])
    cgroups = read(Path(f"/proc/{pid}/cgroup"))
    assert f"/step_{step}" in cgroups and not re.search(r"ssh\.service|user\.slice", cgroups)
    return pid


def doctor_on_pam():
    report = json.loads(run(CGPLUGIN, "doctor", "--json", check=False).stdout)
    return next(finding for finding in report["findings"] if finding["check"] == "pam")


def check_ends_with(job, pid):
    run("scancel", job.id)
    wait_for(lambda: not alive(pid), "the login's process to end")


def test_a_login_joins_the_newest_job_or_its_own_and_ends_with_it(cluster, sshd):
    older, newer = two_jobs(f"{SSH} node1 '{FACTS}'")
    pid = check_confined(sshd, newer, 1, "extern")
    # The choice of a job is the same on v1, and each login is slow.
    if V2:
        assert sshd.refusal("user2") == "you have no job on this node"
        older.go()
        assert older.expect(r"^job .*") == [f"job {older.id} [0] [0] []"]
        assert f"joins slurm:{older.id}: the scheduler traces the connection" in sshd.log()
    check_ends_with(newer, pid)

    # With only a session rule, and that ahead of pam_systemd.
    sshd.stack(before=[SESSION])
    pid = check_confined(sshd, older, 0, "extern")
    run("scontrol", "suspend", older.id)
    wait_for(lambda: "suspended" in run(CGPLUGIN, "ls").stdout, "the suspension")
    assert sshd.refusal("user1").startswith(f"your job {older.id} is suspended")
    check_ends_with(older, pid)


@pytest.mark.skipif(not V2, reason="it touches no cgroup, and runs on v2")
def test_a_wrong_argument_keeps_out_all_but_root_and_the_exempt(sshd):
    sshd.stack(after=[f"{rule} exempt=none-such,user2 typo" for rule in (ACCOUNT, SESSION)])
    assert 'cannot use the argument "typo"' in sshd.refusal("user1")
    for user in "root", "user2":
        assert "user.slice" in sshd.run(user, "cat /proc/self/cgroup").stdout


def test_a_session_that_cannot_get_back_into_its_job_does_not_start(cluster, server):
    job = running_job()
    Path("/etc/pam.d/cgplugin-test").write_text(SESSION + "\n")
    with subprocess.Popen([sys.executable, Path(__file__).with_name("fork_after_the_end.py"),
                           "cgplugin-test", "user1"], text=True, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as login:
        assert login.stdout.readline() == "open\n"
        for top in [CGROUPS] if V2 else CGROUPS.iterdir():
            with suppress(FileNotFoundError):
                (top / "cgroup.procs").write_text(str(login.pid))
        run("scancel", job.id)
        wait_for(cluster.jobs_are_gone, "the job's end")
        assert login.communicate("\n")[0] == "1\n"


@pytest.mark.parametrize("cluster", [Site(ours=False, slurm=CONTAIN)], indirect=True)
def test_elsewhere_the_stock_plugin_confines_logins_too(cluster, sshd):
    _, newer = two_jobs()
    check_ends_with(newer, check_confined(sshd, newer, 1, "extern"))


def test_elsewhere_an_allocation_without_a_process_is_its_owners_alone(cluster, sshd):
    text = run("salloc", "--no-shell", "--gres=gpu:1", user=1000).stdout
    job = re.search(r"allocation (\d+)", text)[1]
    text = wait_for(lambda: (text := sshd.run("user1", f"{FACTS}; load {GPUS}").stdout).count(
        "open:") and text, "a login")
    assert f"job {job} " in text and "open: ok\nopen: EPERM" in text
    assert sshd.refusal("user2") == "you have no job on this node"


def test_elsewhere_a_login_by_password_on_a_terminal_is_confined(cluster, sshd, tmp_path):
    """sshd then runs the account stack in a process of its own."""
    subprocess.run("chpasswd", input=b"user1:secret\n", check=True)
    (tmp_path / "ask").write_text("#!/bin/sh\necho secret\n")
    (tmp_path / "ask").chmod(0o700)
    Path("/etc/ssh/sshd_config.d/test.conf").write_text("KbdInteractiveAuthentication yes\n")
    run("systemctl", "restart", "ssh")
    sshd.stack(before=[ACCOUNT, SESSION])
    job = running_job()
    text = run("env", f"SSH_ASKPASS={tmp_path}/ask", "SSH_ASKPASS_REQUIRE=force", "ssh", "-tt",
               "-oStrictHostKeyChecking=no", "-oPreferredAuthentications=keyboard-interactive",
               "user1@node1", f"{FACTS}; load {GPUS}").stdout
    assert f"job {job.id} [0] [0] []\nopen: ok\nopen: EPERM" in text


def test_elsewhere_an_optional_pam_slurm_adopt_comes_first(cluster, sshd):
    sshd.stack(after=["account required pam_slurm_adopt.so"])
    assert doctor_on_pam()["status"] == ("failure" if RELEASE < (26, 5) else "warning")
    sshd.stack(after=["account optional pam_slurm_adopt.so", ACCOUNT, SESSION])
    assert "Set RemoveIPC=no" in doctor_on_pam()["advice"]
    with open("/etc/systemd/logind.conf", "a") as settings:
        settings.write("RemoveIPC=no\n")
    run("systemctl", "restart", "systemd-logind")
    assert doctor_on_pam()["status"] == "ok"
    older, newer = two_jobs(f"{SSH} node1 '{FACTS}'")
    check_confined(sshd, newer, 1, "extern")
    older.go()
    assert older.expect(r"^job .*") == [f"job {older.id} [0] [0] []"]
    assert f"joins slurm:{older.id}: an earlier module chose it" in sshd.log()


@pytest.mark.parametrize("cluster", [Site(), Site(ours=False)], ids=["ours", "stock"],
                         indirect=True)
def test_elsewhere_a_job_without_an_extern_step_takes_the_login_in_another(cluster, sshd):
    job = running_job()
    check_ends_with(job, check_confined(sshd, job, 0, "batch"))
    job.wait()
    with subprocess.Popen(["srun", "--gres=gpu:1", "load", "ready", "pause"], user=1000, group=1000,
                          cwd="/tmp", env={"PATH": "/usr/local/bin:/usr/bin"}, text=True,
                          stdout=subprocess.PIPE) as srun:
        assert srun.stdout.readline() == "ready\n"
        text = sshd.run("user1", f"{FACTS}; load {GPUS}; cat /proc/self/cgroup").stdout
        run("scancel", job.id + 1)
    assert f"job {job.id + 1} [] [0] []\nopen: ok\nopen: EPERM" in text and "/step_0" in text
