"""A cell of Debian's Grid Engine in a test guest, with cgplugin-gridengine installed on node1."""
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

from waiting import until

BUILD = Path(os.environ["CGP_BUILD_DIR"])
PROGRAM = str(BUILD / "bin/cgplugin-gridengine")
BINARIES = Path("/usr/lib/gridengine")
ROOT = Path("/var/lib/gridengine")
COMMON = ROOT / "default/common"
SPOOL = Path("/var/spool/gridengine")
ACTIVE = SPOOL / "execd/node1/active_jobs"
HOME = Path("/home/user1")
UNIT = "cgplugin-gridengine.service"
STATE = Path("/run", UNIT)
V2 = os.environ.get("CGP_GUEST_MODE") == "v2"
# Debian's commands in /usr/bin only set these, at the price of many processes.
os.environ.update(SGE_ROOT=str(ROOT), PATH=f"{BINARIES}:{os.environ['PATH']}")


def attempt(*argv, user=None, stdin=subprocess.DEVNULL, **options):
    """Standard error is part of the result's `stdout`."""
    who = dict(user=user, group=user, extra_groups=[], cwd=f"/home/{user}") if user else {}
    return subprocess.run([str(word) for word in argv], text=True, timeout=600, stdin=stdin,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **who, **options)


def run(*argv, **options):
    done = attempt(*argv, **options)
    assert done.returncode == 0, done.stdout
    return done.stdout


def text_of(path):
    try:
        return Path(path).read_text()
    except (FileNotFoundError, ProcessLookupError):
        return ""


def changed(text, **values):
    for key, value in values.items():
        text, count = re.subn(rf"(?m)^{key}\s.*", f"{key} {value}", text)
        assert count == 1, key
    return text


def tree(controller):
    return Path("/sys/fs/cgroup", "" if V2 else controller, UNIT)


def is_alive(pid):
    return re.search(r"State:\s+[^Z\s]", text_of(f"/proc/{pid}/status")) is not None


class Job:
    def __init__(self, number, index=None):
        self.number = number
        self.id = f"{number}.{index}" if index else number
        self.spool = ACTIVE / f"{number}.{index or 1}"

    def task(self, index):
        return Job(self.number, index)

    @property
    def output(self):
        return text_of(HOME / f"job.o{self.id}")

    @property
    def errors(self):
        return text_of(HOME / f"job.e{self.id}")

    def said(self, pattern):
        return until(lambda: re.search(pattern, self.output), f"job {self.id} prints {pattern}")

    def ended(self):
        until(lambda: (HOME / f"job.o{self.id}").exists() and not self.spool.exists(),
              f"job {self.id} ends")
        return self

    def proceed(self):
        """Ends the job's `load await $GO`."""
        (HOME / f"go.{self.number}").touch()
        return self

    def file(self, controller, name):
        return text_of(tree(controller) / "jobs" / self.id / name).strip()

    @property
    def memory_limit(self):
        value = self.file("memory", "memory.max" if V2 else "memory.limit_in_bytes")
        return None if value == "max" or int(value) > 1 << 62 else int(value)

    @property
    def cpus(self):
        ranges = self.file("cpuset", "cpuset.cpus.effective" if V2 else "cpuset.effective_cpus")
        return {cpu for part in ranges.split(",")
                for cpu in range(int(part.split("-")[0]), int(part.split("-")[-1]) + 1)}

    @property
    def quota(self):
        """In CPUs."""
        value = self.file("cpu", "cpu.max" if V2 else "cpu.cfs_quota_us").split()[0]
        return None if value in ("max", "-1") else int(value) / 100000

    @property
    def frozen(self):
        return self.file("freezer", "cgroup.events" if V2 else "freezer.state").endswith(
            ("frozen 1", "FROZEN"))

    @property
    def shepherd(self):
        return int(text_of(self.spool / "pid"))

    @property
    def supervisor(self):
        return int(re.search(r"PPid:\s+(\d+)", text_of(f"/proc/{self.shepherd}/status"))[1])


class Cell:
    def __init__(self):
        assert "CGP_GUEST_MODE" in os.environ, "Grid Engine is started only in a test guest"
        if ROOT.exists():  # in a kept guest
            return
        self._unpack(BUILD / "test-gridengine")
        self.start("qmaster")
        until(lambda: attempt("qconf", "-as", "node1").returncode == 0, "qmaster answers")
        self.load("-Ap", "mpi", changed(text_of(ROOT / "util/resources/pe/mpi"), slots=99,
                                        control_slaves="TRUE", job_is_first_task="TRUE",
                                        allocation_rule="$fill_up"))
        template = attempt("qconf", "-aq", "all.q", env={**os.environ, "EDITOR": "cat"}).stdout
        self.load("-Aq", "all.q", changed(
            re.search(r"(?s)qname.*h_vmem[^\n]*\n", template)[0], hostlist="node1", pe_list="mpi",
            slots=8, load_thresholds="NONE", notify="0:0:8"))
        self.load("-Msconf", "scheduler", changed(run("qconf", "-ssconf"), flush_submit_sec=1,
                                                  flush_finish_sec=1))
        run(PROGRAM, "install")
        self.start("execd")

    @staticmethod
    def _unpack(files):
        """What the packages' scripts do, but with spooling to plain files, which starts faster."""
        BINARIES.mkdir()
        for name in ("sge_qmaster sge_execd sge_shepherd libspoolc.so qconf qsub qstat qdel qmod "
                     "qsh qrsh qrsh_starter").split():
            shutil.copy(files / "usr/lib/gridengine" / name, BINARIES, follow_symlinks=False)
        shutil.copy(files / "usr/lib/x86_64-linux-gnu/libjemalloc.so.2", "/usr/lib")
        shutil.copy(BUILD / "bin/load", "/usr/local/bin")
        shared = files / "usr/share/gridengine"
        Path("/usr/share/gridengine").symlink_to(shared)
        shutil.copytree(files / "var/lib/gridengine", ROOT, symlinks=True)
        qmaster = SPOOL / "qmaster"
        for folder in COMMON, SPOOL / "execd", qmaster / "job_scripts":
            folder.mkdir(parents=True)
        for name in "centry", "usersets":
            shutil.copytree(shared / "util/resources" / name, qmaster / name)
        # One for each slot, and one for each job.
        for name, kind, consumable in ("gpu", "DOUBLE", "YES"), ("ram", "MEMORY", "JOB"):
            (qmaster / "centry" / name).write_text(changed(
                text_of(qmaster / "centry/h_rss"), name=name, shortcut=name, type=kind,
                consumable=consumable))
        (COMMON / "act_qmaster").write_text("node1\n")
        (qmaster / "managers").write_text("root\nsgeadmin\n")
        (COMMON / "bootstrap").write_text(changed(
            text_of(shared / "default-bootstrap"), spooling_method="classic",
            spooling_lib="libspoolc", spooling_params=f"{COMMON};{qmaster}", binary_path=BINARIES))
        (COMMON / "configuration").write_text(changed(
            text_of(shared / "default-configuration"), mailer="/bin/true",
            # Else Grid Engine kills a job's daemons too, and the tests would not show who did.
            execd_params="ENABLE_ADDGRP_KILL=false",
            load_report_time="0:0:10", reporting_params="accounting=true flush_time=0:0:1"))
        run("useradd", "--system", "sgeadmin")
        run("chown", "-R", "sgeadmin:", COMMON.parent, SPOOL)

    @staticmethod
    def start(daemon, *wrapper, unit=None):
        """Stopping the unit kills whatever is still in it."""
        # The daemons fork twice. If systemd takes the middle one for the main, it stops the unit.
        run("systemd-run", f"--unit={unit or daemon}", "--collect", "--service-type=forking",
            "--property=GuessMainPID=no", f"--setenv=SGE_ROOT={ROOT}", *wrapper,
            BINARIES / f"sge_{daemon}")

    @staticmethod
    def load(option, name, text):
        path = Path("/tmp", name)
        path.write_text(text)
        run("qconf", option, path)

    @staticmethod
    def configure(**settings):
        (COMMON / "cgplugin.json").unlink(missing_ok=True)
        if settings:
            (COMMON / "cgplugin.json").write_text(json.dumps(settings))

    @staticmethod
    def submit(script, *options):
        path = HOME / "job"
        path.write_text(f"PATH={BINARIES}:/usr/local/bin:/usr/bin GO=go.$JOB_ID\n{script}\n")
        number = run("qsub", "-terse", *options, path, user="user1")
        return Job(re.match(r"\d+", number)[0])

    @staticmethod
    def log():
        return text_of(SPOOL / "qmaster/messages")

    @staticmethod
    def queue_state():
        listing = run("qstat", "-f", "-xml", "-u", "nobody", "-q", "*@node1")
        return "".join(re.findall(r"<state>(\w+)", listing))

    @staticmethod
    def accounting(job):
        """The job's `failed` and `exit_status`, as qacct gives them."""
        def row():
            rows = [line.split(":") for line in text_of(COMMON / "accounting").splitlines()]
            return [row for row in rows if row[5:6] == [job.number]]

        return tuple(map(int, until(row, "the job is accounted")[-1][11:13]))

    @staticmethod
    def leftovers():
        groups = [path for pattern in ("", "*/") for kind in ("jobs", "shepherds")
                  for path in Path("/sys/fs/cgroup").glob(f"{pattern}{UNIT}/{kind}/[0-9]*")]
        helpers = text_of(tree("memory") / "supervisor/cgroup.procs").split()
        held = re.findall(r'"name":"[^"]*"', text_of(STATE / "ledger"))
        return [*groups, *helpers, *held, *STATE.glob("tasks/*"), *STATE.glob("[0-9]*"),
                *ACTIVE.glob("*")]

    def await_nothing_left(self):
        try:
            until(lambda: not self.leftovers(), timeout=120)
        except TimeoutError:
            assert self.leftovers() == []

    def tidy(self):
        if self.leftovers():
            print(self.log()[-2000:], text_of(ACTIVE.parent / "messages")[-2000:],
                  attempt("journalctl", "-n30", "-t", "cgplugin-gridengine").stdout)
            attempt("qdel", "-u", "*")
