"""A real console on loopback, and a client that is logged in to it."""

import html
import re
import ssl
from contextlib import contextmanager

import httpx2

from panepal.hub.web.logins import Logins
from tests.support.server_process import ServerProcess

# httpx2 would load the system's certificates again for each client.
_TLS = ssl.create_default_context()


class RunningConsole(ServerProcess):
    def __init__(self, home, *words, env=None):
        super().__init__(home, words or ("web",), ".console.log", env)

    def link(self, home=None):
        return f"{self.url}/login?code={Logins(home or self.home).add_link(3600)}"

    def client(self, **headers):
        headers = {"Accept": "text/html", **headers}
        return Client(base_url=self.url, headers=headers, trust_env=False, timeout=60, verify=_TLS)

    def log_in(self, home=None):
        client = self.client()
        assert client.log_in(self.link(home)).status_code == 303
        client.csrf = hidden(client.get("/hub").text, "csrf")
        return client


class Client(httpx2.Client):
    csrf = ""

    def log_in(self, link):
        """Press the button on the link's page. Later paths are below the login's own."""
        address, _, code = link.partition("?code=")
        response = self.post(address, data={"code": code})
        if response.status_code == 303:
            self.base_url = response.url.join(response.headers["location"])
        return response

    def build_request(self, method, url, **options):
        """A path that was taken from a page has the login's own in front already."""
        if str(url).startswith("/in/"):
            url = self.base_url.join(url)
        return super().build_request(method, url, **options)

    def act(self, path, /, files=None, **fields):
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
