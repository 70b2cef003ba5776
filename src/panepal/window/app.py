"""The window: it composes the widgets and keeps them in step with the team."""

import asyncio
import contextvars
from collections.abc import Callable, Coroutine, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from textual.app import App, ComposeResult
from textual.containers import Horizontal
from textual.screen import Screen
from textual.widgets import Input, TextArea
from textual.worker import Worker

from panepal.errors import PanepalError
from panepal.host.ipc.protocol import Control
from panepal.host.team.agent import RunningAgent
from panepal.host.team.team import Team
from panepal.terminal import Copy, Event, capture
from panepal.text import one_line
from panepal.window.actions import Actions
from panepal.window.alerts import Alerts
from panepal.window.links import Chosen
from panepal.window.menu import Menu
from panepal.window.painter import Painter
from panepal.window.panes.stage import Stage
from panepal.window.router import Router
from panepal.window.sidebar.sidebar import Sidebar
from panepal.window.status_bar import StatusBar, keys_for
from panepal.window.theming import apply_theme

T = TypeVar("T")

_FLASH_SECONDS = 5
_GATHER_CHANGES_SECONDS = 0.02
# Drawing a flood of mail as fast as it comes would take the processor from its senders.
_REST_FOR_EACH_MESSAGE, _LONGEST_REST = 0.1, 1.0
_SIDEBAR_SHARE, _SIDEBAR_WIDTHS, _ROOM_FOR_SIDEBAR = 0.28, (32, 64), 72


class Window(App[Control], inherit_bindings=False):
    CSS_PATH = Path(__file__).with_name("window.tcss")
    AUTO_FOCUS = None
    ENABLE_COMMAND_PALETTE = False
    ALLOW_SELECT = False
    TITLE = "panepal"

    def __init__(
        self,
        team: Team,
        environ: Mapping[str, str],
        to_terminal: Callable[[bytes | Control], None],
        solo: str | None = None,
    ) -> None:
        super().__init__()
        self.animation_level = "none"
        self.team, self.environ, self.to_terminal, self.solo = team, environ, to_terminal, solo
        self.stage = Stage(team, solo, self.catch_up_soon)
        if solo:
            self.stage.view_state.sidebar_shown = False
        self.sidebar = Sidebar(team, self)
        self.menu = Menu(id="menu")
        self.status_bar = StatusBar(id="status")
        self.painter = Painter(self.stage, lambda: self.has_dialog or self.router.after_prefix)
        self.router = Router(self)
        self.actions = Actions(self)
        self.alerts = Alerts(team, environ, to_terminal)
        self._flash: str | None = None
        self._flash_timer: asyncio.TimerHandle | None = None
        self._catch_up_timer: asyncio.TimerHandle | None = None
        self._newest_shown, self._rest_until = team.monitor.overview.latest, 0.0
        self._mail_timer: asyncio.TimerHandle | None = None
        self._worn = team.themes.theme
        apply_theme(self, self._worn)
        self._styled_with = self.get_css_variables()
        self.stylesheet.set_variables(self._styled_with)

    def refresh_css(self, animate: bool = True) -> None:
        """Textual would parse all styles a second time before the first frame."""
        if (variables := self.get_css_variables()) != self._styled_with:
            self._styled_with = variables
            super().refresh_css(animate)

    def compose(self) -> ComposeResult:
        yield Horizontal(self.stage, self.sidebar, id="body")
        yield self.status_bar
        yield self.menu

    def on_mount(self) -> None:
        self.main: Screen[Any] = self.screen
        self.team.listeners.append(self)
        self.screen_change_signal.subscribe(self, lambda _: self.catch_up())
        self.catch_up()

    def on_unmount(self) -> None:
        if self in self.team.listeners:
            self.team.listeners.remove(self)
        self.stage.give_keys(False, False)
        self.router.close()
        self.painter.close()
        for timer in (self._flash_timer, self._catch_up_timer, self._mail_timer):
            if timer:
                timer.cancel()

    def on_resize(self) -> None:
        self.catch_up_soon()

    def on_descendant_focus(self) -> None:
        self.catch_up()

    def on_descendant_blur(self) -> None:
        self.catch_up()

    def on_chosen(self, chosen: Chosen) -> None:
        self.router.set_after_prefix(chosen.verb == "menu" and not self.router.after_prefix)
        if chosen.verb == "pane":
            self.actions.focus_pane(chosen.argument)
        elif chosen.verb != "menu":
            self.actions.run(chosen.verb)

    @property
    def has_dialog(self) -> bool:
        return len(self._screen_stack) != 1

    @property
    def keys_go_to_pane(self) -> bool:
        return not self.has_dialog and self.main.focused is None

    @property
    def is_typing(self) -> bool:
        return isinstance(self.focused, Input | TextArea)

    @property
    def sidebar_width(self) -> int:
        least, most = _SIDEBAR_WIDTHS
        usual = max(least, min(int(self.size.width * _SIDEBAR_SHARE), most))
        return min(self.stage.view_state.sidebar_width or usual, max(self.size.width - 12, 1))

    def team_changed(self) -> None:
        self.catch_up_soon()

    def mail_changed(self) -> None:
        """The more messages one update has brought, the longer the next one waits."""
        loop = asyncio.get_running_loop()

        def show() -> None:
            newest = self.team.monitor.overview.latest
            rest = (newest - self._newest_shown - 1) * _REST_FOR_EACH_MESSAGE
            self._newest_shown, self._rest_until = newest, loop.time() + min(rest, _LONGEST_REST)
            self._mail_timer = None
            self.catch_up()

        if not self._mail_timer:
            when = max(self._rest_until, loop.time() + _GATHER_CHANGES_SECONDS)
            self._mail_timer = loop.call_at(when, show)

    def pane_drew(self, agent: RunningAgent, rows: set[int], events: Sequence[Event]) -> None:
        frame = self.stage.frames.get(agent.name)
        if frame and frame.agent is agent:
            with self.guarded():
                if events:
                    if copies := [event for event in events if isinstance(event, Copy)]:
                        self._copy_for(agent, copies[-1].text)
                    self.alerts.pass_on(agent.name, events)
                if frame.display and not agent.terminal.synchronized:
                    self.painter.pane_drew(frame.view, rows)
                if frame is self.stage.current:
                    self.alerts.entitle(agent.terminal.title)

    def post_display_hook(self) -> None:
        self.painter.touch_up()

    def catch_up_soon(self) -> None:
        if not self._catch_up_timer:
            loop = asyncio.get_running_loop()
            self._catch_up_timer = loop.call_later(_GATHER_CHANGES_SECONDS, self.catch_up)

    def catch_up(self) -> None:
        """Bring every part up to date. Each redraws only if it has changed."""
        if self._catch_up_timer:
            self._catch_up_timer.cancel()
            self._catch_up_timer = None
        if self in self.team.listeners and not self._exit and not self.team.stopping.is_set():
            with self.guarded():
                self._update_panes()
                self._update_chrome()

    def mark_used(self) -> None:
        if self.team.listeners[-1:] != [self] and self in self.team.listeners:
            self.team.listeners.remove(self)
            self.team.listeners.append(self)
            self.team.login.note(self.environ)
            self.stage.claim_sizes()

    def flash(self, note: str | None) -> None:
        if self._flash_timer:
            self._flash_timer.cancel()
        self._flash = note
        if note:
            loop = asyncio.get_running_loop()
            self._flash_timer = loop.call_later(_FLASH_SECONDS, self.flash, None)
        self.catch_up()

    def copy_to_clipboard(self, text: str) -> None:
        self._clipboard = text
        self.alerts.copy(text)

    def leave(self, farewell: str, status: int = 0, last_screen: str = "") -> None:
        self.exit({"farewell": farewell, "status": status, "last_screen": last_screen})

    def apart(self, work: Coroutine[Any, Any, T]) -> "asyncio.Future[T]":
        """Run a verb as the host's own work: closing the window does not cut it short."""
        return asyncio.shield(asyncio.create_task(work, context=contextvars.Context()))

    def perform(self, work: Coroutine[Any, Any, object]) -> "Worker[None]":
        async def report(outcome: "asyncio.Future[object]") -> None:
            try:
                await outcome
            except PanepalError as error:
                self.flash(str(error))

        return self.run_worker(report(self.apart(work)))

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """For calls from the host into the window: a failure ends this window and nothing else."""
        with self._context():
            try:
                yield
            except Exception as error:
                self._handle_exception(error)

    def _copy_for(self, agent: RunningAgent, text: str) -> None:
        name, current = agent.name, self.stage.current
        if self.team.settings.pane_copy == "off":
            self.flash(f"{name} was not allowed to copy: pane_copy is off.")
        elif current and current.agent is agent and self._pane_has_focus:
            self.copy_to_clipboard(text)
            self.flash(f"{name} copied “{one_line(text, 40)}” to the clipboard.")
        else:
            self.flash(f"{name} was not allowed to copy: only the focused pane may.")

    @property
    def _pane_has_focus(self) -> bool:
        is_last_used = self.team.listeners[-1:] == [self]
        return is_last_used and self.keys_go_to_pane and self.router.terminal_has_focus

    def _update_panes(self) -> None:
        stage, mode = self.stage, self.router.scroll_mode
        if self._worn != self.team.themes.theme:
            self._worn = self.team.themes.theme
            apply_theme(self, self._worn)
        stage.follow_team()
        if mode and not (stage.current and stage.current.view.viewport is mode.viewport):
            self.router.set_scroll_mode(None)
        stage.give_keys(self.keys_go_to_pane, self.router.terminal_has_focus)
        stage.caption(keys_for(self.team, "restart"))
        if self.solo:
            self._leave_with_solo_agent(self.solo)
        elif not self.team.agents and not self.has_dialog:
            self.actions.add()

    def _update_chrome(self) -> None:
        team, mode, shown = self.team, self.router.scroll_mode, self.stage.view_state.sidebar_shown
        self.sidebar.display = self.size.width >= _ROOM_FOR_SIDEBAR if shown is None else shown
        self.sidebar.styles.width = self.sidebar_width
        self.sidebar.follow_team()
        if self.router.after_prefix:
            self.menu.list_keys(team.settings)
        self.menu.display = self.router.after_prefix
        note = (mode and mode.hint) or self._flash or team.themes.mistake
        self.status_bar.display = not self.solo or bool(mode) or self.sidebar.display
        self.status_bar.tell(team, note)
        self.alerts.note = None if self.status_bar.display else self._flash
        self.alerts.announce([need for need in team.needs if not self.solo])

    def _leave_with_solo_agent(self, name: str) -> None:
        agent = self.team.agents.get(name)
        if agent is None:
            self.leave(f"{name} was removed.")
        elif agent.ending:
            status = agent.pane.program.exit_status or 0
            self.apart(self.team.remove(name, may_return=True))
            self.leave(
                f"{name} {agent.ending}." if status else "",
                status if status >= 0 else 128 - status,
                capture(agent.terminal, ansi=True).rstrip("\n"),
            )
