"""The Spack recipe. cmake/README.md shows its use."""
import platform
from pathlib import Path

from spack.package import (EnvironmentModifications, conflicts, depends_on,  # type: ignore[import]
                           requires, variant, version)
from spack_repo.builtin.build_systems.cmake import CMakePackage  # type: ignore[import]


class Libcgplugin(CMakePackage):  # type: ignore[misc]
    """Confines and accounts batch jobs with Linux cgroups, under Slurm, PBS or alone.

    The development files of libbpf, libelf, Linux-PAM and libsystemd must be the system's, and so
    must the clang that compiles the probe.
    """

    # The checkout that holds this file. In a copy, name your own repository.
    git = Path(__file__).resolve().parents[6].as_uri()

    version("develop")

    variant("probe", default=True, description="Build the BPF probe for exact memory peaks")
    variant("slurm_source", default="none", values=str,
            description="Build the Slurm plugin against this tree of the installed Slurm's source")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("cmake@3.20:", type="build")
    depends_on("pkgconfig", type="build")
    depends_on("cli11@1.8:", type="build")
    depends_on("rapidjson@1.1:", type="build")
    depends_on("boost@1.66: +filesystem +system +shared")
    depends_on("fmt@6.2.1: +shared")

    requires("platform=linux")
    conflicts("%gcc@:10", msg="needs C++20")
    conflicts("%clang@:13", msg="needs C++20")

    def setup_build_environment(self, env: EnvironmentModifications) -> None:
        # Spack has no libbpf, and the system's daemons load these modules beside their own
        # libelf, PAM and libsystemd. Spack's pkg-config does not look in the system's folders.
        for folder in ("lib64", f"lib/{platform.machine()}-linux-gnu", "share"):
            env.append_path("PKG_CONFIG_PATH", f"/usr/{folder}/pkgconfig")

    def cmake_args(self) -> "list[str]":
        arguments = [self.define("BUILD_TESTING", False),
                     self.define_from_variant("CGP_WITH_MEMORY_PROBE", "probe")]
        if not self.spec.satisfies("slurm_source=none"):
            arguments.append(self.define_from_variant("CGP_SLURM_SOURCE_DIR", "slurm_source"))
        return arguments
