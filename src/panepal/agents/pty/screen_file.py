"""A pane's screen for the next host: a saved terminal, and then all the output since.

The file has no name, and the keeper holds it open. So it is written with no help from the keeper,
is whole whenever the host dies, and is gone with the team. It is mapped into memory, since a system
call for each read would delay a key's echo.
"""

import logging
import marshal
import mmap
import os
import sys
from contextlib import suppress

from panepal.agents.pty.program import Program
from panepal.keeper.wire import MARSHAL_VERSION
from panepal.terminal import Terminal

# The next host has at most this much to parse, or as much as the saved terminal is long.
_LEAST_OUTPUT_BETWEEN_SAVES = 1 << 18
# Saving more than the default scrollback again and again would hold up keys.
_LINES_AFTER_A_CRASH = 10_000
# The file begins with the offset at which its output ends.
_HEADER_SIZE = 8

log = logging.getLogger(__name__)


class ScreenFile:
    def __init__(self, program: Program, terminal: Terminal) -> None:
        self._program = program
        self._terminal = terminal
        self._file: mmap.mmap | None = None
        self._room = 0

    def load(self) -> bool:
        """Bring the terminal to where the last host left it. Returns whether nothing is missing."""
        kept = self._program.kept
        terminal = self._terminal
        is_whole = not kept.has_gap
        if note := kept.notes.pop("screen", None):
            is_whole &= note.descriptor is not None and self._replay(note.descriptor, note.value)
        terminal.feed(kept.backlog)
        terminal.take_events()
        kept.backlog = b""
        return is_whole

    def add(self, output: bytes) -> None:
        """Call this before the terminal gets the output."""
        if self._room < len(output):
            self.save()
        self._room -= len(output)
        if file := self._file:
            file.write(output)
            file[:_HEADER_SIZE] = file.tell().to_bytes(_HEADER_SIZE)

    def save(self, *, whole_scrollback: bool = False) -> None:
        state = self._terminal.save(None if whole_scrollback else _LINES_AFTER_A_CRASH)
        saved = marshal.dumps(state, MARSHAL_VERSION)
        end = _HEADER_SIZE + len(saved)
        self._room = max(len(saved), _LEAST_OUTPUT_BETWEEN_SAVES)
        self.close()
        try:
            with open(_nameless_file(), "r+b") as file:
                file.write(end.to_bytes(_HEADER_SIZE))
                file.write(saved)
                file.truncate(end + self._room)
                self._file = mmap.mmap(file.fileno(), 0)
                self._file.seek(end)
                self._program.keep("screen", end, file.fileno())
        except OSError as error:
            log.warning("A pane's screen would not outlive this host: %s", error)
            # The next host must not take an old screen for the present one.
            self._program.keep("screen", 0)

    def close(self) -> None:
        if self._file:
            self._file.close()
            self._file = None

    def _replay(self, descriptor: int, output_start: int) -> bool:
        with open(descriptor, "rb"), mmap.mmap(descriptor, 0) as file:
            saved = marshal.loads(file[_HEADER_SIZE:output_start])
            output = file[output_start : int.from_bytes(file[:_HEADER_SIZE])]
        if not self._terminal.restore(saved):
            return False
        self._terminal.feed(output)
        self._terminal.take_replies()  # The last host has sent these.
        return True


def _nameless_file() -> int:
    if sys.platform == "linux":
        with suppress(AttributeError):  # Some builds of Python lack it.
            return os.memfd_create("panepal-screen")
    import tempfile

    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())
