"""`cgplugin doctor` on a healthy node, and on one with faults put in."""
import glob
import os
import resource
import shutil
import subprocess
from pathlib import Path

import pytest
from tool import CGROUPS, LOAD, MODE, PROGRAM, cgplugin, cgroups_named, data, plant

pytestmark = pytest.mark.usefixtures("guest")

CONFINING = "ConstrainCores=yes\nConstrainRAMSpace=yes\nConstrainDevices=yes\n"


def findings(status=0, conf="/nonexistent/slurm.conf", **options):
    report = data("doctor", status=status, env={**os.environ, "SLURM_CONF": str(conf)}, **options)
    assert report["fit"] == (status == 0)
    for finding in report["findings"]:
        assert finding["advice"] or finding["status"] in ("ok", "skipped")
    return {finding["check"]: f"{finding['status']}: {finding['summary']} {finding['advice']}"
            for finding in report["findings"]}


def test_a_healthy_node_passes_and_the_trial_leaves_nothing():
    found = findings()
    assert MODE in found["hierarchy"]
    for check in ("controllers", "delegation", "swap", "devices", "memlock", "real_time",
                  "dying_cgroups", "orphans"):
        assert found[check].startswith("ok: "), found[check]
    assert cgroups_named("cgplugin-doctor") == []


def test_a_node_whose_cgroups_are_read_only_fails():
    script = 'for m in $(findmnt -rno TARGET -t cgroup,cgroup2); do ' \
             'mount -o remount,bind,ro "$m"; done; exec "$0" doctor'
    done = subprocess.run(["unshare", "-m", "sh", "-c", script, PROGRAM], capture_output=True,
                          text=True)
    assert done.returncode == 1
    assert "failure  delegation" in done.stdout and "cannot confine" in done.stdout


def test_a_device_policy_that_cannot_be_set_fails():
    done = subprocess.run(["setpriv", "--bounding-set=-sys_admin,-bpf,-net_admin", PROGRAM,
                           "doctor"], capture_output=True, text=True)
    assert done.returncode == 1
    assert "failure  devices" in done.stdout


@pytest.mark.skipif(MODE != "v2", reason="only v2 hands controllers down")
def test_a_root_without_the_memory_controller_fails(roots):
    roots.append("/bare")
    (CGROUPS / "bare/inner").mkdir(parents=True)
    text = cgplugin("doctor", "--root", "/bare/inner", status=1).stdout
    assert "/bare/inner is not given memory" in text


@pytest.mark.skipif(MODE != "v2", reason="only v2 hands controllers down")
def test_a_controller_that_the_host_has_and_the_root_lacks_is_named(roots):
    roots.append("/partial")
    plant("/partial/inner")
    for level in (CGROUPS, CGROUPS / "partial"):
        (level / "cgroup.subtree_control").write_text("+cpu +pids")
    text = cgplugin("doctor", "--root", "/partial/inner").stdout
    assert "warning  delegation" in text and "/partial/inner is not given io\n" in text


@pytest.mark.more_on_v1
def test_leftovers_and_awkward_neighbours_are_named(roots, start, tmp_path):
    roots += ["/slurmstepd.scope", "/pbs_jobs.service"]
    plant("/slurmstepd.scope/job_7", start(LOAD, "pause").pid)
    plant("/pbs_jobs.service/jobid/8.server")
    plant("/pbs_jobs.service/jobid/9.server", start(LOAD, "pause").pid)
    (tmp_path / "pbs_mom").symlink_to(LOAD)
    daemon = start(tmp_path / "pbs_mom", "pause")
    resource.prlimit(daemon.pid, resource.RLIMIT_MEMLOCK, (65536, 65536))
    os.sched_setscheduler(daemon.pid, os.SCHED_FIFO, os.sched_param(1))
    sshd = Path("/etc/pam.d/sshd")
    before = sshd.read_text()
    sshd.write_text(before + "account required pam_slurm_adopt.so\n")
    try:
        found = findings()
    finally:
        sshd.write_text(before)
    assert "warning: pbs:8.server (no process), slurm:7 (no slurmstepd)" in found["orphans"]
    assert "9.server" not in found["orphans"]
    assert found["memlock"].startswith("warning: pbs_mom can lock only 64 KiB")
    assert f"pbs_mom ({daemon.pid})" in found["real_time"]
    assert found["pam"].startswith("warning") and "/etc/pam.d/common-session:" in found["pam"]


@pytest.mark.skipif(tuple(map(int, os.uname().release.split(".")[:2])) >= (7, 1),
                    reason="this kernel hands a removed cgroup's pages over to its parent")
def test_cgroups_pinned_by_shared_memory_are_counted_as_dying():
    def dying():
        return int(findings()["dying_cgroups"].split()[1])
    tree = CGROUPS if MODE == "v2" else CGROUPS / "memory"
    script = 'for n in $(seq 20); do mkdir "$0/d$n"; echo $$ > "$0/d$n/cgroup.procs"; ' \
             'echo > /dev/shm/d$n; echo $$ > "$0/cgroup.procs"; rmdir "$0/d$n"; done'
    subprocess.run(["sh", "-ec", script, tree], check=True)
    assert dying() >= 20
    for file in glob.glob("/dev/shm/d*"):
        os.unlink(file)


@pytest.mark.more
def test_the_slurm_plugin_must_exist_and_match_slurmd(tmp_path):
    conf = tmp_path / "slurm.conf"
    conf.write_text(f"PluginDir={tmp_path}\nTaskPlugin=task/affinity,task/cgroup\n")
    (tmp_path / "cgroup.conf").write_text("CgroupPlugin=cgroup/cgplugin\n" + CONFINING)
    assert "slurmd cannot start" in findings(1, conf)["slurm_plugin"]

    # Any of Slurm's own plugins carries slurmd's version.
    plugin = tmp_path / "cgroup_cgplugin.so"
    shutil.copy(glob.glob("/usr/lib/*/slurm-wlm/cgroup_v2.so")[0], plugin)
    found = findings(0, conf)
    assert found["slurm_plugin"].startswith("ok") and found["slurm_settings"].startswith("ok")

    version = subprocess.check_output(["slurmd", "-V"], text=True).split()[1]
    major, minor, micro = map(int, version.split("."))
    plugin.write_bytes(plugin.read_bytes().replace(bytes([micro, minor, major, 0]),
                                                   bytes([micro + 1, minor, major, 0])))
    assert f"for Slurm {major}.{minor:02}.{micro + 1} and slurmd is {version}" in \
        findings(1, conf)["slurm_plugin"]


@pytest.mark.more_on_v1
def test_a_slurm_that_asks_for_no_limits_fails(tmp_path):
    (tmp_path / "slurm.conf").write_text("TaskPlugin=task/affinity\n")
    assert "TaskPlugin=task/cgroup" in findings(1, tmp_path / "slurm.conf")["slurm_settings"]
