"""Keeps the list current, and carries out its commands."""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from typing import assert_never

from panepal.team.view_state import Destination, Switch
from panepal.views.all_teams import SavedTeam, saved_teams
from panepal.views.task_list import Line
from panepal.views.team_view import TeamNeed
from panepal.window.actions.navigation import Navigation, WindowPart
from panepal.window.actions.needs import NeedActions
from panepal.window.actions.tasks import TaskActions
from panepal.window.commands import ListCommand as Command
from panepal.window.dialogs.launcher import FolderDialog
from panepal.window.task_list import drawing, sections


class ListActions(WindowPart):
    def __init__(self, navigation: Navigation, tasks: TaskActions, needs: NeedActions) -> None:
        super().__init__(navigation)
        self._tasks = tasks
        self._needs = needs
        self._list = navigation.task_list
        self._list.when_moved = self._show_chosen
        self._list.when_clicked = self._click
        self._list.hints_for = self._hints
        self._sections: Sequence[sections.Section] = ()
        self._sections_are_for: tuple[object, ...] = ()
        self.saved_teams: list[SavedTeam] | None = None
        """None until they have been read for the overview."""

    def toggle_list(self) -> None:
        if self._list.has_keys and not self._list.shows_all_teams:
            self._focus.return_to_stage()
        else:
            self._open(all_teams=False)

    def toggle_overview(self) -> None:
        if self._list.has_keys and self._list.shows_all_teams:
            self._focus.return_to_stage()
            return
        self._services.others.check_hosts()
        self._services.tasks.start(self._read_saved_teams())
        self._open(all_teams=True)
        if first := next(iter(self._services.needs), None):
            lines = (one for one in self._list.lines if (one.channel, one.need) == first)
            self._list.choose(next(lines, self._list.chosen))

    def follow_team(self) -> None:
        task_list = self._list
        if not task_list.has_keys:
            task_list.is_typing = False
            self._stage.show_stand_in(None)
            if task_list.shows_all_teams:
                task_list.shows_all_teams = False
                task_list.typed = ""
        if not (task_list.has_keys or self._stage.layout_name == "list"):
            task_list.typed = ""
            return
        before = task_list.chosen
        task_list.show(self._current_sections(), self._stage.pinned_name)
        if not task_list.has_keys:
            self._choose_current_pane()
        elif task_list.chosen != before:
            self._show_chosen()

    def run(self, command: Command) -> None:
        task_list = self._list
        line = task_list.chosen
        note = self._note.show
        match command:
            case Command.GO:
                task_list.is_typing = False
                if line:
                    self._go(line)
            case Command.SHOW_CHANGE if line and line.task:
                self._leave_for(line, Switch(line.channel, Destination(task=line.task.id)))
            case Command.SHOW_CHANGE:
                note("That line has no task or worktree.")
            case Command.DISMISS if line and line.need:
                self._needs.dismiss(TeamNeed(line.channel, line.need))
            case Command.DISMISS:
                note("Nothing on that line needs you.")
            case Command.HAND_OVER if line and line.need and line.need.can_hand_over:
                destination = Destination(need=line.need.key, hands_over=True)
                self._needs.go(Switch(line.channel, destination))
            case Command.HAND_OVER if not task_list.shows_all_teams:
                self._tasks.hand_over()
            case Command.HAND_OVER:
                note("That line is not about a task at a usage limit.")
            case Command.PIN | Command.MERGE_ALL if task_list.shows_all_teams:
                note("Go to that project first.")
            case Command.PIN:
                self._navigation.toggle_pin(line.pane if line else None)
            case Command.MERGE_ALL:
                self._tasks.merge_all()
            case Command.ASSIGN:
                self._tasks.assign()
            case Command.START:
                self._ask_for_folder()
            case Command.FILTER:
                if not task_list.has_keys:
                    self._open(all_teams=False)
                task_list.is_typing = True
            case Command.BACK if not (task_list.typed or task_list.is_typing):
                self._focus.return_to_stage()
            case Command.BACK | Command.CLEAR_FILTER:
                task_list.is_typing = False
                task_list.set_filter("")
            case Command.PAGE_UP | Command.PAGE_DOWN:
                half = task_list.size.height // 2
                task_list.scroll_rows(half if command is Command.PAGE_DOWN else -half)
            case _:
                assert_never(command)
        self._services.updates.now()

    def _open(self, *, all_teams: bool) -> None:
        if all_teams != self._list.shows_all_teams:
            self._list.typed = ""
        self._list.shows_all_teams = all_teams
        self._navigation.focus_list()
        self._choose_current_pane()

    def _current_sections(self) -> Sequence[sections.Section]:
        team = self._team.snapshot
        others = self._services.others.teams
        ended = self._tasks.ended_here
        sources: tuple[object, ...] = (team, *ended)
        if self._list.shows_all_teams:
            sources = (team, self.saved_teams, *others.values())
        known = self._sections_are_for
        if len(known) == len(sources) and all(a is b for a, b in zip(known, sources, strict=True)):
            return self._sections
        self._sections_are_for = sources
        if self._list.shows_all_teams:
            running = {team.channel, *others}
            stopped = [one for one in self.saved_teams or () if one.channel not in running]
            self._sections = sections.by_project([team, *others.values()], stopped)
        else:
            self._sections = sections.by_group(team, ended)
        return self._sections

    def _choose_current_pane(self) -> None:
        """An agent with several tasks has several lines, and the user may have chosen any."""
        task_list = self._list
        frame = self._stage.current
        here = self._team.snapshot.channel
        own = [
            line
            for line in task_list.lines
            if frame and (line.channel, line.pane) == (here, frame.agent.name)
        ]
        if own and task_list.chosen not in own:
            task_list.choose(own[0])
        elif not (own or task_list.has_keys):
            task_list.choose(None)

    def _show_chosen(self) -> None:
        line = self._list.chosen
        if not self._list.has_keys or self._navigation.is_list_wide:
            return
        if line and line.pane in self._stage.frames:
            self._navigation.show_pane(line.pane)
        else:
            self._stage.show_stand_in(drawing.stand_in(line))

    def _click(self, line: Line) -> None:
        """A second click opens what the first has only shown."""
        was_chosen = line == self._list.chosen
        self._list.choose(line)
        if was_chosen or self._navigation.is_list_wide:
            self._go(line)
        elif line.pane in self._stage.frames:
            self._navigation.focus_pane(line.pane)
        else:
            self._navigation.focus_list()
            self._show_chosen()

    def _go(self, line: Line) -> None:
        destination = Destination(pane=line.pane)
        if line.need:
            destination = Destination(need=line.need.key)
        elif line.task and not line.pane:
            destination = Destination(task=line.task.id)
        resumes = line.key == sections.STOPPED
        self._leave_for(line, Switch(line.channel, None if resumes else destination, resumes))

    def _leave_for(self, line: Line, switch: Switch) -> None:
        """Closing a view that was opened with the list's keys leads back to the list."""
        task_list = self._list
        had_keys = task_list.has_keys
        all_teams = task_list.shows_all_teams

        def come_back() -> None:
            self._open(all_teams=all_teams)
            if same := next((one for one in task_list.lines if one.id == line.id), None):
                task_list.choose(same)
                self._show_chosen()

        self._needs.go(switch)
        if had_keys and self._stage.cover_view:
            self._stage.cover_view.after_close = come_back

    def _ask_for_folder(self) -> None:
        def start_in(folder: Path) -> None:
            self._needs.go(Switch(folder=str(folder)))

        self._services.dialogs.open(FolderDialog(Path(self._team.snapshot.project), start_in))

    def _hints(self) -> list[drawing.Hint]:
        task_list = self._list
        line = task_list.chosen
        hints: list[drawing.Hint] = []
        if task_list.has_keys and line:
            hints.append(("enter", _what_enter_does(line), Command.GO))
        if task_list.is_typing:
            return [*hints, ("esc", "clear", Command.BACK)]
        if not task_list.shows_all_teams:
            hints.append(("T", "new task", Command.ASSIGN))
        if line and line.task:
            hints.append(("g", "changes", Command.SHOW_CHANGE))
        if line and line.need and line.need.can_hand_over:
            hints.append(("h", "hand over", Command.HAND_OVER))
        hints.append(("/", "filter", Command.FILTER))
        if task_list.shows_all_teams:
            hints.append(("a", "another folder", Command.START))
        else:
            tasks = self._team.snapshot.tasks
            if sum(task.stage == "ready" and task.owns_worktree for task in tasks) > 1:
                hints.append(("M", "merge all", Command.MERGE_ALL))
            if self._stage.pinned_name:
                hints.append(("p", "unpin", Command.PIN))
            elif line and line.pane:
                hints.append(("p", "pin", Command.PIN))
        if line and line.need:
            hints.append(("x", "dismiss", Command.DISMISS))
        return [*hints, ("esc", "back", Command.BACK)] if task_list.has_keys else hints

    async def _read_saved_teams(self) -> None:
        self.saved_teams = await asyncio.to_thread(saved_teams, self._team.snapshot.home)
        self._services.updates.soon()


def _what_enter_does(line: Line) -> str:
    if line.key == sections.STOPPED:
        return "resume"
    if line.need and line.need.task:
        return "review"
    return "go" if line.pane else "open"
