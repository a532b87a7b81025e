"""Stand-ins for the compilers and libraries of other distributions, from conda-forge."""
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import image
import pytest

HERE = Path(__file__).resolve().parent
SOURCE = Path(os.environ["CGP_SOURCE_DIR"])
BUILD = Path(os.environ["CGP_BUILD_DIR"])
HOST_LIBRARIES = Path("/usr/lib/x86_64-linux-gnu")


@dataclass(frozen=True)
class Toolset:
    name: str
    # Packages of conda-forge. Without any, it is the host's Clang with the host's libraries.
    compiler: str = ""
    libraries: str = ""
    options: tuple[str, ...] = ()

    def __str__(self):
        return self.name


EL8 = Toolset("el8", "gxx_impl_linux-64=11 sysroot_linux-64=2.28 kernel-headers_linux-64=4.18",
              "boost-cpp=1.66 fmt=6.2.1")
# EL 9 has no CMake package for Boost, though the stand-in has.
EL9 = Toolset("el9", "gxx_impl_linux-64=11 sysroot_linux-64=2.34 kernel-headers_linux-64=5.14",
              "boost-cpp=1.75 fmt=8.1.1", ("-DCMAKE_DISABLE_FIND_PACKAGE_Boost=ON",))
# Named versions, so that a new release elsewhere cannot fail the tests of an old commit.
NEWEST = Toolset("newest", "gxx_impl_linux-64=16 sysroot_linux-64=2.39",
                 "libboost=1.91 libboost-headers=1.91 libboost-devel=1.91 fmt=12.2 cli11=2.7")
CLANG = Toolset("clang", options=("-DCGP_WITH_MEMORY_PROBE=OFF",))


def run(*argv, **options):
    subprocess.run([str(word) for word in argv], check=True, **options)


def conda(packages, *options):
    """The prefix of an environment, which holds its own path and so cannot be renamed."""
    if not shutil.which("micromamba"):
        pytest.skip("needs micromamba on the PATH, to install the tool set from conda-forge")
    prefix = image.CACHE / "conda" / "+".join(packages.replace("=", "-").split())
    with image.locked(image.CACHE / "conda.lock"):
        if not (prefix / "complete").exists():
            shutil.rmtree(prefix, ignore_errors=True)
            run("micromamba", "create", "--yes", "--quiet", "--prefix", prefix,
                "--override-channels", "--channel", "conda-forge", *options, *packages.split())
            (prefix / "complete").touch()
    return prefix


def libraries(packages):
    # Old libraries would pin an old compiler run-time.
    return conda(packages, "--no-deps")


def oldest_libbpf():
    """The installation given as --with libbpf=DIR. Else Debian 11's 0.3; EL 8 has 0.5."""
    if given := os.environ.get("CGP_TEST_LIBBPF"):
        return Path(given)
    try:
        return image.cached("libbpf", "bullseye", lambda folder: image.bootstrap(
            "bullseye", ["libbpf-dev"], folder / "files", "--variant=extract")) / "files/usr"
    except image.GuestError as error:
        pytest.skip(f"needs --with libbpf=DIR, as Debian 11's cannot be had: {str(error)[-200:]}")


def link(folder, *targets):
    folder.mkdir(parents=True, exist_ok=True)
    for target in targets:
        (folder / target.name).unlink(missing_ok=True)
        (folder / target.name).symlink_to(target)


def write(path, text):
    """Leaves an unchanged file its date, so that nothing is built again."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.exists() or path.read_text() != text:
        path.write_text(text)


def borrow_from_host(prefix, libbpf, cli11):
    """Makes a prefix of what has no stand-in. /usr/include would bring the host's glibc along."""
    link(prefix / "include", libbpf / "include/bpf", cli11 / "include/CLI",
         *(Path("/usr/include", name)
           for name in ("rapidjson", "catch2", "security", "systemd", "gelf.h", "libelf.h")))
    link(prefix / "lib", *libbpf.glob("lib*/libbpf.so*"), *libbpf.glob("lib/x86*/libbpf.so*"),
         HOST_LIBRARIES / "libelf.so", HOST_LIBRARIES / "libpam.so")
    for name in ("bpf", "elf", "systemd"):
        write(prefix / f"lib/pkgconfig/lib{name}.pc", f"Name: {name}\nDescription:\nVersion: 1\n"
              f"Cflags: -I{prefix}/include\nLibs: -L{prefix}/lib -l{name}\n")
    for name in ("CLI11", "Catch2"):
        write(prefix / f"lib/cmake/{name}/{name}Config.cmake",
              f"if(NOT TARGET {name}::{name})\n"
              f"  add_library({name}::{name} INTERFACE IMPORTED)\nendif()\n")


def add_boost_libraries(prefix, compiler):
    """conda-forge built Boost 1.66 with the std::string of GCC 4, so its headers get the libraries
    of 1.68. Those lack two functions, which boost_system.cpp adds."""
    later = libraries("boost-cpp=1.68") / "lib"
    system = later / "libboost_system.so.1.68.0"
    link(prefix / "lib", *later.glob("libboost_filesystem.so*"), system)
    if not (prefix / "lib/libboost_system.so").exists():
        run(compiler, "-shared", "-fPIC", HERE / "boost_system.cpp", system,
            "-o", prefix / "lib/libboost_system.so")


@dataclass
class Build:
    folder: Path
    c: Path
    cxx: Path
    options: list[str]
    # For every compilation.
    flags: list[str]
    # A Python that can load what was built.
    python: tuple[str, ...] = ("/usr/bin/python3",)

    def configure(self, *more):
        flags = " ".join(self.flags)
        run("cmake", "--log-level=WARNING", "-GNinja", "-S", SOURCE, "-B", self.folder,
            "-DCGP_WERROR=ON", "-DCMAKE_BUILD_TYPE=None", f"-DCMAKE_C_COMPILER={self.c}",
            f"-DCMAKE_CXX_COMPILER={self.cxx}", f"-DCMAKE_C_FLAGS={flags}",
            f"-DCMAKE_CXX_FLAGS={flags}", *self.options, *more)


def prepare(toolset, purpose):
    """An unoptimised build below the usual one. It stays, to make the next run quick."""
    folder = BUILD / "toolsets" / f"{toolset}-{purpose}"
    if not toolset.compiler:
        return Build(folder, Path("clang"), Path("clang++"), [*toolset.options], [])
    tools, stand_ins = conda(toolset.compiler), libraries(toolset.libraries)
    c, cxx = (tools / f"bin/x86_64-conda-linux-gnu-{name}" for name in ("gcc", "g++"))
    borrowed = folder / "borrowed"
    libbpf = cli11 = Path("/usr")
    if toolset == EL8:
        libbpf, cli11 = oldest_libbpf(), Path(os.environ.get("CGP_TEST_CLI11", cli11))
        add_boost_libraries(borrowed, cxx)
    borrow_from_host(borrowed, libbpf, cli11)
    # The programs run on the host's glibc, which also serves the host's libraries.
    linker = f"-Wl,--allow-shlib-undefined,-rpath,{borrowed}/lib:{stand_ins}/lib:{tools}/lib"
    python = Build.python
    if toolset == NEWEST:
        # Its glibc is the later of the two.
        glibc = tools / "x86_64-conda-linux-gnu/sysroot/lib64"
        loader, path = f"{glibc}/ld-linux-x86-64.so.2", f"{glibc}:{HOST_LIBRARIES}"
        linker += f":{path},--dynamic-linker={loader}"
        python = (loader, "--library-path", path, *python)
    options = [f"-DCMAKE_PREFIX_PATH={borrowed};{stand_ins}", *toolset.options,
               "-DCMAKE_FIND_USE_CMAKE_SYSTEM_PATH=OFF",
               "-DCMAKE_IGNORE_PATH=" + ";".join(map(str, HOST_LIBRARIES.glob("cmake/Boost-*"))),
               *(f"-DCMAKE_{kind}_LINKER_FLAGS={linker}" for kind in ("EXE", "SHARED", "MODULE"))]
    return Build(folder, c, cxx, options,
                 ["-pthread", f"-isystem{stand_ins}/include", f"-isystem{borrowed}/include"],
                 python)
