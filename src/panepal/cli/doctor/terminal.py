"""The person's terminal, and what the host needs to run panes."""

import locale
import os
from collections.abc import Iterator
from pathlib import Path

from panepal.cli.doctor.finding import Finding, Level, fault_from
from panepal.errors import PanepalError
from panepal.ipc.address import TeamAddress

_LEAST_COLS = 80
_LEAST_ROWS = 24


def check(home: Path) -> Iterator[Finding]:
    yield _check_host(home)
    size = _size()
    if size is None:
        fix = "Run this in a terminal to check it. Without one, start teams with --detach."
        yield Finding("terminal", Level.NOTE, "There is no terminal here.", fix)
        return
    fine = Finding("terminal", Level.OK, f"{size.columns}×{size.lines}, UTF-8, true colour.")
    yield from list(_shortcomings(size)) or [fine]


def _check_host(home: Path) -> Finding:
    try:
        folder = TeamAddress(home, "doctor").socket.parent
        for end in os.openpty():
            os.close(end)
    except PanepalError as error:
        return fault_from("host", error)
    except OSError as error:
        fix = "Mount /dev/pts, or close some terminals."
        return Finding("host", Level.FAULT, f"No PTY can be opened: {error.strerror}.", fix)
    return Finding("host", Level.OK, f"PTYs open, and sockets go in {folder}.")


def _size() -> os.terminal_size | None:
    return next((os.get_terminal_size(fd) for fd in (0, 1, 2) if os.isatty(fd)), None)


def _shortcomings(size: os.terminal_size) -> Iterator[Finding]:
    if os.environ.get("TERM", "dumb") in ("", "dumb", "unknown"):
        fix = "Use an xterm-compatible terminal, with TERM=xterm-256color."
        yield Finding("terminal", Level.FAULT, "TERM says that it cannot draw a window.", fix)
    if size.columns < _LEAST_COLS or size.lines < _LEAST_ROWS:
        fix = f"Make it at least {_LEAST_COLS}×{_LEAST_ROWS}."
        yield Finding("terminal", Level.NOTE, f"It is only {size.columns}×{size.lines}.", fix)
    if locale.getencoding().lower().replace("-", "") != "utf8":
        fix = "Set LANG to a UTF-8 locale, such as C.UTF-8, and unset LC_ALL."
        yield Finding("terminal", Level.NOTE, "The locale is not UTF-8.", fix)
    if os.environ.get("COLORTERM") not in ("truecolor", "24bit"):
        fix = "If it has true colour, set COLORTERM=truecolor."
        yield Finding("terminal", Level.NOTE, "It does not say that it has true colour.", fix)
    if "TMUX" in os.environ:
        fix = "In ~/.tmux.conf: set -s extended-keys on, and set -s set-clipboard on."
        yield Finding("terminal", Level.NOTE, "tmux may keep Shift+Enter and copies back.", fix)
