"""Every agent and task of every team, below the queue of what needs the user."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import assert_never

from textual import events
from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import OptionList
from textual.widgets.option_list import Option

from panepal.team.view_state import Destination, Switch
from panepal.views.all_teams import SavedTeam, saved_teams
from panepal.views.team_view import TeamNeed
from panepal.window.commands import LinkLabel, key_links
from panepal.window.commands import OverviewCommand as Command
from panepal.window.dialogs.launcher import FolderDialog
from panepal.window.overview.entries import START_ID, Entry, entries_of
from panepal.window.panes.stage import StageView
from panepal.window.services import Services

_AGE_SECONDS = 20
_COMMANDS = {
    "enter": Command.GO,
    "x": Command.DISMISS,
    "delete": Command.DISMISS,
    "g": Command.SHOW_CHANGE,
    "h": Command.HAND_OVER,
    "a": Command.START,
    "q": Command.BACK,
}
_MOVES: dict[tuple[str, ...], Callable[[OptionList], None]] = {
    ("up", "k"): OptionList.action_cursor_up,
    ("down", "j"): OptionList.action_cursor_down,
    ("pageup",): OptionList.action_page_up,
    ("pagedown",): OptionList.action_page_down,
    ("home",): OptionList.action_first,
    ("end",): OptionList.action_last,
}


class _Entries(OptionList, can_focus=False):
    def on_click(self, event: events.Click) -> None:
        """A click on a link in an entry is for that link alone."""
        meta = event.style.meta
        if isinstance(self.parent, Overview) and "target" in meta:
            event.prevent_default()
            self.highlighted = meta["option"]
            self.parent.run(meta["target"])


class Overview(StageView):
    HIDES_SIDEBAR = True

    def __init__(
        self,
        services: Services,
        go: Callable[[Switch], None],
        dismiss: Callable[[TeamNeed], None],
    ) -> None:
        super().__init__()
        self._services = services
        self._go = go
        self._dismiss = dismiss
        self._list = _Entries(compact=True)
        self._hints = LinkLabel(id="overview-keys")
        self._entries: list[Entry] = []
        self._saved: list[SavedTeam] = []
        self._channels: list[str] | None = None
        self.has_read_saved_teams = False

    def compose(self) -> ComposeResult:
        yield from (self._list, self._hints)

    def on_mount(self) -> None:
        self.set_interval(_AGE_SECONDS, self.follow_team)
        self.follow_team()

    def on_key(self, event: events.Key) -> None:
        if command := _COMMANDS.get(event.key):
            self.run(command)
        elif move := next((do for keys, do in _MOVES.items() if event.key in keys), None):
            move(self._list)

    def on_option_list_option_highlighted(self) -> None:
        if self._chosen is next(one for one in self._entries if one.id):
            self._list.scroll_home(animate=False)  # The heading above it belongs in view.
        self._show_hints()

    def on_option_list_option_selected(self) -> None:
        self.run(Command.GO)

    def follow_team(self) -> None:
        if not self._list.is_attached:
            return
        teams = [self._services.team.summary, *self._services.others.teams.values()]
        if (running := [team.channel for team in teams]) != self._channels:
            self._channels = running
            self.run_worker(self._read_saved_teams(), exclusive=True)
        stopped = [team for team in self._saved if team.channel not in running]
        self._show(entries_of(teams, stopped, self.app.size.width - 3))

    def run(self, command: Command) -> None:
        entry = self._chosen
        note = self._services.note.show
        match command:
            case Command.GO if entry and entry.switch:
                self._go(entry.switch)
            case Command.GO | Command.START:
                project = self._services.team.snapshot.project
                dialog = FolderDialog(
                    Path(project), lambda folder: self._go(Switch(folder=str(folder)))
                )
                self._services.dialogs.open(dialog)
            case Command.DISMISS if entry and entry.need:
                self._dismiss(entry.need)
            case Command.DISMISS:
                note("Only entries under “Needs you” can be dismissed.")
            case Command.SHOW_CHANGE if entry and entry.switch and entry.task:
                self._go(replace(entry.switch, destination=Destination(task=entry.task)))
            case Command.SHOW_CHANGE:
                note("That entry has no task or worktree.")
            case Command.HAND_OVER if entry and entry.need and entry.need.need.can_hand_over:
                channel, need = entry.need
                self._go(Switch(channel, Destination(need=need.key, hands_over=True)))
            case Command.HAND_OVER:
                note("That entry is not about a task at a usage limit.")
            case Command.BACK:
                self.action_close()
            case _:
                assert_never(command)

    @property
    def _chosen(self) -> Entry | None:
        at = self._list.highlighted
        return None if at is None else self._entries[at]

    def _show(self, entries: list[Entry]) -> None:
        """The selection follows its entry, or moves to the next one if that is gone."""
        old = self._entries
        at = self._list.highlighted or 0
        self._entries = entries
        if [one.id for one in old] == [one.id for one in entries]:
            for index, (before, now) in enumerate(zip(old, entries, strict=True)):
                if not now.text.is_same(before.text):
                    self._list.replace_option_prompt_at_index(index, now.text)
            return
        places = {one.id: index for index, one in enumerate(entries) if one.id}
        scrolled = self._list.scroll_y
        self._list.set_options(Option(one.text, disabled=not one.id) for one in entries)
        self._list.scroll_y = scrolled
        kept = (places[one.id] for one in old[at:] if one.id in places)
        self._list.highlighted = next(kept, min(places.values()))
        self._show_hints()

    def _show_hints(self) -> None:
        entry = self._chosen or Entry(Content())
        verb = "start" if entry.id == START_ID else "go to"
        if entry.switch and entry.switch.resumes:
            verb = "resume"
        keys = [("enter", verb, Command.GO)]
        if entry.need:
            keys.append(("x", "dismiss", Command.DISMISS))
        if entry.need and entry.need.need.can_hand_over:
            keys.append(("h", "hand over", Command.HAND_OVER))
        if entry.task:
            keys.append(("g", "changes", Command.SHOW_CHANGE))
        keys += [("a", "another folder", Command.START), ("esc", "back", Command.BACK)]
        self._hints.show(key_links(*keys))

    async def _read_saved_teams(self) -> None:
        self._saved = await asyncio.to_thread(saved_teams, self._services.team.snapshot.home)
        self.has_read_saved_teams = True
        self.follow_team()
