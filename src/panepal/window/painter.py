"""Writes a pane's changed rows straight to the terminal.

Textual takes many turns of the loop to show a change, and each turn waits for every busy pane.
So it draws a pane only when the layout changes, or while something lies over the pane.
"""

import asyncio
import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from time import monotonic
from typing import Any

from textual import events
from textual.app import App
from textual.driver import Driver
from textual.geometry import Size

from panepal.ipc.connection import ClientConnection
from panepal.terminal.style import nearest_indexed
from panepal.window.background import ErrorBoundary
from panepal.window.panes.stage import Stage
from panepal.window.panes.view import PaneView

_BEGIN_FRAME = "\x1b[?2026h\x1b[?25l"
_END_FRAME = "\x1b[?2026l"
_SGR = re.compile(r"\x1b\[[0-9;:]*m")
_TRUE_COLOR = re.compile(r"(?<=[\[;])([34]8);2;(\d+);(\d+);(\d+)")
# A terminal without true colour is too old to skip the shape and colour of an underline.
_FANCY_UNDERLINE = re.compile(r"(?<=;4):\d|;58:[\d:]*")
_FRAME_SECONDS = 1 / 40
_COVERED_FRAME_SECONDS = 1 / 10
_ECHO_WITHIN = 0.1
# Disambiguated keys with their shifted forms: enough to express any key in any encoding.
_BASE_KITTY_FLAGS = 5


def has_true_color(environ: Mapping[str, str]) -> bool:
    """ssh does not pass COLORTERM on, so only terminals known to lack it go without."""
    if environ.get("COLORTERM") in ("truecolor", "24bit"):
        return True
    old = environ.get("TERM", "").startswith(("linux", "vt", "rxvt")) or "STY" in environ
    return not old and environ.get("TERM_PROGRAM") != "Apple_Terminal"


class SocketDriver(Driver):
    """Textual's way to the relay's terminal. What one turn of the loop writes is one frame.

    Input does not pass through here: the window's router takes it raw from the relay.
    """

    def __init__(
        self,
        app: App[Any],
        relay: ClientConnection,
        size: Size,
        true_color: bool,
        cursor: Callable[[], str],
    ) -> None:
        super().__init__(app, size=size)
        self._relay = relay
        self._true_color = true_color
        self._cursor = cursor
        self._window = app
        self.last_size = size
        self._frame: list[str] = []
        self._open = True

    def write(self, data: str) -> None:
        if not self._frame:
            asyncio.get_running_loop().call_soon(self.send_frame)
        self._frame.append(data)

    def send_frame(self) -> None:
        parts = self._frame
        self._frame = []
        if parts and self._open and not self._relay.stalled:
            text = "".join([_BEGIN_FRAME, *parts, self._cursor(), _END_FRAME])
            if not self._true_color:
                text = _SGR.sub(lambda match: _with_256_colors(match[0]), text)
            self._relay.send(text.encode(errors="replace"))

    def resize(self, cols: int, rows: int) -> None:
        self.last_size = size = Size(cols, rows)
        self._window.post_message(events.Resize(size, size))

    def start_application_mode(self) -> None:
        """The relay has set the terminal up, and will restore it."""
        self.resize(*self.last_size)

    def disable_input(self) -> None:
        self._relay.listen(None, None)

    def stop_application_mode(self) -> None:
        self._open = False


@lru_cache(maxsize=1024)
def _with_256_colors(sgr: str) -> str:
    def nearest(match: re.Match[str]) -> str:
        red, green, blue = map(int, match.groups()[1:])
        return f"{match[1]};5;{nearest_indexed(red << 16 | green << 8 | blue)}"

    return _TRUE_COLOR.sub(nearest, _FANCY_UNDERLINE.sub("", sgr))


class Painter:
    def __init__(
        self, stage: Stage, is_covered: Callable[[], bool], error_boundary: ErrorBoundary
    ) -> None:
        self.driver: SocketDriver | None = None
        self._stage = stage
        self._is_covered = is_covered
        self._error_boundary = error_boundary
        self._waiting: set[PaneView] = set()
        self._timer: asyncio.TimerHandle | None = None
        self._next_frame = 0.0
        self._echo_until = 0.0
        self._modes = ""

    def expect_echo(self) -> None:
        self._echo_until = monotonic() + _ECHO_WITHIN

    def pane_drew(self, view: PaneView, rows: set[int]) -> None:
        if view.viewport.is_live:
            view.stale |= rows
        else:
            view.viewport.forget_if_renumbered()
            view.mark_all_stale()
        now = monotonic()
        is_echo = view.has_keys and now < self._echo_until
        if (is_echo or now >= self._next_frame) and view.pane.caught_up():
            self._paint([view])
        else:
            self._paint_later(view)

    def repaint(self, view: PaneView) -> None:
        view.mark_all_stale()
        self._paint([view])

    def paint_over_textual(self) -> None:
        """Correct the rows that Textual has just drawn, within the same frame."""
        if self.driver and not self._is_covered():
            for frame in self._stage.frames.values():
                view = frame.view
                if frame.display and view.fits and (rows := view.changes(over_textual=True)):
                    self.driver.write(rows)

    def forget_modes(self) -> None:
        self._modes = ""

    def cursor(self) -> str:
        """What ends each frame: the cursor and keyboard mode of the pane that has the keys."""
        view = next((f.view for f in self._stage.frames.values() if f.view.has_keys), None)
        flags = _BASE_KITTY_FLAGS | (view.pane.terminal.modes.kitty_flags if view else 0)
        modes = f"\x1b[={flags};1u\x1b[{view.pane.terminal.cursor_state.shape if view else 0} q"
        code = "" if modes == self._modes else modes
        self._modes = modes
        if view and not self._is_covered() and (cursor := view.cursor) is not None:
            x, y = view.region.offset + cursor
            code += f"\x1b[{y + 1};{x + 1}H\x1b[?25h"
        return code

    def close(self) -> None:
        self.driver = None
        if self._timer:
            self._timer.cancel()

    def _paint_later(self, view: PaneView) -> None:
        self._waiting.add(view)
        if not self._timer:
            delay = max(self._next_frame - monotonic(), _FRAME_SECONDS / 4)
            self._timer = asyncio.get_running_loop().call_later(delay, self._paint_waiting)

    def _paint_waiting(self) -> None:
        self._timer = None
        with self._error_boundary():
            self._paint([view for view in self._waiting if not view.pane.terminal.synchronized])
        self._waiting.clear()

    def _paint(self, views: list[PaneView]) -> None:
        covered = self._is_covered()
        self._next_frame = monotonic() + (_COVERED_FRAME_SECONDS if covered else _FRAME_SECONDS)
        for view in views:
            self._waiting.discard(view)
            if self.driver and not covered and view.fits:
                self.driver.write(view.changes())
            elif view.size:
                view.refresh()
        if self.driver:
            self.driver.send_frame()
