"""Many jobs of different fates, while slurmd restarts under them."""
import json

import pytest

import mixed_jobs
from cluster import WORK, alive, job_groups, read, run, sbatch, wait_for
from site_files import RECORDS, STRICT_OPTIONS


def submit(kind):
    return sbatch(kind.script.format(note="$SLURM_JOB_ID.note"), f"--mem={mixed_jobs.MEMORY_MIB}")


def restart_slurmd(cluster, late_hog):
    """Under whatever runs. The hog is killed while there is no slurmd."""
    # slurmctld requeues a job whose launch finds no slurmd, so that none is started just then.
    run("scontrol", "update", "PartitionName=all", "State=DOWN")
    wait_for(lambda: all((WORK / f"{job}.out").exists()
                         for job in run("squeue", "-htR", "-o%i").stdout.split()), "the launches")
    run("systemctl", "stop", "slurmd")
    late_hog.go("note")
    pid = late_hog.pids()[0]
    wait_for(lambda: not alive(pid), "the hog's death")
    cluster.start_slurmd("start")
    run("scontrol", "update", "PartitionName=all", "State=UP")


@pytest.mark.ours_only
@pytest.mark.site(options=STRICT_OPTIONS)
def test_mixed_jobs_get_their_state_and_verdict_and_leave_the_node_clean(cluster):
    jobs = {}
    for kinds in mixed_jobs.rounds():
        witness = sbatch("exec load ready await $SLURM_JOB_ID.go")
        late_hog = submit(mixed_jobs.LATE_HOG)
        witness.expect("ready")
        late_hog.expect("ready")
        batch = {submit(kind): kind for kind in kinds} | {late_hog: mixed_jobs.LATE_HOG}
        for number, (job, kind) in enumerate(batch.items()):
            if number == len(kinds) // 2:
                restart_slurmd(cluster, late_hog)
            if kind.cancelled:
                wait_for((WORK / f"{job.id}.note").exists, f"job {job.id} to run")
                run("scancel", job.id)
            state = "OUT_OF_MEMORY" if kind.verdict == "oom" else "COMPLETED"
            assert job.wait() == ("CANCELLED" if kind.cancelled else state), kind
        witness.go()
        assert witness.wait() == "COMPLETED"
        jobs |= batch

    wait_for(lambda: not job_groups(), "the groups to go")
    assert run("pgrep", "-xr", "RSD", "load", check=False).stdout == ""
    verdicts = {record["job_id"]: (record["verdict"], record["verdict_sentence"])
                for record in map(json.loads, read(RECORDS).splitlines())}
    for job, kind in jobs.items():
        verdict, sentence = verdicts[job.id]
        assert verdict == ("oom_limit" if kind.verdict == "oom" else kind.verdict), kind
        assert ("--mem" in sentence) == (kind.verdict == "oom") and "enclosing" not in sentence
