"""Many jobs of different fates, while mom restarts under them."""
import mixed_jobs
import pbs_kernel as kernel
from pbs_cluster import WORK, run
from pbs_tables import MEMSW
from waiting import until


def submit(site, kind):
    script = "exec >$PBS_JOBID.said; " + kind.script.format(note="$PBS_JOBID.note")
    return site.submit(script, "-l", f"select=ncpus=1:mem={mixed_jobs.MEMORY_MIB}mb")


def said(job):
    path = WORK / f"{job}.said"
    return path.read_text() if path.exists() else ""


def restart_mom(site, witness, late_hog):
    """The jobs that were running. The hog is killed while there is no mom."""
    # PBS requeues a job whose launch finds no mom, and never ends one whose epilogue was running.
    site.qmgr("set server scheduling=false")
    until(lambda: all(job in (witness, late_hog) or (WORK / f"{job}.note").exists()
                      for job in run("qselect", "-sRE").split()), "no job starts or ends")
    running = run("qselect", "-sR").split()
    site.stop_mom("node1")
    (WORK / f"{late_hog}.note").touch()
    until(lambda: not kernel.is_alive(int(said(late_hog).split()[1])), "the hog is dead")
    site.start_mom("node1", "-p")
    site.qmgr("set server scheduling=true")
    return running


def test_mixed_jobs_get_their_verdict_and_leave_the_host_clean(site):
    site.configure(MEMSW)
    for kinds in mixed_jobs.rounds():
        witness, pid, _ = site.start_job("ncpus=1")
        late_hog = submit(site, mixed_jobs.LATE_HOG)
        until(lambda: "ready" in said(late_hog), "the hog is ready")
        batch = {submit(site, kind): kind for kind in kinds} | {late_hog: mixed_jobs.LATE_HOG}
        adopted = []
        for number, (job, kind) in enumerate(batch.items()):
            if number == len(kinds) // 2:
                adopted = restart_mom(site, witness, late_hog)
            if kind.cancelled:
                until((WORK / f"{job}.note").exists, f"{job} runs")
                run("qdel", job)
            killed = kind.verdict == "oom"
            # A signal counts from 256 if mom sees it, and from 128 if the job's shell does. A new
            # mom is not the parent of the jobs that it finds, and never learns their status.
            status = site.finished(job)["Exit_status"] % 128
            assert job in adopted or status == (15 if kind.cancelled else 9 * killed), kind
            assert ("Cgroup memsw limit exceeded" in site.output(job, "e")) == killed, kind
        assert kernel.is_alive(pid) and kernel.group_of(pid).endswith(witness)
        site.drain()
        assert not any(map(kernel.groups_named, [witness, *batch]))
    assert run("pgrep", "-xr", "RSD", "load", check=False) == ""
    assert site.state("node1") == {"free"}
