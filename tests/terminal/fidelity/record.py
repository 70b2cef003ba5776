"""Records real programs at work in our terminal, which also answers their queries."""

import os
import select
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from ptyprocess import PtyProcess

from panepal.terminal import Paste, Terminal, capture, encode, parse_key
from tests.real_harnesses.install import why_missing
from tests.real_harnesses.model_server import ModelServer
from tests.real_harnesses.offline import isolate, offline
from tests.real_harnesses.script import Script
from tests.terminal.fidelity import fixtures

COLS, ROWS = 200, 50
_REPOSITORY = Path(__file__).parents[3]

_SOURCE = "".join(
    f'def step_{n}(count):\n\t"""Schritt {n}: größer, 日本語, cafe\u0301."""\n'
    f"\treturn [count * {n}, 'text']  # {'a long remark ' * (n % 19)}\n\n"
    for n in range(60)
)
_ANSWER = "\\n".join(
    [
        "# A plan\\n\\nSome **bold**, *slanted* and `quoted` words, and a [link](https://example.com).",
        "\\n⚠️ careful: 日本語 and 🎉 take two cells.\\n",
        "| Step | State |\\n|---|---|\\n| build | done |\\n| test | waiting |\\n",
        "```python\\ndef double(n):\\n    return n * 2  # twice\\n```\\n",
        *(f"- Point {n} of the plan, in plain words." for n in range(45)),
        "\\nThe answer is &#52;2, and that is **the** end.",
    ]
)


class Session:
    def __init__(self, process):
        self._process = process
        self.terminal = Terminal(COLS, ROWS)
        self.output = b""
        self.pauses = []

    def press(self, *names):
        for name in names:
            self._process.write(encode(parse_key(name), self.terminal))
            self._read_for(0.05)

    def type(self, text):
        self.press(*text)

    def submit(self, text):
        self._process.write(encode(Paste(text.encode()), self.terminal))
        self.pause(seconds=1)
        self.press("Enter")

    def pause(self, until="", seconds=0.5):
        """Wait for some text, let the program go on drawing for a time, and mark the place."""
        deadline = time.monotonic() + 120
        while until not in capture(self.terminal):
            if time.monotonic() > deadline:
                raise SystemExit(f"{until!r} did not appear:\n{capture(self.terminal)}")
            self._read_for(0.1)
        self._read_for(seconds)
        self.pauses.append(len(self.output))

    def _read_for(self, seconds):
        deadline = time.monotonic() + seconds
        with suppress(EOFError):
            while select.select([self._process], [], [], max(0.01, deadline - time.monotonic()))[0]:
                data = self._process.read(65536)
                self.output += data
                self.terminal.feed(data)
                if replies := self.terminal.take_replies():
                    self._process.write(replies)
                if time.monotonic() > deadline + 2:
                    break


@contextmanager
def _running(argv, env, project):
    process = PtyProcess.spawn(argv, cwd=project, env=env, dimensions=(ROWS, COLS))
    try:
        yield Session(process)
    finally:
        with suppress(psutil.NoSuchProcess):
            for child in psutil.Process(process.pid).children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    child.kill()
        process.close(force=True)


def _vim(run):
    options = "syntax on | set number cursorline laststatus=2 | colorscheme desert"
    with run("vim", "-u", "DEFAULTS", "-i", "NONE", "-n", "-c", options, "steps.py") as vim:
        vim.pause("step_1")
        for keys in ("C-f C-e C-e C-y", "O n e w Escape", "5 d d k P", "V j j", "Escape C-w v C-d"):
            vim.press(*keys.split())
            vim.pause()
        vim.type(":set termguicolors hlsearch | /count")
        vim.press("Enter")
        vim.pause()
        vim.type(":qa!")
        vim.press("Enter")
        vim.pause()
    return vim


def _less(run):
    with run("less", "-N", "steps.py") as less:
        less.pause("step_1")
        for keys in ("Space", "k k k", "/ l o n g Enter", "G", "b", "q"):
            less.press(*keys.split())
            less.pause()
    return less


def _htop(run):
    # It lists one process of our own, so that nothing of the machine's is recorded.
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as listed:
        with run("htop", "-d", "3", "-p", str(listed.pid)) as htop:
            htop.pause("Command")
            for keys in ("F2", "Down Down", "F10", "h", "Space F6", "Enter q"):
                htop.press(*keys.split())
                htop.pause()
        return htop


def _harness(name, home, project):
    if problem := why_missing(name):
        raise SystemExit(problem)
    with ModelServer(Script()) as model:
        argv, env = offline(name, home, project, model.url)
        with _running(argv, env, project) as harness:
            harness.pause(seconds=30)
            harness.type("say Hello from the script")
            harness.pause()
            harness.press("Enter")
            harness.pause(seconds=5)
            harness.submit(f"say {_ANSWER}")
            harness.pause("that is the end", seconds=3)
            for keys in ("PPage", "NPage", "/", "BSpace"):
                harness.press(keys)
                harness.pause(seconds=1)
            harness.submit("create notes.txt")
            harness.pause("touch notes.txt", seconds=2)
    return harness


def record(name):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        home = Path(folder).resolve()
        project = home / "project"
        project.mkdir()
        if name not in fixtures.TOOLS:
            session = _harness(name, home, project)
        else:
            (project / "steps.py").write_text(_SOURCE)
            env = {"PATH": os.environ["PATH"], "HOME": str(home)}
            env |= {"TERM": "xterm-256color", "LANG": "C.UTF-8"}
            use = {"vim": _vim, "less": _less, "htop": _htop}[name]
            session = use(lambda *argv: _running(list(argv), env, project))
    neutral = "/home/".ljust(len(str(home)), "x")
    output = session.output.replace(bytes(home), neutral.encode())
    for private in (home.name, socket.gethostname(), str(_REPOSITORY), str(Path.home()) + "/"):
        if private.encode() in output:
            raise SystemExit(f"The recording of {name} holds {private!r}, so it was not saved.")
    fixtures.save_recording(name, fixtures.Recording(COLS, ROWS, output, session.pauses))


if __name__ == "__main__":
    if not os.environ.get("PANEPAL_TEST_NO_NAMESPACES"):
        isolate()
    record(sys.argv[1])
