"""The store beside letterbox, through a real MCP client, at several sizes of history.

Each figure is a median of wall times. Both sides work on the same files, in turn, and both run
from compiled bytecode. A tool is timed in the cases of CASES, one after the other.
"""

import argparse
import asyncio
import itertools
import json
import os
import random
import shutil
import statistics
import subprocess
import tempfile
import threading
import time
from contextlib import aclosing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import mcp

from tests.mail import letterbox
from tests.support.channel import Channel
from tests.support.command import PANEPAL

SIZES = (100, 10_000, 100_000, 1_000_000)
TARGET_SIZE = 100_000
MOST_FOR_LETTERBOX = 100_000
ROUNDS = 101
LEAST_ROUNDS = 5
SECONDS_PER_MEASURE = 3

# Title, the reader, the tool, its arguments. 'fresh' has read everything and 'behind' nothing.
CASES = (
    ("`channel_info`, all read", "fresh", "channel_info", {}),
    ("`channel_info`, all unread", "behind", "channel_info", {}),
    ("`list_channels`", "fresh", "list_channels", {}),
    ("`check_messages`, none unread", "fresh", "check_messages", {}),
    ("`check_messages`, all unread", "behind", "check_messages", {"limit": 1}),
    ("`send_message`", "fresh", "send_message", {"body": "word1 word2 " * 20}),
)
SEARCHES = {
    "a rare word": {"query": "word4321"},
    "a word in most messages": {"query": "word1"},
    "the start of a word": {"query": "word12*"},
    "a phrase and a sender": {"query": '"word1 word2"', "sender": "agent1"},
    "a common word and a date": {"query": "word2", "until": "2026-01-01T01:00+00:00"},
}


def write_history(home, size):
    """Messages of 40 words from a vocabulary of 5,000, with the frequencies of real text."""
    folder = home / "channels" / "c"
    folder.mkdir(parents=True)
    chance, start = random.Random(1), datetime(2026, 1, 1, tzinfo=UTC)
    words = [f"word{rank}" for rank in range(1, 5001)]
    weights = list(itertools.accumulate(1 / rank for rank in range(1, 5001)))
    for number in range(size):
        body = " ".join(chance.choices(words, cum_weights=weights, k=40))
        when = start + timedelta(seconds=number)
        message = letterbox.document(body, when=when, sender=f"agent{number % 3}")
        (folder / f"{message['id']}.json").write_text(json.dumps(message))
    letterbox.mark(home, "fresh", message["id"])
    letterbox.mark(home, "behind", "")
    os.sync()  # Or the first fsyncs would pay for writing all this out.


async def median_ms(action, rounds=ROUNDS):
    times, deadline = [], time.monotonic() + SECONDS_PER_MEASURE
    while len(times) < LEAST_ROUNDS or (len(times) < rounds and time.monotonic() < deadline):
        start = time.perf_counter()
        await action()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1000


async def tool_ms(client, tool, arguments):
    async def call():
        result = await client.call_tool(tool, arguments)
        assert not result.is_error, result.content

    return await median_ms(call)


async def command_ms(environment, *command):
    async def run():
        subprocess.run(command, env=environment, check=True, capture_output=True)

    return await median_ms(run, 21)


async def measure_tools(command, environment, home, with_search):
    def client(name):
        arguments = ["mcp", "--channel", "c", "--as", name, "--instance-id", name]
        server = mcp.StdioServerParameters(command=command, args=arguments, env=environment)
        return mcp.Client(mcp.stdio_client(server, errlog=log), mode="legacy")

    results = {}
    with open(os.devnull, "w") as log:
        async with client("fresh") as fresh, client("behind") as behind:
            letterbox.mark(home, "behind", "")  # letterbox's start marks everything read.
            for title, name, tool, arguments in CASES:
                results[title] = await tool_ms(
                    fresh if name == "fresh" else behind, tool, arguments
                )
            for title, arguments in SEARCHES.items() if with_search else ():
                results[title] = await tool_ms(fresh, "search_messages", arguments)
    return results


async def measure(size, folder, their_command):
    home = folder / str(size)
    write_history(home, size)
    environment = letterbox.environment(home) | {"PYTHONPYCACHEPREFIX": str(folder / "bytecode")}
    ours = [PANEPAL, "--channel", "c", "--as", "cli"]
    start = time.perf_counter()
    subprocess.run([*ours, "register"], env=environment, check=True, capture_output=True)
    our = {"index": time.perf_counter() - start}
    our |= await measure_tools(PANEPAL, environment, home, with_search=True)
    subprocess.run([*ours, "read"], env=environment, check=True, capture_output=True)
    our["send"] = await command_ms(environment, *ours, "send", "hello")
    our["inbox"] = await command_ms(environment, *ours, "inbox")
    if size == TARGET_SIZE:
        shutil.rmtree(home / "index")
        start = time.perf_counter()
        subprocess.run([*ours, "send", "hello"], env=environment, check=True, capture_output=True)
        our["send with no index"] = time.perf_counter() - start
    if size > MOST_FOR_LETTERBOX:
        return our, {}
    # Takes out what our side sent, so that letterbox gets a history of the same size.
    for path in sorted((home / "channels" / "c").glob("msg-*"))[size:]:
        path.unlink()
    their = await measure_tools(their_command, environment, home, with_search=False)
    their["list"] = await command_ms(environment, their_command, "list-channels")
    return our, their


async def measure_watch(home):
    """The time from the start of a send to a watcher's waking, and an idle watch's CPU use."""
    channel, delays = Channel(home, "watched"), []
    async with aclosing(channel.changes(asyncio.Event())) as changes:
        await anext(changes)
        for _ in range(51):
            await asyncio.sleep(0.02)
            sender = threading.Thread(target=channel.send, args=("panepal", "hello"))
            start = time.perf_counter()
            sender.start()
            await anext(changes)
            delays.append(time.perf_counter() - start)
            sender.join()
        await asyncio.sleep(2)
        start = time.process_time()
        await asyncio.sleep(10)
        return statistics.median(delays) * 1000, (time.process_time() - start) * 10


def report(results, watch):
    def row(measure, result, comparison="", target="", is_met=None):
        verdict = {None: "", True: "met", False: "missed"}[is_met]
        print(f"| {measure} | {result} | {comparison} | {target if verdict else ''} | {verdict} |")

    print("| Measure | panepal | letterbox | Target | |\n|---|---|---|---|---|")
    for title, _, tool, _ in CASES:
        for size, (our, their) in results.items():
            target, is_met = "", None
            if their and tool == "send_message":
                target, is_met = "within 3× of letterbox", our[title] <= 3 * their[title]
            elif size == TARGET_SIZE and 100 in results:
                growth, gain = our[title] / results[100][0][title], their[title] / our[title]
                target = f"within 2× of 100 ({growth:.1f}×), 30× letterbox ({gain:.0f}×)"
                is_met = growth <= 2 and gain >= 30
            comparison = f"{their[title]:.1f} ms" if their else ""
            row(f"{title}, {size:,}", f"{our[title]:.1f} ms", comparison, target, is_met)
    for size, (our, their) in results.items():
        for title in SEARCHES if size >= TARGET_SIZE else ():
            is_met = our[title] <= 50 if size == TARGET_SIZE else None
            row(f"Search for {title}, {size:,}", f"{our[title]:.1f} ms", "", "50 ms", is_met)
        for command in ("send", "inbox"):
            row(
                f"`panepal {command}`, whole process, {size:,}",
                f"{our[command]:.0f} ms",
                f"{their['list']:.0f} ms" if their else "",
                "faster than `letterbox list-channels`",
                our[command] < their["list"] if their else None,
            )
        if size >= 10_000:
            is_met = our["index"] <= 15 if size == TARGET_SIZE else None
            row(f"First indexing, {size:,}", f"{our['index']:.1f} s", "", "15 s", is_met)
        if size == TARGET_SIZE:
            seconds = our["send with no index"]
            row(f"`panepal send` with the index deleted, {size:,}", f"{seconds:.1f} s")
    row("From the start of a send to a watcher waking", f"{watch[0]:.1f} ms")
    row("An idle watch", f"{watch[1]:.2f}% of a core")


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=SIZES, metavar="N")
    sizes = parser.parse_args().sizes
    their_command = letterbox.install()
    with tempfile.TemporaryDirectory(prefix="panepal-bench-") as name:
        results = {size: await measure(size, Path(name), their_command) for size in sizes}
        report(results, await measure_watch(Path(name) / "watch"))


if __name__ == "__main__":
    asyncio.run(main())
