"""The guest's own sshd, with pam_cgplugin in Debian's PAM stack."""
import os
import re
import shutil
import subprocess
from pathlib import Path

STACK = Path("/etc/pam.d/sshd")
LOCAL = Path("/opt/cgplugin-pam")
MODULE = LOCAL / "security/pam_cgplugin.so"
ACCOUNT, SESSION = f"account required {MODULE}", f"session required {MODULE}"
SSH = "ssh -oStrictHostKeyChecking=no -oBatchMode=yes -oKexAlgorithms=curve25519-sha256"


def output(*argv):
    return subprocess.check_output(argv, text=True)


class Sshd:
    def __init__(self):
        assert "CGP_GUEST_MODE" in os.environ, "sshd is started only in a test guest"
        self.debian = STACK.read_text()
        if not LOCAL.exists():
            self._make_users()
        build = Path(os.environ["CGP_BUILD_DIR"])
        for copy in MODULE, MODULE.with_name("libcgplugin.so.1"):
            copy.unlink(missing_ok=True)
            shutil.copy(build / "lib" / copy.name, copy)
        # As a site does that wants its sshd to outlive a shortage of memory.
        unit = Path("/etc/systemd/system/ssh.service.d/test.conf")
        unit.parent.mkdir(exist_ok=True)
        unit.write_text("[Service]\nOOMScoreAdjust=-1000\n")
        output("systemctl", "daemon-reload")
        output("systemctl", "restart", "ssh")

    @staticmethod
    def _make_users():
        MODULE.parent.mkdir(parents=True)
        output("ssh-keygen", "-qted25519", "-N", "", "-f", LOCAL / "key")
        for user, home in ("root", "/root"), ("user1", "/home/user1"), ("user2", "/home/user2"):
            folder = Path(home, ".ssh")
            folder.mkdir(exist_ok=True)
            for name, copy in ("key", "id_ed25519"), ("key.pub", "authorized_keys"):
                shutil.chown(shutil.copy(LOCAL / name, folder / copy), user)
            shutil.chown(folder, user)

    def stack(self, before=(), after=()):
        """Rules around Debian's, which have pam_systemd."""
        STACK.write_text("\n".join([*before, self.debian, *after, ""]))

    def close(self):
        STACK.write_text(self.debian)

    def run(self, user, command):
        """Standard error is part of the result's `stdout`."""
        return subprocess.run([*SSH.split(), f"{user}@node1", command], text=True, timeout=300,
                              stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                              stderr=subprocess.STDOUT)

    def refusal(self, user):
        """What the user is told, having run nothing."""
        result = self.run(user, "echo ran-$((1 + 1))")
        assert result.returncode != 0 and "ran-2" not in result.stdout, result.stdout
        told = re.search(r"Access denied by pam_cgplugin: (.*)", result.stdout)
        assert told, result.stdout
        return told[1]

    def log(self):
        output("journalctl", "--sync")
        # Not by sshd's name, which pam_slurm_adopt replaces with its own.
        return output("journalctl", "--output=cat", "--facility=auth,authpriv")
