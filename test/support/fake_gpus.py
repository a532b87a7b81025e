"""GPUs without hardware: the stand-in for NVML of test/gpu, and the drivers' files.

NVIDIA's with minor N is "GPU-N" at 0000:3N:00.0. It has 80 GiB, and draws 50 W plus 3 W for each
percent of utilisation. Each is given as a string of words, "" for a healthy one:

    mig, GI:CI ...    MIG is on, with these GPU and compute instances, of 10 GiB each
    gpm               it tells the utilisation of MIG instances
    lost, hang, crash
    old               it knows neither MIG nor an energy counter
    no-power, no-processes, no-process-memory, no-process-utilization, no-minor, minor-0, odd-uuid

The stand-in reads these files in the folder nvml-stand-in beside it, and logs to `calls` there:

    gpus              a line for each: its minor, and those words
    loads/PID         a line for each GPU that the process uses: MINOR[/GI] PERCENT MIB [KIND],
                      where KIND is compute, graphics or mps
    init-error        what nvmlInit returns
"""
import contextlib
import os
import shutil
import stat
import subprocess
from pathlib import Path

BUILD = Path(os.environ["CGP_BUILD_DIR"])
STAND_IN = BUILD / "lib/libnvml_stand_in.so"
STATE = "usr/lib/nvml-stand-in"
AMD = "0000:c0:00.0"
BOARD, KFD = f"sys/bus/pci/devices/{AMD}", "sys/class/kfd/kfd"
LOAD = """#!/bin/sh
# gpu-load MINOR[/GI][,...] PERCENT MIB SECONDS [KIND]
IFS=,
for gpu in $1; do echo "$gpu $2 $3 $5"; done >/usr/lib/nvml-stand-in/loads/$$
exec sleep "$4"
"""


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(path.name + ".new")
    draft.write_text(text)
    draft.replace(path)


class Gpus:
    """Below a sysroot."""

    def __init__(self, root, gpus, library=STAND_IN):
        self.root, self.state = Path(root), Path(root, STATE)
        self.calls = self.state / "calls"
        self.change(gpus)
        (self.state / "loads").mkdir(exist_ok=True)
        (self.state / "loads").chmod(0o1777)
        self.library = self.state.with_name("libnvidia-ml.so.1")
        self.library.unlink(missing_ok=True)
        shutil.copy(library, self.library)
        for minor in range(len(gpus)):
            put(self.root / f"proc/driver/nvidia/gpus/0000:3{minor}:00.0/information",
                f"Model: NVIDIA\nDevice Minor: \t {minor}\n")
        names = [f"gpu{minor}/gi{instance}{part}/access" for minor in range(len(gpus))
                 for instance in range(15) for part in ("", *(f"/ci{n}" for n in range(8)))]
        self.capabilities = {name: number for number, name in enumerate(names, 3)}
        put(self.root / "proc/driver/nvidia-caps/mig-minors",
            "".join(f"{name} {number}\n" for name, number in self.capabilities.items()))

    def change(self, gpus):
        put(self.state / "gpus", "".join(f"{minor} {words}\n" for minor, words in enumerate(gpus)))

    def fail_to_start(self, error):
        put(self.state / "init-error", f"{error}\n")


def amd_board(root):
    """One that KFD calls 4711. Gives a function that writes a file below `root`."""
    def write(name, text):
        put(Path(root, name), f"{text}\n")

    write(f"{KFD}/dev", "241:0")
    write(f"{KFD}/topology/nodes/1/properties", "location_id 49152\ndrm_render_minor 128")
    write(f"{KFD}/topology/nodes/1/gpu_id", 4711)
    write("sys/class/drm/renderD128/device/uevent", f"PCI_SLOT_NAME={AMD}")
    for name, text in {"product_name": "AMD Instinct MI210", "gpu_busy_percent": 75,
                       "mem_info_vram_total": 1 << 36, "hwmon/hwmon3/power1_average": 250000000,
                       "power/runtime_status": "active"}.items():
        write(f"{BOARD}/{name}", text)
    return write


def copy_program(folder):
    """A copy of libcgplugin in this folder needs cgplugin-gpu beside it."""
    Path(folder, "cgplugin-gpu").unlink(missing_ok=True)
    shutil.copy(BUILD / "lib/cgplugin-gpu", folder)


@contextlib.contextmanager
def installed(gpus, library=STAND_IN):
    """In a guest, with /dev/nvidiaN and the command gpu-load. `gpus` may be a count."""
    assert "CGP_GUEST_MODE" in os.environ, "GPUs are installed only in a test guest"
    gpus = [""] * gpus if isinstance(gpus, int) else gpus
    for name, minor in ("nvidiactl", 255), *((f"nvidia{n}", n) for n in range(len(gpus))):
        if not os.path.exists(f"/dev/{name}"):
            os.mknod(f"/dev/{name}", stat.S_IFCHR, os.makedev(195, minor))
            os.chmod(f"/dev/{name}", 0o666)
    put(Path("/usr/bin/gpu-load"), LOAD)
    os.chmod("/usr/bin/gpu-load", 0o755)
    with contextlib.ExitStack() as stack:
        def mount(*words):
            subprocess.run(["mount", *words], check=True)
            stack.callback(subprocess.run, ["umount", "-l", words[-1]], check=True)

        mount("-t", "tmpfs", "tmpfs", "/proc/driver")
        if any("mig" in words.split() for words in gpus):
            put(Path("/run/devices"), "Character devices:\n238 nvidia-caps\n" +
                Path("/proc/devices").read_text().partition("\n")[2])
            mount("--bind", "/run/devices", "/proc/devices")
        # It could not be emptied and removed while a sampler still logs its calls there.
        os.makedirs(f"/{STATE}", exist_ok=True)
        mount("-t", "tmpfs", "-o", "mode=755", "tmpfs", f"/{STATE}")
        fake = Gpus("/", gpus, library)
        stack.callback(fake.library.unlink)
        yield fake
