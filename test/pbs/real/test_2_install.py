"""Changing over from the stock hook, and back."""
import json
import subprocess

import pytest

import pbs_kernel as kernel
from pbs_cluster import EXEC, run
from pbs_tables import JOBS, MEMSW, NUMA, SHIPPED
from waiting import until

STOCK = EXEC / "lib/python/altair/pbs_hooks/pbs_cgroups.PY"


def exported(kind):
    return run("qmgr", "-c", f"export hook pbs_cgroups application/x-{kind} default")


def test_rollback_brings_back_the_hook_as_it_was(site, tmp_path):
    site.configure(SHIPPED)
    site.install()  # again, which must not replace the backup
    run("cgplugin-pbs", "rollback")
    before = run("qmgr", "-c", "list hook pbs_cgroups"), exported("python"), exported("config")
    assert "enabled = false" in before[0] and before[1] == STOCK.read_text()

    config = tmp_path / "config"
    config.write_text('{"cgroup":\n {"memory": {"default": "much"}}}')
    refused = subprocess.run(["cgplugin-pbs", "install", "--config", config], text=True,
                             capture_output=True)
    assert refused.returncode == 1 and "config:2: " in refused.stderr
    config.write_text(json.dumps(MEMSW))
    assert "x-config" in run("cgplugin-pbs", "install", "--config", config, "--dry-run")
    assert exported("python") == before[1]

    run("cgplugin-pbs", "install")
    run("cgplugin-pbs", "install", "--config", config)
    # An upgrade of PBS puts the stock script back, and leaves the rest.
    run("qmgr", "-c", f"import hook pbs_cgroups application/x-python default {STOCK}")
    run("cgplugin-pbs", "install")
    assert json.loads(exported("config")) == MEMSW and str(kernel.LIBRARY) in exported("python")
    run("cgplugin-pbs", "rollback")
    assert before == (run("qmgr", "-c", "list hook pbs_cgroups"), exported("python"),
                      exported("config"))
    site.install()


def refusal(*arguments):
    """What the tool says, having changed nothing."""
    before = run("qmgr", "-c", "print hook")
    result = subprocess.run(["cgplugin-pbs", *arguments], text=True, capture_output=True)
    assert result.returncode == 1 and run("qmgr", "-c", "print hook") == before
    return result.stderr


def test_a_site_without_the_hook_keeps_its_ngpus_and_gets_its_vnodes_back(site):
    def resources():
        return {name: node["resources_available"] for name, node in site.nodes().items()}

    site.configure(SHIPPED)
    run("cgplugin-pbs", "rollback")
    site.await_hook_file("pbs_cgroups.HK", lambda text: "enabled=false" in text)
    site.qmgr("set node node1 resources_available.ngpus=3")
    before = resources()
    assert "hpmem" not in before["node1"]
    site.start_job("ncpus=1")
    assert "jobs run without a cgroup on node1" in refusal("install")
    site.drain()

    site.install()
    site.configure(SHIPPED)
    job = site.start_job("ncpus=1:ngpus=3")[0]
    assert resources()["node1"]["ngpus"] == 3
    assert "the cgroups of the jobs on node1" in refusal("rollback")
    run("qsig", "-s", "suspend", job)
    assert "jobs are suspended" in refusal("rollback")
    site.drain()

    site.configure(NUMA)
    site.import_config("{")
    until(lambda: "offline" in site.state("node1[1]"), "the host is offline")
    run("cgplugin-pbs", "rollback")
    site.await_hook_file("pbs_cgroups.HK", lambda text: "enabled=false" in text)
    site.import_config(json.dumps(SHIPPED))
    assert resources() == before
    run("kill", "-HUP", site.mom_pid("node1"))
    until(lambda: "node1[0]" in site.nodes(), "mom has reported what it remembers")
    site.stop_mom("node1")
    site.start_mom("node1")
    run("cgplugin-pbs", "rollback")
    assert site.run_job("ncpus=1", "true")[0]["Exit_status"] == 0
    assert resources() == before and site.state("node1") == {"free"}
    site.qmgr("unset node node1 resources_available.ngpus")
    site.install()


@pytest.mark.skipif(kernel.V2, reason="the stock hook runs no job on cgroup v2")
def test_a_job_that_began_under_the_stock_hook_keeps_its_cpus(site):
    config, rows = JOBS["shipped"]
    site.configure(config)
    run("cgplugin-pbs", "rollback")
    site.qmgr("set hook pbs_cgroups enabled=true")
    site.await_hook_file("pbs_cgroups.PY", STOCK.read_text().__eq__)
    site.await_hook_file("pbs_cgroups.HK", lambda text: "enabled=false" not in text)
    old, old_pid, _ = site.start_job(rows[0].select)
    site.install()
    new, new_pid, _ = site.start_job(rows[1].select)
    kernel.check_row(rows[0], old_pid, old, config)
    kernel.check_row(rows[1], new_pid, new, config)
    site.drain()
    assert not kernel.groups_named(old)


def test_install_makes_the_hook_where_there_is_none(site, tmp_path):
    site.delete_hook("pbs_cgroups")
    (tmp_path / "config").write_text(json.dumps(SHIPPED))
    install = "cgplugin-pbs", "install", "--config", tmp_path / "config"
    run(*install)
    run("cgplugin-pbs", "rollback")
    assert "pbs_cgroups" not in run("qmgr", "-c", "list hook")
    run(*install)
    site.install()
    site.configure(SHIPPED)
    job, pid, _ = site.start_job("ncpus=1")
    kernel.check_row(JOBS["shipped"][1][0], pid, job, SHIPPED)
