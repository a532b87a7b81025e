"""Runs in a guest: takes requests from a virtio port and streams back output and status.

Each message is one line of JSON. Replies carry the id of their request, because output of a
cancelled command may still be on its way when the next one starts.
"""
import json
import os
import select
import subprocess
import time


class Port:
    def __init__(self) -> None:
        name = next(entry for entry in os.listdir("/dev") if entry.startswith("vport"))
        self.fd = os.open(f"/dev/{name}", os.O_RDWR)

    def receive(self) -> bytes:
        line = b""
        while not line.endswith(b"\n"):
            data = os.read(self.fd, 65536)
            if not data:  # The host is not connected.
                line = b""
                time.sleep(0.1)
            line += data
        return line.splitlines()[-1]

    def send(self, **message: object) -> None:
        data = json.dumps(message).encode() + b"\n"
        while data:
            data = data[os.write(self.fd, data):]


def mount_shares(shares: list[tuple[str, str, bool]]) -> list[str]:
    """Mounts each share anew, which empties its cache. Returns those too busy for that."""
    busy = [path for _, path, _ in reversed(shares)
            if os.path.ismount(path) and subprocess.call(["busybox", "umount", path]) != 0]
    for tag, path, writable in shares:
        if path not in busy:
            os.makedirs(path, exist_ok=True)
            options = "cache=mmap" if writable else "ro,cache=loose"
            subprocess.check_call(["busybox", "mount", "-t", "9p", "-o",
                                   f"trans=virtio,version=9p2000.L,msize=512000,{options}",
                                   tag, path])
    if busy:
        with open("/proc/sys/vm/drop_caches", "w") as file:
            file.write("3")
    return busy


def allow_oom_kill() -> None:
    with open("/proc/self/oom_score_adj", "w") as file:
        file.write("0")


def run(port: Port, name: str, argv: list[str], cwd: str, env: dict[str, str]) -> None:
    """Runs a command in a delegated scope until it ends, or the host speaks or hangs up."""
    scope = f"command-{name}.scope"
    out, err = os.pipe(), os.pipe()
    # systemd-run would expand variables in the arguments on some versions, so they bypass it.
    script = f"/run/command-{name}"
    with open(script, "w", errors="surrogateescape") as file:
        file.write("exec " + " ".join("'" + word.replace("'", "'\\''") + "'" for word in argv))
    child = subprocess.Popen(
        ["systemd-run", "--quiet", "--scope", "--collect", f"--unit={scope}",
         "--property=Delegate=yes", "--property=TasksMax=infinity", "/bin/sh", script],
        cwd=cwd, env=env, stdin=subprocess.DEVNULL, stdout=out[1], stderr=err[1],
        start_new_session=True, preexec_fn=allow_oom_kill)
    ended = os.pidfd_open(child.pid)
    streams = {out[0]: 1, err[0]: 2}
    try:
        while True:
            ready = select.select([port.fd, ended, *streams], [], [])[0]
            if port.fd in ready:
                subprocess.call(["systemctl", "kill", "--signal=KILL", scope])
                child.kill()
                child.wait()
                return
            for fd in streams.keys() & ready:
                # One read empties a pipe, so all that an ended command wrote is passed on.
                data = os.read(fd, 1 << 20).decode("latin-1")
                port.send(id=name, fd=streams[fd], data=data)
            if ended in ready:
                status = child.wait()
                port.send(id=name, status=status if status >= 0 else 128 - status)
                return
    finally:
        for fd in (ended, *out, *err):
            os.close(fd)


def main() -> None:
    port = Port()
    while True:
        request = json.loads(port.receive())
        if "argv" not in request:
            port.send(id=request["id"], status=0)
            continue
        # The clock stands still while a guest is paused.
        if abs(time.time() - request["time"]) > 5:
            time.clock_settime(time.CLOCK_REALTIME, request["time"])
        for path in mount_shares(request["shares"]):
            port.send(id=request["id"], fd=2,
                      data=f"guest: {path} is in use; files still open there may be stale\n")
        run(port, request["id"], request["argv"], request["cwd"], request["env"])


if __name__ == "__main__":
    main()
