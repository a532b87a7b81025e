"""A real OpenPBS cluster inside a test guest: node1 runs everything, node2 a second mom.

    cluster = Cluster(os.environ["CGP_TEST_OPENPBS"], cache=os.environ.get("CGP_TEST_PBS_CACHE"))
    cluster.start(moms=2)
    job = cluster.submit("hostname", "-l", "select=1:ncpus=1")
    cluster.finished(job)["Exit_status"], cluster.output(job)

The installation must have been configured with the prefix /opt/pbs. node2 is a container: it has
its own name, address, PBS_HOME and cgroup root, and no systemd, but shares node1's other files.
"""
import hashlib
import json
import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

from waiting import until

EXEC = Path("/opt/pbs")
HOMES = {"node1": Path("/var/spool/pbs"), "node2": Path("/var/spool/pbs2")}
USER = "user1"
WORK = Path("/home/user1/jobs")
NODE2_ADDRESS, GATEWAY = "198.51.100.2", "198.51.100.1"
MOM_CONFIG = "$usecp *:/ /\n$clienthost node1\n$min_check_poll 2\n$max_check_poll 4\n"


def run(*command, check=True, timeout=600, **options):
    result = subprocess.run([str(word) for word in command], text=True, timeout=timeout,
                            capture_output=True, errors="replace", **options)
    assert not check or result.returncode == 0, f"{command}: {result.stdout}{result.stderr}"
    return result.stdout


def configuration(node):
    main = int(node == "node1")
    return (f"PBS_SERVER=node1\nPBS_EXEC={EXEC}\nPBS_HOME={HOMES[node]}\nPBS_START_MOM=1\n"
            f"PBS_START_SERVER={main}\nPBS_START_SCHED={main}\nPBS_START_COMM={main}\n"
            "PBS_CORE_LIMIT=0\nPBS_SCP=/bin/false\n")


class Cluster:
    def __init__(self, installation, cache=None):
        assert "CGP_GUEST_MODE" in os.environ, "PBS is started only in a test guest"
        self.installation = Path(installation)
        self.cache = Path(cache) if cache else None
        os.environ["PATH"] = f"{EXEC}/bin:{EXEC}/sbin:{os.environ['PATH']}"

    def start(self, moms=1):
        """Returns when the nodes are up. What runs already, as in a kept guest, is left alone."""
        if not (HOMES["node1"] / "server_priv/server.lock").exists() or not self.nodes():
            self._install()
            self._make_home()
            for daemon in ("comm", "server", "sched"):
                self._start_unit(f"pbs-{daemon}", EXEC / f"sbin/pbs_{daemon}")
            until(self.nodes, "the server answers")
            self.start_mom("node1")
        if moms == 2 and "node2" not in self.nodes():
            self._make_node2()
            self.qmgr("create node node2")
            self.start_mom("node2")
        return self

    def start_mom(self, node, *options, vnode=None):
        """Pass "-p" to keep the jobs that are running."""
        mom = [EXEC / "sbin/pbs_mom", *options]
        if node == "node2":
            mom = ["ip", "netns", "exec", "node2", Path(__file__).with_name("enter-node2"), *mom]
        self._start_unit(f"pbs-mom-{node}", *mom)
        until(lambda: not {"down", "state-unknown", "unknown"} & self.state(vnode or node),
              f"{node} is up")

    def stop_mom(self, node):
        """Leaves its jobs running."""
        pid = self.mom_pid(node)
        run("kill", "-INT", pid)
        until(lambda: not Path(f"/proc/{pid}").exists(), "mom has ended")
        run("systemctl", "stop", f"pbs-mom-{node}", check=False)
        until(lambda: "down" in self.state(node), f"{node} is down")

    def mom_pid(self, node):
        return int((HOMES[node] / "mom_priv/mom.lock").read_text())

    def mom_log(self, node="node1"):
        logs = sorted((HOMES[node] / "mom_logs").iterdir())
        return "".join(log.read_text(errors="replace") for log in logs)

    def qmgr(self, *commands):
        return run("qmgr", "-a", input="\n".join(commands) + "\n")

    def nodes(self):
        if not shutil.which("pbsnodes"):
            return {}
        listing = run("pbsnodes", "-av", "-F", "json", check=False)
        return json.loads(listing or "{}").get("nodes", {})

    def state(self, node):
        return set(self.nodes().get(node, {"state": "unknown"})["state"].split(","))

    def schedule_on(self, *resources):
        """Adds to the `resources` line of sched_config."""
        path = HOMES["node1"] / "sched_priv/sched_config"
        lines = [line for line in path.read_text().splitlines()
                 if not line.startswith("resources:")]
        names = ", ".join(("ncpus", "mem", "arch", "host", "vnode", "aoe", "eoe") + resources)
        path.write_text("\n".join(lines + [f'resources: "{names}"']) + "\n")
        run("kill", "-HUP", (path.parent / "sched.lock").read_text().split()[0])

    def as_user(self, *command, **options):
        env = {"PATH": os.environ["PATH"], "HOME": str(WORK.parent), "USER": USER}
        return run(*command, user=USER, group=USER, extra_groups=[], cwd=WORK, env=env, **options)

    def submit(self, script, *options):
        """The job's id. Its script runs in WORK, with the caller's PATH."""
        text = f"PATH={os.environ['PATH']}\ncd {WORK}\n{script}\n"
        return self.as_user("qsub", "-f", "-S", "/bin/sh", *options, input=text).strip()

    def job(self, job):
        return json.loads(run("qstat", "-xf", "-F", "json", job), strict=False)["Jobs"][job]

    def reaches(self, job, states):
        """The job's attributes, once its state is one of the letters `states`."""
        def reached():
            status = self.job(job)
            return status if status["job_state"] in states else None
        return until(reached, f"{job} is in state {states}", pause=1)

    def finished(self, job):
        return self.reaches(job, "FX")

    def output(self, job, stream="o"):
        """What a finished job printed; "e" for its standard error."""
        attribute = {"o": "Output_Path", "e": "Error_Path"}[stream]
        return Path(self.job(job)[attribute].partition(":")[2]).read_text(errors="replace")

    def _start_unit(self, name, *command):
        run("systemd-run", "--collect", f"--unit={name}", "--service-type=forking",
            "-pDelegate=yes", "-pGuessMainPID=no", "-pTimeoutStartSec=600", "-pTasksMax=infinity",
            *command)

    def _install(self):
        # A copy, since two programs must be setuid and the share is slow.
        if not EXEC.exists():
            shutil.copytree(self.installation, EXEC, symlinks=True,
                            ignore=shutil.ignore_patterns("share", "include", "unsupported"))
        for program in ("pbs_iff", "pbs_rcp"):
            if not (EXEC / "sbin" / program).stat().st_mode & 0o4000:
                (EXEC / "sbin" / program).chmod(0o4755)
        Path("/etc/pbs.conf").write_text(configuration("node1"))
        run("install", "-d", "-o", USER, "-g", USER, WORK)

    def _make_home(self):
        """Creating the database takes minutes under emulation, so the result is cached."""
        home = HOMES["node1"]
        recipe = [(EXEC / "sbin/pbs_server.bin").read_bytes(), MOM_CONFIG.encode(),
                  run("id", "postgres").encode(), socket.gethostbyname("node1").encode(),
                  os.environ["CGP_GUEST_RELEASE"].encode()]
        name = f"home-{hashlib.sha256(b''.join(recipe)).hexdigest()[:16]}.tar"
        saved = self.cache / name if self.cache else None
        if saved and saved.exists():
            run("tar", "-xpf", saved, "-C", home.parent)
            return
        version = run(EXEC / "bin/qstat", "--version").split()[-1]
        run(EXEC / "libexec/pbs_postinstall", "server", version, EXEC, home, "", "sameconf")
        (home / "mom_priv/config").write_text(MOM_CONFIG)
        run(EXEC / "libexec/pbs_habitat", timeout=1200)
        self._await_database_stop()
        self._start_unit("pbs-setup", EXEC / "sbin/pbs_server")
        until(self.nodes, "the server answers")
        self.qmgr("set server job_history_enable = true", "set server flatuid = true")
        run("qterm")
        self._await_database_stop()
        if saved:
            partial = saved.with_suffix(f".{time.time_ns()}")
            run("tar", "-cf", partial, "--exclude=pgsql.forupgrade", "-C", home.parent, home.name)
            partial.rename(saved)

    def _await_database_stop(self):
        until(lambda: not run("pgrep", "postgres|pbs_server|pbs_ds_monitor", check=False),
              "the server and its database have stopped")

    def _make_node2(self):
        node1 = socket.gethostbyname("node1")
        with open("/etc/hosts", "a") as hosts:
            hosts.write(f"{NODE2_ADDRESS} node2\n")
        run("modprobe", "veth")
        run("ip", "-batch", "-", input=(
            "netns add node2\nlink add to-node2 type veth peer name eth0 netns node2\n"
            f"address add {GATEWAY}/24 dev to-node2\nlink set to-node2 up\n"
            f"route add {NODE2_ADDRESS} dev to-node2 src {node1}\n"))
        run("ip", "-n", "node2", "-batch", "-", input=(
            f"link set lo up\naddress add {NODE2_ADDRESS}/24 dev eth0\nlink set eth0 up\n"
            f"route add {node1} via {GATEWAY}\n"))
        home = HOMES["node2"]
        for folder in ("", "aux", "checkpoint", "mom_logs", "mom_priv", "mom_priv/jobs",
                       "mom_priv/hooks", "mom_priv/hooks/tmp", "spool", "undelivered"):
            (home / folder).mkdir()
            shutil.copymode(HOMES["node1"] / folder, home / folder)
        for file in ("pbs_environment", "mom_priv/config"):
            shutil.copy(HOMES["node1"] / file, home / file)
        Path("/etc/pbs-node2.conf").write_text(configuration("node2"))
