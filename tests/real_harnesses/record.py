"""Records the screens in tests/harness/screens: `python -m tests.real_harnesses.record [NAME…]`.

A screen's label comes from what was done to the harness, never from the rules under test.
"""

import json
import os
import re
import select
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import psutil
from ptyprocess import PtyProcess

from panepal.harness import LaunchRequest, find_harness, prepare_launch
from panepal.host.pty.screen_view import view_of
from panepal.terminal import Focus, Paste, Terminal, encode, parse_key
from tests.harness.recorded import SCREENS, WIDTHS, to_record
from tests.real_harnesses.install import OLDER, PINS, install
from tests.real_harnesses.model_server import ModelServer
from tests.real_harnesses.offline import isolate, offline
from tests.real_harnesses.script import Script

ROWS = 30
NOTICE = "panepal: mail from bob. Call the panepal tool check_messages."
SERVER = (sys.executable, str(Path(__file__).with_name("own_server.py")), "check_messages")
LOOK_ALIKES = r"\n".join(
    [
        *("say ```", "────────────────", "❯ ", "────────────────", "› ", "▄▄▄▄▄▄▄▄▄▄▄▄", " > "),
        *("▀▀▀▀▀▀▀▀▀▀▀▀", "Do you want to proceed?", "❯ 1. Yes", "│ ● 1. Allow once"),
        *("┃ △ Permission required", "✻ Thinking… (esc to interrupt)", "⠹ Wait (esc to cancel)"),
        *("■■■⬝⬝⬝⬝⬝ esc interrupt", "enter to confirm · esc to cancel", "```"),
    ]
)
STARTED = {
    "claude": r"shift\+tab|for shortcuts",
    "codex": r"for shortcuts|gpt-",
    "gemini": r"MCP server",
    "opencode": r"Ask anything",
    "vibe": r"\d+k",
}


class Program:
    """A harness in a PTY, on panepal's terminal."""

    def __init__(self, pin, cols, folder, url, *, trusted=True):
        name, project = pin.name, folder / "project"
        _, env = offline(name, folder / "home", project, url, trusted=trusted)
        env["PATH"] = f"{pin.bin}:{env['PATH']}"
        if pin == OLDER["gemini"]:  # It sends even loopback requests through a proxy.
            env = {key: value for key, value in env.items() if "proxy" not in key.lower()}
        request = LaunchRequest(
            folder, "work", name, project, folder / "state", SERVER, environ=env
        )
        if pin == PINS["claude"]:  # By default it shows no permission dialog.
            request = replace(request, extra_args=("--permission-mode", "manual"))
        launch = prepare_launch(find_harness(folder, name), request)
        self.terminal = Terminal(cols, ROWS)
        self.process = PtyProcess.spawn(launch.argv, project, launch.env, dimensions=(ROWS, cols))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        root = psutil.Process(self.process.pid)
        for process in [root, *root.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.close(force=True)

    def watch(self, seconds):
        end = time.monotonic() + seconds
        while time.monotonic() < end or self.terminal.synchronized:
            if select.select([self.process.fd], [], [], 0.05)[0]:
                self.terminal.feed(os.read(self.process.fd, 65536))
                os.write(self.process.fd, self.terminal.take_replies())

    def see(self, pattern, settle=1.5):
        end = time.monotonic() + 90
        while not re.search(pattern, screen := view_of(self.terminal).text):
            assert time.monotonic() < end, f"{pattern!r} never showed:\n{screen}"
            self.watch(0.1)
        self.watch(settle)

    def send(self, *events, settle=1.0):
        for event in events:
            event = parse_key(event) if isinstance(event, str) else event
            os.write(self.process.fd, encode(event, self.terminal))
            self.watch(0.03)
        self.watch(settle)

    def submit(self, text):
        self.send(Paste(text.encode()))
        self.send("Enter")


def scenes(name, program, script):
    """Puts the harness into one situation after another, and yields its label."""
    program.see(STARTED[name], settle=6)
    yield "first screen"
    program.send(Focus(False))
    yield "without the focus"
    program.send(Focus(True), "f")
    yield "one letter"
    program.send("C-a")
    yield "one letter, under the cursor"
    program.send("C-e", "i", "x", "Space", "t", "h", "e", "Space", "p", "a", "r")
    yield "draft"
    program.send("C-u", Paste(NOTICE.encode()))
    yield "notice in the box"
    program.send("Enter")
    program.see("Done", settle=3)
    yield "after a turn"
    program.submit("take your time")
    program.see("Thinking it over", settle=3)
    yield "busy"
    script.release.set()
    program.watch(3)
    program.submit(LOOK_ALIKES)
    program.watch(4)
    yield "look-alikes in the transcript"
    program.send("!")
    yield "shell mode"
    program.send("Escape" if name in ("gemini", "opencode") else "BSpace")
    program.submit("/models" if name == "opencode" else "/model")
    program.watch(2)
    yield "model menu"
    program.send("Escape")
    program.submit("create ../made.txt")
    program.see(r"Yes|Allow|Approve")
    yield "permission dialog"
    program.send("Escape", settle=3)
    yield "after a refusal"
    program.send(Paste(b"one\n\ntwo\n"))
    yield "draft with blank lines"
    program.send(*["BSpace"] * 12, Paste(b"\n\ntwo"))
    program.send("Up", "Up")
    yield "draft below the cursor"
    program.send("Down", "Down", "C-e", *["BSpace"] * 8)
    program.send(Paste("\n".join(f"line {n}" for n in range(40)).encode()))
    yield "long paste"


def record(pin, cols, stem):
    name, script, screens = pin.name, Script(), {}
    with tempfile.TemporaryDirectory(prefix="rec", dir="/tmp") as at, ModelServer(script) as model:
        with Program(pin, cols, Path(at, "a"), model.url) as program:
            for label in scenes(name, program, script):
                screens[label] = to_record(view_of(program.terminal))
        if name != "opencode":
            with Program(pin, cols, Path(at, "b"), model.url, trusted=False) as program:
                program.see("(?i)trust")
                screens["trust prompt"] = to_record(view_of(program.terminal))
        if pin == PINS["claude"]:
            with Program(pin, cols, Path(at, "c"), model.url) as program:
                program.see(STARTED[name])
                program.send("Left", settle=4)
                screens["list of agents"] = to_record(view_of(program.terminal))
    content = {"harness_version": pin.version, "screens": screens}
    text = json.dumps(content, ensure_ascii=False, indent=1)
    (SCREENS / f"{stem}.json").write_text(text + "\n")
    print(f"Recorded {name} {pin.version} at {cols} columns", flush=True)


def main(names):
    jobs = [(PINS[name], cols, f"{name}-{cols}") for name in PINS for cols in WIDTHS]
    jobs += [(pin, 80, f"{name}-older") for name, pin in OLDER.items()]
    jobs = [job for job in jobs if not names or {job[0].name, job[2]} & set(names)]
    for pin in {pin for pin, _, _ in jobs if not (pin.folder / "installed").exists()}:
        install(pin)
    if not isolate():
        sys.exit("Recording needs Linux with user namespaces, to stay off the network.")
    for job in jobs:
        record(*job)


if __name__ == "__main__":
    main(sys.argv[1:])
