"""Each tool set builds and links the product, which then passes tests that need no guest."""
import os
import re

import pytest
from toolsets import BUILD, CLANG, EL8, EL9, NEWEST, SOURCE, prepare, run, write

PRODUCT = ("cgplugin cgplugin_cli cgplugin_pbs cgplugin_pbs_hook pam_cgplugin cgroup_cgplugin "
           "mcfloat").split()
UNIT_TESTS = {"unit_tests": [], "base_tests": [], "cli_tests": [], "slurm_tests": [],
              "pam_tests": [], "mcfloat_tests": [], "node_tests": ["~[guest]"]}
COMMON_HEADERS = ("algorithm array chrono functional map memory mutex optional set span stdexcept "
                  "string vector boost/filesystem/operations.hpp fmt/format.h").split()
# Those that some targets get. A precompiled header serves only where they are the same.
MACROS = "FMT_SHARED FMT_LOCALE BOOST_FILESYSTEM_DYN_LINK BOOST_FILESYSTEM_NO_LIB BOOST_ALL_NO_LIB"


def precompile(build):
    """Returns the option for CMake. It saves half the time, and hides a missing #include."""
    header, settings = build.folder / "common.hpp", build.folder / "common.cmake"
    write(header, "".join(f"#include <{name}>\n" for name in COMMON_HEADERS))
    write(settings, "set(CMAKE_CXX_COMPILE_OPTIONS_PIE -fPIC)\n"
          f"add_compile_definitions({MACROS})\n"
          f'add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:SHELL:-include {header}>")\n')
    compiled = header.with_suffix(".hpp.gch")
    if not compiled.exists() or compiled.stat().st_mtime < header.stat().st_mtime:
        run(build.cxx, *build.flags, "-std=gnu++20", "-fPIC", "-fvisibility=hidden",
            "-fvisibility-inlines-hidden", *(f"-D{name}" for name in MACROS.split()), header,
            "-o", compiled)
    return f"-DCMAKE_PROJECT_INCLUDE={settings}"


@pytest.fixture(scope="module", params=[EL8, EL9, NEWEST, CLANG], ids=str)
def built(request):
    build = prepare(request.param, "whole")
    slurm = re.search(r"^CGP_SLURM_SOURCE_DIR:.*", (BUILD / "CMakeCache.txt").read_text(), re.M)[0]
    build.configure(f"-D{slurm}", precompile(build))
    run("cmake", "--build", build.folder, "--target", *PRODUCT, *UNIT_TESTS, "--", "-k0")
    return build


def environment(built):
    return os.environ | {"PATH": f"{built.folder}/bin:{os.environ['PATH']}",
                         "CGP_BUILD_DIR": str(built.folder)}


@pytest.mark.parametrize("program", UNIT_TESTS)
def test_unit_tests_pass(built, program):
    run(built.folder / "bin" / program, *UNIT_TESTS[program], env=environment(built))


# The versions of CLI11 and of Boost.Filesystem differ in behaviour too.
@pytest.mark.parametrize("tests", ["cli/test_usage.py", "pbs/host", "mcfloat/test_check.py"])
def test_programs_read_their_arguments_and_files(built, tests):
    run(*built.python, "-m", "pytest", "-q", "-p", "no:cacheprovider", SOURCE / "test" / tests,
        env=environment(built))


@pytest.mark.parametrize("module", ["libcgplugin.so", "libcgplugin-pbs.so.1", "pam_cgplugin.so"])
def test_every_symbol_of_a_module_resolves(built, module):
    run(*built.python, "-c", "import ctypes, sys; ctypes.CDLL(sys.argv[1])",
        built.folder / "lib" / module)
