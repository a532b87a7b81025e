"""NUMA vnodes and a second mom. They come last, since the server keeps both."""
import json
import shlex
from pathlib import Path

import pytest

import pbs_kernel as kernel
from pbs_cluster import HOMES, WORK, run
from pbs_site import SHOW_GROUP, size_in_bytes
from pbs_tables import MB, NUMA, NUMA_JOBS, SHIPPED, changed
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


def test_a_sister_confines_and_freezes_tasks_under_small_limits(two_hosts):
    note = WORK / next(two_hosts.names)
    task = f"{{ ulimit -t; {SHOW_GROUP}; {kernel.LOCAL}/bin/load pid pause; }} >{note}"
    job = two_hosts.start_job(
        "ncpus=1:vnode=node1[0]+ncpus=1:mem=50mb:vmem=50mb:vnode=node2[0]",
        f"pbsdsh -n 1 -- /bin/sh -c {shlex.quote(task)} &", "-l", "cput=60,file=500kb")[0]
    until(lambda: note.exists() and "pid" in note.read_text(), "the task runs")
    limit, group, _, pid = note.read_text().split()
    assert (limit, group) == ("60", f"jobid/{job}")
    until(lambda: two_hosts.job(job)["substate"] == 42, "the server knows that the job runs")
    run("qsig", "-s", "suspend", job)
    until(lambda: kernel.is_frozen(pid), "the task is frozen")
    two_hosts.drain()
    until(lambda: not kernel.is_alive(pid), "the task has ended")


def test_a_job_that_a_sister_cannot_run_gets_a_user_hold_and_the_cause(two_hosts):
    job = two_hosts.submit("true", "-l",
                           "select=ncpus=1:vnode=node1[0]+ncpus=1:vmem=100mb:vnode=node2[0]")
    two_hosts.reaches(job, "H")
    until(lambda: not list(HOMES["node1"].glob(f"mom_priv/jobs/{job}*")), "the primary is done")
    held = two_hosts.job(job)
    assert held["Hold_Types"] == "u"
    assert held["Variable_List"]["PBS_HOLD_REASON"].startswith("node2: vmem of 100 MiB")


def test_a_host_that_the_server_knows_by_its_domain_name_has_one_vnode(two_hosts):
    site, name = two_hosts, "node2.example.org"
    site.stop_mom("node2")
    site.qmgr("delete node node2[0]", "delete node node2[1]", "delete node node2")
    hosts = Path("/etc/hosts")
    hosts.write_text(hosts.read_text().replace(" node2\n", f" {name} node2\n"))
    site.qmgr(f"create node {name}")
    config = json.dumps(changed(SHIPPED, run_only_on_hosts=["node2"]))
    (HOMES["node2"] / "mom_priv/hooks/pbs_cgroups.CF").write_text(config)
    site.import_config(config)
    site.start_mom("node2", vnode=name)
    until(lambda: "hpmem" in site.nodes()[name]["resources_available"], "the host has published")
    job = site.submit(SHOW_GROUP, "-l", f"select=ncpus=1:vnode={name}")
    assert site.finished(job)["run_count"] == 1 and site.output(job) == f"jobid/{job}\n"
    assert [vnode for vnode in site.nodes() if "node2" in vnode] == [name]
    assert not list(HOMES["node2"].glob("mom_priv/config.d/*"))
