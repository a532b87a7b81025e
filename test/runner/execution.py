"""Runs suites side by side, shows their progress and collects their results."""
import contextlib
import os
import re
import shutil
import signal
import subprocess
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import image
from suites import HOST, Run

PROGRESS_SECONDS = 20
SKIP_STATUS = 77


@dataclass(frozen=True)
class Result:
    outcome: str
    run: str
    test: str
    reason: str = ""

    def __str__(self) -> str:
        return ": ".join(part for part in (self.run, self.test, self.reason) if part)


@dataclass
class Options:
    given: dict[str, Path]
    pattern: str
    jobs: int
    verbose: bool
    icount: bool = False


def tally(results: list[Result]) -> str:
    counts = Counter(result.outcome for result in results)
    return ", ".join(f"{counts[outcome]} {outcome}" for outcome in ("passed", "failed", "skipped"))


def test_command(run: Run, pattern: str) -> list[str]:
    words = run.words(run.suite.kind)
    if run.suite.kind == "pytest":
        return ["/usr/bin/python3", "-m", "pytest", "-p", "outcomes", "-p", "no:cacheprovider",
                "--durations=10", *words]
    if run.suite.kind == "catch2" and pattern:
        return [*words, "*" + re.sub(r'([\\,\[\]"~])', r"\\\1", pattern) + "*"]
    return words


def in_guest(run: Run, output: Path, env: dict[str, str], options: Options) -> list[str]:
    suite = run.suite
    for path in run.words("writable"):
        os.makedirs(path, exist_ok=True)
    argv = [str(image.HERE / "run"), f"--release={run.release}", f"--mode={run.mode}",
            f"--output={output}", f"--timeout={suite.timeout}"]
    argv += [f"--{key}={word}" for key in ("cpus", "memory", "share", "writable")
             for word in run.words(key)]
    argv += [f"--kernel={run.kernel}"] * bool(run.kernel)
    argv += [f"--kernel-option={word}" for word in run.words("kernel-options")]
    argv += [f"--share={path}" for path in options.given.values()]
    argv += [f"--env={name}={value}" for name, value in env.items()]
    argv += ["--numa"] * suite.flag("numa") + ["--icount"] * options.icount
    if not suite.flag("checkout", True):
        return [*argv, "--no-checkout", "--"]
    return [*argv, "--", "env", "-C", str(suite.folder)]


def on_host(run: Run, output: Path, env: dict[str, str]) -> list[str]:
    env = {"PATH": f"{run.build}/bin:{os.environ['PATH']}", "CGP_SOURCE_DIR": str(image.SOURCE),
           "CGP_BUILD_DIR": str(run.build), "CGP_TEST_OUTPUT": str(output)} | env
    return ["timeout", "--verbose", "--kill-after=10", str(run.suite.timeout), "env", "-C",
            str(run.suite.folder), *(f"{name}={value}" for name, value in env.items())]


class Execution:
    """A run in progress. Its tests append "OUTCOME<tab>NAME<tab>REASON" to a file."""

    def __init__(self, run: Run, options: Options) -> None:
        self.run, self.options = run, options
        self.results: list[Result] = []
        self.current = ""
        self.lines_read = 0
        output = run.build / "test-output" / run.name.replace("/", "-")
        shutil.rmtree(output, ignore_errors=True)
        output.mkdir(parents=True)
        self.log, self.outcomes = output / "run.log", output / "run.outcomes"
        self.outcomes.touch()
        env = {"CGP_TEST_RESULTS": str(self.outcomes), "CGP_TEST_FILTER": options.pattern,
               "PYTHONPATH": str(image.SOURCE / "test/support")}
        env |= {f"CGP_TEST_{name.upper().replace('-', '_')}": str(path)
                for name, path in options.given.items()}
        env |= {name: value for name, _, value in (w.partition("=") for w in run.words("env"))}
        if "CGP_TEST_JOBS" in os.environ:
            env["CGP_TEST_JOBS"] = os.environ["CGP_TEST_JOBS"]
        argv = (on_host(run, output, env) if run.release == HOST
                else in_guest(run, output, env, options))
        self.started = time.monotonic()
        with open(self.log, "w") as log:
            self.process = subprocess.Popen(argv + test_command(run, options.pattern), stdout=log,
                                            stderr=log, stdin=subprocess.DEVNULL)

    def add(self, outcome: str, test: str, reason: str) -> None:
        self.results.append(Result(outcome, self.run.name, test, reason))
        if outcome == "failed" or self.options.verbose:
            print(f"  {outcome}: {self.results[-1]}", flush=True)

    def read_outcomes(self) -> None:
        lines = self.outcomes.read_text(errors="replace").split("\n")[:-1]
        for line in lines[self.lines_read:]:
            outcome, test, reason = (line.split("\t", 2) + ["", ""])[:3]
            self.current = test if outcome == "started" else ""
            if outcome in ("passed", "failed", "skipped"):
                self.add(outcome, test, reason)
        self.lines_read = len(lines)

    def conclude(self, status: int) -> None:
        """Accounts for what the tests could not report themselves, such as a crash."""
        log = self.log.read_text(errors="replace").splitlines()
        failed = any(result.outcome == "failed" for result in self.results)
        # pytest and Catch2 v3 have a status of their own for "nothing matched".
        nothing_matched = (0, 5 if self.run.suite.kind == "pytest" else 2)
        if self.current:
            self.add("failed", self.current, f"the suite ended in it, with status {status}")
        elif self.run.suite.kind == "command" and status in (0, SKIP_STATUS):
            self.add("skipped" if status else "passed", "", "".join(log[-1:]) if status else "")
        elif self.options.pattern and not self.results and status in nothing_matched:
            pass
        elif status != 0 and not failed:
            self.add("failed", "", f"ended with status {status}")
        elif not self.results:
            self.add("failed", "", "ran no test")
        if any(result.outcome == "failed" for result in self.results):
            print(f"---- the end of {self.log}", *log[-150:], "----", sep="\n")
        print(f"{self.run.name}: done in {time.monotonic() - self.started:.0f} s "
              f"({tally(self.results)})", flush=True)

    def poll(self) -> bool:
        """Whether it has ended."""
        status = self.process.poll()
        self.read_outcomes()
        if status is not None:
            self.conclude(status)
        return status is not None


def execute(runs: list[Run], options: Options) -> list[Result]:
    # Guests first, and of those the ones that may take longest, so that short runs fill the end.
    waiting = sorted(runs, key=lambda run: (run.suite.flag("alone"), run.release == HOST,
                                            -run.suite.timeout))
    active: list[Execution] = []
    results: list[Result] = []
    shown = time.monotonic()
    try:
        while waiting or active:
            while waiting and len(active) < (1 if waiting[0].suite.flag("alone") else options.jobs):
                active.append(Execution(waiting.pop(0), options))
                print(f"[{len(runs) - len(waiting)}/{len(runs)}] {active[-1].run.name}", flush=True)
            time.sleep(0.25)
            for execution in [execution for execution in active if execution.poll()]:
                results += execution.results
                active.remove(execution)
            if time.monotonic() - shown > PROGRESS_SECONDS:
                shown = time.monotonic()
                for execution in active:
                    print(f"  {execution.run.name}: {len(execution.results)} done; "
                          f"{execution.current or 'working'}", flush=True)
    finally:
        for execution in active:
            with contextlib.suppress(ProcessLookupError):
                execution.process.send_signal(signal.SIGTERM)
            execution.process.wait()
    return results
