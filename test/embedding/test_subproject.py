"""Another CMake project takes this one in as a part of its own build."""
import os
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
add_executable(parent main.c)
target_link_libraries(parent PRIVATE cgplugin::cgplugin)
"""
MAIN = """
#include <cgplugin/cgplugin.h>
#include <stdio.h>
int main(void) {
    char text[16];
    return cgp_size_format(3 << 29, text, sizeof text) || puts(text) < 0;
}
"""


def build_and_run(folder, inclusion):
    (folder / "CMakeLists.txt").write_text(PROJECT % inclusion)
    (folder / "main.c").write_text(MAIN)
    subprocess.run(["cmake", "-GNinja", "-S", folder, "-B", folder / "build"], check=True)
    subprocess.run(["cmake", "--build", folder / "build", "-j", str(os.cpu_count())], check=True)
    return subprocess.check_output([folder / "build/parent"], text=True)


def test_add_subdirectory_gives_a_library_to_link(tmp_path):
    assert build_and_run(tmp_path, f'add_subdirectory("{SOURCE}" cgplugin)') == "1.5 GiB\n"


def test_fetchcontent_from_a_git_url_gives_a_library_to_link(tmp_path):
    if not (SOURCE / ".git").exists():
        pytest.skip("the source is not a git checkout")
    commit = subprocess.check_output(["git", "-C", SOURCE, "rev-parse", "HEAD"], text=True).strip()
    assert build_and_run(tmp_path, f"""
include(FetchContent)
FetchContent_Declare(cgplugin GIT_REPOSITORY "{SOURCE.as_uri()}" GIT_TAG {commit})
FetchContent_MakeAvailable(cgplugin)""") == "1.5 GiB\n"
