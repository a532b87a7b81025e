"""Installs what is missing, builds, and runs the tests on the host and in QEMU guests."""
import argparse
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import builds
import image
from execution import Options, Result, execute, tally
from machine import MODES
from suites import HOST, Run, SetupError, build_folder, choose, read_suites


def named_folder(text: str) -> tuple[str, Path]:
    name, _, path = text.partition("=")
    if not name or not os.path.isdir(path):
        raise argparse.ArgumentTypeError(f"{text} is not NAME=DIR with an existing folder")
    return name, Path(path).resolve()


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="test/run", description=__doc__)
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help="default: all but the slow ones")
    add("--all", action="store_true", help="also the slow suites and later Debian releases")
    add("--list", action="store_true", help="show what would run")
    add("--mode", action="append", default=[], choices=[HOST, *MODES], help="run only there")
    add("--release", action="append", default=[], choices=image.RELEASES, help="run only there")
    add("--kernel", default="", choices=image.KERNELS, help="run only on that release's kernel")
    add("-k", default="", metavar="TEXT", dest="pattern", help="only tests with this in their name")
    add("--with", action="append", default=[], type=named_folder, metavar="NAME=DIR", dest="given",
        help="openpbs=DIR: an OpenPBS installation; slurm-RELEASE=DIR: a Slurm source tree; "
        "libbpf=DIR, cli11=DIR: the installations for Enterprise Linux 8's tool set")
    add("-D", action="append", default=[], metavar="NAME=VALUE", dest="definitions",
        help="for CMake")
    add("--icount", action="store_true", help="for benchmarks: guests' clocks count instructions")
    add("--no-build", action="store_true", help="test the build as it is")
    add("-j", "--jobs", type=int, default=min(os.cpu_count() or 1, 4), metavar="N",
        help="suites at a time")
    add("-v", "--verbose", action="store_true", help="name every test")
    return parser.parse_intermixed_args()


def install_packages(runs: list[Run]) -> None:
    packages = sorted({name for run in runs for name in run.words("packages")})
    lists = [image.SOURCE / folder / "debian-packages" for folder in ("cmake", "test")]
    if subprocess.call([image.SOURCE / "cmake/install-missing", *lists, *packages]) != 0:
        raise SetupError("the packages named above could not be installed")


def find_slurm(release: str, given: dict[str, Path]) -> Path | None:
    if release == image.ARM64:
        return None
    release = "bookworm" if release == HOST else release
    try:
        return given.get(f"slurm-{release}") or builds.slurm_source(release)
    except image.GuestError:
        # Mirrors drop the sources of Debian testing quickly. A stable release must have its own.
        if release != "forky":
            raise
        return None


def unmet_need(run: Run, given: dict[str, Path], slurm: Path | None) -> str:
    for need in run.words("needs"):
        if need == "slurm" and not slurm:
            return f"the mirror has no source of this Slurm; give --with slurm-{run.release}=DIR"
        if need != "slurm" and need not in given:
            return f"needs --with {need}=DIR"
    return ""


def get_ready(runs: list[Run], args: argparse.Namespace) -> tuple[list[Run], list[Result]]:
    """The runs that can start, and the results of those that cannot."""
    given = dict(args.given)
    releases = [name for name in (HOST, *image.RELEASES) if any(r.release == name for r in runs)]
    slurm = {release: find_slurm(release, given) for release in releases}
    with ThreadPoolExecutor(1) as background:
        guests = [background.submit(image.prepare, name) for name in releases if name != HOST]
        if not args.no_build:
            for release in {build_folder(release): release for release in releases}.values():
                builds.build(release, slurm[release], args.definitions)
        for guest in guests:
            guest.result()

    ready, results = [], []
    prepared: dict[tuple[str, ...], int] = {}
    for run in runs:
        if reason := unmet_need(run, given, slurm[run.release]):
            results.append(Result("skipped", run.name, "", reason))
            continue
        if run.words("prepare"):
            command = tuple(builds.prepare_command(run, slurm[run.release]))
            if command not in prepared:
                print(f"Preparing {run.suite.name}", flush=True)
                prepared[command] = subprocess.call(command)
            if prepared[command] != 0:
                results.append(Result("failed", run.name, "", "its prepare command failed"))
                continue
        ready.append(run)
    return ready, results


def summarize(results: list[Result], seconds: float) -> int:
    for outcome in ("skipped", "failed"):
        if chosen := [result for result in results if result.outcome == outcome]:
            print(f"\n{outcome.capitalize()}:", *(f"  {result}" for result in chosen), sep="\n")
    print(f"\nTook {round(seconds) // 60} min {round(seconds) % 60} s.")
    if not results:
        print("No test matches.")
    print(tally(results))
    return int(not results or any(result.outcome == "failed" for result in results))


def main() -> int:
    args = parse_arguments()
    started = time.monotonic()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Ordinary users in guests run what is built.
    os.umask(0o022)
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    try:
        runs = choose(read_suites(image.SOURCE / "test"), args.suites, args.all, args.mode,
                      args.release, args.kernel)
        if args.pattern:
            runs = [run for run in runs if run.suite.kind != "command" or args.pattern in run.name]
        if args.list:
            print(*(run.name for run in runs), sep="\n")
            return 0
        install_packages(runs)
        ready, results = get_ready(runs, args)
        options = Options(dict(args.given), args.pattern, max(args.jobs, 1), args.verbose,
                          args.icount)
        return summarize(results + execute(ready, options), time.monotonic() - started)
    except (SetupError, image.GuestError) as error:
        print(f"test/run: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
