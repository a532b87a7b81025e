"""Records replay/events.jsonl from two real moms. In a guest like that of the suite pbs-real:

    python3 test/pbs/real/record.py >"$CGP_TEST_OUTPUT/events.jsonl"
"""
import json
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))
from pbs_cluster import run  # noqa: E402
from pbs_site import Site  # noqa: E402
from pbs_tables import MEMSW, NUMA  # noqa: E402
from waiting import until  # noqa: E402

LOG = Path("/var/tmp/events.jsonl")
JOB_EVENTS = "begin launch attach resize postsuspend preresume epilogue end abort".split()


def events(name=None):
    records = [json.loads(line) for line in LOG.read_text().splitlines()]
    return [record for record in records if name in (None, record["name"])]


def main():
    site = Site().start(moms=2)
    site.install()
    LOG.write_text("")
    names = ["exechost_startup", "exechost_periodic"] + [f"execjob_{name}" for name in JOB_EVENTS]
    site.add_hook("recorder", Path(__file__).with_name("recorder.py").read_text(),
                  f'event="{",".join(names)}",order=1,freq=15')
    site.configure(MEMSW)

    job = site.start_job("2:ncpus=1:mem=100mb", "pbsdsh -n 1 true\n"
                         "setsid -w pbs_attach -j $PBS_JOBID /bin/true", "-l", "place=pack",
                         "-l", "walltime=00:10:00")[0]
    for signal, state in ("suspend", "S"), ("resume", "R"):
        run("qsig", "-s", signal, job)
        site.reaches(job, state)
    until(lambda: any(event["job_list"] for event in events("EXECHOST_PERIODIC")), "periodic")
    site.drain()
    site.finished(site.submit("true", "-J", "1-2", "-j", "oe", "-l", "select=ncpus=1:host=node1"))

    job = site.start_job("ncpus=1:mem=50mb:vmem=50mb:host=node1", "", "-l",
                         "cput=60,file=500kb")[0]
    run("qsig", "-s", "suspend", job)
    site.reaches(job, "S")
    site.drain()

    site.add_hook("veto", "import pbs\npbs.event().reject('no')\n",
                  "event=execjob_launch,order=200")
    site.finished(site.submit("true", "-l", "select=ncpus=1:host=node1"))
    site.delete_hook("veto")

    site.configure(NUMA)
    job = site.start_job("ncpus=1:mem=100mb:vnode=node1[0]+ncpus=1:mem=100mb:vnode=node2[0]+"
                         "ncpus=1:mem=100mb:vnode=node2[1]")[0]
    until(lambda: site.job(job)["substate"] == 42, "the server knows that the job runs")
    run("pbs_release_nodes", "-j", job, "node2[1]")
    until(lambda: events("EXECJOB_RESIZE"), "the sister has resized the job")
    site.drain()
    site.delete_hook("recorder")

    busy = [event for event in events("EXECHOST_PERIODIC") if event["job_list"]][:1]
    for event in events():
        if event["name"] != "EXECHOST_PERIODIC" or event in busy:
            print(json.dumps(event, sort_keys=True))


main()
