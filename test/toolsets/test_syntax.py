"""The oldest and the newest tool set configure, and accept the code that most depends on them."""
import json
import re
import shlex
from pathlib import Path

import pytest
from toolsets import EL8, NEWEST, SOURCE, prepare, run

FILES = sorted(path for folder in ("libcgplugin", "adapters", "bpf")
               for path in (SOURCE / folder).rglob("*.[ch]pp"))
# Slurm's headers need its source, and CLI11's take too long.
LEFT_OUT = re.compile(r'#include (<slurm/|"src/|<CLI/)')
# Any file with one of these is checked. Of those that use Boost and fmt, only the main ones are.
CLOSE_TO_THE_KERNEL = re.compile(r"#include <(bpf|linux)/")
MAIN_USERS = ("base/files.cpp", "base/json_parse.cpp", "host/child.cpp", "common/text.cpp")


def all_includes():
    """Every header of ours, and every other one that any file includes."""
    texts = {path: path.read_text() for path in FILES}
    lines = {line for text in texts.values() for line in re.findall(r"^#include <.*>", text, re.M)}
    lines |= {f'#include "{path}"' for path, text in texts.items()
              if path.suffix == ".hpp" and not LEFT_OUT.search(text)}
    # RapidJSON is the same everywhere, and linux/mount.h clashes with sys/mount.h.
    return [line for line in sorted(lines)
            if not LEFT_OUT.search(line) and not re.search("<rapidjson/|<linux/mount", line)]


def check(entry, source, *more):
    argv = shlex.split(entry["command"])
    run(*argv[:argv.index("-o")], *more, "-fsyntax-only", source, cwd=entry["directory"])


@pytest.fixture(scope="module", params=[EL8, NEWEST], ids=str)
def configured(request):
    build = prepare(request.param, "syntax")
    build.configure("-DBUILD_TESTING=OFF")
    entries = json.loads((build.folder / "compile_commands.json").read_text())
    return build.folder, {Path(entry["file"]): entry for entry in entries}


def test_the_probe_compiles(configured):
    run("cmake", "--build", configured[0], "--target", "cgp_probe")


def test_every_header_compiles(configured, tmp_path):
    (tmp_path / "all.cpp").write_text("\n".join(all_includes()) + "\n")
    check(configured[1][SOURCE / "libcgplugin/src/systemd/bus.cpp"], tmp_path / "all.cpp",
          *(f"-I{SOURCE}/adapters/{folder}" for folder in ("", "cli", "pbs")))


def test_the_sources_closest_to_the_libraries_compile(configured):
    chosen = {path: entry for path, entry in configured[1].items()
              if str(path).endswith(MAIN_USERS) or CLOSE_TO_THE_KERNEL.search(path.read_text())}
    assert len(chosen) > len(MAIN_USERS)
    for path, entry in chosen.items():
        check(entry, path)


def test_no_file_relies_on_a_header_that_some_versions_lack_or_have_emptied():
    texts = {path: path.read_text() for path in [*FILES, *(SOURCE / "test").rglob("*.[ch]pp")]}
    assert [path for path, text in texts.items() if "<fmt/core.h>" in text] == []
    # Only <boost/filesystem.hpp> has these in every version.
    assert [path for path, text in texts.items() if "<boost/filesystem/" in text
            and re.search("directory_iterator|filesystem_error", text)] == []
