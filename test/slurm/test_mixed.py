"""Many jobs of different fates, while slurmd restarts under them."""
import json

import pytest

import mixed_jobs
from cluster import WORK, job_groups, read, run, sbatch, wait_for
from site_files import RECORDS, STRICT_OPTIONS


@pytest.mark.ours_only
@pytest.mark.site(options=STRICT_OPTIONS)
def test_mixed_jobs_get_their_state_and_verdict_and_leave_the_node_clean(cluster):
    jobs = {}
    for kinds in mixed_jobs.rounds():
        # slurmctld requeues a job whose launch finds no slurmd, so that none is started just then.
        witness = sbatch("exec load ready await $SLURM_JOB_ID.go")
        witness.expect("ready")
        cluster.start_slurmd("restart")
        batch = {sbatch(kind.script.format(note="$SLURM_JOB_ID.note"),
                        f"--mem={mixed_jobs.MEMORY_MIB}"): kind for kind in kinds}
        for job, kind in batch.items():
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
    verdicts = {record["job_id"]: record["verdict"]
                for record in map(json.loads, read(RECORDS).splitlines())}
    for job, kind in jobs.items():
        assert verdicts[job.id].startswith(kind.verdict), kind
