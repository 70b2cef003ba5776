"""200 agents wait on one hub at once, each in `wait_for_message` over its own HTTP connection.

Delivery is the time from the start of an agent's `send_message` request to the moment that its
addressee has the whole response. The agents are bare HTTP clients, so that the hub is measured.
"""

import asyncio
import json
import random
import statistics
import tempfile
import time
from pathlib import Path

import psutil

from tests.hub.rig import RunningHub, tool_call

AGENTS = 200
MESSAGES = 400
BROADCASTS = 5
PAUSE_SECONDS = 0.05
TARGET_MS = 100
TARGET_MB = 200


class Connection:
    def __init__(self, token, reader, writer):
        self._token, self._reader, self._writer = token, reader, writer

    async def call(self, tool, **arguments):
        body = json.dumps(tool_call(tool, **arguments))
        self._writer.write(
            f"POST /mcp HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {self._token}\r\n"
            "Accept: application/json\r\nContent-Type: application/json\r\n"
            f"Content-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        head = (await self._reader.readuntil(b"\r\n\r\n")).lower()
        length = int(head.partition(b"content-length:")[2].split()[0])
        return json.loads(await self._reader.readexactly(length))["result"]["structuredContent"]


async def measure(hub):
    arrivals = asyncio.Queue()

    async def connect(name):
        token = hub.token(f"bench/{name}")
        return Connection(token, *await asyncio.open_connection("127.0.0.1", hub.port))

    async def wait(connection):
        while True:
            for message in (await connection.call("wait_for_message"))["messages"]:
                arrivals.put_nowait((time.perf_counter() - float(message["body"])) * 1000)

    async def deliver(count, **address):
        await sender.call("send_message", body=repr(time.perf_counter()), **address)
        times = [await asyncio.wait_for(arrivals.get(), 60) for _ in range(count)]
        await asyncio.sleep(PAUSE_SECONDS if count == 1 else 2)
        return times

    sender, rng = await connect("sender"), random.Random(1)
    connections = [await connect(f"agent{number}") for number in range(AGENTS)]
    waiters = [asyncio.create_task(wait(connection)) for connection in connections]
    await deliver(AGENTS)
    direct, broadcast = [], []
    for _ in range(MESSAGES):
        direct += await deliver(1, to=f"agent{rng.randrange(AGENTS)}")
    process = psutil.Process(hub.process.pid)
    for _ in range(BROADCASTS):
        broadcast += await deliver(AGENTS)
    memory = process.memory_info().rss / 1e6
    assert not any(waiter.done() for waiter in waiters)
    return direct, broadcast, memory


def row(measure, times):
    p95 = statistics.quantiles(times, n=20)[-1]
    return (
        f"| {measure} | p95 {p95:.0f} ms | median {statistics.median(times):.0f} ms "
        f"| p95 under {TARGET_MS} ms | {'met' if p95 < TARGET_MS else 'missed'} |"
    )


def main():
    with tempfile.TemporaryDirectory() as folder, RunningHub(Path(folder) / "home") as hub:
        direct, broadcast, memory = asyncio.run(measure(hub))
    print("| Measure | Result | Comparison | Target | |\n|---|---|---|---|---|")
    print(row(f"Hub, {AGENTS} waiting: delivery to one of them", direct))
    print(row(f"Hub, {AGENTS} waiting: one message to all of them", broadcast))
    print(
        f"| Hub, {AGENTS} waiting: resident memory | {memory:.0f} MB | "
        f"| under {TARGET_MB} MB | {'met' if memory < TARGET_MB else 'missed'} |"
    )


if __name__ == "__main__":
    main()
