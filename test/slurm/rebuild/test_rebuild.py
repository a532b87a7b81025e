"""cgplugin-slurm-rebuild, from a staged installation, beside a stand-in for slurmd."""
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

CACHE = (Path(os.environ["CGP_BUILD_DIR"]) / "CMakeCache.txt").read_text()
TREE = Path(re.search(r"^CGP_SLURM_SOURCE_DIR:\w+=(.*)", CACHE, re.M)[1])
LIBDIR = re.search(r"^CMAKE_INSTALL_LIBDIR:\w+=(.*)", CACHE, re.M)[1]
VERSION = re.search(r"Version:\s*(\S+)", (TREE / "META").read_text())[1]
OLD = b"an old plugin, which needs libcgplugin.so.1"


class Node:
    def __init__(self, folder):
        subprocess.run([Path(__file__).with_name("stage"), folder, VERSION], check=True)
        self.usr = folder / "usr"
        self.plugins = self.usr / "lib64/slurm"
        self.plugin = self.plugins / "cgroup_cgplugin.so"
        self.plugin.write_bytes(OLD)
        # The command must do without these libraries' development packages.
        for header in "fmt/core.h", "fmt/format.h", "boost/config.hpp", "rapidjson/rapidjson.h":
            (folder / "absent" / header).parent.mkdir(parents=True, exist_ok=True)
            (folder / "absent" / header).write_text("#error not installed\n")
        (folder / "tmp").mkdir()
        self.folder = folder

    def rebuild(self, *arguments, **variables):
        done = subprocess.run(
            ["cgplugin-slurm-rebuild", *arguments], text=True, cwd=self.folder, umask=0o077,
            stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
            env={"PATH": f"{self.usr}/bin:{self.usr}/sbin:/usr/bin", "CXXFLAGS": "-O0 -Iabsent",
                 "TMPDIR": str(self.folder / "tmp"), **variables})
        assert not [*self.folder.glob("tmp/*"), *self.usr.rglob(".cgplugin*")]
        return done

    def refusal(self, *arguments, **variables):
        done = self.rebuild(*arguments, **variables)
        assert done.returncode == 1 and self.plugin.read_bytes() == OLD, done.stdout
        return done.stdout


@pytest.fixture
def node(tmp_path):
    return Node(tmp_path / "a node")


@pytest.fixture
def tree(tmp_path):
    """A copy of what the build reads."""
    def others(folder, names):
        return [name for name in names if not os.path.isdir(f"{folder}/{name}")
                and not name.endswith((".h", ".h.in")) and name not in ("META", "cgroup.c")]

    return shutil.copytree(TREE, tmp_path / "slurm source", ignore=others)


def is_plugin(path, name):
    major, minor, micro = map(int, VERSION.split("."))
    content = path.read_bytes()
    return (content.startswith(b"\x7fELF") and f"cgroup/{name}\0".encode() in content
            and bytes([micro, minor, major, 0]) in content and path.stat().st_mode == 0o100755)


def test_each_copy_is_replaced_from_a_tarball_and_slurms_own_plugin_stays(node, tree):
    stock_names = node.usr / LIBDIR / "cgplugin/slurm-stock-names"
    stock_names.mkdir()
    (stock_names / "cgroup_v2.so").write_bytes(OLD)
    (node.plugins / "cgroup_v2.so").write_text("Slurm's own")
    tarball = shutil.make_archive(node.folder / "slurm", "gztar", tree.parent, tree.name)
    with open(node.plugin, "rb") as loaded:
        done = node.rebuild(tarball)
        assert done.returncode == 0, done.stdout
        assert loaded.read() == OLD
    assert is_plugin(node.plugin, "cgplugin") and is_plugin(stock_names / "cgroup_v2.so", "v2")
    assert (node.plugins / "cgroup_v2.so").read_text() == "Slurm's own"
    assert os.listdir(stock_names) == ["cgroup_v2.so"]


def test_a_first_plugin_goes_beside_slurms_own_at_debians_paths(node):
    node.plugin.unlink()
    plugins = node.usr / "lib/x86_64-linux-gnu/slurm-wlm"
    plugins.parent.mkdir(parents=True, exist_ok=True)
    node.plugins.rename(plugins)
    done = node.rebuild(TREE)
    assert done.returncode == 0, done.stdout
    assert is_plugin(plugins / "cgroup_cgplugin.so", "cgplugin")


def test_a_slurm_beside_the_usual_one_gets_a_plugin_of_its_own(node):
    stock_name = node.usr / LIBDIR / "cgplugin/slurm-stock-names/cgroup_v2.so"
    stock_name.parent.mkdir()
    stock_name.write_bytes(OLD)
    other = node.folder / "opt/slurm"
    shutil.copytree(node.usr / "sbin", other / "sbin")
    shutil.copytree(node.plugins, other / "lib/slurm", ignore=shutil.ignore_patterns("cgroup_*"))
    done = node.rebuild("--slurmd", other / "sbin/slurmd", TREE)
    assert done.returncode == 0, done.stdout
    assert is_plugin(other / "lib/slurm/cgroup_cgplugin.so", "cgplugin")
    assert node.plugin.read_bytes() == stock_name.read_bytes() == OLD


def test_the_source_of_another_micro_release_is_refused(node):
    (node.usr / "sbin/slurmd").write_text(f"#!/bin/sh\necho slurm-wlm {VERSION}1\n")
    assert f"is Slurm {VERSION}, but {node.usr}/sbin/slurmd is {VERSION}1" in node.refusal(TREE)


def test_bad_arguments_change_nothing(node):
    assert "no Slurm source tree" in node.refusal(node.usr)
    assert "there is no missing.tar.bz2" in node.refusal("missing.tar.bz2")
    assert "cannot be unpacked" in node.refusal(node.plugin)
    assert "no slurmd was found" in node.refusal("--slurmd", "./missing", TREE)
    assert "printed no version" in node.refusal("--slurmd", "false", TREE)
    assert f"cannot write to {node.folder}/missing" in node.refusal("--plugin-dir", "missing", TREE)
    assert "missing++ is missing" in node.refusal(TREE, CXX="missing++")


def test_a_failed_build_changes_nothing(node, tree):
    (tree / "src/common/slurm_xlator.h").write_text("#include <missing.h>\n")
    assert f"does not build for Slurm {VERSION}" in node.refusal(tree)


def test_a_plugin_that_lacks_an_entry_point_is_not_installed(node, tree):
    (tree / "src/slurmd/cgroup.c").write_text('"cgroup_p_novelty",\n')
    assert "needs cgroup_p_novelty: upgrade cgplugin" in node.refusal(tree)
