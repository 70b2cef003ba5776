"""A program on a PTY, from its start to the end of its last child."""

import asyncio
import os
import signal
import sys
import termios
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil
from ptyprocess import PtyProcess

from panepal.errors import BadInput
from panepal.host.address import PANE_MARK
from panepal.host.processes import end_processes, session_members

_IUTF8 = 0x4000  # The same on Linux and macOS; Python names it only from 3.13.


class Program:
    def __init__(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        folder: Path,
        size: tuple[int, int],
        on_exit: Callable[[], None],
    ) -> None:
        self.mark = os.urandom(12).hex()
        self.exit_status: int | None = None
        """Negative for a signal."""
        try:
            self._pty = PtyProcess.spawn(
                list(argv),
                cwd=str(folder),
                env={**env, PANE_MARK: self.mark},
                dimensions=size[::-1],
                preexec_fn=_prepare_child,
            )
        except OSError as error:
            raise BadInput(f"Cannot start {argv[0]}: {error}. Check that it runs.") from error
        self.pid: int = self._pty.pid
        self.fd: int = self._pty.fd
        os.set_blocking(self.fd, False)
        os.set_inheritable(self.fd, False)
        # We reap the child ourselves; ptyprocess must never signal a pid that may be reused.
        self._pty.terminated, self._pty.delayafterclose = True, 0
        self._left_behind: set[psutil.Process] = set()
        self._loop, self._on_exit = asyncio.get_running_loop(), on_exit
        self._reaper = threading.Thread(target=self._reap, daemon=True)
        self._reaper.start()

    def resize(self, cols: int, rows: int) -> None:
        self._pty.setwinsize(rows, cols)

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

    async def end(self) -> None:
        await asyncio.to_thread(self._end_family)

    def close(self) -> None:
        self._pty.close()

    def _end_family(self) -> None:
        running = session_members(self.pid) if self._reaper.is_alive() else set()
        end_processes(self.mark, running | self._left_behind)
        self._reaper.join(timeout=1)

    def _reap(self) -> None:
        while os.WIFSTOPPED(status := os.waitpid(self.pid, os.WUNTRACED)[1]):
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, signal.SIGCONT)
        self.exit_status = os.waitstatus_to_exitcode(status)
        self._left_behind = session_members(self.pid)
        with suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(self._on_exit)


def _prepare_child() -> None:
    # Python ignores some signals, and a child would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        signal.signal(number, signal.SIG_DFL)
    if sys.platform in ("linux", "darwin"):
        attributes = termios.tcgetattr(0)
        attributes[0] |= _IUTF8
        termios.tcsetattr(0, termios.TCSANOW, attributes)
