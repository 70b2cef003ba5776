"""The dialogs that assign, list and merge tasks, and show a check's output."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Literal

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.widgets import Button, OptionList, Select, Static
from textual.widgets.selection_list import Selection

from panepal.harness import load_harnesses, locate
from panepal.names import ANY
from panepal.tasks.model import HeldFile, MergeOptions, Verdict
from panepal.tasks.status import TaskView
from panepal.text import one_line, visible
from panepal.times import time_of
from panepal.views import words
from panepal.views.team_view import WindowView
from panepal.window import task_labels as labels
from panepal.window.dialogs.base import Dialog, TextBox, TickBox, TickList, close_button
from panepal.window.task_labels import current_tasks

MergeWay = Literal["merge", "squash", "pull_request"]
_WAYS: dict[MergeWay, str] = {"merge": "Merge", "squash": "Squash", "pull_request": "Pull request"}


@dataclass(frozen=True)
class AssignForm:
    agent: str
    text: str
    worktree: bool
    after: str | None


class _WorktreeBox(TickBox):
    """Enter would otherwise clear the tick when the user means to assign."""

    BINDINGS: ClassVar = [Binding("enter", "screen.submit", show=False)]


class AssignDialog(Dialog):
    """It stays open until the task is assigned, so an error does not lose the text."""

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
        self._text = TextBox(text, "Describe the task. The first line is its title.")
        assignees = _assignees(team, environ)
        self._agent = Select(
            assignees, value=agent or assignees[0][1], allow_blank=False, compact=True
        )
        self._worktree = _WorktreeBox("A new agent in its own worktree", compact=True)
        earlier = [
            (Content(f"After: {one_line(task.title, 36)} ({task.agent or ANY})"), task.id)
            for task in current_tasks(team)
            if task.is_assigned and task.is_open
        ]
        self._after = Select(earlier, prompt="Start now", compact=True)
        self._after.display = bool(earlier)
        self._problem = Static(markup=False, classes="problem")
        self._button = Button("Assign", "primary", action="screen.submit", compact=True)

    @property
    def text(self) -> str:
        return self._text.text

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="box", can_focus=False) as box:
            box.border_title = "Assign a task"
            box.border_subtitle = "tab next field · alt+enter new line · enter assign"
            yield from (self._text, self._agent, self._worktree, self._after, self._problem)
            with Horizontal(classes="buttons"):
                yield self._button
                yield close_button()

    def on_mount(self) -> None:
        self._text.move_cursor(self._text.document.end)

    def on_text_box_submitted(self) -> None:
        self.action_submit()

    def action_submit(self) -> None:
        if not self.text.strip():
            self.show_refusal("Describe the task first.")
        elif not self._is_waiting:
            self._is_waiting = True
            self._button.label = "Assigning…"
            agent = self._agent.selection or ANY
            after = self._after.selection
            self._assign(AssignForm(agent, self.text.strip(), self._worktree.value, after))

    def show_refusal(self, why: str) -> None:
        self._is_waiting = False
        self._button.label = "Assign"
        self._problem.update(one_line(why))
        self._problem.display = True


def _assignees(team: WindowView, environ: Mapping[str, str]) -> list[tuple[Content, str]]:
    assignees = {name: f"To {name}" for name in team.agents} | {
        ANY: "To any: the first agent to claim it"
    }
    for harness in load_harnesses(team.home).values():
        if harness.wakeable and locate(team.settings.applied_to(harness), environ):
            # A harness's bare name would mean the running agent of that name.
            names = (f"{harness.name}-{number}" for number in range(2, 100))
            taken = {*team.agents, *(task.agent for task in team.tasks)}
            name = next((one for one in names if one not in taken), "")
            value = f"{name}={harness.name}" if harness.name in team.agents else harness.name
            assignees[value] = f"To a new agent: {one_line(harness.title, 30)}"
    return [(Content(label), value) for value, label in assignees.items()]


class TaskList(Dialog):
    """The tasks with their overlaps, and the reserved files."""

    def __init__(
        self,
        team: WindowView,
        tasks: Sequence[TaskView],
        show: Callable[[str], object],
        assign: Callable[[], object],
    ) -> None:
        super().__init__()
        self._team = team
        self._tasks = tasks
        self._choices: list[Callable[[], object]] = [
            *(partial(show, task.id) for task in tasks),
            assign,
        ]

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="box", can_focus=False) as box:
            lead = self._team.lead
            box.border_title = Content(f"Tasks, led by {lead}" if lead else "Tasks")
            box.border_subtitle = "enter show the change · esc close"
            yield OptionList(*map(_entry, self._tasks), Content("Assign a task…"), compact=True)
            reserved = [
                Content.assemble(
                    one_line(one.pattern, 200),
                    (f" · {one_line(one.holder)} · until {time_of(one.until)}", "$muted"),
                )
                for one in self._team.mail.reservations
            ]
            if reserved:
                heading = Content.styled("\nReserved files", "bold $muted")
                yield Static(Content("\n").join([heading, *reserved]))

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.close_and(self._choices[event.option_index])


def _entry(task: TaskView) -> Content:
    facts = labels.joined(
        Content(task.agent or ANY),
        labels.state_label(task),
        labels.counts_label(task),
        labels.styled(words.behind_label(task)),
    )
    stopped = f"Merge conflicts in {labels.path_list(task.conflicts)}" if task.conflicts else ""
    lines = (
        facts,
        labels.joined(
            labels.styled(words.approval_label(task)), labels.styled(words.check_label(task))
        ),
        Content.styled(one_line(task.detail or "", 200), "$muted"),
        Content.styled(stopped, "$error"),
        *map(labels.overlap_line, task.overlaps),
    )
    title = Content.assemble((task.title, "bold"), (f" {task.id}", "$muted"))
    return Content("\n  ").join([title, *filter(None, lines)])


class MergeDialog(Dialog):
    """Its keys are digits, so text meant for a pane cannot merge by accident."""

    AUTO_FOCUS = "#cancel"
    BINDINGS: ClassVar[list[BindingType]] = [
        *(Binding(str(number), f"choose('{way}')") for number, way in enumerate(_WAYS, 1)),
        Binding("n", "close"),
        Binding("left", "app.focus_previous"),
        Binding("right", "app.focus_next"),
    ]

    def __init__(
        self,
        question: Content,
        held: Sequence[HeldFile],
        has_failed_check: bool,
        merge: Callable[[MergeWay, MergeOptions], object],
    ) -> None:
        super().__init__()
        self._question = question
        self._held = held
        self._has_failed_check = has_failed_check
        self._merge = merge

    def compose(self) -> ComposeResult:
        with Vertical(classes="box"):
            yield Static(self._question)
            if self._held:
                yield Static("\nTick the files to include. The others are left out.")
                yield TickList(*map(_choice_of, self._held), compact=True)
            if self._has_failed_check:
                yield TickBox("Merge without the check", compact=True)
            with Horizontal(classes="buttons"):
                for number, (way, label) in enumerate(_WAYS.items(), 1):
                    action = f"screen.choose({way!r})"
                    yield Button(f"{label} ({number})", "primary", action=action, compact=True)
                yield close_button("Cancel (n)")

    def action_choose(self, way: MergeWay) -> None:
        ticked = [path for one in self.query(TickList) for path in one.selected]
        options = MergeOptions(
            squash=way == "squash",
            no_check=any(box.value for box in self.query(TickBox)),
            include=tuple(ticked),
            exclude=tuple(
                file.path for file in self._held if file.may_be_excluded and file.path not in ticked
            ),
        )
        self.close_and(partial(self._merge, way, options))


def _choice_of(file: HeldFile) -> Selection[str]:
    label = Content(one_line(f"{file.path} {file.reason}"))
    return Selection(label, file.path, disabled=not file.may_be_included)


class CheckOutput(Dialog):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("q,enter", "close"), Binding("y", "copy")]

    def __init__(self, check: Verdict, result: Content, copy: Callable[[str], None]) -> None:
        super().__init__()
        self._check = check
        self._result = result
        self._copy = copy

    def compose(self) -> ComposeResult:
        with Vertical(classes="box") as box:
            box.border_title = self._result
            yield Static(Content.styled(f"$ {one_line(self._check.by, 200)}", "bold"))
            with VerticalScroll():
                yield Static(Content(visible(self._check.output).expandtabs() or "No output."))
            with Horizontal(classes="buttons"):
                yield Button("Copy (y)", action="screen.copy", compact=True)
                yield close_button("Close")

    def on_mount(self) -> None:
        self.query_one(VerticalScroll).scroll_end(animate=False)

    def action_copy(self) -> None:
        self.close_and(partial(self._copy, visible(self._check.output)))
