#!/usr/bin/python3
"""Describes the ABI that the public headers promise. As a program, it refreshes the baseline.

abidiff is given a C library of empty functions, made from the headers and linked with the real
version script. Its description is small and the same for every compiler and build type, where that
of the real library would drag in the C++ behind the opaque handles. The compiler holds the real
functions to the same declarations, and a test compares the two libraries' symbols.
"""
import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
LIBRARY = HERE.parent.parent / "libcgplugin"
BASELINE = HERE / "baseline.abi"
FACTS = HERE / "baseline.txt"
PROTOTYPE = re.compile(r"(\bcgp_\w+\([^;{}]*\));")


def output(*argv, **options):
    return subprocess.check_output(argv, text=True, **options)


def symbols(library):
    """What a shared library defines, as NAME@@NODE."""
    lines = output("nm", "--dynamic", "--defined-only", "--with-symbol-versions", library)
    return {name for _, kind, name in map(str.split, lines.splitlines()) if kind != "A"}


class Interface:
    def __init__(self, work, library=LIBRARY):
        self.work, self.include = work, library / "include"
        self.code = output("gcc", "-E", "-P", "-I", self.include,
                           self.include / "cgplugin/cgplugin.h")
        self.model = work / "libcgplugin.so.1"
        (work / "model.c").write_text(PROTOTYPE.sub(r"\1 { __builtin_trap(); }", self.code))
        output("gcc", "-g", "-shared", "-fPIC", "model.c", "-o", self.model,
               f"-Wl,-soname,{self.model.name},--version-script,{library}/cgplugin.map", cwd=work)

    def facts(self):
        """What callers compile in, of which abidiff sees no constant: one line each."""
        text = "".join(path.read_text() for path in self.include.glob("cgplugin/*.h"))
        values = {name: name for name in re.findall(r"\b(CGP_\w+) =", self.code)
                  + re.findall(r"#define (CGP_\w+)", text)}
        for struct, body in re.findall(r"typedef struct (cgp_\w+) \{(.*?)\}", self.code, re.S):
            for field in re.findall(r"(\w+)(?:\[\d+\])?;", body):
                values[f"{struct}.{field} offset"] = f"offsetof({struct}, {field})"
                values[f"{struct}.{field} size"] = f"sizeof((({struct} *)0)->{field})"
        prints = "".join(f'printf("{name} %lld\\n", (long long)({value}));'
                         for name, value in values.items())
        output("gcc", "-xc", "-", "-I", self.include, "-o", self.work / "facts",
               input=f"#include <cgplugin/cgplugin.h>\n#include <stdio.h>\nint main() {{{prints}}}")
        return set(output(self.work / "facts").splitlines()) | symbols(self.model)

    def broken_promises(self):
        """Changes that no refresh of the baseline can make right."""
        released, current = set(FACTS.read_text().splitlines()), self.facts()
        nodes = {fact.partition("@@")[2] for fact in released if "@@" in fact}
        return ([f"changed or removed: {fact}" for fact in sorted(released - current)]
                + [f"added to a released version node: {fact}"
                   for fact in sorted(current - released) if fact.partition("@@")[2] in nodes])

    def differences(self):
        """abidiff's report; empty if nothing differs but for added functions."""
        done = subprocess.run(["abidiff", "--no-added-syms", "--no-architecture", BASELINE,
                               self.model], capture_output=True, text=True)
        return f"status {done.returncode}\n{done.stdout}{done.stderr}" if done.returncode else ""

    def save(self):
        FACTS.write_text("".join(f"{fact}\n" for fact in sorted(self.facts())))
        output("abidw", "--no-corpus-path", "--no-comp-dir-path", "--no-show-locs",
               "--no-elf-needed", "--type-id-style", "hash", "--out-file", BASELINE, self.model)


def main():
    parser = argparse.ArgumentParser(description="Records today's headers as the ABI baseline.")
    parser.add_argument("--unreleased", action="store_true",
                        help="the old baseline was never released, so it may be broken")
    unreleased = parser.parse_args().unreleased
    with tempfile.TemporaryDirectory() as work:
        interface = Interface(Path(work))
        if not unreleased and (broken := interface.broken_promises()):
            sys.exit("\n".join(["The headers break the released ABI:", *broken]))
        if not unreleased:
            print(interface.differences(), end="")
        interface.save()


if __name__ == "__main__":
    main()
