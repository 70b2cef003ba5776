"""A pane's screen for the next host: a saved terminal, and then all the output since.

The file has no name, and the keeper holds it open. So it is written with no help from the keeper,
is whole whenever the host dies, and is gone with the team.
"""

import logging
import marshal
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

log = logging.getLogger(__name__)


class ScreenFile:
    def __init__(self, program: Program, terminal: Terminal) -> None:
        self._program = program
        self._terminal = terminal
        self._fd: int | None = None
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
        if self._room <= 0:
            self.save()
        self._room -= len(output)
        if self._fd is not None:
            try:
                os.write(self._fd, output)
            except OSError as error:
                self._give_up(error)

    def save(self, *, whole_scrollback: bool = False) -> None:
        state = self._terminal.save(None if whole_scrollback else _LINES_AFTER_A_CRASH)
        saved = marshal.dumps(state, MARSHAL_VERSION)
        self._room = max(len(saved), _LEAST_OUTPUT_BETWEEN_SAVES)
        try:
            fd = _nameless_file()
        except OSError as error:
            self._give_up(error)
            return
        self.close()
        self._fd = fd
        try:
            with open(fd, "wb", closefd=False) as file:
                file.write(saved)
        except OSError as error:
            self._give_up(error)
        else:
            self._program.keep("screen", len(saved), fd)

    def close(self) -> None:
        if self._fd is not None:
            os.close(self._fd)
            self._fd = None

    def _replay(self, descriptor: int, saved_length: int) -> bool:
        with open(descriptor, "rb") as file:
            content = os.pread(descriptor, os.fstat(file.fileno()).st_size, 0)
        if not self._terminal.restore(marshal.loads(content)):
            return False
        self._terminal.feed(content[saved_length:])
        self._terminal.take_replies()  # The last host has sent these.
        return True

    def _give_up(self, error: OSError) -> None:
        """The next host must not take an old screen for the present one."""
        log.warning("A pane's screen would not outlive this host: %s", error)
        self._program.keep("screen", 0)
        self.close()


def _nameless_file() -> int:
    if sys.platform == "linux":
        with suppress(AttributeError):  # Some builds of Python lack it.
            return os.memfd_create("panepal-screen")
    import tempfile

    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())
