"""Others build this project from a git URL or as a part of their own, and confine a job with it."""
import os
import platform
import subprocess
from pathlib import Path

import pytest

SOURCE = Path(os.environ["CGP_SOURCE_DIR"])
PROJECT = """
cmake_minimum_required(VERSION 3.20)
project(parent LANGUAGES C)
%s
if(TARGET cgplugin_cli OR TARGET cgp_catch OR CMAKE_BUILD_TYPE OR CMAKE_CXX_STANDARD)
  message(FATAL_ERROR "cgplugin brought more than its library, or changed our settings")
endif()
add_executable(parent ${cgplugin_SOURCE_DIR}/examples/embedding/confine.c)
target_link_libraries(parent PRIVATE cgplugin::cgplugin)
"""
HOG = ["dd", "if=/dev/zero", "of=/dev/null", "bs=256M", "count=1"]


@pytest.fixture
def commit():
    if not (SOURCE / ".git").exists():
        pytest.skip("the source is not a git checkout")
    return subprocess.check_output(["git", "-C", SOURCE, "rev-parse", "HEAD"], text=True).strip()


def build(folder, *options):
    subprocess.run(["cmake", "-GNinja", "-S", folder, "-B", folder / "build", *options], check=True)
    subprocess.run(["cmake", "--build", folder / "build"], check=True)


def in_guest(folder, *argv):
    """The guest sees nothing else of the host."""
    if platform.freedesktop_os_release().get("VERSION_CODENAME") != "bookworm":
        pytest.skip("it was built, but guests run the host's programs only on Debian 12")
    guest = [SOURCE / "test/guest/run", "--no-checkout", "--share", folder, "--"]
    done = subprocess.run([*guest, *argv], stdout=subprocess.PIPE, text=True)
    return done.returncode, done.stdout


def check_parent(folder, inclusion):
    (folder / "CMakeLists.txt").write_text(PROJECT % inclusion)
    build(folder)
    status, output = in_guest(folder, folder / "build/parent", "64M", *HOG)
    assert status == 137 and "oom_limit: " in output


def test_add_subdirectory_gives_a_library_that_confines(tmp_path):
    check_parent(tmp_path, f'add_subdirectory("{SOURCE}" cgplugin)')


def test_fetchcontent_from_a_git_url_gives_a_library_that_confines(tmp_path, commit):
    check_parent(tmp_path, f"""
include(FetchContent)
FetchContent_Declare(cgplugin GIT_REPOSITORY "{SOURCE.as_uri()}" GIT_TAG {commit})
FetchContent_MakeAvailable(cgplugin)""")


def test_a_plain_clone_installs_a_command_that_confines(tmp_path, commit):
    clone, prefix = tmp_path / "clone", tmp_path / "prefix"
    subprocess.run(["git", "clone", "--no-checkout", SOURCE.as_uri(), clone], check=True)
    subprocess.run(["git", "-C", clone, "checkout", "--quiet", commit], check=True)
    # The flags are those of test/run, for a compiler cache.
    build(clone, "-DBUILD_TESTING=OFF", "-DCGP_WERROR=ON",
          "-DCMAKE_CXX_FLAGS_RELWITHDEBINFO=-O2 -g1 -DNDEBUG")
    subprocess.run(["cmake", "--install", clone / "build", "--prefix", prefix], check=True)
    status, output = in_guest(prefix, prefix / "bin/cgplugin", "run", "--memory", "64M",
                              "--report", "-", "--", *HOG)
    assert status == 137 and '"oom_limit"' in output
