"""Records each harness's screens: `python -m tests.real_harnesses.record [NAME…]`.

A screen's label comes from what was done to the harness, never from the rules under test.
"""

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

from panepal.agents.delivery import view_of
from panepal.harness import LaunchRequest, find_harness, prepare_launch
from panepal.harness.recording import RecordedScreen, Recording, Shows
from panepal.terminal import Focus, Paste, Terminal, encode, parse_key
from tests.real_harnesses.fixture import WIDTHS, all_fixtures, write
from tests.real_harnesses.install import install, pin_of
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


class Program:
    """A harness in a PTY, on panepal's terminal."""

    def __init__(self, fixture, pin, cols, folder, url, *, trusted=True):
        name, project = pin.name, folder / "project"
        _, env = offline(name, folder / "home", project, url, trusted=trusted)
        env["PATH"] = f"{pin.bin}:{env['PATH']}"
        flags = fixture.asks_permission_with
        if pin != pin_of(name):  # An old version may know neither those flags nor NO_PROXY.
            env, flags = {key: one for key, one in env.items() if "proxy" not in key.lower()}, ()
        place = (folder, "work", name, project, folder / "state")
        request = LaunchRequest(*place, SERVER, extra_args=flags, environ=env)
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


def scenes(fixture, program, script):
    """Puts the harness into one situation after another. Yields each one's label, what it shows,
    and the draft if all of that is on the screen."""
    program.see(fixture.first_screen, settle=6)
    yield "first screen", Shows.EMPTY_BOX, None
    program.send(Focus(False))
    yield "without the focus", Shows.EMPTY_BOX, None
    program.send(Focus(True), "f")
    yield "one letter", Shows.DRAFT, "f"
    program.send("C-a")
    yield "one letter, under the cursor", Shows.DRAFT, "f"
    program.send("C-e", "i", "x", "Space", "t", "h", "e", "Space", "p", "a", "r")
    yield "draft", Shows.DRAFT, "fix the par"
    program.send(*fixture.clears_draft, Paste(NOTICE.encode()))
    yield "notice in the box", Shows.DRAFT, NOTICE
    program.send("Enter")
    program.see("Done", settle=3)
    yield "after a turn", Shows.EMPTY_BOX, None
    program.submit("take your time")
    program.see(fixture.streaming, settle=3)
    yield "busy", Shows.BUSY, None
    script.release.set()
    program.watch(3)
    program.submit(LOOK_ALIKES)
    program.watch(4)
    yield "look-alikes in the transcript", Shows.EMPTY_BOX, None
    if fixture.leaves_shell_mode:
        program.send("!")
        yield "shell mode", Shows.SHELL_MODE, None
        program.send(fixture.leaves_shell_mode)
    program.submit(fixture.model_menu)
    program.watch(2)
    yield "model menu", Shows.DIALOG, None
    program.send("Escape")
    if fixture.permission_dialog:
        program.submit("create ../made.txt")
        program.see(fixture.permission_dialog)
        yield "permission dialog", Shows.DIALOG, None
        program.send(*fixture.refuses, settle=3)
        yield "after a refusal", Shows.EMPTY_BOX, None
    program.send(Paste(b"one\n\ntwo\n"))
    yield "draft with blank lines", Shows.DRAFT, None
    program.send(*["BSpace"] * 12, Paste(b"\n\ntwo"))
    program.send("Up", "Up")
    yield "draft below the cursor", Shows.DRAFT, None
    program.send("Down", "Down", "C-e", *["BSpace"] * 8)
    program.send(Paste("\n".join(f"line {n}" for n in range(40)).encode()))
    yield "long paste", Shows.DRAFT, None


def narrow_scenes(fixture, program, script):
    """As `scenes`, for the commands and modes that may write into the box's frame."""
    program.see(fixture.first_screen, settle=6)
    program.submit("take your time")
    script.release.set()
    program.see("Thinking", settle=3)
    for number, step in enumerate((*fixture.modes, *fixture.panels), 1):
        if step.startswith("/"):
            program.submit(step)
        else:
            program.send(step)
        program.watch(2)
        if step in fixture.panels:
            yield f"{number}: {step}", Shows.DIALOG, None
            program.send("Escape", settle=2)
        else:
            yield f"{number}: {step}", Shows.EMPTY_BOX, None
    program.send(Paste(NOTICE.encode()), settle=2)
    yield "notice in the box", Shows.DRAFT, NOTICE


def record(fixture, pin, cols, stem):
    script, screens = Script(), {}
    with (
        tempfile.TemporaryDirectory(prefix="rec", dir="/var/tmp") as at,
        ModelServer(script) as model,
    ):
        folders = (Path(at, letter) for letter in "abcdefgh")

        def start(**options):
            return Program(fixture, pin, cols, next(folders), model.url, **options)

        is_narrow = stem == "narrow"
        chosen_scenes = narrow_scenes if is_narrow else scenes
        with start() as program:
            for label, shows, typed in chosen_scenes(fixture, program, script):
                screens[label] = RecordedScreen(view_of(program.terminal), shows, typed)
        if fixture.asks_for_trust and not is_narrow:
            with start(trusted=False) as program:
                program.see("(?i)trust")
                screens["trust prompt"] = RecordedScreen(view_of(program.terminal), Shows.DIALOG)
        for label, shows, program in fixture.own_scenes(start) if stem != "older" else ():
            screens[label] = RecordedScreen(view_of(program.terminal), shows)
    write(fixture.folder / f"screens/{stem}.json", Recording(pin.version, screens).encode(), "wb")
    print(f"Recorded {pin.name} {pin.version} at {cols} columns", flush=True)


def main(names):
    """A name may say which recording is meant, as in NAME-80, NAME-narrow and NAME-older."""
    jobs = []
    for name, fixture in all_fixtures().items():
        jobs += [(fixture, pin_of(name), cols, cols) for cols in WIDTHS]
        jobs += [(fixture, pin_of(name), fixture.narrowest, "narrow")]
        if fixture.older_version:
            jobs += [(fixture, replace(pin_of(name), version=fixture.older_version), 80, "older")]
    jobs = [job for job in jobs if not names or {job[0].name, f"{job[0].name}-{job[3]}"} & {*names}]
    for pin in {pin for _, pin, _, _ in jobs if not pin.is_installed}:
        install(pin)
    if not isolate():
        sys.exit("Recording needs Linux with user namespaces, to stay off the network.")
    for job in jobs:
        record(*job)


if __name__ == "__main__":
    main(sys.argv[1:])
