"""A way to get processes that cannot be killed, in a test guest."""
import contextlib
import subprocess


def shell(script):
    subprocess.run(["sh", "-ec", script], check=True)


@contextlib.contextmanager
def frozen_disk():
    """A process that writes in this folder stays in state D until the block ends."""
    shell("truncate -s 8M /scratch/frozen; mke2fs -qF -t ext4 /scratch/frozen; "
          "modprobe loop; mkdir -p /mnt/frozen; mount -o loop /scratch/frozen /mnt/frozen; "
          "chmod 777 /mnt/frozen; fsfreeze -f /mnt/frozen")
    try:
        yield "/mnt/frozen"
    finally:
        shell("fsfreeze -u /mnt/frozen; umount -l /mnt/frozen; rm /scratch/frozen")
