"""A program on a terminal of its own."""
import fcntl
import os
import select
import subprocess
import termios

from tool import DEADLINE


class Terminal:
    def __init__(self, *words):
        self.master, self.slave = os.openpty()
        self.seen = ""
        self.process = subprocess.Popen(
            words, stdin=self.slave, stdout=self.slave, stderr=self.slave, start_new_session=True,
            env={**os.environ, "TERM": "xterm"},
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.hang_up()
        os.close(self.slave)
        self.process.wait(DEADLINE)

    def hang_up(self):
        if self.master is not None:
            os.close(self.master)
        self.master = None

    def type(self, keys):
        os.write(self.master, keys.encode())

    def expect(self, text):
        """Returns what came before the text."""
        while text not in self.seen:
            assert select.select([self.master], [], [], DEADLINE)[0], self.seen
            self.seen += os.read(self.master, 4096).decode()
        before, _, self.seen = self.seen.partition(text)
        return before
