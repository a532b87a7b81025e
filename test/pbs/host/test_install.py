"""install and rollback, against a qmgr that answers as OpenPBS's does."""
import json
import subprocess

import pytest

from pbs_tables import SHIPPED

QMGR = """#!/bin/sh
cd "${0%/*}"
case $2 in
list*|export*) cat "$(echo "$2" | tr ' /' '__')";;
import*) echo "$2" >>changes; cat >imported;;
*) echo "$2" >>changes
esac
"""
EVENTS = ("exechost_periodic,exechost_startup,execjob_attach,execjob_begin,\n\texecjob_end,"
          "execjob_epilogue,execjob_launch,execjob_resize,execjob_abort,\n\texecjob_postsuspend,"
          "execjob_preresume")


def listing(heading, objects):
    return "".join(f"{heading} {name}\n" + "".join(
        f"    {key.replace('ra_', 'resources_available.')} = {value}\n"
        for key, value in attributes.items()) + "\n" for name, attributes in objects.items())


class Server:
    def __init__(self, root):
        self.root = root
        for name, text in ("qmgr", QMGR), ("qselect", '#!/bin/sh\ncat "${0%/*}/suspended"\n'):
            (root / name).write_text(text)
            (root / name).chmod(0o755)
        self.answer("suspended", "")
        self.answer("list sched", listing("Sched", {"default": {"sched_priv": root}}))
        self.answer("list resource", listing("Resource", {"ngpus": {"type": "long"}}))
        self.answer("export hook pbs_cgroups application/x-python default", "# stock")
        self.answer("export hook pbs_cgroups application/x-config default", json.dumps(SHIPPED))
        self.hook("false")

    def answer(self, command, text):
        (self.root / command.replace(" ", "_").replace("/", "_")).write_text(text)

    def hook(self, enabled):
        text = listing("Hook", {"pbs_cgroups": {"enabled": enabled, "event": EVENTS,
                                                "user": "pbsadmin", "alarm": 90}})
        self.answer("list hook", text)
        self.answer("list hook pbs_cgroups", text)

    def nodes(self, nodes):
        self.answer("list node @default", listing("Node", {
            name: {"Mom": "n1.example.org", "pcpus": 8, **node} for name, node in nodes.items()}))

    def run(self, *arguments):
        """The exit status, standard error, and the commands that changed something."""
        self.answer("changes", "")
        library = ["--library", "/lib/x.so"] if arguments[0] == "install" else []
        result = subprocess.run(["cgplugin-pbs", *arguments, *library, "--qmgr", self.root / "qmgr",
                                 "--backup", self.root / "backup"], capture_output=True, text=True)
        return result.returncode, result.stderr, (self.root / "changes").read_text().splitlines()


@pytest.fixture
def server(tmp_path):
    return Server(tmp_path)


def test_install_names_all_that_is_unfit_and_changes_nothing(server):
    server.nodes({"n1.example.org": {"jobs": "7.n0/0"}, "n1": {}})
    server.answer("list resource", listing("Resource", {"ngpus": {"type": "string"}}))
    status, errors, changes = server.run("install")
    assert (status, changes) == (1, []) and not (server.root / "backup").exists()
    for words in ("without a cgroup on n1.example.org", "n1 both with and without the domain",
                  "set resource ngpus type=long"):
        assert words in errors
    assert server.run("install", "--force")[0] == 0


def test_install_waits_for_suspended_jobs_unless_they_have_a_cgroup(server):
    server.nodes({"n1": {}})
    server.answer("suspended", "8.n0\n")
    status, errors, changes = server.run("install")
    assert (status, changes) == (1, []) and "would resume without a cgroup" in errors
    server.hook("true")
    assert server.run("install")[0] == 0


@pytest.mark.parametrize("enabled, runs", [("false", True), ("true", False)])
def test_an_epilogue_script_that_the_stock_hook_displaced_stays_asleep(server, enabled, runs):
    server.nodes({})
    server.hook(enabled)
    for _ in range(2):
        assert server.run("install")[0] == 0
        script = (server.root / "imported").read_text()
        assert f"RUN_EPILOGUE = {runs}" in script
        server.hook("true")
        server.answer("export hook pbs_cgroups application/x-python default", script)


def test_rollback_waits_for_jobs_and_restores_the_vnodes(server):
    server.nodes({"n1": {"ra_ncpus": 8, "ra_mem": "4000000kb", "ra_ngpus": 3}})
    assert server.run("install")[0] == 0
    server.hook("true")
    ours = {"ra_ncpus": 0, "ra_mem": "0b", "ra_vmem": "0b", "ra_hpmem": "0b"}
    server.nodes({"n1": ours, "n1[0]": {**ours, "jobs": "7.n0/0"}})
    server.answer("suspended", "8.n0\n")
    status, errors, changes = server.run("rollback")
    assert (status, changes) == (1, []) and "n1[0]" in errors and "suspended" in errors

    server.answer("suspended", "")
    server.nodes({"n1": {**ours, "ra_ngpus": 0, "comment": "rack 7 Hook pbs_cgroups: [broken]"},
                  "n1[0]": ours})
    changes = server.run("rollback")[2][2:]
    assert changes == [
        "set node n1 resources_available.ncpus=8,resources_available.mem=4000000kb,"
        "resources_available.ngpus=3",
        "unset node n1 resources_available.vmem,resources_available.hpmem",
        "set node n1 state-=offline", 'set node n1 comment="rack 7"', "delete node n1[0]"]
    assert server.run("rollback")[2] == changes, "mom has reported them again"


def test_a_backup_of_release_1_0_rolls_back(server):
    server.answer("backup", json.dumps({"version": 1, "existed": True, "enabled": False,
                                        "added_events": [], "config": None, "script": "# stock"}))
    server.nodes({"n1": {"ra_mem": "2894mb", "ra_hpmem": "0b", "ra_ngpus": 2}})
    assert server.run("rollback")[2][2:] == [
        "set node n1 resources_available.ncpus=8",
        "unset node n1 resources_available.mem,resources_available.hpmem"]
