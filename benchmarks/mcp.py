"""What each agent's `panepal mcp` costs, beside a bare server of the official package."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time

import psutil

from tests.support.command import PANEPAL

STARTS = 15
BARE_SERVER = "from mcp.server import MCPServer; MCPServer('bare').run()"
CLIENT = {
    "protocolVersion": "2025-11-25",
    "capabilities": {},
    "clientInfo": {"name": "b", "version": "1"},
}


def ask(server, number, method, params):
    request = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
    print(json.dumps(request), file=server.stdin, flush=True)
    return json.loads(server.stdout.readline())["result"]


def start(argv, env):
    """The seconds and CPU seconds until the tools are listed, and the megabytes after a call."""
    began, pipes = time.perf_counter(), dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    with subprocess.Popen(argv, env=env, text=True, stderr=subprocess.DEVNULL, **pipes) as server:
        ask(server, 1, "initialize", CLIENT)
        print('{"jsonrpc": "2.0", "method": "notifications/initialized"}', file=server.stdin)
        tools, process = ask(server, 2, "tools/list", {})["tools"], psutil.Process(server.pid)
        seconds, cpu = time.perf_counter() - began, sum(process.cpu_times()[:2])
        if tools:
            ask(server, 3, "tools/call", {"name": "check_messages", "arguments": {}})
        memory = process.memory_full_info()
        return seconds, cpu, memory.rss / 2**20, memory.uss / 2**20


def main():
    servers = {
        "`panepal mcp`": [PANEPAL, "mcp", "--channel", "shop", "--as", "ada"],
        "The package's own server, with no tools": [sys.executable, "-c", BARE_SERVER],
    }
    with tempfile.TemporaryDirectory() as home:
        env = os.environ | {"PANEPAL_HOME": home}
        rounds = [[start(argv, env) for argv in servers.values()] for _ in range(STARTS)]
    print("| Server | Until its tools are listed | CPU | Resident | Of that, its own |")
    print("|---|---|---|---|---|")
    for name, runs in zip(servers, zip(*rounds, strict=True), strict=True):
        seconds, cpu, resident, own = map(statistics.median, zip(*runs, strict=True))
        print(f"| {name} | {seconds:.2f} s | {cpu:.2f} s | {resident:.0f} MB | {own:.0f} MB |")


if __name__ == "__main__":
    main()
