"""The Textual driver whose terminal is at the other end of the host's socket."""

import asyncio
import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from textual import events
from textual.app import App
from textual.driver import Driver
from textual.geometry import Size

from panepal.ipc.connection import ClientConnection
from panepal.terminal.palette import nearest_indexed

_BEGIN_FRAME = "\x1b[?2026h\x1b[?25l"
_END_FRAME = "\x1b[?2026l"
_SGR = re.compile(r"\x1b\[[0-9;:]*m")
_TRUE_COLOR = re.compile(r"(?<=[\[;])([34]8);2;(\d+);(\d+);(\d+)")
# A terminal without true colour is too old to skip the shape and colour of an underline.
_FANCY_UNDERLINE = re.compile(r"(?<=;4):\d|;58:[\d:]*")


def has_true_color(environ: Mapping[str, str]) -> bool:
    """ssh does not pass COLORTERM on, so only terminals known to lack it go without."""
    if environ.get("COLORTERM") in ("truecolor", "24bit"):
        return True
    old = environ.get("TERM", "").startswith(("linux", "vt", "rxvt")) or "STY" in environ
    return not old and environ.get("TERM_PROGRAM") != "Apple_Terminal"


class SocketDriver(Driver):
    """Gathers what is written in one turn of the loop into one frame.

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
