"""The keys of cgplugin.json."""
import os
import re

import pytest

from cluster import alive, cgroup_of, job_groups, read, run, sbatch, srun, wait_for
from site_files import ETC, STRICT_OPTIONS, V2

SPARED_PARENT = ["--mem=60", "load", "child", "anon", "200M", "end", "sleep", "60", "say", "spared"]


@pytest.mark.ours_only
@pytest.mark.site(options=STRICT_OPTIONS)
def test_one_oom_kill_ends_the_whole_step(cluster):
    result = srun(*SPARED_PARENT, check=False)
    assert "spared" not in result.stdout and "Out Of Memory" in result.stdout


@pytest.mark.more
@pytest.mark.ours_only
@pytest.mark.needs(before=(25, 5))  # later ones keep no process of their own there
@pytest.mark.site(slurm={"PrologFlags": "Contain"}, options=STRICT_OPTIONS)
def test_an_oom_kill_in_the_extern_step_spares_the_rest_of_it(cluster):
    job = sbatch("exec load ready pause", "--mem=60")
    job.expect("ready")
    procs = next(path for group in job_groups() if "step_extern" in group.parts
                 and (V2 or "memory" in group.parts) and group.name.startswith("task_")
                 and read(path := group / "cgroup.procs"))
    holders = list(map(int, read(procs).split()))
    # As an adopted login would.
    assert run("load", "put", procs, "0", "anon", "200M", check=False).returncode == -9
    assert srun("load", "say", "later").stdout.endswith("later\n") and all(map(alive, holders))


@pytest.mark.more
@pytest.mark.needs(since=(24, 11))
def test_one_oom_kill_ends_the_whole_step_at_the_users_request(cluster):
    result = srun("--oom-kill-step", *SPARED_PARENT, check=False)
    assert "spared" not in result.stdout and "Out Of Memory" in result.stdout


@pytest.mark.ours_only
@pytest.mark.site(options=STRICT_OPTIONS)
def test_a_job_at_its_limit_of_processes_is_told_so_and_can_be_cancelled(cluster):
    job = sbatch("exec load forks 100 pause")
    assert job.expect(r"forks: (\d+)") == ["19"]
    run("scancel", job.id)
    wait_for(lambda: not job_groups(), "the job to go")
    assert f"step {job.id}.batch: pids_limit:" in job.output


@pytest.mark.more
@pytest.mark.ours_only
@pytest.mark.site(options={"pids_max": 200})
def test_the_steps_of_a_job_share_its_limit_of_processes(cluster):
    job = sbatch("srun -n1 --exact --mem=200 load forks 190 pause & "
                 "exec load await $SLURM_JOB_ID.go forks 190 pause", "-n2", "--mem=500")
    assert job.expect(r"forks: (\d+)") == ["190"]
    job.go()
    forks = int(job.expect(r"forks: (\d+)", 2)[1])
    group = next(group for group in job_groups() if (group / "pids.max").exists()
                 and read(group / "pids.max") == f"{200 + 128}\n")
    # A slurmstepd's threads come and go.
    assert forks < 190 and 320 <= int(read(group / "pids.current")) <= 328


@pytest.mark.more
@pytest.mark.ours_only
@pytest.mark.needs(v2=True)
@pytest.mark.site(cgroup={"AllowedRAMSpace": "150"}, options={"soft_limit": "high"})
def test_the_soft_limit_throttles_on_request_and_the_job_is_told(cluster):
    job = sbatch("exec load pid anon 85M pause", "--mem=60")
    user = cgroup_of(job.pids()[0]).parent
    assert int(read(user / "memory.high")) == 60 << 20
    tool = os.environ["CGP_BUILD_DIR"] + "/bin/cgplugin"
    wait_for(lambda: "memory_starved" in run(tool, "ls").stdout, "the verdict")
    run("scancel", job.id)
    wait_for(lambda: not job_groups(), "the job to go")
    assert f"step {job.id}.batch: memory_starved:" in job.output


@pytest.mark.more
@pytest.mark.ours_only
@pytest.mark.needs(v2=True)
@pytest.mark.site(cgroup={"AllowedRAMSpace": "150"})
def test_the_soft_limit_only_protects_by_default(cluster):
    user = cgroup_of(sbatch("exec load anon 75M pid pause", "--mem=60").pids()[0]).parent
    assert "\nhigh 0\n" in read(user.parent.parent / "memory.events")
    assert int(read(user / "memory.low")) == 60 << 20


@pytest.mark.more
@pytest.mark.ours_only
@pytest.mark.needs(v2=True)
@pytest.mark.site(options={"delegate": True})
def test_a_delegated_job_makes_groups_but_neither_escapes_nor_stays(cluster):
    job = sbatch("""own=/sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup); cd $own
        mkdir pilot pilot/deep frozen && echo $$ >pilot/deep/cgroup.procs
        load put cgroup.subtree_control +memory put pilot/memory.max 1G
        load put memory.max max put ../memory.max max put ../task_special/cgroup.procs 0
        load child anon 200M end open /dev/fakegpu0 r
        load put frozen/cgroup.procs 0 pid pause &
        until grep -q 'populated 1' frozen/cgroup.events; do sleep 0.1; done
        echo 1 >frozen/cgroup.freeze; chmod 0 frozen pilot""", "--mem=100")
    job.wait()
    assert re.findall(r"put: (\w+)", job.output)[:5] == ["ok", "ok", "EACCES", "EACCES", "EACCES"]
    assert "child: signal 9\nopen: EPERM" in job.output
    wait_for(lambda: not job_groups(), "the job to go")


@pytest.mark.more
@pytest.mark.ours_only
def test_a_job_makes_no_groups_by_default(cluster):
    job = sbatch("load pid await $SLURM_JOB_ID.go")
    result = run("load", "mkdir", cgroup_of(job.pids()[0]) / "mine", user=1000).stdout
    assert result == "mkdir: EACCES\n"


@pytest.mark.more
@pytest.mark.ours_only
def test_changed_options_take_effect_at_a_reconfigure(cluster):
    cluster.site = None
    (ETC / "cgplugin.json").write_text('{"pids_max": 5}' if V2 else '{"pids_max": "5",}')
    assert "forks: 10" in srun("load", "forks", "10").stdout
    run("scontrol", "reconfigure")
    wait_for(lambda: "forks: 4" in srun("load", "forks", "10").stdout, "the new limit")


@pytest.mark.ours_only
@pytest.mark.more_on_v1
@pytest.mark.site(options=STRICT_OPTIONS)
def test_a_bad_file_neither_ends_slurmd_nor_loosens_a_limit(cluster):
    cluster.site = None
    (ETC / "cgplugin.json").write_text('{\n"max_rss": "own",\n"pids_max": "many"\n}\n')
    run("scontrol", "reconfigure")
    wait_for(lambda: '/etc/slurm/cgplugin.json:3: pids_max is "many"' in cluster.log(), "the error")
    assert "forks: 19\n" in srun("load", "forks", "30").stdout
    (ETC / "cgplugin.json").write_text('{"max_rss": "own" "pids_max": 10}')
    cluster.start_slurmd("restart")
    assert "forks: 9\n" in srun("load", "forks", "30").stdout


@pytest.mark.more
@pytest.mark.ours_only
def test_a_first_start_needs_limits_that_can_be_read_but_no_record_file(cluster):
    cluster.stop()
    (ETC / "cgplugin.json").write_text('{"pids_max": "many"}')
    run("systemctl", "start", "slurmd")
    wait_for(lambda: run("systemctl", "is-failed", "slurmd", check=False).returncode == 0,
             "slurmd to stop")
    assert re.search('cgplugin.json:1: pids_max is "many".* no earlier options', cluster.log())
    (ETC / "cgplugin.json").write_text('{"max_rss": 1, "pids_max": 5, "record_file": "/no/steps"}')
    cluster.start_slurmd("start")
    cluster.resume_nodes()
    assert "forks: 4\n" in srun("load", "forks", "10").stdout
    assert "/no/steps: No such file" in cluster.log()
