"""The dialog that assigns a task, with the options of `assign`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, VerticalScroll
from textual.content import Content
from textual.widgets import Button, Collapsible, Select, Static

from panepal.errors import BadInput
from panepal.names import ANY
from panepal.text import one_line
from panepal.views import assigning
from panepal.views.team_view import WindowView
from panepal.window.dialogs.base import Dialog, LineField, TextBox, TickBox, close_button
from panepal.window.task_labels import current_tasks


@dataclass(frozen=True)
class AssignForm:
    agent: str
    text: str
    worktree: bool
    after: str | None
    reviewer: str | None
    plan: bool
    merge: bool
    issue: int | None
    model: str | None
    args: tuple[str, ...]
    target: str | None
    attachment: str | None


class _OptionBox(TickBox):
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
        self._text = TextBox(
            text, "Describe the task. The first line is its title. Or give a GitHub issue, as #12."
        )
        harnesses = assigning.installed_harnesses(team.home, team.settings, environ)
        labels = assigning.assignees(team, harnesses)
        assignees = [(Content(label), value) for value, label in labels.items()]
        self._agent = Select(
            assignees, value=agent or assignees[0][1], allow_blank=False, compact=True
        )
        self._worktree = _OptionBox("A new agent in its own worktree", compact=True)
        earlier = [
            (Content(f"After: {one_line(task.title, 36)} ({task.agent or ANY})"), task.id)
            for task in current_tasks(team)
            if task.is_assigned and task.is_open
        ]
        self._after = Select(earlier, prompt="Start now", compact=True)
        self._after.display = bool(earlier)
        reviewers = [
            (Content(f"Reviewed by {one_line(harness.title, 30)}"), harness.name)
            for harness in harnesses
        ]
        usual = team.settings.tasks.review
        no_choice = f"Reviewed by {one_line(usual, 30)}, in a worktree" if usual else "No reviewer"
        self._reviewer = Select(reviewers, prompt=no_choice, compact=True)
        self._plan = _OptionBox("Show me a plan first", compact=True)
        self._merge = _OptionBox("Merge once it has passed", compact=True)
        self._rivals = LineField("Harnesses to race against, as: codex,gemini")
        self._model = LineField("The new agent's model")
        self._args = LineField("Arguments for its harness")
        self._target = LineField("The branch to start from, and land on")
        self._attachment = LineField("A file to attach")
        self._problem = Static(markup=False, classes="problem")
        self._button = Button("Assign", "primary", action="screen.submit", compact=True)

    @property
    def text(self) -> str:
        return self._text.text

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="box", can_focus=False) as box:
            box.border_title = "Assign a task"
            box.border_subtitle = "tab next field · alt+enter new line · enter assign"
            yield from (self._text, self._agent, self._worktree, self._after, self._reviewer)
            yield Horizontal(self._plan, self._merge, classes="ticks")
            fields = (self._rivals, self._model, self._args, self._target, self._attachment)
            yield Collapsible(*fields, title="More")
            yield self._problem
            with Horizontal(classes="buttons"):
                yield self._button
                yield close_button()

    def on_mount(self) -> None:
        self._text.move_cursor(self._text.document.end)

    def on_text_box_submitted(self) -> None:
        self.action_submit()

    def on_input_submitted(self) -> None:
        self.action_submit()

    def action_submit(self) -> None:
        try:
            form = self._form()
        except BadInput as error:
            self.show_refusal(str(error))
            return
        if not self._is_waiting:
            self._is_waiting = True
            self._button.label = "Assigning…"
            self._assign(form)

    def _form(self) -> AssignForm:
        text, issue = assigning.text_or_issue(self.text)
        return AssignForm(
            agent=",".join(
                filter(None, (self._agent.selection or ANY, self._rivals.value.strip()))
            ),
            text=text,
            worktree=self._worktree.value,
            after=self._after.selection,
            reviewer=self._reviewer.selection,
            plan=self._plan.value,
            merge=self._merge.value,
            issue=issue,
            model=self._model.value.strip() or None,
            args=assigning.split_arguments(self._args.value),
            target=self._target.value.strip() or None,
            attachment=self._attachment.value.strip() or None,
        )

    def show_refusal(self, why: str) -> None:
        self._is_waiting = False
        self._button.label = "Assign"
        self._problem.update(one_line(why))
        self._problem.display = True
