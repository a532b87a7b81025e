"""NUMA vnodes and a second mom. They come last, since the server keeps both."""
import json

import pytest

import pbs_kernel as kernel
from pbs_cluster import WORK, run
from pbs_site import size_in_bytes
from pbs_tables import MB, NUMA, NUMA_JOBS
from waiting import until


@pytest.mark.parametrize("name", NUMA_JOBS)
def test_jobs_on_numa_vnodes_get_the_limits_of_the_table(site, name):
    config, rows = NUMA_JOBS[name]
    site.configure(config)
    for row in rows:
        job, pid, _ = site.start_job(row.select, "", "-l", "place=group=host")
        kernel.check_row(row, pid, job, config)


@pytest.fixture
def two_hosts(site):
    site.start(moms=2)
    site.install()
    site.configure(NUMA)
    return site


def test_a_job_over_two_moms_is_confined_and_accounted_on_both(two_hosts):
    job, output, _ = two_hosts.run_job(
        "ncpus=1:mem=200mb:vnode=node1[0]+ncpus=2:mem=60mb:vnode=node2[1]",
        f"pbsdsh -s -- {kernel.LOCAL}/bin/load widen child anon 100M end")
    assert output.splitlines() == ["cpus: 0", "child: exit 0", "cpus: 4,6", "child: signal 9"]
    used = job["resources_used"]
    assert 155 * MB < size_in_bytes(used["mem"]) < 200 * MB
    diagnosis = json.loads(used["diag_messages"].strip("'"))
    assert list(diagnosis) == ["node2"]
    assert diagnosis["node2"].startswith("Cgroup memsw limit exceeded")


def test_releasing_a_vnode_shrinks_the_job_on_its_sister(two_hosts):
    note = WORK / next(two_hosts.names)
    job = two_hosts.start_job(
        "ncpus=1:vnode=node1[0]+ncpus=1:mem=100mb:vnode=node2[0]+ncpus=1:mem=150mb:vnode=node2[1]",
        f"pbsdsh -n 1 -- /bin/sh -c 'exec {kernel.LOCAL}/bin/load pid pause >{note}' &")[0]
    pid = int(until(lambda: note.exists() and note.read_text(), "the task runs").split()[1])
    assert kernel.status(pid, "Cpus_allowed_list") == "0,4"
    until(lambda: two_hosts.job(job)["substate"] == 42, "the server knows that the job runs")
    run("pbs_release_nodes", "-j", job, "node2[1]")
    until(lambda: kernel.memory_limits(kernel.group_of(pid))[0] == 100 * MB, "memory has shrunk")
    assert kernel.status(pid, "Cpus_allowed_list") == "0"
    two_hosts.drain()
    assert not kernel.is_alive(pid)
