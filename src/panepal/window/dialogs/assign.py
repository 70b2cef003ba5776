from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, VerticalScroll
from textual.content import Content
from textual.widgets import Button, Select, Static

from panepal.harness import load_harnesses, locate
from panepal.names import ANY
from panepal.text import one_line
from panepal.views.team_view import WindowView
from panepal.window.dialogs.dialog import Dialog
from panepal.window.dialogs.text_box import TextBox
from panepal.window.dialogs.ticks import TickBox
from panepal.window.task_labels import current_tasks


@dataclass(frozen=True)
class AssignForm:
    agent: str
    text: str
    worktree: bool
    after: str | None


class _WorktreeBox(TickBox):
    """Enter would otherwise take the tick away again, where the person means to assign."""

    BINDINGS: ClassVar = [Binding("enter", "screen.submit", show=False)]


class AssignDialog(Dialog):
    """It stays open until the task is assigned, so that a refusal loses nothing."""

    AUTO_FOCUS = "TextBox"

    def __init__(
        self,
        team: WindowView,
        environ: Mapping[str, str],
        agent: str | None,
        text: str,
        assign: Callable[[AssignForm], None],
    ) -> None:
        super().__init__()
        self._assign = assign
        self._is_waiting = False
        self._text = TextBox(text, "What is to be done? The first line is its title.")
        takers = _takers(team, environ)
        self._agent = Select(takers, value=agent or takers[0][1], allow_blank=False, compact=True)
        self._worktree = _WorktreeBox("A fresh agent in its own worktree", compact=True)
        earlier = [
            (Content(f"After: {one_line(task.title, 36)} ({task.agent or ANY})"), task.id)
            for task in current_tasks(team)
            if task.is_assigned and task.is_open
        ]
        self._after = Select(earlier, prompt="Start at once", compact=True)
        self._after.display = bool(earlier)
        self._problem = Static(markup=False, classes="problem")
        self._button = Button("Assign", "primary", id="assign", compact=True)

    @property
    def text(self) -> str:
        return self._text.text

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="box", can_focus=False) as box:
            box.border_title = "Assign a task"
            box.border_subtitle = "tab moves on · alt+enter new line · enter assigns"
            yield from (self._text, self._agent, self._worktree, self._after, self._problem)
            with Horizontal(classes="buttons"):
                yield self._button
                yield Button("Cancel", compact=True)

    def on_mount(self) -> None:
        self._text.move_cursor(self._text.document.end)

    def on_text_box_submitted(self) -> None:
        self.action_submit()

    def action_submit(self) -> None:
        if not self.text.strip():
            self.show_refusal("Say what is to be done.")
        elif not self._is_waiting:
            self._is_waiting = True
            self._button.label = "Assigning…"
            agent = self._agent.selection or ANY
            after = self._after.selection
            self._assign(AssignForm(agent, self.text.strip(), self._worktree.value, after))

    def on_button_pressed(self, event: Button.Pressed) -> None:
        if event.button is self._button:
            self.action_submit()
        else:
            self.action_close()

    def show_refusal(self, why: str) -> None:
        self._is_waiting = False
        self._button.label = "Assign"
        self._problem.update(one_line(why))
        self._problem.display = True


def _takers(team: WindowView, environ: Mapping[str, str]) -> list[tuple[Content, str]]:
    takers = {name: f"To {name}" for name in team.agents} | {ANY: "To any: whoever takes it first"}
    for harness in load_harnesses(team.home).values():
        if harness.wakeable and locate(team.settings.applied_to(harness), environ):
            # A harness's bare name would mean the running agent of that name.
            names = (f"{harness.name}-{number}" for number in range(2, 100))
            taken = {*team.agents, *(task.agent for task in team.tasks)}
            name = next((one for one in names if one not in taken), "")
            value = f"{name}={harness.name}" if harness.name in team.agents else harness.name
            takers[value] = f"To a new agent: {one_line(harness.title, 30)}"
    return [(Content(label), value) for value, label in takers.items()]
