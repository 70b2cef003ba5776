"""A real console on loopback, and a client that is logged in to it."""

import html
import re
import ssl
import subprocess
from contextlib import contextmanager

import httpx2

from panepal.hub.web.logins import Logins
from tests.support.command import PANEPAL

# httpx2 would load the system's certificates again for each client.
_TLS = ssl.create_default_context()


class RunningConsole:
    def __init__(self, home, *words, env=None):
        self.home, self.words, self.env, self.port = home, words or ("web",), env, 0
        self.log = home.with_name(f"{home.name}.console.log")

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
        self.port = self.url.rpartition(":")[2]
        return self

    def __exit__(self, *_):
        self.kill()
        assert "Traceback" not in self.log.read_text(), self.log.read_text()

    start = __enter__

    def kill(self):
        self.process.kill()
        self.process.wait()

    def link(self, home=None):
        return f"{self.url}/login?code={Logins(home or self.home).add_link(3600)}"

    def client(self, **headers):
        headers = {"Accept": "text/html", **headers}
        return Client(base_url=self.url, headers=headers, trust_env=False, timeout=60, verify=_TLS)

    def log_in(self, home=None):
        client = self.client()
        assert client.get(self.link(home)).status_code == 303
        client.csrf = hidden(client.get("/hub").text, "csrf")
        return client


class Client(httpx2.Client):
    csrf = ""

    def act(self, path, files=None, **fields):
        """Send a form as the page's script does."""
        data = {"csrf": self.csrf, **fields}
        return self.post(path, data=data, files=files, headers={"Accept": "application/json"})

    @contextmanager
    def events(self, path):
        """Gives the lines of the page's stream."""
        with self.stream("GET", path, headers={"Accept": "text/event-stream"}) as response:
            assert response.status_code == 200
            yield response.iter_lines()


def hidden(page, name):
    found = re.search(rf'name="{name}" value="([^"]*)"', page)
    return found and html.unescape(found[1])
