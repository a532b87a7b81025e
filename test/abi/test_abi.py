import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from interface import FACTS, LIBRARY, Interface, output, symbols

BUILT = Path(os.environ.get("CGP_BUILD_DIR", LIBRARY.parent / "build")) / "lib/libcgplugin.so"
HEADERS = sorted(path.name for path in LIBRARY.glob("include/cgplugin/*.h"))
REFRESH = "if the change is compatible, record it with test/abi/interface.py"


@pytest.fixture(scope="module")
def interface(tmp_path_factory):
    return Interface(tmp_path_factory.mktemp("interface"))


def edited(work, old, new):
    """The interface after an edit of the main header."""
    copy = work / "libcgplugin"
    shutil.copytree(LIBRARY / "include", copy / "include")
    shutil.copy(LIBRARY / "cgplugin.map", copy)
    header = copy / "include/cgplugin/cgplugin.h"
    assert old in header.read_text()
    header.write_text(header.read_text().replace(old, new))
    return Interface(work, copy)


def test_only_cgp_names_are_exported_each_under_a_version_node():
    exported = symbols(BUILT)
    assert exported
    assert not {name for name in exported if not re.fullmatch(r"cgp_\w+@@?CGPLUGIN_[\d.]+", name)}


def test_the_library_exports_exactly_what_the_headers_declare(interface):
    assert symbols(BUILT) == symbols(interface.model)


def test_the_soname_is_that_of_version_1():
    assert "[libcgplugin.so.1]" in output("readelf", "--dynamic", BUILT)


def test_released_constants_fields_and_symbols_are_unchanged(interface):
    assert interface.broken_promises() == []


def test_abidiff_finds_no_change_from_the_baseline(interface):
    assert interface.differences() == "", REFRESH


def test_the_baseline_guards_everything_in_the_headers(interface):
    assert interface.facts() <= set(FACTS.read_text().splitlines()), REFRESH


@pytest.mark.parametrize("old, new", [
    ("cgp_size_format(uint64_t bytes", "cgp_size_format(uint32_t bytes"),
    ("const char *cgp_version(void);", ""),
    ("uint64_t tag; ", "uint32_t tag; "),
], ids=["argument", "function", "field"])
def test_abidiff_notices_a_break(tmp_path, old, new):
    assert "cgp_" in edited(tmp_path, old, new).differences()


@pytest.mark.parametrize("old, new, name", [
    ("CGP_E_BUSY = -5", "CGP_E_BUSY = -50", "CGP_E_BUSY"),
    ("void cgp_free(", "void cgp_extra(void);\nvoid cgp_free(", "cgp_extra"),
    ("    uint32_t sample;", "    uint32_t extra;\n    uint32_t sample;", "options.sample"),
], ids=["constant", "symbol in a released node", "field in the middle"])
def test_a_refresh_cannot_hide_a_break(tmp_path, old, new, name):
    assert name in " ".join(edited(tmp_path, old, new).broken_promises())


def test_a_field_at_the_end_of_a_struct_breaks_no_promise(tmp_path):
    grown = edited(tmp_path, "} cgp_destroy_options;", "uint64_t extra; } cgp_destroy_options;")
    assert grown.broken_promises() == []


@pytest.mark.parametrize("header", HEADERS)
@pytest.mark.parametrize("standard", ["c99", "c17", "c++11", "c++20"])
def test_a_header_compiles_alone_and_has_no_implicit_padding(header, standard):
    subprocess.run(["gcc", "-x", "c++" if "+" in standard else "c", f"-std={standard}", "-Wall",
                    "-Wextra", "-Wpadded", "-Wundef", "-pedantic", "-Werror", "-fsyntax-only",
                    "-I", LIBRARY / "include", "-"],
                   input=f"#include <cgplugin/{header}>\n", text=True, check=True)
