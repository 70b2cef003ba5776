"""The dialog that asks what is to be done, with the options of `assign`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, VerticalScroll
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Button, Checkbox, Collapsible, Label, Select, Static

from panepal.errors import BadInput
from panepal.names import ANY
from panepal.team.view_state import Choices
from panepal.text import one_line
from panepal.views import assigning
from panepal.views.team_view import WindowView
from panepal.window.dialogs.base import Dialog, LineField, TextBox, TickBox, close_button


@dataclass(frozen=True)
class AssignForm:
    agent: str
    text: str
    choices: Choices
    check: str | None
    """None if the project's file names it."""
    offered_check: str
    after: str | None
    issue: int | None
    model: str | None
    args: tuple[str, ...]
    target: str | None
    attachment: str | None


class _OptionBox(TickBox):
    """Enter would otherwise clear the tick when the user means to assign."""

    BINDINGS: ClassVar = [Binding("enter", "screen.submit", show=False)]


def _labelled(label: str, field: Widget) -> Horizontal:
    return Horizontal(Label(label), field, classes="field")


class AssignDialog(Dialog):
    """It stays open until the task is assigned, so an error does not lose the text."""

    AUTO_FOCUS = "TextBox"

    def __init__(
        self,
        team: WindowView,
        offer: assigning.Offer,
        text: str,
        assign: Callable[[AssignForm], None],
        other_ways: Mapping[str, Callable[[], None]],
    ) -> None:
        """`other_ways` are more buttons, each of which closes the dialog."""
        super().__init__()
        self._offer = offer
        self._assign = assign
        self._other_ways = {Button(Content(n), compact=True): do for n, do in other_ways.items()}
        self._is_waiting = False
        self.is_replaced = False
        """Whether one of the other ways was taken."""
        choices = offer.choices
        self._text = TextBox(
            text, "Describe the task. The first line is its title. Or give a GitHub issue, as #12."
        )
        labels = assigning.assignees(team, offer.harnesses)
        self._agent = Select(
            [(Content(label), value) for value, label in labels.items()],
            value=assigning.first_assignee(team, offer),
            allow_blank=False,
            compact=True,
        )
        self._writer = choices.harness
        usual = team.settings.tasks.review
        self._reviewer = Select(
            [(Content(one_line(one.title, 30)), one.name) for one in offer.harnesses],
            prompt=f"{one_line(usual, 30)}, as panepal.toml says" if usual else "None",
            value=choices.reviewer or Select.NULL,
            compact=True,
        )
        self._check = LineField("A command that tests the project, such as: make test")
        self._check.value = offer.check
        self._check.disabled = bool(team.settings.tasks.check)
        self._worktree = _OptionBox("Own worktree", choices.worktree, compact=True)
        self._plan = _OptionBox("Plan first", choices.plan, compact=True)
        self._merge = _OptionBox("Merge once it has passed", choices.merge, compact=True)
        self._reviewer_row = _labelled("Reviewer", self._reviewer)
        self._check_row = _labelled("Check", self._check)
        earlier = [
            (Content(f"After: {one_line(task.title, 36)} ({task.agent or ANY})"), task.id)
            for task in team.current_tasks
            if task.is_assigned and task.is_open
        ]
        self._after = Select(earlier, prompt="Start now", compact=True)
        self._after.display = bool(earlier)
        self._rivals = LineField("Harnesses to race against, as: codex,gemini")
        self._model = LineField("The new agent's model")
        self._args = LineField("Arguments for its harness")
        self._target = LineField("The branch to start from, and land on")
        self._attachment = LineField("A file to attach")
        self._problem = Static(markup=False, classes="problem")
        self._button = Button("Assign", "primary", action="screen.submit", compact=True)
        self._show_fields()

    @property
    def text(self) -> str:
        return self._text.text

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="box", can_focus=False) as box:
            box.border_title = "What is to be done?"
            box.border_subtitle = "enter assign · tab next field · alt+enter new line"
            yield from (self._text, _labelled("Agent", self._agent))
            yield from (self._reviewer_row, self._check_row)
            yield Horizontal(self._worktree, self._plan, self._merge, classes="ticks")
            fields = (self._rivals, self._model, self._args, self._target, self._attachment)
            yield Collapsible(self._after, *fields, title="More")
            yield self._problem
            yield Horizontal(self._button, *self._other_ways, close_button(), classes="buttons")

    def on_mount(self) -> None:
        self._text.move_cursor(self._text.document.end)

    def on_text_box_submitted(self) -> None:
        self.action_submit()

    def on_input_submitted(self) -> None:
        self.action_submit()

    def on_button_pressed(self, event: Button.Pressed) -> None:
        if do := self._other_ways.get(event.button):
            self.is_replaced = True
            self.action_close()
            do()

    def on_select_changed(self, event: Select.Changed) -> None:
        """A reviewer of another maker finds more, so the two swap rather than become the same."""
        harness = assigning.new_harness(self._agent.selection or ANY)
        if event.select is self._agent and harness and harness != self._writer:
            if self._reviewer.selection == harness and self._writer:
                self._reviewer.value = self._writer
            self._writer = harness
        self._show_fields()

    def on_checkbox_changed(self, _: Checkbox.Changed) -> None:
        self._show_fields()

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

    def show_refusal(self, why: str) -> None:
        self._is_waiting = False
        self._button.label = "Assign"
        self._problem.update(one_line(why))
        self._problem.display = True
        self.call_after_refresh(self._problem.scroll_visible, animate=False)

    def _show_fields(self) -> None:
        """What does not apply is hidden, and a hidden field has no effect."""
        is_new = assigning.new_harness(self._agent.selection or ANY) is not None
        self._worktree.display = is_new and self._offer.is_repository
        for field in (self._reviewer_row, self._check_row, self._merge):
            field.display = self._worktree.display and self._worktree.value

    def _form(self) -> AssignForm:
        text, issue = assigning.text_or_issue(self.text)
        agent = self._agent.selection or ANY
        written = Choices(
            assigning.new_harness(agent),
            self._worktree.display and self._worktree.value,
            self._reviewer.selection,
            self._plan.value,
            self._merge.value,
        )
        return AssignForm(
            agent=",".join(filter(None, (agent, self._rivals.value.strip()))),
            text=text,
            choices=written,
            check=None if self._check.disabled else self._check.value,
            offered_check=self._offer.check,
            after=self._after.selection,
            issue=issue,
            model=self._model.value.strip() or None,
            args=assigning.split_arguments(self._args.value),
            target=self._target.value.strip() or None,
            attachment=self._attachment.value.strip() or None,
        )
