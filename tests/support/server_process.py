"""A panepal command that serves on loopback, and keeps its port when it is started again."""

import subprocess

from tests.support.command import PANEPAL


class ServerProcess:
    def __init__(self, home, words, log_suffix, env=None):
        self.home, self.words, self.env, self.port = home, words, env, 0
        self.log = home.with_name(f"{home.name}{log_suffix}")

    def __enter__(self):
        argv = [PANEPAL, *self.words, "--home", self.home, "--port", self.port]
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                list(map(str, argv)), stdout=subprocess.PIPE, stderr=log, text=True, env=self.env
            )
        with self.process.stdout as printed:
            self.first_link = printed.readline().strip()
        assert self.first_link, self.log.read_text()
        self.url = self.first_link.partition("/login")[0]
        self.port = int(self.url.rpartition(":")[2])
        return self

    def __exit__(self, *_):
        self.kill()
        assert "Traceback" not in self.log.read_text(), self.log.read_text()

    start = __enter__

    def kill(self):
        self.process.kill()
        self.process.wait()
