"""The ways in which sites set Slurm up."""
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from cluster import WORK, alive, cgroup_of, is_confined, read, roots, run, sbatch, srun, wait_for
from site_files import NO_CGROUPS, RELEASE

pytestmark = pytest.mark.more
NO_BUS = "InaccessiblePaths=/run/dbus -/run/systemd/private"
STEPD = Path("/usr/local/bin/start-slurmstepd")


@pytest.mark.site(slurm=NO_CGROUPS | {"ProctrackType": "proctrack/cgroup"})
def test_tracking_alone_ends_a_detached_child(cluster):
    job = sbatch("load daemon pid pause; load await $SLURM_JOB_ID.go")
    child = job.pids()[0]
    job.go()
    wait_for(lambda: not alive(child) and cluster.jobs_are_gone(), "the child to end")


@pytest.mark.site(slurm=NO_CGROUPS | {"TaskPlugin": "task/cgroup"})
def test_the_task_plugin_alone_confines(cluster):
    assert is_confined()
    assert "Out Of Memory" in srun("--mem=60", "load", "anon", "200M", check=False).stdout


@pytest.mark.site(slurm=NO_CGROUPS | {"JobAcctGatherType": "jobacct_gather/cgroup"})
def test_the_gatherer_alone_accounts(cluster):
    job = sbatch("exec load anon 100M ready pause")
    job.expect("ready")
    assert 100 << 20 <= int(job.sstat("batch", "MaxRSS")[0]) < 110 << 20


@pytest.mark.site(slurm={"TaskPlugin": "task/affinity,task/cgroup"})
def test_binding_by_the_affinity_plugin_survives(cluster):
    output = srun("-n2", "--cpu-bind=cores", "grep", "Cpus_allowed_list", "/proc/self/status")
    assert len(set(re.findall(r"list:\t(\d)$", output.stdout, re.M))) == 2


@pytest.mark.needs(v2=True)
@pytest.mark.site(cgroup={"IgnoreSystemd": "yes"}, unit=NO_BUS)
def test_jobs_are_confined_without_systemd(cluster):
    assert is_confined()
    assert "slurmstepd.scope" not in run("systemctl", "--type=scope").stdout


@pytest.mark.ours_only
@pytest.mark.needs(v2=True)
@pytest.mark.site(cgroup={"IgnoreSystemdOnFailure": "yes"}, unit=NO_BUS)
def test_jobs_are_confined_when_systemd_does_not_answer(cluster):
    assert is_confined()
    assert "without systemd" in cluster.log()


@pytest.mark.ours_only
@pytest.mark.needs(v2=True)
def test_the_next_step_restores_a_scope_that_was_stopped(cluster):
    run("systemctl", "stop", "node1_slurmstepd.scope")
    assert is_confined()
    assert "node1_slurmstepd.scope" in run("systemctl", "--type=scope").stdout


@pytest.mark.needs(since=(25, 11))
@pytest.mark.site(cgroup={"CgroupSlice": "batch.slice", "EnableControllers": "yes",
                          "EnableExtraControllers": "io,pids"})
@pytest.mark.ours_only
def test_jobs_live_in_the_given_slice_with_the_extra_controllers(cluster):
    group = cgroup_of(sbatch("exec load pid pause").pids()[0])
    assert group.parts[4] == "batch.slice" and roots()[0] in group.parents
    assert (group / "io.stat").exists() and (group / "pids.current").exists()


@pytest.mark.needs(since=(25, 11))
@pytest.mark.site(slurm={"PrologFlags": "Contain", "NamespaceType": "namespace/linux"})
def test_a_step_in_a_user_namespace_loads_its_filter_with_a_token(cluster):
    probe = "load open /dev/fakegpu0 r open /dev/fakegpu1 r"
    job = sbatch(f"readlink /proc/self/ns/user; {probe}; srun --gres=none {probe}", "--gres=gpu:1")
    assert job.wait() == "COMPLETED", job.output
    assert re.findall(r"open: (\w+)", job.output) == ["ok", "EPERM", "EPERM", "EPERM"]
    assert os.readlink("/proc/self/ns/user") not in job.output


@pytest.mark.needs(since=(26, 5))
@pytest.mark.site(slurm={"PrologFlags": "Contain", "NamespaceType": "namespace/linux"},
                  namespaces="  disable_bpf_token: true\n")
def test_without_tokens_a_step_in_a_user_namespace_keeps_to_its_jobs_gpus(cluster):
    job = sbatch("srun load open /dev/fakegpu0 r open /dev/fakegpu1 r", "--gres=gpu:1")
    assert job.wait() == "COMPLETED", job.output
    assert job.output == "open: ok\nopen: EPERM\n"


@pytest.fixture
def enter_user_namespace():
    """Once it is called, new slurmstepds start in a user namespace, as under namespace/linux."""
    def start_slurmstepd_with(prefix):
        STEPD.write_text(f'#!/bin/sh\nexec {prefix} /usr/sbin/slurmstepd "$@"\n')
        STEPD.chmod(0o755)

    start_slurmstepd_with("")
    with subprocess.Popen(["unshare", "--user", "sh", "-c", "echo; read end"],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        for name in "uid_map", "gid_map":
            Path(f"/proc/{holder.pid}/{name}").write_text("0 0 4294967295")
        yield lambda: start_slurmstepd_with(f"nsenter --user --target={holder.pid}")


@pytest.mark.ours_only
@pytest.mark.needs(v2=True)
@pytest.mark.site(cgroup={"ConstrainDevices": "no"},
                  unit=f"Environment='SLURMD_OPTIONS=-d {STEPD}'")
def test_a_step_that_may_not_use_bpf_and_gets_no_device_rules_works(enter_user_namespace, cluster):
    """What disable_bpf_token comes to for the plugin, on any release."""
    job = sbatch("load ready await $SLURM_JOB_ID.go; srun --mem=60 load anon 200M; srun sh -c "
                 "'readlink /proc/self/ns/user; exec load widen anon 40M pid pause'", "--mem=200")
    job.expect("ready")
    enter_user_namespace()
    job.go()
    job.pids()
    assert re.search(r"^user:\[\d+\]\ncpus: \d\n", job.output, re.M)
    assert os.readlink("/proc/self/ns/user") not in job.output
    assert re.findall(r"cgplugin: (.{0,30}?): A process", job.output) == [
        f"step {job.id}.0: oom_limit"] and job.output.count("cgplugin") == 1
    assert 40 << 20 <= int(job.sstat("1", "MaxRSS")[0]) < 50 << 20


@pytest.mark.ours_only
@pytest.mark.needs(v2=True)
def test_a_stray_v1_mount_does_not_turn_the_host_into_v1(cluster):
    run("mount", "-m", "-tcgroup", "-onet_cls", "none", "/mnt/stray")
    try:
        assert is_confined()
        assert "slurmstepd.scope/" in srun("grep", "^0::", "/proc/self/cgroup").stdout
    finally:
        run("umount", "/mnt/stray")


@pytest.mark.ours_only
@pytest.mark.needs(v2=True)
@pytest.mark.site(cgroup={"CgroupMountpoint": "/mnt/cgroups"})
def test_cgroups_may_be_mounted_elsewhere(second_mount, cluster):
    assert is_confined()


@pytest.fixture
def second_mount():
    run("mount", "-m", "--bind", "/sys/fs/cgroup", "/mnt/cgroups")
    yield
    run("umount", "-l", "/mnt/cgroups")


@pytest.mark.needs(v1=True, before=(23, 11))
@pytest.mark.site(cgroup={"ConstrainKmemSpace": "yes", "AllowedKmemSpace": str(40 << 20)})
def test_a_kernel_memory_limit_lets_jobs_run(cluster):
    # Linux 6.1 takes the limit and ignores it.
    assert is_confined()


@pytest.mark.ours_only
@pytest.mark.needs(v1=True, before=(23, 11))
@pytest.mark.site(cgroup={"CgroupAutomount": "yes"})
def test_a_missing_v1_tree_is_mounted_on_request(cluster):
    site = cluster.site
    cluster.stop()
    run("umount", "/sys/fs/cgroup/freezer")
    cluster.use(site)
    assert "/step_0" in srun("grep", "freezer", "/proc/self/cgroup").stdout


@pytest.fixture
def sshd():
    """Logs user1 in through a real sshd whose PAM stack adopts."""
    home = Path("/home/user1/.ssh")
    if not home.exists():
        home.mkdir()
        run("ssh-keygen", "-qted25519", "-N", "", "-f", WORK / "key")
        shutil.copy(WORK / "key.pub", home / "authorized_keys")
        Path("/etc/pam.d/sshd").write_text("auth required pam_permit.so\n"
                                           "account required pam_slurm_adopt.so\n"
                                           "session required pam_permit.so\n")
    run("systemctl", "start", "ssh")
    return lambda command: run("ssh", "-i", WORK / "key", "-oStrictHostKeyChecking=no",
                               "-oBatchMode=yes", "user1@localhost", command, check=False)


def running_job():
    job = sbatch("exec load ready pause", "--gres=gpu:1")
    job.expect("ready")
    return job


@pytest.mark.site(slurm={"PrologFlags": "Contain"})
def test_a_login_is_adopted_confined_and_ended_with_the_job(cluster, sshd):
    assert sshd("true").returncode != 0
    job = running_job()
    output = sshd("load widen open /dev/fakegpu0 r open /dev/fakegpu1 r;"
                  "load daemon pid pause >pid 2>&1 </dev/null").stdout
    assert re.search(r"cpus: \d\nopen: ok\nopen: EPERM", output)
    adopted = int(wait_for(lambda: read(Path("/home/user1/pid")), "the pid").split()[1])
    assert "step_extern" in cgroup_of(adopted).parts
    run("scancel", job.id)
    wait_for(lambda: not alive(adopted), "the adopted process to end")


@pytest.mark.site(slurm={"PrologFlags": "Contain"})
def test_pam_refuses_a_user_with_two_jobs_under_a_name_that_it_does_not_know(cluster, sshd):
    running_job(), running_job()
    assert (sshd("true").returncode != 0) == (cluster.ours and RELEASE < (26, 5))


@pytest.mark.ours_only
@pytest.mark.site(slurm={"PrologFlags": "Contain"}, stock_names=True)
def test_a_user_with_two_jobs_is_adopted_under_the_stock_names(cluster, sshd):
    running_job(), running_job()
    assert "step_extern" in sshd("cat /proc/self/cgroup").stdout
    assert "cgplugin: version" in cluster.log()
