"""Runs one window for one attached terminal, and returns the relay's exit message."""

import asyncio
import gc
import sys
from collections.abc import Mapping

import msgspec
from textual.geometry import Size

from panepal.ipc.connection import ClientConnection
from panepal.ipc.protocol import Control
from panepal.team.view_state import Destination
from panepal.views.connection import TeamConnection
from panepal.window.app import Window
from panepal.window.driver import SocketDriver, has_true_color
from panepal.window.textual_internals import release_drawn_lines


class AttachedWindow(Window):
    def __init__(
        self,
        team: TeamConnection,
        relay: ClientConnection,
        size: Size,
        environ: Mapping[str, str],
        solo: str | None,
        destination: Destination | None,
    ) -> None:
        super().__init__(team, environ, self._send_unless_stalled, solo, destination)
        self._relay = relay
        self._socket = SocketDriver(self, relay, size, has_true_color(environ), self.painter.cursor)
        self.painter.driver = self._socket
        self.use_terminal(self._socket, monochrome=bool(environ.get("NO_COLOR")))

    def on_ready(self) -> None:
        self._relay.listen(self.router.feed, self._repaint_all)
        self.run_worker(self._read_relay_messages())
        self.run_worker(self._close_when_team_stops())

    def _send_unless_stalled(self, content: bytes | Control) -> None:
        is_switch = isinstance(content, dict) and "switch" in content  # Input waits for its answer.
        if is_switch or not self._relay.stalled:
            self._relay.send(content)

    def _repaint_all(self) -> None:
        with self.error_boundary():
            self.painter.forget_modes()
            self.screen.refresh()

    async def _read_relay_messages(self) -> None:
        while message := await self._relay.messages.get():
            if "size" in message:
                # The window's own size lags behind a resize, so it could miss a quick undo.
                if Size(*message["size"]) != self._socket.last_size:
                    self._socket.resize(*message["size"])
                    self.key_focus.mark_window_used()
                if message.get("repaint"):
                    self._repaint_all()
            elif "edited" in message:
                self.sidebar.composer.set_draft(message["edited"])
            elif "not_edited" in message:
                self.services.note.show(message["not_edited"])
            elif "not_switched" in message:
                self.key_focus.cancel_switch(message["not_switched"])
            elif "switched" in message:
                self._relay.send({"typed_ahead": self.router.take_held_input()})
                self.services.team.stop_listening()
        self.services.close_window()

    async def _close_when_team_stops(self) -> None:
        await self.services.team.wait_for_stop()
        channel = self.services.team.snapshot.channel
        self.services.close_window(f"Stopped {channel!r}. To resume: panepal resume {channel}")


async def show_window(team: TeamConnection, relay: ClientConnection, terminal: Control) -> Control:
    try:
        return await _run_window(team, relay, terminal)
    finally:
        release_drawn_lines()
        asyncio.get_running_loop().call_soon(gc.collect)


async def _run_window(team: TeamConnection, relay: ClientConnection, terminal: Control) -> Control:
    size = Size(*terminal["size"])
    destination = msgspec.convert(terminal.get("destination"), Destination | None)
    window = AttachedWindow(team, relay, size, terminal["environ"], terminal["solo"], destination)
    try:
        exit_message = await asyncio.create_task(window.run_async(size=size))
    finally:
        relay.listen(None, None)
        window.close_parts()
        # Textual redirects these. Windows that overlap in time would restore each other's.
        sys.stdout = sys.__stdout__
        sys.stderr = sys.__stderr__
    if window.failure:
        raise window.failure
    return exit_message or {"status": 0}
