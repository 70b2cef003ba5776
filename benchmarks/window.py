"""Latency, idle cost, memory and start-up, beside tmux, through a real outer PTY at 200×50."""

import json
import os
import select
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
from ptyprocess import PtyProcess

from benchmarks.store import write_history
from tests.support.channel import Channel
from tests.support.command import PANEPAL

COLS, ROWS = 200, 50
KEYS, INTERRUPTS, STARTS, IDLE_SECONDS = 400, 10, 21, 20
TYPING_PAUSE = 0.03
HISTORIES = (100, 100_000)
# A frame can hold any ASCII character, but these letters only as an echo.
LETTERS = "αβγδεζηθικλμνξοπρστυφχψω"
SENDS, SEND_ROUNDS = 1000, 3
HEAVY_MESSAGES = {
    "a short message": "Hello",
    "a table of 2,000 rows": "|n|v|\n|-|-|\n" + "".join(f"|{n}|x|\n" for n in range(2000)),
    "2,000 lines of Python": "```python\n" + "x = f(1)\n" * 2000 + "```",
    "10,000 short lines": "a\n" * 10_000,
    "one line of 1 MB": "**a** `b` " * 100_000,
}
PROGRAMS = {
    "echo": "stty -icanon -echo; echo Ready; exec cat",
    "flood": "trap 'echo Sto''pped$n; read go' INT; while :; do n=x$n; yes; done",
    "full": (
        "i=0; while [ $i -lt 10100 ]; do i=$((i+1)); printf '\\033[32m%06d\\033[0m "
        "\\033[1;34mINFO\\033[0m worker %0150d \\033[33mdone\\033[0m\\n' $i $i; done; "
        "echo Filled; exec cat"
    ),
}


class Outer:
    """The user's terminal. It reads all the time, and only looks for bytes."""

    def __init__(self, argv, env):
        self.began = time.perf_counter()
        self.process = PtyProcess.spawn(argv, env=env, dimensions=(ROWS, COLS))

    def type(self, text):
        os.write(self.process.fd, text.encode())

    def read_until(self, text, timeout=120):
        wanted, seen, deadline = text.encode(), b"", time.perf_counter() + timeout
        while wanted not in seen:
            if not select.select([self.process.fd], [], [], deadline - time.perf_counter())[0]:
                raise TimeoutError(text)
            seen = seen[-len(wanted) :] + os.read(self.process.fd, 1 << 16)
        return time.perf_counter()

    def read_for(self, seconds):
        deadline = time.perf_counter() + seconds
        while (left := deadline - time.perf_counter()) > 0:
            if select.select([self.process.fd], [], [], left)[0]:
                os.read(self.process.fd, 1 << 16)

    def round_trip(self, keys, answer):
        began = time.perf_counter()
        self.type(keys)
        return (self.read_until(answer) - began) * 1000


class Panepal:
    def __init__(self, folder):
        self.env = {**os.environ, "TERM": "xterm-256color", "PANEPAL_CHANNEL": "c"}
        self.env["PANEPAL_HOME"] = str(folder)
        (folder / "harnesses").mkdir()
        for name, script in PROGRAMS.items():
            command = json.dumps(["sh", "-c", script])
            (folder / f"harnesses/{name}.toml").write_text(f"command = {command}")

    def start(self, programs):
        return Outer([PANEPAL, *programs], self.env)

    def attach(self):
        return Outer([PANEPAL, "attach"], self.env)

    def server_pid(self):
        return json.loads(self.run("status", "--json"))["host_pid"]

    def stop(self):
        self.run("stop")

    def run(self, *words):
        return subprocess.run([PANEPAL, *words], env=self.env, capture_output=True).stdout


class Tmux:
    def __init__(self, folder):
        self.env = {**os.environ, "TERM": "xterm-256color"}
        self.env.pop("TMUX", None)
        (folder / "tmux.conf").write_text("set -g history-limit 10000\nset -g escape-time 0\n")
        self._tmux = ["tmux", "-u", "-S", str(folder / "tmux"), "-f", str(folder / "tmux.conf")]

    def start(self, programs):
        first, *others = (f"exec sh -c {shlex.quote(PROGRAMS[name])}" for name in programs)
        splits = [word for one in others for word in (";", "split-window", "-d", "-h", one)]
        layout = "tiled" if len(programs) > 2 else "even-horizontal"
        return Outer([*self._tmux, "new", first, *splits, ";", "select-layout", layout], self.env)

    def attach(self):
        return Outer([*self._tmux, "attach"], self.env)

    def server_pid(self):
        return int(subprocess.check_output([*self._tmux, "display", "-p", "#{pid}"]))

    def stop(self):
        server = psutil.Process(self.server_pid())
        subprocess.run([*self._tmux, "kill-server"])
        while server.is_running() and server.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.01)


@contextmanager
def session(multiplexer, programs, ready):
    outer = multiplexer.start(programs)
    try:
        outer.first_frame = outer.read_until(ready) - outer.began
        outer.read_for(1)
        yield outer
    finally:
        outer.process.close()
        multiplexer.stop()


def print_figures(*measures):
    """Each measure is a name, a figure, its unit, and the most that it should be."""
    print("| Measure | panepal | Target | |\n|---|---|---|---|")
    for name, figure, unit, target in measures:
        verdict = "met" if figure <= target else "missed"
        print(f"| {name} | {figure:.3g} {unit} | {target} | {verdict} |")


def time_keys(outer, count):
    times = []
    for number in range(count):
        letter = LETTERS[number % len(LETTERS)]
        if letter == LETTERS[0]:
            outer.type("\r" * 2 * ROWS)  # Scrolls the used letters away.
            outer.read_for(0.2)
        times.append(outer.round_trip(letter, letter))
        outer.read_for(TYPING_PAUSE)
    return times


def echo_times(multiplexer, neighbour):
    with session(multiplexer, ["echo", neighbour], "Ready") as outer:
        return time_keys(outer, KEYS)


def interrupt_times(multiplexer):
    times = []
    with session(multiplexer, ["flood", "echo"], "Ready") as outer:
        for number in range(1, INTERRUPTS + 1):
            times.append(outer.round_trip("\x03", "Stopped" + "x" * number))
            outer.type("\r")
            outer.read_for(0.5)
    return times


def at_rest(multiplexer):
    """The share of a core that the server and its client use, and the server's megabytes."""
    with session(multiplexer, ["full"] * 4, "Filled") as outer:
        outer.read_for(8)
        server = psutil.Process(multiplexer.server_pid())
        both = (server, psutil.Process(outer.process.pid))
        before = sum(sum(one.cpu_times()[:2]) for one in both)
        outer.read_for(IDLE_SECONDS)
        used = sum(sum(one.cpu_times()[:2]) for one in both) - before
        return 100 * used / IDLE_SECONDS, server.memory_info().rss / 1e6


def first_frames(multiplexer):
    starts, attaches = [], []
    for _ in range(STARTS):
        with session(multiplexer, ["echo", "echo"], "Ready") as outer:
            starts.append(outer.first_frame)
            second = multiplexer.attach()
            attaches.append(second.read_until("Ready") - second.began)
            second.process.close()
    return statistics.median(starts), statistics.median(attaches)


def sidebar_opens(size):
    """From `attach` until the newest of `size` messages shows."""
    with tempfile.TemporaryDirectory() as folder:
        panepal, times = Panepal(Path(folder)), []
        write_history(Path(folder), size - 1)
        panepal.run("send", "Newest")
        with session(panepal, ["echo", "echo"], "Newest"):
            for _ in range(STARTS):
                outer = panepal.attach()
                times.append(outer.read_until("Newest") - outer.began)
                outer.process.close()
        return statistics.median(times)


def worst_echo_beside(body):
    """While the message comes, unfolds and shows its source; and after the sidebar is resized."""

    def worst_after(*commands):
        times = []
        for keys in commands:
            outer.type(keys)
            outer.round_trip("ж", "ж")  # This one waits its turn behind the window's keys.
            for letter in LETTERS:
                times.append(outer.round_trip(letter, letter))
                outer.read_for(0.01)
            outer.type("\r" * 2 * ROWS)
            outer.read_for(0.2)
        return max(times)

    with tempfile.TemporaryDirectory() as folder:
        panepal, channel = Panepal(Path(folder)), Channel(Path(folder), "c")
        with session(panepal, ["echo", "echo"], "Ready") as outer:
            channel.send("ada", body)
            unfolding = worst_after("", "\x1dc\r\x1b[27u")
            resizing = worst_after("\x1d<", "\x1d<", "\x1d>")
            return max(unfolding, worst_after("\x1dcs\x1b[27u")), resizing


def echo_behind_a_resize():
    """The worst wait of a key that comes as the sidebar's resize is being drawn."""
    with tempfile.TemporaryDirectory() as folder:
        times = []
        with session(Panepal(Path(folder)), ["echo", "echo"], "Ready") as outer:
            for key, letter in zip("<<>>" * 2, LETTERS, strict=False):
                outer.type("\x1d")
                outer.read_for(0.3)
                times.append(outer.round_trip(key + letter, letter))
                outer.read_for(1)
        return max(times)


def sends_a_second(with_window):
    with tempfile.TemporaryDirectory() as folder:
        panepal, channel = Panepal(Path(folder)), Channel(Path(folder), "c")
        times = []

        def send():
            times.append(time.perf_counter())
            for number in range(SENDS):
                channel.send("human", f"Message number {number}")
            times.append(time.perf_counter())

        if with_window:
            with session(panepal, ["echo", "echo"], "Ready") as outer:
                sender = threading.Thread(target=send)
                sender.start()
                while sender.is_alive():
                    outer.read_for(0.2)
        else:
            for name in ("echo", "echo-2"):
                channel.join(name)
            send()
        return SENDS / (times[1] - times[0])


def print_mail_costs():
    for name, body in HEAVY_MESSAGES.items():
        showing, resizing = worst_echo_beside(body)
        print(
            f"Key to echo beside {name}, worst: {showing:.3g} ms (target 100), "
            f"and {resizing:.3g} ms after the sidebar is resized"
        )
    print(f"Key to echo right behind a resize, worst: {echo_behind_a_resize():.3g} ms (target 100)")
    rounds = [(sends_a_second(False), sends_a_second(True)) for _ in range(SEND_ROUNDS)]
    alone, watched = map(statistics.median, zip(*rounds, strict=True))
    print(
        f"Sends a second: {alone:.0f} alone, {watched:.0f} with a window, "
        f"which costs {1 - watched / alone:.0%} (target 20%)"
    )


def measure(kind):
    with tempfile.TemporaryDirectory() as folder:
        multiplexer = kind(Path(folder))
        return [
            statistics.median(echo_times(multiplexer, "echo")),
            statistics.quantiles(echo_times(multiplexer, "flood"), n=100)[98],
            max(interrupt_times(multiplexer)),
            *at_rest(multiplexer),
            *first_frames(multiplexer),
        ]


def main():
    if not shutil.which("tmux"):
        sys.exit("This benchmark compares with tmux, which was not found. Install it.")
    ours, theirs = measure(Panepal), measure(Tmux)
    measures = [
        ("Key to echo, quiet, median", "ms", theirs[0] + 3),
        ("Key to echo beside `yes`, p99", "ms", 25),
        (f"Ctrl+C in the flooding pane, worst of {INTERRUPTS}", "ms", 100),
        ("Idle, four panes", "% of a core", 0.5),
        ("Host memory, four full scrollbacks", "MB", 120),
        ("Start to first frame, median", "s", 1),
        ("Attach to first frame, median", "s", 0.3),
    ]
    print("| Measure | panepal | tmux | Target | |\n|---|---|---|---|---|")
    for (name, unit, target), our, their in zip(measures, ours, theirs, strict=True):
        verdict = "met" if our <= target else "missed"
        print(f"| {name} | {our:.3g} {unit} | {their:.3g} {unit} | {target:.3g} | {verdict} |")
    print()
    for size in HISTORIES:
        print(f"Attach to the newest of {size:,} messages, median: {sidebar_opens(size):.3g} s")
    print_mail_costs()


if __name__ == "__main__":
    main()
