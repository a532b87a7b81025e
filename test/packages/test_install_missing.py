"""Getting ready to build on Enterprise Linux, where dnf, rpm and the compilers are stand-ins."""
import os
import shutil
import subprocess
from pathlib import Path

import pytest

SOURCE = Path(os.environ["CGP_SOURCE_DIR"])
# Like the real one, it finds a package only in a repository that is enabled.
DNF = r"""
enabled=$(awk '$2 == "enabled" { print $1 }' repositories) wanted=()
for word; do
    case $word in
    repolist) echo "repo id    status" && cat repositories && exit ;;
    --enablerepo=*) grep -q "^${word#*=} " repositories || exit 1; enabled+=" ${word#*=}" ;;
    install | -*) ;;
    *) wanted+=("$word") ;;
    esac
done
for name in "${wanted[@]}"; do
    home=$(awk -v name="$name" '$1 == name { print $2 }' homes)
    [[ -z $home ]] || grep -qw -- "$home" <<<"$enabled" || { echo "No match: $name" >&2; exit 1; }
done
printf '%s\n' "${wanted[@]}" >>installed
[[ ${wanted[0]} != epel-release ]] || echo "epel enabled" >>repositories
"""
RPM = 'if [[ $1 == --eval ]]; then cat release; else grep -qxF -- "${!#}" installed; fi'


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/bash\n{text}\n")
    path.chmod(0o755)


class Node:
    def __init__(self, folder, release, crb="crb", epel="epel", repositories="extras enabled\n"):
        self.folder = folder
        for name, text in {"dnf": DNF, "rpm": RPM, "sudo": 'exec "$@"'}.items():
            script(folder / "bin" / name, text)
        for name in ("awk", "cat", "dirname", "grep", "realpath", "sed"):
            (folder / "bin" / name).symlink_to(shutil.which(name))
        homes = f"libbpf-devel {crb}\nfmt-devel {epel}\ncli11-devel {epel}\nepel-release extras\n"
        (folder / "release").write_text(release)
        (folder / "homes").write_text(homes if release else "")
        repositories += f"{crb} disabled\n{crb}-source disabled\n"
        (folder / "repositories").write_text(repositories)
        (folder / "installed").write_text("make\n")

    def run(self, *argv):
        return subprocess.run(argv, cwd=self.folder, env={"PATH": str(self.folder / "bin")},
                              capture_output=True, text=True)

    def install(self, *arguments):
        return self.run(SOURCE / "cmake/install-missing", *arguments)

    def installed(self):
        return (self.folder / "installed").read_text().split()


@pytest.mark.parametrize("release, crb, epel, repositories", [
    ("8", "powertools", "epel", "extras enabled\n"),
    ("9", "crb", "epel", "extras enabled\n"),
    ("9", "codeready-builder-for-rhel-9-x86_64-rpms", "epel", "epel disabled\n"),
    ("8", "ol8_codeready_builder", "ol8_developer_EPEL", "ol8_developer_EPEL enabled\n"),
    ("", "", "", "fedora enabled\n")], ids=["rocky8", "alma9", "rhel9", "oracle8", "fedora"])
def test_dnf_gets_what_is_missing_from_where_it_is(tmp_path, release, crb, epel, repositories):
    node = Node(tmp_path, release, crb, epel, repositories)
    done = node.install()
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith("Installing with dnf: ")
    installed = node.installed()
    assert {"libbpf-devel", "cli11-devel", "clang"} <= set(installed)
    assert installed.count("make") == 1
    assert ("gcc-toolset-11-gcc-c++" in installed) == (release == "8")
    assert ("epel-release" in installed) == ("extras" in repositories)

    (tmp_path / "bin/dnf").write_text("#!/bin/bash\nexit 1\n")
    again = node.install()
    assert (again.returncode, again.stdout) == (0, "")


def test_a_node_that_cannot_get_epel_is_told_to_add_it(tmp_path):
    node = Node(tmp_path, "9", repositories="")
    done = node.install()
    assert done.returncode == 1 and "needs the repositories EPEL and CRB" in done.stderr
    assert node.installed() == ["make"]


def test_dnf_is_not_asked_for_debians_names(tmp_path):
    node = Node(tmp_path, "9")
    assert "neither Debian nor Ubuntu" in node.install("libfmt-dev").stderr
    assert node.installed() == ["make"]


def test_the_quickstart_installs_with_dnf_before_it_builds(tmp_path):
    node = Node(tmp_path, "9")
    script(tmp_path / "bin/cmake", "grep -qx libbpf-devel installed && exit 42")
    assert node.run(SOURCE / "examples/quickstart").returncode == 42


@pytest.mark.parametrize("usual, options, chosen", [
    ("8", [], "gcc-toolset-11"), ("", [], "gcc-toolset-11"), ("11", [], ""),
    ("8", ["-DCMAKE_CXX_COMPILER=mine"], "")])
def test_a_gcc_toolset_stands_in_only_for_a_compiler_that_is_too_old(
        tmp_path, usual, options, chosen):
    node = Node(tmp_path, "8")
    if usual:
        script(tmp_path / "bin/c++", f"echo {usual}")
    for version in (9, 10, 11, 13):
        script(tmp_path / f"gcc-toolset-{version}/root/usr/bin/g++", "")
    done = node.run(shutil.which("cmake"), f"-DCGP_GCC_TOOLSETS={tmp_path}", *options,
                    "-P", SOURCE / "cmake/Compiler.cmake")
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.split()[-1:] == [f"{tmp_path}/{chosen}/root/usr/bin/g++"] * bool(chosen)
