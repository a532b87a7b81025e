"""The real cluster, with our hook installed as a site would do it."""
import itertools
import json
import os
import time

import pbs_kernel
from pbs_cluster import HOMES, WORK, Cluster, run
from waiting import until

SHOW_GROUP = "grep -m 1 -o 'jobid/.*' /proc/self/cgroup"


class Site(Cluster):
    def __init__(self):
        pbs_kernel.prepare_guest()
        super().__init__(os.environ["CGP_TEST_OPENPBS"], os.environ.get("CGP_TEST_PBS_CACHE"))
        self.names = (f"{time.time_ns()}-{number}" for number in itertools.count())

    def moms(self):
        return [node for node in HOMES if (HOMES[node] / "mom_priv/mom.lock").exists()]

    def await_hook_file(self, name, is_current):
        for node in self.moms():
            path = HOMES[node] / "mom_priv/hooks" / name
            until(lambda: path.exists() and is_current(path.read_text()), f"{node} has {name}")

    def import_script(self, name, script):
        run("qmgr", "-c", f"import hook {name} application/x-python default -", input=script)
        self.await_hook_file(f"{name}.PY", script.__eq__)

    def add_hook(self, name, script, attributes):
        run("qmgr", "-c", f"delete hook {name}", check=False)
        self.qmgr(f"create hook {name} {attributes}")
        self.import_script(name, script)
        self.await_hook_file(f"{name}.HK", bool)

    def delete_hook(self, name):
        self.qmgr(f"delete hook {name}")
        for node in self.moms():
            until(lambda: not (HOMES[node] / f"mom_priv/hooks/{name}.HK").exists(), "it is gone")

    def install(self, library=pbs_kernel.LIBRARY):
        run("cgplugin-pbs", "install", "--library", library)
        script = run("qmgr", "-c", "export hook pbs_cgroups application/x-python default")
        self.await_hook_file("pbs_cgroups.PY", script.__eq__)
        self.await_hook_file("pbs_cgroups.HK", lambda text: "enabled=false" not in text)

    def import_config(self, text):
        run("qmgr", "-c", "import hook pbs_cgroups application/x-config default -", input=text)
        self.await_hook_file("pbs_cgroups.CF", text.__eq__)

    def configure(self, config):
        """Returns when the server shows what `explain` says that each host publishes."""
        self.import_config(json.dumps(config))
        for node in self.moms():
            explained = json.loads(run("cgplugin-pbs", "explain", "--json", "--host", node,
                                       "--config", HOMES[node] / "mom_priv/hooks/pbs_cgroups.CF"))
            line = f"cgplugin: publishing {node}:"
            before = self.mom_log(node).count(line)
            run("kill", "-HUP", self.mom_pid(node))
            until(lambda: self.mom_log(node).count(line) > before, "the start-up event has run")
            until(lambda: self._shows(explained["node"]["vnodes"]), "the server has the resources")

    def _shows(self, vnodes):
        nodes = self.nodes()
        for vnode in vnodes:
            shown = nodes.get(vnode["name"], {}).get("resources_available", {})
            if any(size_in_bytes(shown.get(name, -1)) != vnode[f"{name}_bytes"]
                   for name in ("mem", "vmem", "hpmem")):
                return False
            if any(vnode[name] not in (None, shown.get(name)) for name in ("ncpus", "ngpus")):
                return False
        return True

    def run_job(self, select, script, *options):
        """The attributes, output and standard error of the finished job."""
        job = self.submit(script, "-l", f"select={select}", *options)
        return self.finished(job), self.output(job), self.output(job, "e")

    def start_job(self, select, script="", *options):
        """The id, pid and output of a job that has run `script`, and now waits."""
        note = WORK / next(self.names)
        job = self.submit(f"(\n{script}\n:) >{note}\nexec load pid pause >>{note}", "-l",
                          f"select={select}", *options)
        until(lambda: note.exists() and "pid: " in note.read_text(), f"{job} has started")
        output, _, pid = note.read_text().rpartition("pid: ")
        return job, int(pid), output

    def drain(self):
        if jobs := run("qselect").split():
            run("qdel", *jobs, check=False)
        until(lambda: not run("qselect"), "all jobs have ended")


def size_in_bytes(size):
    digits = str(size).rstrip("kmgb")
    return int(digits) << {"k": 10, "m": 20, "g": 30}.get(str(size)[len(digits):][:1], 0)
