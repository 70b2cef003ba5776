"""One terminal's time with a team, from attach to the last word."""

import asyncio
import gc
import sys
from collections.abc import Mapping

from rich.color import ColorSystem
from textual._styles_cache import StylesCache
from textual.driver import Driver
from textual.filter import Monochrome
from textual.geometry import Size

from panepal.host.ipc.connection import ClientConnection
from panepal.host.ipc.protocol import Control
from panepal.host.team.team import Team
from panepal.window.app import Window
from panepal.window.driver import SocketDriver, has_true_color


class AttachedWindow(Window):
    def __init__(
        self,
        team: Team,
        link: ClientConnection,
        size: Size,
        environ: Mapping[str, str],
        solo: str | None,
    ) -> None:
        super().__init__(team, environ, self._send_unless_stalled, solo)
        self._link = link
        self._socket = SocketDriver(self, link, size, has_true_color(environ), self.painter.cursor)
        self.painter.driver = self._socket
        # Textual has looked at the host's environment, but the terminal's is what counts.
        self.console._color_system = ColorSystem.TRUECOLOR
        self._filters = [one for one in self._filters if not isinstance(one, Monochrome)]
        if environ.get("NO_COLOR"):
            self._filters.append(Monochrome())

    def _build_driver(self, *_: object, **__: object) -> Driver:
        return self._socket

    def on_ready(self) -> None:
        self._link.listen(self.router.feed, self._repaint_all)
        self.run_worker(self._hear_relay())
        self.run_worker(self._leave_when_stopped())

    def _send_unless_stalled(self, content: bytes | Control) -> None:
        if not self._link.stalled:
            self._link.send(content)

    def _repaint_all(self) -> None:
        with self.guarded():
            self.painter.forget_modes()
            self.screen.refresh()

    async def _hear_relay(self) -> None:
        while message := await self._link.messages.get():
            if "size" in message:
                if Size(*message["size"]) != self.size:
                    self._socket.resize(*message["size"])
                    self.mark_used()
                if message.get("repaint"):
                    self._repaint_all()
            elif "edited" in message:
                self.sidebar.composer.set_draft(message["edited"])
            elif "not_edited" in message:
                self.flash(message["not_edited"])
        self.leave("")

    async def _leave_when_stopped(self) -> None:
        await self.team.stopping.wait()
        channel = self.team.address.channel
        self.leave(f"Stopped {channel!r}. Bring it back: panepal resume {channel}")


async def show_window(team: Team, link: ClientConnection, terminal: Control) -> Control:
    try:
        return await _run_window(team, link, terminal)
    finally:
        # This cache of Textual's holds on to every line that a closed window ever drew.
        StylesCache.get_inner_outer.cache_clear()
        asyncio.get_running_loop().call_soon(gc.collect)


async def _run_window(team: Team, link: ClientConnection, terminal: Control) -> Control:
    size = Size(*terminal["size"])
    window = AttachedWindow(team, link, size, terminal["environ"], terminal["solo"])
    try:
        exit_message = await asyncio.create_task(window.run_async(size=size))
    finally:
        link.listen(None, None)
        window.on_unmount()
        # Windows that overlap in time would each restore the other's capture of these.
        sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__
    if window._exception:
        raise window._exception
    return exit_message or {"status": 0}
