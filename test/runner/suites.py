"""Reads test/*/suites.ini and chooses what to run. README.md has the keys."""
import configparser
import shlex
from dataclasses import dataclass
from pathlib import Path

import image
from machine import MODES

KINDS = ("catch2", "pytest", "command")
KEYS = {*KINDS, "modes", "all-modes", "all-releases", "kernels", "only-all", "cpus", "numa",
        "memory", "kernel-options", "needs", "share", "writable", "env", "packages",
        "timeout", "prepare", "checkout", "alone"}
HOST = "host"
OWN_KERNEL = "own"


class SetupError(Exception):
    """The tests cannot start."""


@dataclass(frozen=True, eq=False)
class Suite:
    name: str
    folder: Path
    settings: configparser.SectionProxy

    @property
    def kind(self) -> str:
        return next(kind for kind in KINDS if kind in self.settings)

    @property
    def timeout(self) -> int:
        return self.settings.getint("timeout", 1200)

    def words(self, key: str) -> list[str]:
        return shlex.split(self.settings.get(key, ""))

    def flag(self, key: str, default: bool = False) -> bool:
        return self.settings.getboolean(key, default)


@dataclass(frozen=True)
class Run:
    """One suite in one place: the host, or a guest of a release in a mode."""
    suite: Suite
    release: str
    mode: str
    kernel: str = ""  # of another release

    @property
    def name(self) -> str:
        place = {HOST: "", "bookworm": f"/{self.mode}"}.get(self.release, f"/{self.release}")
        return self.suite.name + place + (f"/{self.kernel}" if self.kernel else "")

    @property
    def build(self) -> Path:
        return build_folder(self.release)

    def words(self, key: str) -> list[str]:
        return [word.replace("{source}", str(image.SOURCE)).replace("{build}", str(self.build))
                .replace("{cache}", str(image.CACHE)) for word in self.suite.words(key)]


def build_folder(release: str) -> Path:
    return image.host_build() if release == HOST else image.default_build(release)


def mistakes(suite: Suite) -> list[str]:
    found = [f"unknown key {key}" for key in suite.settings if key not in KEYS]
    for key in suite.settings:
        try:
            suite.words(key)
            if key in ("only-all", "numa", "checkout", "alone"):
                suite.flag(key)
            if key in ("cpus", "memory", "timeout"):
                suite.settings.getint(key)
        except ValueError as error:
            return [f"{key}: {error}"]
    if sum(kind in suite.settings for kind in KINDS) != 1:
        found.append(f"give exactly one of {', '.join(KINDS)}")
    found += [f"unknown mode {mode}" for mode in suite.words("modes") + suite.words("all-modes")
              if mode not in MODES]
    found += [f"unknown release {release}" for release in suite.words("all-releases")
              if release not in image.RELEASES]
    found += [f"unknown kernel {kernel}" for kernel in suite.words("kernels")
              if kernel not in (OWN_KERNEL, *image.KERNELS)]
    return found


def read_suites(tests: Path) -> dict[str, Suite]:
    suites: dict[str, Suite] = {}
    for path in sorted(tests.glob("*/suites.ini")):
        parser = configparser.ConfigParser(interpolation=None)
        try:
            parser.read(path, encoding="utf-8-sig")
        except (configparser.Error, UnicodeError) as error:
            raise SetupError(f"{path}: {error}") from None
        for name in parser.sections():
            suite = Suite(name, path.parent, parser[name])
            if found := mistakes(suite) + ["the name is taken"] * (name in suites):
                raise SetupError(f"{path}, [{name}]: {'; '.join(found)}")
            suites[name] = suite
    return suites


def runs_of(suite: Suite, everything: bool) -> list[Run]:
    usual, extra = suite.words("modes"), suite.words("all-modes")
    releases, kernels = suite.words("all-releases"), suite.words("kernels") or [OWN_KERNEL]
    if not usual and not extra and not releases:
        return [Run(suite, HOST, HOST)]
    runs = [Run(suite, "bookworm", mode) for mode in usual + extra * everything
            if OWN_KERNEL in kernels]
    if everything:
        runs += [Run(suite, release, "v2") for release in releases]
        runs += [Run(suite, "bookworm", mode, kernel)
                 for kernel in kernels if kernel != OWN_KERNEL for mode in usual]
    return runs


def choose(suites: dict[str, Suite], names: list[str], everything: bool, modes: list[str],
           releases: list[str], kernel: str = "") -> list[Run]:
    """Naming a suite, mode, release or kernel reaches what is otherwise kept for --all."""
    for name in names:
        if name not in suites:
            raise SetupError(f"there is no suite {name}; there are: {', '.join(suites)}")
    runs = []
    for suite in suites.values():
        if suite.name not in names and (names or suite.flag("only-all") and not everything):
            continue
        anywhere = everything or bool(names) and not runs_of(suite, False)
        wanted = releases or (HOST, *image.RELEASES[:None if anywhere else 1])
        runs += [run for run in runs_of(suite, anywhere or bool(modes or releases or kernel))
                 if run.release in wanted and (run.kernel == kernel or anywhere and not kernel)]
    return [run for run in runs if not modes or run.mode in modes]
