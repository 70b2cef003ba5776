"""A program on a PTY, from its start to the end of its last child."""

import asyncio
import os
import signal
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from panepal.agents.pty.spawn import set_size, spawn_on_pty
from panepal.errors import BadInput
from panepal.harness import SharedServices
from panepal.pane_mark import PANE_MARK
from panepal.processes import end_processes, session_members


class Program:
    def __init__(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        folder: Path,
        size: tuple[int, int],
        on_exit: Callable[[], None],
    ) -> None:
        self._mark = env[PANE_MARK]
        self.exit_status: int | None = None
        """Negative for a signal."""
        try:
            self._process, self.fd = spawn_on_pty(argv, env, folder, size)
        except OSError as error:
            raise BadInput(f"Cannot start {argv[0]}: {error}. Check that it runs.") from error
        self.pid = self._process.pid
        os.set_blocking(self.fd, False)
        self._left_behind: set[psutil.Process] = set()
        self._loop = asyncio.get_running_loop()
        self._on_exit = on_exit
        self._reaper = threading.Thread(target=self._reap, daemon=True)
        self._reaper.start()

    def resize(self, cols: int, rows: int) -> None:
        set_size(self.fd, cols, rows)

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
        os.close(self.fd)

    def _end_family(self, shared: SharedServices) -> list[str]:
        running = session_members(self.pid) if self._reaper.is_alive() else set()
        left = end_processes(self._mark, shared, running | self._left_behind)
        self._reaper.join(timeout=1)
        return left

    def _reap(self) -> None:
        while os.WIFSTOPPED(status := os.waitpid(self.pid, os.WUNTRACED)[1]):
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, signal.SIGCONT)
        self.exit_status = self._process.returncode = os.waitstatus_to_exitcode(status)
        self._left_behind = session_members(self.pid)
        with suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(self._on_exit)
