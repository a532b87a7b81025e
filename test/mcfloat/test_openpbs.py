"""A real OpenPBS with two moms, in a guest. Both nodes are candidates, and jobs are 4 wide."""
import os
import sys
from pathlib import Path

import pytest
from site_under_test import Site
from waiting import until

sys.path.append(str(Path(__file__).parents[1] / "pbs"))
from pbs_cluster import Cluster, run  # noqa: E402

SLEEP = "exec sleep 3000"
WIDE = ("-q", "mcore", "-l", "select=1:ncpus=4")


@pytest.fixture(scope="module")
def pbs():
    cluster = Cluster(os.environ["CGP_TEST_OPENPBS"], os.environ.get("CGP_TEST_PBS_CACHE"))
    cluster.start(moms=2)
    cluster.qmgr("set node node1,node2 resources_available.ncpus = 4",
                 "set server scheduler_iteration = 10",
                 "create resource mcfloat type=string_array, flag=h",
                 "create queue mcore queue_type=execution, enabled=true, started=true",
                 "set node node1 resources_available.mcfloat = other")
    cluster.schedule_on("mcfloat")
    return cluster


@pytest.fixture
def site(pbs, tmp_path):
    yield Site(tmp_path, scheduler="openpbs", multicore_queues=["mcore"], candidates="node[1-2]",
               job_width=4, maxdrain=1, maxfree=8)
    if jobs := run("qselect").split():
        run("qdel", *jobs)


def labels(pbs):
    return {name: set(node["resources_available"].get("mcfloat", "").split(","))
            for name, node in pbs.nodes().items()}


def running(pbs, node):
    return set(pbs.nodes()[node].get("jobs", []))


def test_a_starving_job_starts_and_the_node_goes_back_when_demand_ends(pbs, site):
    site.run()
    assert labels(pbs) == {"node1": {"other", "sc"}, "node2": {"sc"}}
    pbs.qmgr("set queue workq default_chunk.mcfloat = sc")
    pbs.submit(SLEEP, "-J", "1-30")
    until(lambda: len(running(pbs, "node1") | running(pbs, "node2")) == 8, "the cluster is full")

    # This job may use any node. A whole node's jobs end, and single-core jobs take each slot.
    unpooled = pbs.submit(SLEEP, *WIDE)
    for job in running(pbs, "node1"):
        run("qdel", job)
        until(lambda: len(running(pbs, "node1") - {job}) == 4, "the slot is taken again")
    assert pbs.job(unpooled)["job_state"] == "Q"
    run("qdel", unpooled)

    pbs.qmgr("set queue mcore default_chunk.mcfloat = mc")
    wide = pbs.submit(SLEEP, *WIDE)
    before = running(pbs, "node1"), running(pbs, "node2")
    assert "Adding node1" in site.run()
    site.run()
    assert labels(pbs) == {"node1": {"other", "mc"}, "node2": {"sc"}}
    assert (running(pbs, "node1"), running(pbs, "node2")) == before

    first, *others = running(pbs, "node1")
    run("qdel", first)
    until(lambda: "Draining slots: 1" in site.run(), "the slot stays free")
    run("qdel", *others)
    assert pbs.reaches(wide, "R")["exec_vnode"] == "(node1:ncpus=4)"
    assert site.status()["nodes"][0]["multicore_jobs"] == 1

    run("qdel", wide)
    until(lambda: "Nodes with too few jobs: 1" in site.run(), "the node is empty")
    assert site.pool() == {"node1"}
    assert "Returning node1 (empty slots: 4, running multicore jobs: 0)" in site.run()
    assert labels(pbs) == {"node1": {"other", "sc"}, "node2": {"sc"}}
    until(lambda: len(running(pbs, "node1")) == 4, "single-core jobs use the node again")


def test_subjobs_are_demand_but_held_jobs_and_stopped_queues_are_not(pbs, site):
    pbs.qmgr("set queue mcore default_chunk.mcfloat = mc")
    pbs.submit(SLEEP, "-h", *WIDE)
    assert site.status()["waiting_jobs"] == 0
    array = pbs.submit(SLEEP, "-J", "1-3", *WIDE)
    assert site.status()["waiting_jobs"] == 3
    site.run()
    pbs.reaches(array, "B")
    assert site.status()["waiting_jobs"] == 2
    pbs.qmgr("set queue mcore started = false")
    assert site.status()["waiting_jobs"] == 0


def test_an_unknown_queue_changes_nothing(pbs, site):
    before = labels(pbs)
    site.configure(multicore_queues=["mcore", "typo"])
    log = site.run(status=1)
    assert "Nothing was changed" in log and "Unknown queue" in log
    assert labels(pbs) == before
