"""The screen that tmux shows for some bytes."""

import os
import re
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support.waiting import wait_for
from tests.terminal.fidelity import snapshot

_CONFIG = """
set -g status off
set -g exit-empty off
set -g history-limit 10000
set -g scroll-on-clear off
set -g default-shell /bin/sh
"""
_FLAG_CODES = {
    1: "bold",
    2: "dim",
    3: "italic",
    4: "underline",
    5: "blink",
    7: "reverse",
    8: "hidden",
    9: "strike",
    53: "overline",
}
_STATE = "#{cursor_x} #{cursor_y} #{cursor_flag} #{alternate_on}"


@contextmanager
def private_tmux():
    with tempfile.TemporaryDirectory() as folder:
        server = Tmux(Path(folder))
        try:
            yield server
        finally:
            server.run("kill-server")


class Tmux:
    def __init__(self, folder):
        self._folder = folder
        (folder / "config").write_text(_CONFIG)
        self.run("-f", folder / "config", "start-server")

    def run(self, *args):
        env = {"PATH": os.environ["PATH"], "HOME": str(self._folder), "LC_ALL": "C.UTF-8"}
        command = ["tmux", "-u", "-S", self._folder / "socket", *map(str, args)]
        return subprocess.run(command, env=env, check=True, capture_output=True).stdout.decode()

    def show(self, data, cols, rows):
        program = "stty raw -echo; printf '\\033]2;ready\\a'; exec cat > /dev/null"
        tty = self.run(
            "new-session", "-dPF", "#{pane_tty}", "-x", cols, "-y", rows, program
        ).strip()
        self._wait_for_title("ready")
        (x, y, visible, alternate), lines = self._capture(tty, data, "first")
        # A capture leaves out cells that were only erased, and so their colour, until they move.
        move_left = "\x1b[m\x1b[?6l" + "".join(f"\x1b[{n + 1}H\x1b[P" for n in range(rows))
        _, moved = self._capture(tty, move_left.encode(), "second")
        self.run("kill-session")
        lines[-rows:] = map(_with_erased_end, lines[-rows:], moved[-rows:])
        shown = [snapshot.row(line) for line in lines]
        return snapshot.snapshot(shown, rows, min(x, cols - 1), y, bool(visible), bool(alternate))

    def _capture(self, tty, data, title):
        with open(os.open(tty, os.O_WRONLY | os.O_NOCTTY), "wb") as pane:
            pane.write(data + f"\x18\x1b\\\x1b]2;{title}\a".encode())
        self._wait_for_title(title)
        output = self.run("display", "-p", _STATE, ";", "capture-pane", "-peN", "-S", "-")
        state, *lines = output.split("\n")[:-1]
        return map(int, state.split()), list(_read_rows(lines))

    def _wait_for_title(self, title):
        wait_for(lambda: self.run("display", "-p", "#T") == title + "\n", "tmux to read it all")


def _with_erased_end(line, moved):
    def used(pieces):
        return len("".join(char for char, _ in pieces).rstrip(" "))

    if used(line):
        return line[: used(line)] + moved[used(moved) :]
    return (line or moved)[:1] + moved


def _read_rows(lines):
    """Read tmux's capture. It shares no code with the terminal under test."""
    colors, flags = {3: None, 4: None}, set()
    for line in lines:
        pieces = []
        for codes, text in re.findall(r"\x1b\[([0-9;:]*)m|\x1b\].*?\x1b\\|([^\x1b]+)", line):
            if text:
                pieces += [(char, snapshot.look(colors[3], colors[4], flags)) for char in text]
            elif codes:
                # tmux 3.3 writes overline as 5:3.
                _apply(re.sub(r"\b4:[1-5]", "4", codes).replace("5:3", "53"), colors, flags)
        yield pieces


def _apply(codes, colors, flags):
    numbers = map(int, codes.split(";"))
    for code in numbers:
        tens, units = divmod(code, 10)
        if code == 0:
            colors.update({3: None, 4: None})
            flags.clear()
        elif code in _FLAG_CODES:
            flags.add(_FLAG_CODES[code])
        elif units == 8 and next(numbers) == 5:
            colors[tens] = next(numbers)
        elif units == 8:
            colors[tens] = "#" + "".join(f"{next(numbers):02x}" for _ in range(3))
        elif tens in (9, 10):
            colors[tens - 6] = units + 8
        else:
            colors[tens] = None if units == 9 else units
