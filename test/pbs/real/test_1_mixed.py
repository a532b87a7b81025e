"""Many jobs of different fates, while mom restarts under them."""
import mixed_jobs
import pbs_kernel as kernel
from pbs_cluster import WORK, run, until
from pbs_tables import MEMSW


def test_mixed_jobs_get_their_verdict_and_leave_the_host_clean(site):
    site.configure(MEMSW)
    select = f"select=ncpus=1:mem={mixed_jobs.MEMORY_MIB}mb"
    for kinds in mixed_jobs.rounds():
        witness, pid, _ = site.start_job("ncpus=1")
        site.stop_mom("node1")
        site.start_mom("node1", "-p")
        batch = {site.submit(kind.script.format(note="$PBS_JOBID.note"), "-l", select): kind
                 for kind in kinds}
        for job, kind in batch.items():
            if kind.cancelled:
                until((WORK / f"{job}.note").exists, f"{job} runs")
                run("qdel", job)
            killed = kind.verdict == "oom"
            # A signal counts from 256 if mom sees it, and from 128 if the job's shell does.
            assert site.finished(job)["Exit_status"] % 128 == (15 if kind.cancelled else 9 * killed)
            assert ("Cgroup memsw limit exceeded" in site.output(job, "e")) == killed, kind
        assert kernel.is_alive(pid) and kernel.group_of(pid).endswith(witness)
        site.drain()
        assert not any(map(kernel.groups_named, [witness, *batch]))
    assert run("pgrep", "-xr", "RSD", "load", check=False) == ""
    assert site.state("node1") == {"free"}
