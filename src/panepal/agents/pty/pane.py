"""A program and its emulated screen, sharing the event loop fairly with everything else."""

import asyncio
import os
import select
from collections.abc import Callable
from time import perf_counter

from panepal.agents.pty.keeper_link import Note
from panepal.agents.pty.program import Program
from panepal.agents.pty.screen_file import ScreenFile
from panepal.harness import SharedServices
from panepal.terminal import Terminal

_SECONDS_A_TURN = 0.0005
_FINAL_OUTPUT_SECONDS = 0.1
_SMALLEST_SLICE = 128
_LARGEST_SLICE = 4096
_SYNCHRONIZED_TIMEOUT = 0.5
_RESIZE_SETTLES = 0.15
# A program that asks and never reads must not make us keep its answers for ever.
_MOST_UNREAD_FOR_REPLIES = 1 << 20
_CONTINUE_AFTER = (0.2, 1.0, 3.0)
_END_OF_PASTE = b"\x1b[201~"


class Pane:
    def __init__(
        self,
        program: Program,
        terminal: Terminal,
        on_output: Callable[[], None],
        on_exit: Callable[[], None],
    ) -> None:
        self.terminal = terminal
        self.program = program
        self._screen_file = ScreenFile(program, terminal)
        is_screen_known = self._screen_file.load()
        self._screen_file.save()
        self._on_output = on_output
        self._on_exit = on_exit
        self._loop = asyncio.get_running_loop()
        self._slice = _LARGEST_SLICE // 4
        self._unwritten = bytearray()
        self._open = True
        self._frame_timer: asyncio.TimerHandle | None = None
        self._resize_timer: asyncio.TimerHandle | None = None
        self._wanted_size = (terminal.cols, terminal.rows)
        self._loop.add_reader(self.program.fd, self._read)
        program.on_exit = self._exited
        self._left_for_next_host = program.kept.notes.get("input", Note(b"")).value
        self.write(self._left_for_next_host)
        self.send_replies()
        self._time_frame()
        if program.exit_status is not None:
            self._loop.call_soon(self._exited)
        elif is_screen_known:  # The last host may have died halfway through a resize.
            program.resize(terminal.cols, terminal.rows)
        else:
            self._ask_for_redraw()

    def write(self, data: bytes) -> None:
        """Never blocks: what the program has not taken yet is kept, in order."""
        if self._open and data:
            waiting = bool(self._unwritten)
            self._unwritten += data
            if not waiting:
                self._write_some()

    def send_replies(self) -> None:
        replies = self.terminal.take_replies()
        if len(self._unwritten) < _MOST_UNREAD_FOR_REPLIES:
            self.write(replies)

    def is_foreground(self) -> bool:
        return self._open and self.program.is_foreground()

    def caught_up(self) -> bool:
        return not self._open or not select.select([self.program.fd], [], [], 0)[0]

    def resize(self, cols: int, rows: int) -> None:
        """The first size applies at once; of a quick run of sizes, only the last follows it."""
        if (cols, rows) == self._wanted_size:
            return
        self._wanted_size = cols, rows
        if self._resize_timer:
            self._resize_timer.cancel()
        else:
            self._apply_size()
        self._resize_timer = self._loop.call_later(_RESIZE_SETTLES, self._size_settled)

    def undo_suspend(self) -> None:
        """A session's leader is never stopped by Ctrl+Z, yet may wait to be continued."""
        for delay in _CONTINUE_AFTER:
            self._loop.call_later(delay, self._continue)

    def hand_over(self) -> None:
        """Leave the next host the whole scrollback. Nothing more is read."""
        self._screen_file.save(whole_scrollback=True)
        self._leave_input(bytes(self._unwritten))
        self._hang_up()

    async def close(self, shared: SharedServices) -> list[str]:
        """Returns the processes that are left."""
        left = await self.program.end(shared)
        self._hang_up()
        for timer in (self._frame_timer, self._resize_timer):
            if timer:
                timer.cancel()
        self._screen_file.close()
        self.program.close()
        return left

    def _ask_for_redraw(self) -> None:
        """Programs draw everything again only for a size that has really changed."""
        self.program.resize(self.terminal.cols, self.terminal.rows + 1)
        self._loop.call_later(_RESIZE_SETTLES, self._restore_size)

    def _restore_size(self) -> None:
        if self._open:
            self.program.resize(self.terminal.cols, self.terminal.rows)

    def _continue(self) -> None:
        if self._open:
            self.program.continue_if_foreground()

    def _exited(self) -> None:
        """Read the remaining output first. The deadline is for a child that keeps printing."""
        deadline = perf_counter() + _FINAL_OUTPUT_SECONDS
        while not self.caught_up() and perf_counter() < deadline:
            self._read()
        self._on_exit()

    def _read(self) -> None:
        try:
            data = os.read(self.program.fd, self._slice)
        except BlockingIOError:
            return
        except OSError:  # Linux reports a PTY that nobody holds any more as EIO.
            data = b""
        if not data:
            self._hang_up()
            return
        self._screen_file.add(data)
        began = perf_counter()
        self.terminal.feed(data)
        affordable = int(len(data) * _SECONDS_A_TURN / max(perf_counter() - began, 1e-6))
        if len(data) >= _SMALLEST_SLICE:
            self._slice = max(_SMALLEST_SLICE, min(affordable, _LARGEST_SLICE))
        self.send_replies()
        self._time_frame()
        self._on_output()

    def _time_frame(self) -> None:
        if not self.terminal.synchronized:
            if self._frame_timer:
                self._frame_timer.cancel()
                self._frame_timer = None
        elif not self._frame_timer:
            self._frame_timer = self._loop.call_later(_SYNCHRONIZED_TIMEOUT, self._end_frame)

    def _end_frame(self) -> None:
        self._frame_timer = None
        self.terminal.end_synchronized()
        self._on_output()

    def _write_some(self) -> None:
        try:
            del self._unwritten[: os.write(self.program.fd, self._unwritten)]
        except BlockingIOError:
            pass
        except OSError:  # The program has gone, and its input with it.
            self._unwritten.clear()
        if self._unwritten:
            self._loop.add_writer(self.program.fd, self._write_some)
        else:
            self._loop.remove_writer(self.program.fd)
        # A crash loses the rest, but the program must not go on taking keys for a paste.
        self._leave_input(_END_OF_PASTE if self._unwritten.rfind(_END_OF_PASTE) >= 0 else b"")

    def _leave_input(self, data: bytes) -> None:
        if data != self._left_for_next_host:
            self._left_for_next_host = data
            self.program.keep("input", data)

    def _size_settled(self) -> None:
        self._resize_timer = None
        self._apply_size()

    def _apply_size(self) -> None:
        if self._wanted_size != (self.terminal.cols, self.terminal.rows):
            self.terminal.resize(*self._wanted_size)
            self._screen_file.save()
            if self._open:
                self.program.resize(self.terminal.cols, self.terminal.rows)
            self.send_replies()
            self._on_output()

    def _hang_up(self) -> None:
        if self._open:
            self._open = False
            self._loop.remove_reader(self.program.fd)
            self._loop.remove_writer(self.program.fd)
