from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalScroll
from textual.content import Content
from textual.widgets import Button, Input, Select, Static

from panepal.config.play import play_files
from panepal.errors import PanepalError
from panepal.harness import load_harnesses, locate
from panepal.text import one_line
from panepal.views.team_view import WindowView
from panepal.window.dialogs.dialog import Dialog
from panepal.window.dialogs.ticks import TickBox, TickList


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
        harnesses = load_harnesses(team.home).values()
        found = [one for one in harnesses if locate(team.settings.applied_to(one), environ)]
        found.sort(key=lambda one: not one.wakeable)
        self._missing = [one.name for one in harnesses if one not in found]
        self._list = HarnessList(
            *((Content(f"{one.name:<13}{one_line(one.title, 30)}"), one.name) for one in found),
            compact=True,
        )
        self._agent_name = _field("Name (optional, for one agent)")
        self._first_task = _field("Task (optional): your first message, to everyone")
        plays = [(Content(f"Play: {one_line(name)}"), name) for name in play_files(team.home)]
        self._play = Select(plays, prompt="No play: free talk", compact=True)
        self._worktree = TickBox("Own git worktree", compact=True)
        self._lead = TickBox("The first one leads, and starts workers", compact=True)
        self._problem = Static(markup=False, classes="problem")

    def compose(self) -> ComposeResult:
        adding = bool(self._team.agents)
        saved = self._team.saved_agents
        with VerticalScroll(classes="box", can_focus=False) as box:
            box.border_title = "Add agents" if adding else "Start a team"
            box.border_subtitle = "space chooses · tab moves on · enter starts"
            yield self._list
            if self._missing:
                note = f"Not installed: {', '.join(self._missing)}. To look around: panepal demo"
                yield Static(one_line(note), markup=False, classes="note")
            yield from (self._agent_name,) if adding else (self._first_task, self._play)
            yield from (self._worktree, self._lead, self._problem)
            with Horizontal(classes="buttons"):
                yield Button("Add" if adding else "Start", "primary", id="start", compact=True)
                if saved and not adding:
                    names = one_line(", ".join(saved), 24)
                    yield Button(f"Resume {names}", id="resume", compact=True)
                yield Button("Cancel", id="cancel", compact=True)

    async def on_input_submitted(self) -> None:
        await self.action_start()

    async def on_button_pressed(self, event: Button.Pressed) -> None:
        if event.button.id == "cancel":
            self.action_close()
        elif event.button.id == "resume":
            await self._close_if_done(self._resume())
        else:
            await self.action_start()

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


def _field(placeholder: str) -> Input:
    field = Input(placeholder=placeholder, compact=True)
    field.cursor_blink = False
    return field
