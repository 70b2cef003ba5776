"""A real hub on loopback, clients for it, and a link that can be cut."""

import json
import select
import socket
import ssl
import threading
import time
from contextlib import asynccontextmanager, suppress

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from panepal.hub.tokens import Grant, Tokens
from tests.cli.in_process import panepal
from tests.support.channel import Channel
from tests.support.server_process import ServerProcess

# httpx2 would load the system's certificates again for each request.
TLS = ssl.create_default_context()


class RunningHub(ServerProcess):
    def __init__(self, home, *flags):
        super().__init__(home, ("serve", *flags), ".log")

    def channel(self, name):
        return Channel(self.home, name)

    def token(self, address, reach=(), expires=None, invited=False):
        channel, name = address.split("/")
        self.channel(channel).join(name)
        return Tokens(self.home).add(Grant(channel, name, reach, time.time(), expires, invited))

    def invite(self, address):
        return Tokens(self.home).invite(Grant(*address.split("/"), (), 1, time.time() + 600))

    def command(self, *words, **options):
        return panepal(*words, "--home", self.home, **options)

    def post(self, path, token, body=None, headers=None, **options):
        headers = {"Accept": "application/json, text/event-stream", **(headers or {})}
        if token:
            headers["Authorization"] = f"Bearer {token}"
        options = {"trust_env": False, "timeout": 60, "verify": TLS, **options}
        return httpx2.post(self.url + path, json=body, headers=headers, **options)

    def request(self, method, path, token=None, headers=None, **options):
        headers = {**({"Authorization": f"Bearer {token}"} if token else {}), **(headers or {})}
        options = {"trust_env": False, "timeout": 60, "verify": TLS, **options}
        return httpx2.request(method, self.url + path, headers=headers, **options)

    def session(self, token, headers):
        """For many requests over one connection."""
        usual = {"Accept": "application/json", "Content-Type": "application/json"}
        headers = {"Authorization": f"Bearer {token}", **usual, **headers}
        options = {"trust_env": False, "timeout": 60, "verify": TLS}
        return httpx2.Client(base_url=self.url, headers=headers, **options)

    def a2a(self, token, address, method, **params):
        """The JSON-RPC response."""
        body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return self.post(f"/a2a/{address}", token, body, {"A2A-Version": "1.0"}).json()

    def api(self, token, operation, **arguments):
        return self.post(f"/api/v1/{operation}", token, arguments)

    def tool(self, token, tool, **arguments):
        """The tool's value, or the text of its error."""
        response = self.post("/mcp", token, tool_call(tool, **arguments))
        assert response.status_code == 200, response.text
        result = response.json()["result"]
        return (
            result["content"][0]["text"] if result.get("isError") else result["structuredContent"]
        )

    def start_wait(self, token, **arguments):
        """Returns the socket of a `wait_for_message` call."""
        body = json.dumps(tool_call("wait_for_message", **arguments))
        connection = socket.create_connection(("127.0.0.1", self.port), timeout=60)
        connection.sendall(
            f"POST /mcp HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\n"
            "Accept: application/json\r\nContent-Type: application/json\r\nConnection: close\r\n"
            f"Content-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        return connection

    def receipts(self, channel):
        """From the journal, since a message's state shows reserved mail as read too."""
        *lines, _ = (self.home / "receipts" / f"{channel}.jsonl").read_text().split("\n")
        reads = (event for event in map(json.loads, lines) if event["op"] == "read")
        return [(event["name"], id) for event in reads for id in event["ids"]]

    def is_watching(self, channel):
        return any((self.home / "bells" / channel).glob(f"{self.process.pid}-*"))

    @asynccontextmanager
    async def client(self, token, **options):
        headers = {"Authorization": f"Bearer {token}"}
        async with (
            httpx2.AsyncClient(headers=headers, trust_env=False, timeout=60) as http,
            Client(
                streamable_http_client(f"{self.url}/mcp", http_client=http), **options
            ) as client,
        ):
            yield client


def tool_call(tool, **arguments):
    params = {"name": tool, "arguments": arguments}
    return {"jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": params}


def response_on(connection):
    with connection, connection.makefile() as lines:
        return lines.read()


class Tunnel:
    """Passes bytes to the hub, until it is told to fail."""

    def __init__(self, hub):
        self.is_down = False
        self._hub, self._doomed, self._stays_down = hub, None, False
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def lose_reply_to(self, operation, stay_down=False):
        self._doomed, self._stays_down = f"/{operation} HTTP".encode(), stay_down

    def close(self):
        self.is_down = True
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                near = self._listener.accept()[0]
                threading.Thread(target=self._carry, args=(near,), daemon=True).start()

    def _carry(self, near):
        with (
            suppress(OSError),
            near,
            socket.create_connection(("127.0.0.1", self._hub.port)) as far,
        ):
            is_doomed = False
            while not self.is_down:
                for source in select.select([near, far], [], [], 0.05)[0]:
                    data = source.recv(65536)
                    if source is far and is_doomed:
                        self.is_down = self._stays_down
                        return
                    if not data or self.is_down:
                        return
                    if self._doomed and self._doomed in data:
                        is_doomed, self._doomed = True, None
                    (far if source is near else near).sendall(data)
