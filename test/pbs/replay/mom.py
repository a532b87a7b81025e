"""Plays mom: runs the real hook file on recorded events, each in a process of its own."""
import copy
import functools
import itertools
import json
import os
import re
import resource
import signal
import sys
import traceback
from pathlib import Path
from types import SimpleNamespace

import pytest

import fake_pbs
import pbs_kernel as kernel
from pbs_site import size_in_bytes
from waiting import until

HOOK = Path(os.environ["CGP_SOURCE_DIR"], "adapters/pbs/pbs_cgroups.py")
RECORDED = [json.loads(line) for line in Path(__file__).with_name("events.jsonl").open()]
UID = 1000
numbers = itertools.count(100)


@functools.cache
def hook_code(library):
    text = HOOK.read_text().replace('"libcgplugin-pbs.so.1"', repr(str(library)))
    return compile(text, str(HOOK), "exec", optimize=2)


def fork(work):
    if (child := os.fork()) == 0:
        try:
            os.setsid()
            work()
            os._exit(0)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)
    return child


def set_rlimits(wanted):
    for name, limit in ("vmem", resource.RLIMIT_AS), ("file", resource.RLIMIT_FSIZE):
        if name in wanted:
            resource.setrlimit(limit, (size_in_bytes(wanted[name]),) * 2)
    if "cput" in wanted:
        hours, minutes, seconds = map(int, wanted["cput"].split(":"))
        resource.setrlimit(resource.RLIMIT_CPU, (3600 * hours + 60 * minutes + seconds,) * 2)


def marked(mark, *cases):
    """Cases for pytest.mark.parametrize, with that mark."""
    return [pytest.param(*(case if isinstance(case, tuple) else [case]),
                         marks=getattr(pytest.mark, mark)) for case in cases]


def recorded(kind):
    return copy.deepcopy(next(event for event in RECORDED
                              if event["name"].endswith(f"_{kind.upper()}")))


class Mom:
    def __init__(self, home):
        self.home = home
        for folder in "aux", "spool", "mom_priv/hooks/tmp", "mom_priv/jobs":
            (home / folder).mkdir(parents=True)
        self.config_file = home / "mom_priv/hooks/pbs_cgroups.CF"
        self.config_file.with_suffix(".HK").write_text("hook_name=pbs_cgroups\nalarm=90\n")
        self.data = home / "mom_priv/hooks/hook_data"
        self.library = kernel.LIBRARY
        self.host = "node1"
        self.server = {"node1": {"state": 0, "comment": None}}
        self.server_answers = True
        self.hook_dies = False
        self.variables_on_server = {}  # of any job
        self.jobs = {}  # id: what differs from the recorded job
        self.tasks = []
        self.log = []

    def configure(self, config):
        self.config_file.write_text(json.dumps(config) if isinstance(config, dict) else config)

    def start(self, config, **resources):
        self.configure(config)
        return self.must(self.play(
            {**recorded("startup"), "host": self.host, "vnode_list": {self.host: resources}}))

    def periodic(self, listed=None):
        facts = recorded("periodic")["job_list"][0]
        jobs = [{**facts, **self.jobs[job]} for job in (self.jobs if listed is None else listed)]
        return self.must(self.play({**recorded("periodic"), "host": self.host, "job_list": jobs,
                                    "vnode_list": {self.host: {}}}))

    def event(self, kind, job, **changes):
        """A recorded event, for this job on this host."""
        record = recorded(kind)
        record["job"].update(self.jobs[job], **changes)
        return {**record, "host": self.host, "vnode_list": {self.host: {}}}

    def fire(self, kind, job, **changes):
        return self.play(self.event(kind, job, **changes))

    def queue(self, chunk, job=None, **resource_list):
        job = job or f"{next(numbers)}.node1"
        self.jobs[job] = {
            "id": job, "exec_vnode": chunk if chunk.startswith("(") else f"(node1:{chunk})",
            "Resource_List": resource_list, "in_ms_mom": "True",
            "stdout_file": f"{self.home}/spool/{job}.OU",
            "stderr_file": f"{self.home}/spool/{job}.ER"}
        self.job_file(job).touch()
        return job

    def job_file(self, job):
        return self.home / f"mom_priv/jobs/{job.replace('/', '_')}.JB"

    def begin(self, chunk, job=None, **resource_list):
        job = self.queue(chunk, job, **resource_list)
        self.must(self.fire("begin", job))
        return job

    def launch(self, job, script="", **changes):
        return self.play_launch(self.event("launch", job, **changes), script)

    def run(self, chunk, script="", **resource_list):
        """A task that has run `script`, and now waits."""
        return self.must(self.launch(self.begin(chunk, **resource_list), script))

    def finish(self, job):
        """The final resources_used, and the job's standard error."""
        used = self.must(self.fire("epilogue", job)).used[job]
        errors = Path(self.jobs[job]["stderr_file"])
        self.end(job)
        return used, errors.read_text() if errors.exists() else ""

    def end(self, job):
        self.must(self.fire("end", job))
        self.job_file(job).unlink(missing_ok=True)
        del self.jobs[job]

    def close(self):
        self.library = kernel.LIBRARY
        for pid in self.tasks:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
        for job in list(self.jobs):
            self.end(job)

    def must(self, answer):
        assert answer.accepted, answer.message
        return answer

    def play(self, record):
        path = self.home / f"answer-{next(numbers)}"
        self._run_hook(record, hook_code(self.library), path)
        return self._take_answer(path)

    def play_launch(self, record, script):
        """Like mom's starter, this runs the job unless the hook rejects it."""
        facts = record["job"]
        path, output = (self.home / f"{name}-{next(numbers)}" for name in ("answer", "output"))
        code = hook_code(self.library)

        def starter():
            for fd, name in (1, output), (2, facts["stderr_file"] or os.devnull):
                os.dup2(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), fd)
                if name != os.devnull:
                    os.fchown(fd, UID, UID)
            set_rlimits(facts["Resource_List"])
            self._run_hook(record, code, path)
            answer = json.loads(path.read_text()) if path.exists() else {"env": {}}
            if answer.get("accepted", True):
                # Mom cuts a value at the first comma without a backslash.
                env = {name: re.split(r"(?<!\\),", value)[0].replace("\\,", ",")
                       for name, value in answer["env"].items()}
                Path("/proc/self/oom_score_adj").write_text("0")
                os.setresuid(UID, UID, UID)
                os.execve("/bin/sh", ["sh", "-c", f"{script}\nexec load ready pause"],
                          {**env, "PATH": os.environ["PATH"]})

        pid = fork(starter)
        self.tasks.append(pid)
        until(lambda: not kernel.is_alive(pid) or output.exists() and
              output.read_text().endswith("ready\n"), "the job is ready", pause=0.2)
        answer = SimpleNamespace() if self.hook_dies else self._take_answer(path)
        vars(answer).update(job=facts["id"], pid=pid, ran=output.read_text().endswith("ready\n"),
                            output=output.read_text().removesuffix("ready\n"))
        return answer

    def _run_hook(self, record, code, path):
        def hook():
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP, signal.SIGINT, signal.SIGTERM,
                                                      signal.SIGCHLD])
            name = record["input"].format(hook="pbs_cgroups", pid=os.getpid())
            (self.home / "mom_priv" / name).write_text(json.dumps(record))
            if self.hook_dies:
                os.abort()
            os.environ["PBS_HOOK_CONFIG_FILE"] = str(self.config_file)
            answer = {"used": {}, "available": {}, "vnodes": {}, "variables": {}, "log": [],
                      "rerun": False}
            server = self.server if self.server_answers else None
            sys.modules["pbs"] = fake_pbs.make_module(record, self.home, server, answer,
                                                      self.variables_on_server)
            try:
                exec(code, {"__name__": "builtins"})
            except SystemExit:
                path.write_text(json.dumps(answer))

        os.waitpid(fork(hook), 0)

    def _take_answer(self, path):
        assert path.exists(), "the hook died, or raised an exception"
        answer = SimpleNamespace(**json.loads(path.read_text()))
        self.log += answer.log
        print(*answer.log, sep="\n")
        for name, changes in answer.vnodes.items():
            self.server.get(name, {}).update(changes)
        return answer
