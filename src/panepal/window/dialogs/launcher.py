"""The dialogs that start agents: in this team, or as a new team in another folder."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.widgets import Button, Select, Static

from panepal.config.play import play_files
from panepal.errors import PanepalError
from panepal.harness import load_harnesses, locate
from panepal.text import one_line
from panepal.views.team_view import WindowView
from panepal.window.dialogs.base import Dialog, LineField, TickBox, TickList, close_button

_MOST_NAMED = 12


@dataclass(frozen=True)
class LauncherForm:
    harnesses: Sequence[str]
    name: str | None
    task: str | None
    play: str | None
    worktree: bool
    lead: str | None


class HarnessList(TickList):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "screen.start")]


class Launcher(Dialog):
    """Starts a team, or adds to one."""

    def __init__(
        self,
        team: WindowView,
        environ: Mapping[str, str],
        start: Callable[[LauncherForm], Awaitable[None]],
        resume: Callable[[], Awaitable[None]],
    ) -> None:
        super().__init__()
        self._team = team
        self._start = start
        self._resume = resume
        harnesses = [one for one in load_harnesses(team.home).values() if not one.for_person]
        found = [one for one in harnesses if locate(team.settings.applied_to(one), environ)]
        found.sort(key=lambda one: not one.wakeable)
        self._missing = [one.name for one in harnesses if one not in found]
        self._list = HarnessList(
            *((Content(f"{one.name:<13}{one_line(one.title, 30)}"), one.name) for one in found),
            compact=True,
        )
        self._agent_name = LineField("Name (optional, for one agent)")
        self._first_task = LineField("Task (optional): your first message, to everyone")
        plays = [(Content(f"Play: {one_line(name)}"), name) for name in play_files(team.home)]
        self._play = Select(plays, prompt="No play", compact=True)
        self._worktree = TickBox("Own git worktree", compact=True)
        self._lead = TickBox("The first one leads and starts workers", compact=True)
        self._problem = Static(markup=False, classes="problem")

    def compose(self) -> ComposeResult:
        adding = bool(self._team.agents)
        saved = self._team.saved_agents
        with VerticalScroll(classes="box", can_focus=False) as box:
            box.border_title = "Add agents" if adding else "Start a team"
            box.border_subtitle = "space select · tab next field · enter start"
            yield self._list
            if self._missing:
                note = f"Not installed: {', '.join(self._missing)}. Try: panepal demo"
                yield Static(one_line(note), markup=False, classes="note")
            if adding:
                yield self._agent_name
            else:
                yield from (self._first_task, self._play)
            yield from (self._worktree, self._lead, self._problem)
            with Horizontal(classes="buttons"):
                label = "Add" if adding else "Start"
                yield Button(label, "primary", action="screen.start", compact=True)
                if saved and not adding:
                    names = one_line(", ".join(saved), 24)
                    yield Button(f"Resume {names}", action="screen.resume", compact=True)
                yield close_button()

    async def on_input_submitted(self) -> None:
        await self.action_start()

    async def action_resume(self) -> None:
        await self._close_if_done(self._resume())

    async def action_start(self) -> None:
        chosen = self._list.selected
        if not chosen and self._list.option_count:
            chosen = [self._list.get_option_at_index(self._list.highlighted or 0).value]
        name = self._agent_name.value.strip()
        task = self._first_task.value.strip()
        play = self._play.selection
        lead = (name or self._free_name(chosen[0])) if self._lead.value and chosen else None
        form = LauncherForm(chosen, name or None, task or None, play, self._worktree.value, lead)
        await self._close_if_done(self._start(form))

    def _free_name(self, harness: str) -> str:
        names = (harness, *(f"{harness}-{number}" for number in range(2, 100)))
        return next(name for name in names if name not in self._team.agents)

    async def _close_if_done(self, starting: Awaitable[None]) -> None:
        try:
            await starting
        except PanepalError as error:
            self._problem.update(one_line(str(error)))
            self._problem.display = True
        else:
            self.action_close()


class FolderDialog(Dialog):
    """Asks for a folder, and completes its name as a shell does."""

    # With priority, a Tab would overtake the letters typed just before it.
    BINDINGS: ClassVar[list[BindingType]] = [Binding("tab", "complete")]

    def __init__(self, project: Path, choose: Callable[[Path], None]) -> None:
        super().__init__()
        self._beside = project.parent
        self._choose = choose
        self._field = LineField("A path, or one of the folders below")
        self._matches = Static(markup=False, classes="note")
        self._problem = Static(markup=False, classes="problem")

    def compose(self) -> ComposeResult:
        with Vertical(classes="box") as box:
            box.border_title = "Start a team in another folder"
            box.border_subtitle = "tab complete · enter open"
            yield from (self._field, self._matches, self._problem)
            with Horizontal(classes="buttons"):
                yield Button("Open", "primary", action="screen.open", compact=True)
                yield close_button()

    async def on_mount(self) -> None:
        await self.on_input_changed()

    async def on_input_changed(self) -> None:
        names = await asyncio.to_thread(self._completions)
        shown = "  ".join(names[:_MOST_NAMED])
        if len(names) > _MOST_NAMED:
            shown += "  …"
        self._matches.update(one_line(shown) or "No matching folders.")
        self._problem.display = False

    def on_input_submitted(self) -> None:
        self.action_open()

    def action_open(self) -> None:
        folder = Path(os.path.normpath(self._beside / os.path.expanduser(self._field.value)))
        if self._field.value and os.path.isdir(folder):
            self.close_and(partial(self._choose, folder))
        else:
            problem = f"{folder} is not a folder. " if self._field.value else ""
            self._problem.update(one_line(f"{problem}Type the path of a project."))
            self._problem.display = True

    async def action_complete(self) -> None:
        if names := await asyncio.to_thread(self._completions):
            head, slash, _ = self._field.value.rpartition("/")
            shared = os.path.commonprefix(names)  # noqa: RUF071
            self._field.value = head + slash + shared
            self._field.cursor_position = len(self._field.value)

    def _completions(self) -> list[str]:
        head, start = os.path.split(self._field.value)
        with suppress(OSError, ValueError):
            with os.scandir(self._beside / os.path.expanduser(head)) as entries:
                names = [one.name for one in entries if one.name.startswith(start) and one.is_dir()]
            return sorted(f"{name}/" for name in names if start or name[0] != ".")
        return []
