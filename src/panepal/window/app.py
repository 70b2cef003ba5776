"""The window: it composes the widgets and the other parts, and runs on an attached terminal."""

import asyncio
import gc
import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

import msgspec
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.geometry import Size

from panepal.ipc.connection import ClientConnection
from panepal.ipc.protocol import Control
from panepal.team.view_state import Destination
from panepal.views.all_teams import TeamWatch
from panepal.views.connection import TeamConnection
from panepal.window.actions.navigation import Navigation
from panepal.window.actions.scrollback import EarlierTurns
from panepal.window.actions.table import ActionTable
from panepal.window.background import BackgroundTasks, StatusNote, Updates
from panepal.window.commands import LinkClicked
from panepal.window.dialogs.base import DialogStack
from panepal.window.focus import KeyFocus
from panepal.window.painter import Painter, SocketDriver, has_true_color
from panepal.window.panes.stage import Stage
from panepal.window.pointer import Pointer
from panepal.window.presenter import Alerts, Presenter, apply_theme
from panepal.window.router import Router, TextualInput
from panepal.window.services import Services
from panepal.window.sidebar.sidebar import Sidebar
from panepal.window.status_bar import Menu, StatusBar
from panepal.window.task_list.view import TaskList
from panepal.window.textual_internals import HostedApp, release_drawn_lines


class Window(HostedApp[Control], inherit_bindings=False):
    CSS_PATH = Path(__file__).with_name("window.tcss")
    AUTO_FOCUS = None
    ENABLE_COMMAND_PALETTE = False
    ALLOW_SELECT = False
    TITLE = "panepal"

    def __init__(
        self,
        team: TeamConnection,
        environ: Mapping[str, str],
        to_relay: Callable[[bytes | Control], None],
        solo: str | None = None,
        destination: Destination | None = None,
    ) -> None:
        super().__init__()
        self.animation_level = "none"
        self._destination = destination
        updates = Updates(self.update_widgets, lambda: team.snapshot.mail.latest)
        note = StatusNote(updates.now)
        tasks = BackgroundTasks(note.show, self.error_boundary)
        dialogs = DialogStack(self, tasks)
        team.ask_consent = dialogs.ask_consent
        self.services = services = Services(
            team=team,
            others=TeamWatch(team.snapshot.home, updates.soon, without=team.snapshot.channel),
            environ=dict(environ),
            updates=updates,
            note=note,
            tasks=tasks,
            dialogs=dialogs,
            error_boundary=self.error_boundary,
            to_relay=to_relay,
            copy=self.copy_to_clipboard,
            exit=self.exit,
        )
        self.task_list = TaskList()
        self.stage = stage = Stage(services, solo)
        self.sidebar = sidebar = Sidebar(services)
        self.menu = Menu(id="menu")
        self.status_bar = StatusBar(id="status")
        self.alerts = Alerts(team.snapshot, environ, to_relay)
        self.painter: Painter = Painter(
            stage, lambda: dialogs.is_open or focus.after_prefix, self.error_boundary
        )
        self.key_focus = focus = KeyFocus(services, stage, self.painter)
        earlier_turns = EarlierTurns(services, self.painter)
        navigation = Navigation(services, focus, self.task_list, stage, sidebar)
        actions = ActionTable(navigation, earlier_turns)
        self.actions = actions
        pointer = Pointer(actions, self.painter, self.menu)
        self.router = Router(actions, self.painter, pointer, TextualInput(self))
        self.presenter = Presenter(actions, self.painter, self.alerts, self.menu, self.status_bar)
        apply_theme(self, team.snapshot.theme)
        self._styled_with = self.get_css_variables()
        self.stylesheet.set_variables(self._styled_with)

    def compose(self) -> ComposeResult:
        yield Horizontal(self.task_list, self.stage, self.sidebar, id="body")
        yield self.status_bar
        yield self.menu

    def on_mount(self) -> None:
        self.services.team.listen(self.presenter)
        self.services.others.open()
        self.screen_change_signal.subscribe(self, lambda _: self.services.updates.now())
        self.services.updates.now()
        if self._destination:
            self.actions.needs.arrive(self._destination)

    def on_ready(self) -> None:
        self.actions.recap.offer_after_absence(
            may_interrupt=not (self._destination or self.stage.solo)
        )

    def on_unmount(self) -> None:
        self.close_parts()

    def close_parts(self) -> None:
        """This may run twice, since a window that has failed is not always unmounted."""
        self.services.team.stop_listening()
        self.stage.show_key_focus(is_in_pane=False, terminal_has_focus=False)
        for frame in self.stage.frames.values():
            frame.view.viewport.reset()
        services = self.services
        for part in (self.router, self.painter, self.presenter):
            part.close()
        for service in (services.others, services.note, services.updates):
            service.close()

    def on_resize(self) -> None:
        self.services.updates.soon()

    def on_descendant_focus(self) -> None:
        self.services.updates.now()

    def on_descendant_blur(self) -> None:
        self.services.updates.now()

    def on_link_clicked(self, clicked: LinkClicked) -> None:
        self.actions.follow_link(clicked.target)

    def post_display_hook(self) -> None:
        self.painter.paint_over_textual()

    def copy_to_clipboard(self, text: str) -> None:
        self.set_own_clipboard(text)
        self.alerts.copy(text)

    def refresh_css(self, animate: bool = True) -> None:
        """Without this check, Textual parses all styles a second time before the first frame."""
        if (variables := self.get_css_variables()) != self._styled_with:
            self._styled_with = variables
            super().refresh_css(animate)

    def update_widgets(self) -> None:
        if self.services.team.is_live and not self.is_exiting:
            with self.error_boundary():
                self.presenter.update()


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
        self._way_back_in = Destination()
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

    def update_widgets(self) -> None:
        """The relay must know where keys go, in case it has to find that in another host."""
        super().update_widgets()
        if self.is_exiting:
            return
        focus = self.key_focus
        frame = self.stage.current
        now = Destination(frame.agent.name if frame else None)
        if focus.widget is self.sidebar.composer and not self.services.dialogs.is_open:
            now = replace(now, was_typing_in="composer")
        elif not focus.is_in_pane or focus.scroll_mode or focus.after_prefix:
            now = replace(now, was_typing_in="other")
        if now != self._way_back_in:
            self._way_back_in = now
            self._relay.send({"pane": now.pane, "typing_in": now.was_typing_in})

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
