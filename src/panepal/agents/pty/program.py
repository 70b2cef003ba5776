"""A program on a PTY, from its start to the end of its last child. The keeper is its parent."""

import asyncio
import os
import signal
import termios
from collections.abc import Callable
from contextlib import suppress

import psutil

from panepal.agents.pty.keeper_link import KeeperLink, KeptPane
from panepal.harness import SharedServices
from panepal.processes import end_processes, session_members


class Program:
    def __init__(self, keeper: KeeperLink, kept: KeptPane) -> None:
        self.kept = kept
        self.pid = kept.pid
        self.fd = kept.fd
        self.exit_status = kept.exit_status
        """Negative for a signal."""
        self.on_exit: Callable[[], None] = lambda: None
        self._keeper = keeper
        self._left_behind: set[psutil.Process] = set()
        kept.on_exit = self._exited

    def keep(self, name: str, value: object, descriptor: int | None = None) -> None:
        """Leave the next host a note on this program."""
        self._keeper.keep_for(self.kept, name, value, descriptor)

    def resize(self, cols: int, rows: int) -> None:
        termios.tcsetwinsize(self.fd, (rows, cols))

    def is_foreground(self) -> bool:
        try:
            return self.exit_status is None and os.tcgetpgrp(self.fd) == self.pid
        except OSError:
            return False

    def continue_if_foreground(self) -> None:
        """Stand in for `fg`, since there is no shell under the program to type it into."""
        if self.is_foreground():
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, signal.SIGCONT)

    async def end(self, shared: SharedServices) -> list[str]:
        """Returns the processes that are left."""
        return await asyncio.to_thread(self._end_family, shared)

    def close(self) -> None:
        self._keeper.release(self.kept)

    def _end_family(self, shared: SharedServices) -> list[str]:
        running = session_members(self.pid) if self.exit_status is None else set()
        return end_processes(self.kept.mark, shared, running | self._left_behind)

    def _exited(self) -> None:
        self.exit_status = self.kept.exit_status
        self._left_behind = session_members(self.pid)
        self.on_exit()
