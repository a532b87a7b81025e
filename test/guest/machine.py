"""Starts a QEMU guest and runs commands in it."""
import contextlib
import ctypes
import json
import os
import re
import shutil
import signal
import socket
import struct
import subprocess
import sys
import time
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import image
from image import GuestError

MODES = {
    "v1": "systemd.unified_cgroup_hierarchy=0 systemd.legacy_systemd_cgroup_controller=1",
    "v2": "systemd.unified_cgroup_hierarchy=1",
    "hybrid": "systemd.unified_cgroup_hierarchy=0",
}
# Without address randomisation the emulator reuses its translations from process to process.
KERNEL_OPTIONS = ("quiet panic=-1 mitigations=off norandmaps init_on_alloc=0 "
                  "cryptomgr.notests audit=0 apparmor=0 tsc=reliable no_timer_check nowatchdog "
                  "rcupdate.rcu_cpu_stall_suppress=1 systemd.show_status=0 "
                  # For Machine.hung(). The panic shows every CPU's stack.
                  "sysrq_always_enabled unknown_nmi_panic panic_print=64")
BOOT_SECONDS = (90, 120, 600)  # for each attempt
MONITOR_SECONDS = 20
LAST_LINES = 120
# Guessed frames, registers and bytes of code, which would crowd out the stacks.
STACK_NOISE = re.compile(r"\] +(\? |</?[A-Z]+>|(R(?!IP)\w\w|[CD]R\d|[CF]S|Code|Hardware name): )")


@dataclass
class Spec:
    mode: str
    release: str
    cpus: int
    numa: bool
    memory: int
    kernel_options: list[str]
    build: str
    output: str
    read_only: list[str]
    writable: list[str]
    checkout: bool = True
    kernel: str = ""  # a release; else the guest's own
    icount: bool = False

    def drivers(self) -> list[str]:
        """The folder of modules that the guest's root lacks, if any."""
        return [str(image.kernel_modules(image.kernel_files(self.kernel)))] if self.kernel else []

    def shares(self) -> list[tuple[str, str, bool]]:
        """The tag, path and writability of each share, parents first."""
        project = [str(image.SOURCE), self.build] if self.checkout else []
        wanted = {path: False for path in project + self.read_only + self.drivers()
                  if os.path.isdir(path)}
        wanted |= {path: True for path in [self.output, *self.writable]}
        paths = [path for path in sorted(wanted) if wanted[path]
                 or not any(str(parent) in wanted for parent in Path(path).parents)]
        return [(f"share{number}", path, wanted[path]) for number, path in enumerate(paths)]


def has_kvm() -> bool:
    return (os.access("/dev/kvm", os.R_OK | os.W_OK) and not os.environ.get("CGP_GUEST_NO_KVM")
            and re.search(r"\b(vmx|svm)\b", Path("/proc/cpuinfo").read_text()) is not None)


def escaped(path: object) -> str:
    return str(path).replace(",", ",,")


def qemu_command(spec: Spec) -> list[str]:
    """Sockets and the console's log are named relative to the guest's folder."""
    boot, disks = image.boot_files(spec.release, spec.kernel), image.disks(spec.release)
    arm64 = spec.release == image.ARM64
    console = "console=ttyAMA0" if arm64 else "console=ttyS0"
    argv = [*image.emulator(spec.release), "-nodefaults", "-display", "none", "-no-reboot",
            "-m", str(spec.memory), "-kernel", f"{boot}/kernel", "-initrd", f"{boot}/initrd",
            "-append", " ".join([console, KERNEL_OPTIONS, MODES[spec.mode], *spec.kernel_options]),
            "-serial", "file:console", "-qmp", "unix:monitor,server=on,wait=off",
            "-chardev", "socket,id=agent,path=agent,server=on,wait=off",
            "-device", "virtio-serial-pci,max_ports=2", "-device", "virtserialport,chardev=agent"]
    if arm64:
        # This model has pages of 16 KiB, and no pointer authentication, which emulates slowly.
        argv += ["-machine", "virt", "-accel", "tcg,thread=multi", "-cpu", "neoverse-n1"]
    elif has_kvm() and not spec.icount:
        argv += ["-accel", "kvm", "-cpu", "host,topoext=on"]
    else:
        # An Intel model can have hardware threads, and this one has no AVX, which emulates slowly.
        argv += ["-cpu", "Nehalem,+rdrand", "-accel"]
        argv += ["tcg", "-icount", "shift=0"] if spec.icount else ["tcg,thread=multi"]
    if spec.numa:
        half, threads = spec.cpus // 2, 2 if spec.cpus % 4 == 0 else 1
        argv += ["-smp", f"{spec.cpus},sockets=2,cores={half // threads},threads={threads}"]
        for node in (0, 1):
            cpus = f"{node * half}-{(node + 1) * half - 1}"
            argv += ["-object", f"memory-backend-ram,id=ram{node},size={spec.memory // 2}M",
                     "-numa", f"node,nodeid={node},memdev=ram{node},cpus={cpus}"]
    else:
        argv += ["-smp", f"{spec.cpus},sockets=1,cores={spec.cpus},threads=1"]
    for disk in ("root", "scratch"):
        argv += ["-drive", f"file={escaped(disks / disk)},format=raw,if=virtio,snapshot=on"]
    for tag, path, writable in spec.shares():
        argv += ["-virtfs", f"local,path={escaped(path)},mount_tag={tag},security_model=none,"
                 f"multidevs=remap{'' if writable else ',readonly=on'}"]
    return argv


def die_with_parent() -> None:
    pr_set_pdeathsig = 1
    ctypes.CDLL(None).prctl(pr_set_pdeathsig, signal.SIGKILL)


class Machine:
    """A guest, known by the folder that holds its sockets."""

    def __init__(self, folder: Path, spec: Spec) -> None:
        self.folder = folder
        self.spec = spec

    def start(self, outlive: bool) -> "subprocess.Popen[bytes]":
        # QEMU hangs or aborts in a boot now and then. No command has run, so a retry hides nothing.
        for seconds in BOOT_SECONDS[:-1]:
            try:
                return self.boot(outlive, seconds)
            except GuestError as error:
                print(f"test/guest/run: booting again, since {error}", file=sys.stderr, flush=True)
        return self.boot(outlive, BOOT_SECONDS[-1])

    def boot(self, outlive: bool, seconds: float) -> "subprocess.Popen[bytes]":
        argv = qemu_command(self.spec)
        with open(self.folder / "errors", "w") as errors:
            qemu = subprocess.Popen(argv, cwd=self.folder, stdin=subprocess.DEVNULL, stdout=errors,
                                    stderr=errors, start_new_session=True,
                                    preexec_fn=None if outlive else die_with_parent)
        try:
            while not self.answers("agent"):
                if qemu.poll() is not None:
                    raise self.failure("QEMU did not start")
                time.sleep(0.05)
            self.ask({}, seconds)
            for folder in self.spec.drivers():
                self.run(["ln", "-s", folder, "/lib/modules/"], {}, seconds)
            if self.spec.kernel.endswith(image.NO_BTF) and self.run(
                    ["mount", "-t", "tmpfs", "none", "/sys/kernel/btf"], {}, seconds) != 0:
                raise self.failure("the kernel's BTF could not be hidden")
        except BaseException:
            qemu.kill()
            qemu.wait()
            raise
        return qemu

    @contextlib.contextmanager
    def connect(self, name: str) -> Iterator[socket.socket]:
        # The path of a socket holds 107 bytes at most.
        folder = os.open(self.folder, os.O_PATH)
        try:
            with socket.socket(socket.AF_UNIX) as channel:
                # With settimeout(), connect would not wait for its turn at all.
                channel.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO,
                                   struct.pack("ll", MONITOR_SECONDS, 0))
                channel.connect(f"/proc/self/fd/{folder}/{name}")
                yield channel
        finally:
            os.close(folder)

    def answers(self, name: str) -> bool:
        try:
            with self.connect(name):
                return True
        except OSError:
            return False

    def control(self, command: str, **arguments: object) -> None:
        """Gives QEMU a command, such as stop, cont or quit."""
        with self.connect("monitor") as channel, channel.makefile("rb") as replies:
            channel.settimeout(MONITOR_SECONDS)
            for message in ({"execute": "qmp_capabilities"},
                            {"execute": command, "arguments": arguments}):
                channel.sendall(json.dumps(message).encode())
                with contextlib.suppress(ConnectionResetError):
                    any(line.startswith((b'{"return"', b'{"error"')) for line in replies)

    def failure(self, what: str) -> GuestError:
        words = [f"{what}. Its last words:"]
        for log in filter(Path.exists, [self.folder / "errors", self.folder / "console"]):
            lines = log.read_text(errors="replace").splitlines()
            words += [line for line in lines if not STACK_NOISE.search(line)][-LAST_LINES:]
            shutil.copy(log, Path(self.spec.output, f"guest.{log.name}"))
        return GuestError("\n".join(words))

    def hung(self, what: str) -> GuestError:
        """Ends the guest, with the stacks that tell a stuck kernel from a stuck command or QEMU."""
        try:
            # Let the console show everything, then list the blocked tasks.
            for key in "8w":
                self.control("send-key", keys=[{"type": "qcode", "data": name}
                                               for name in ("alt", "sysrq", key)])
                time.sleep(1)
            self.control("inject-nmi")
        except OSError:
            return self.failure(f"{what}, and QEMU itself does not answer")
        deadline = time.monotonic() + MONITOR_SECONDS
        while self.answers("monitor") and time.monotonic() < deadline:
            time.sleep(0.2)
        # As a rule the panic has ended it.
        with contextlib.suppress(OSError):
            self.control("quit")
        return self.failure(what)

    def ask(self, request: dict[str, object], seconds: float) -> int:
        name, deadline = uuid.uuid4().hex[:12], time.monotonic() + seconds
        with self.connect("agent") as channel, channel.makefile("rb") as replies:
            message = json.dumps({"id": name, "time": time.time(), **request})
            channel.sendall(f"{message}\n".encode())
            while True:
                channel.settimeout(max(deadline - time.monotonic(), 0.001))
                try:
                    line = replies.readline()
                except TimeoutError:
                    raise self.hung(f"the guest was not done after {seconds:.0f} s") from None
                except ConnectionResetError:
                    line = b""
                if not line.endswith(b"\n"):
                    raise self.failure("the guest ended by itself")
                if not line.startswith(b'{"id": "%s"' % name.encode()):
                    continue
                reply = json.loads(line)
                if "status" in reply:
                    return int(reply["status"])
                stream = sys.stdout if reply["fd"] == 1 else sys.stderr
                stream.buffer.write(reply["data"].encode("latin-1"))
                stream.buffer.flush()

    def run(self, argv: list[str], env: dict[str, str], seconds: float) -> int:
        """Runs a command as root in the checkout, and passes on its output and status."""
        spec = self.spec
        env = {
            "PATH": f"{spec.build}/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin",
            "HOME": "/root", "USER": "root", "LANG": "C.UTF-8", "PYTHONUNBUFFERED": "1",
            "PYTEST_ADDOPTS": "-p no:cacheprovider", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "CGP_SOURCE_DIR": str(image.SOURCE), "CGP_BUILD_DIR": spec.build,
            "CGP_TEST_OUTPUT": spec.output, "CGP_GUEST_MODE": spec.mode,
            "CGP_GUEST_RELEASE": spec.release,
        } | env
        cwd = str(image.SOURCE) if spec.checkout else "/"
        return self.ask({"argv": argv, "cwd": cwd, "env": env, "shares": spec.shares()}, seconds)
