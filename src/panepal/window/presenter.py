"""Listens to the team, and updates the widgets, the terminal's title and its alerts."""

import asyncio
import base64
import contextvars
import math
import time
from collections.abc import Callable, Mapping, Sequence, Set
from typing import Any

from rich.terminal_theme import TerminalTheme
from textual.app import App
from textual.theme import Theme as TextualTheme

from panepal.agents.operations import turns
from panepal.config.themes import Theme
from panepal.ipc.protocol import Control
from panepal.team.operations import lifecycle
from panepal.terminal import Bell, Copy, Event, Notify, Terminal, capture
from panepal.terminal.style import channels
from panepal.text import one_line
from panepal.times import AGE_SECONDS
from panepal.views.team_view import AgentView, TeamNeed, WindowView
from panepal.window.actions.navigation import WindowPart
from panepal.window.actions.table import ActionTable
from panepal.window.dialogs.base import Interruption
from panepal.window.painter import Painter
from panepal.window.panes.view import PaneFrame
from panepal.window.status_bar import Menu, StatusBar, need_text, team_label
from panepal.window.turn_control import has_turn_running

_NARROWEST_VIEW = 100
_OWN_VARIABLES = ("muted", "border")


class Alerts:
    """Bells, desktop notifications, the terminal's title and the clipboard."""

    def __init__(
        self,
        team: WindowView,
        environ: Mapping[str, str],
        send: Callable[[bytes | Control], None],
    ) -> None:
        self._environ = environ
        self._send = send
        self._known_needs = {TeamNeed(team.channel, need) for need in team.needs}
        self._label = team_label(team)
        self._opened_at = time.time()
        self._title = ""
        self._pane_title = ""
        self._note: str | None = None

    def update(
        self, team: WindowView, needs: Sequence[TeamNeed], quiet: Set[str], note: str | None
    ) -> None:
        """Announce new needs, but not those of the `quiet` channels.

        `note` goes into the title, for a window that has no status bar.
        """
        new = [
            one
            for one in needs
            if one not in self._known_needs and one.channel not in quiet
            if one.channel == team.channel or one.need.since > self._opened_at
        ]
        self._known_needs = set(needs)
        self._label = team_label(team)
        self._note = note
        if new and team.settings.alert in ("bell", "both"):
            self._send(b"\a")
        if new and team.settings.alert in ("desktop", "both"):
            self._notify(need_text(new[0], team))
        self.set_pane_title(self._pane_title)

    def set_pane_title(self, pane_title: str) -> None:
        self._pane_title = pane_title
        count = f"({len(self._known_needs)}) " if self._known_needs else ""
        detail = one_line(self._note or pane_title, 80).strip()
        parts = (f"{count}panepal {self._label}", detail)
        if (title := " · ".join(filter(None, parts))) != self._title:
            self._title = title
            self._write(f"\x1b]2;{title}\x1b\\")

    def pass_on(self, name: str, events: Sequence[Event]) -> None:
        for event in dict.fromkeys(events):
            if isinstance(event, Bell):
                self._send(b"\a")
            elif isinstance(event, Notify):
                self._notify(f"{name}: {event.text}")

    def copy(self, text: str) -> None:
        self._send(b"\x1b]52;c;" + base64.b64encode(text.encode(errors="replace")) + b"\x1b\\")
        self._send({"copy": text})

    def _notify(self, text: str) -> None:
        """Terminals differ in which sequence they accept, and some would show two."""
        text = one_line(text, 200)
        term = self._environ.get("TERM", "")
        if "kitty" in term:
            self._write(f"\x1b]99;;panepal: {text}\x1b\\")
        elif term.startswith(("foot", "rxvt")) or "VTE_VERSION" in self._environ:
            self._write(f"\x1b]777;notify;panepal;{text}\x1b\\")
        else:
            self._write(f"\x1b]9;panepal: {text}\x1b\\")

    def _write(self, text: str) -> None:
        self._send(text.encode(errors="replace"))


class Presenter(WindowPart):
    def __init__(
        self, actions: ActionTable, painter: Painter, alerts: Alerts, menu: Menu, status: StatusBar
    ) -> None:
        super().__init__(actions.navigation)
        self._actions = actions
        self._painter = painter
        self._alerts = alerts
        self._menu = menu
        self._status_bar = status
        self._applied_theme = self._team.snapshot.theme
        self._timer: asyncio.TimerHandle | None = None

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()

    @property
    def watched_pane(self) -> str | None:
        """The host calls this outside the error boundary, so it asks Textual nothing."""
        frame = self._stage.current
        if not frame or not frame.view.has_keys or frame.view.viewport.lines_back:
            return None
        return frame.agent.name if self._focus.is_window_watched else None

    def team_changed(self) -> None:
        self._services.updates.soon()

    def mail_changed(self) -> None:
        self._services.updates.for_mail()

    def pane_drew(
        self, name: str, terminal: Terminal, rows: set[int], events: Sequence[Event]
    ) -> None:
        frame = self._stage.frames.get(name)
        if not frame or frame.view.pane.terminal is not terminal:
            return
        with self._services.error_boundary():
            if events:
                if copies := [event for event in events if isinstance(event, Copy)]:
                    self._copy_for(frame, copies[-1].text)
                self._alerts.pass_on(name, events)
            if frame.display and not terminal.synchronized:
                self._painter.pane_drew(frame.view, rows)
                self._actions.earlier_turns.follow_width(frame)
            if frame is self._stage.current:
                self._alerts.set_pane_title(terminal.title)

    def update(self) -> None:
        """Each widget redraws only if what it shows has changed."""
        self._note_look()
        team = self._team.snapshot
        if self._applied_theme != team.theme:
            self._applied_theme = team.theme
            apply_theme(self._stage.app, team.theme)
        self._update_stage()
        self._mark_watched_turn_seen(team)
        self._actions.tasks.follow_team()
        if self._stage.cover_view:
            self._stage.cover_view.follow_team()
        if not self._actions.tasks.needs_window:
            self._follow_ended_agents(team)
        self._update_columns()
        self._actions.task_list.follow_team()
        self._sidebar.follow_team(self._navigation.chosen_task, self._stage.view_state.follows_task)
        if self._focus.after_prefix:
            self._menu.list_keys(team.settings)
        self._menu.display = self._focus.after_prefix
        self._update_status(team)
        self._update_again_when_due()

    def _note_look(self) -> None:
        self._team.note_look(self._focus.seconds_of_attention_left > 0)

    def _update_again_when_due(self) -> None:
        """Time alone ends the user's attention, and changes the ages of lines and requests."""
        seconds = self._focus.seconds_of_attention_left or math.inf
        if self._navigation.task_list.display or self._team.snapshot.mail.requests:
            seconds = min(seconds, AGE_SECONDS)
        self.close()
        if seconds < math.inf:
            loop = asyncio.get_running_loop()
            # Even a cancelled timer keeps its context until it is due, and with that the window.
            self._timer = loop.call_later(
                seconds, self._services.updates.soon, context=contextvars.Context()
            )

    def _follow_ended_agents(self, team: WindowView) -> None:
        is_asking = self._services.dialogs.is_open or self._actions.team.is_resuming
        if self._stage.solo:
            self._close_if_solo_agent_ended(team, self._stage.solo)
        elif not (self._stage.frames or is_asking):
            self._actions.team.begin()

    def _update_stage(self) -> None:
        stage = self._stage
        focus = self._focus
        before = stage.current if focus.is_in_pane and not (stage.solo or stage.is_alone) else None
        stage.update_frames()
        if before and before.agent.name not in stage.frames:
            self._stop_keys_meant_for(before.agent)
        stage.make_room_for_sidebar(focus.is_in_sidebar)
        mode = focus.scroll_mode
        if mode and not (stage.current and stage.current.view.viewport is mode.viewport):
            focus.set_scroll_mode(None)
        if stage.cover_view and stage.screen.focused is None:
            focus.return_to_stage()
        stage.show_key_focus(focus.is_in_pane, focus.terminal_has_focus)
        for frame in stage.frames.values():
            self._actions.earlier_turns.follow_width(frame)

    def _stop_keys_meant_for(self, closed: AgentView) -> None:
        """The rest would go to another agent. A shell is expected to close at an `exit`."""
        typing = self._focus.typing
        name = closed.name
        if typing.has_draft_in(name) if closed.is_shell else typing.is_typing_in(name):
            text = f"{closed.label or name} has ended while you were typing to it."
            self._services.dialogs.open(Interruption(text))

    def _mark_watched_turn_seen(self, team: WindowView) -> None:
        agent = team.agents.get(self.watched_pane or "")
        if agent and not agent.turn_is_seen and not has_turn_running(agent):
            self._services.issue(turns.mark_seen, agent.name)

    def _update_columns(self) -> None:
        """The list, or the conversation, may take the whole window while it has the keys."""
        stage = self._stage
        task_list = self._navigation.task_list
        conversation = self._sidebar.conversation
        if conversation.is_reading and not self._focus.is_in_sidebar:
            conversation.set_reading(False)
        whole = stage.app.size.width
        of_list, of_sidebar = stage.columns
        if self._navigation.is_list_wide:
            of_list, of_sidebar = whole, 0
        elif conversation.is_reading:
            of_list, of_sidebar = 0, whole
        elif stage.cover_view:
            of_list = 0
            is_wanted = stage.view_state.sidebar_shown or self._focus.is_in_sidebar
            if whole - of_sidebar < _NARROWEST_VIEW and not is_wanted:
                of_sidebar = 0
        stage.display = of_list + of_sidebar < whole
        for widget, width in ((task_list, of_list), (self._sidebar, of_sidebar)):
            widget.display = bool(width)
            if width:
                widget.styles.width = width

    def _update_status(self, team: WindowView) -> None:
        mode = self._focus.scroll_mode
        note = self._note.text
        solo = self._stage.solo
        has_status_bar = not solo or bool(mode or self._stage.cover_view) or self._sidebar.display
        self._status_bar.display = has_status_bar
        needs = self._services.needs
        self._status_bar.show_status(
            team,
            needs,
            mode.hint_or(note) if mode else note or team.theme_error,
            self._stage.agent_to_continue,
        )
        # A team that has its own window rings the bell there.
        rung_for = {one.channel for one in self._services.others.teams.values() if one.has_window}
        self._alerts.update(team, () if solo else needs, rung_for, None if has_status_bar else note)

    def _close_if_solo_agent_ended(self, team: WindowView, name: str) -> None:
        agent = team.agents.get(name)
        if agent is None:
            self._services.close_window(self._actions.tasks.farewell or f"{name} was removed.")
        elif agent.ending:
            status = agent.exit_status or 0
            self._services.issue(lifecycle.remove, name, may_return=True)
            self._services.close_window(
                f"{name} {agent.ending}." if status else "",
                status if status >= 0 else 128 - status,
                capture(self._stage.frames[name].view.pane.terminal, ansi=True).rstrip("\n"),
            )

    def _copy_for(self, frame: PaneFrame, text: str) -> None:
        """A program has asked, with OSC 52, to write to the clipboard."""
        team = self._services.team
        note = self._services.note
        name = frame.agent.name
        has_focus = team.is_last_used and self._focus.is_in_pane and self._focus.terminal_has_focus
        if team.snapshot.settings.pane_copy == "off":
            note.show(f"{name} tried to copy, but pane_copy is off.")
        elif has_focus and frame is self._stage.current:
            self._services.copy(text)
            note.show(f"{name} copied “{one_line(text, 40)}” to the clipboard.")
        else:
            note.show(f"{name} tried to copy, but only the focused pane can.")


def apply_theme(app: App[Any], theme: Theme) -> None:
    colors = theme.colors
    palette = theme.palette
    ansi = [channels(color) for color in palette.ansi]
    app.ansi_theme_dark = TerminalTheme(
        channels(palette.background), channels(palette.foreground), ansi[:8], ansi[8:]
    )
    app.ansi_theme_light = app.ansi_theme_dark
    # Textual applies a theme only when the name changes, so the name stands for the colours.
    name = f"panepal-{hash((*colors.values(),)) & 0xFFFFFFFF:x}"
    app.register_theme(
        TextualTheme(
            name=name,
            primary=colors["primary"],
            secondary=colors["accent"],
            accent=colors["accent"],
            success=colors["success"],
            warning=colors["warning"],
            error=colors["error"],
            foreground=colors["foreground"],
            background=colors["background"],
            surface=colors["surface"],
            panel=colors["panel"],
            dark=palette.dark,
            variables={key: colors[key] for key in _OWN_VARIABLES},
        )
    )
    app.theme = name
