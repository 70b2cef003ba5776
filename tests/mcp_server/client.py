"""Real MCP clients for the server, and a raw one for what a well-behaved client never does."""

import json
import os
import subprocess
from contextlib import suppress

import mcp

from panepal.mail.operations import mailbox
from panepal.mcp_server.client import ToolClient
from panepal.mcp_server.server import build_server
from tests.support.command import PANEPAL


def agent(name, *options, channel="c", mode="auto"):
    """A client of `panepal mcp`, in a process of its own."""
    identity = ["--channel", channel, "--as", name] if name else []
    arguments = ["mcp", "--home", os.environ["PANEPAL_HOME"], *identity, *map(str, options)]
    server = mcp.StdioServerParameters(command=PANEPAL, args=arguments, env=dict(os.environ))
    return mcp.Client(server, mode=mode)


def in_process(name, channel, **paths):
    def mark_read(request_id, mail, ids):
        mailbox.mark_read(mail, ids)

    client = ToolClient(channel.of(name), **paths)
    return mcp.Client(build_server(lambda _: client, "instructions", mark_read))


async def call(client, tool, /, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content[0].text
    return json.loads(result.content[0].text)


async def refusal(client, tool, /, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error, result.content[0].text
    return result.content[0].text


async def bodies(client, tool="check_messages", /, **arguments):
    return [message["body"] for message in (await call(client, tool, **arguments))["messages"]]


class Raw:
    def __init__(self, name, client_name="test", probes=False):
        command = [PANEPAL, "mcp", "--channel", "c", "--as", name]
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True)
        client = {"name": client_name, "version": "1"}
        if probes:
            meta = {
                "protocolVersion": "2026-07-28",
                "clientInfo": client,
                "clientCapabilities": {},
            }
            meta = {f"io.modelcontextprotocol/{key}": value for key, value in meta.items()}
            self.send("server/discover", "probe", _meta=meta)
        self.send("initialize", 0, protocolVersion="2025-03-26", capabilities={}, clientInfo=client)
        while (answer := self.receive())["id"] != 0:
            pass
        assert "result" in answer, answer
        self.send("notifications/initialized")

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.kill()
        with suppress(BrokenPipeError), self.process:
            pass

    def send(self, method, id=None, **params):
        request = {"jsonrpc": "2.0", "method": method, "params": params}
        self.write(json.dumps(request if id is None else request | {"id": id}))

    def write(self, line):
        print(line, file=self.process.stdin, flush=True)

    def start(self, id, tool, **arguments):
        self.send("tools/call", id, name=tool, arguments=arguments)

    def receive(self):
        return json.loads(self.process.stdout.readline())

    def result(self, id):
        while (response := self.receive()).get("id") != id:
            pass
        return response["result"]["structuredContent"]
