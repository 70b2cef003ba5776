"""What stands above the first file: the task, the last answer, the check and the findings."""

from dataclasses import dataclass

from panepal.names import HUMAN
from panepal.tasks.model import Comment
from panepal.tasks.operations.attempts import Span
from panepal.tasks.operations.review import Exchange
from panepal.tasks.status import TaskView
from panepal.text import one_line
from panepal.views import words

_LONGEST_TEXT = 8000


@dataclass(frozen=True)
class Note:
    label: str
    text: str
    colour: str = "primary"
    """That of its label."""
    lines_in_brief: int = 3
    shows_end: bool = False
    """Whether in brief it has its first line and its last ones."""
    leads_to: Comment | None = None
    is_open: bool = False


def notes_of(task: TaskView, exchange: Exchange | None) -> list[Note]:
    notes = []
    if text := exchange and _without_title(exchange.text, task):
        notes.append(Note("Task", _shortened(text, task), lines_in_brief=2))
    # While it is planned, the answer is the plan, which is shown in place of the change.
    if exchange and exchange.answer and not (task.plan and task.stage == "planning"):
        notes.append(Note("Answer", _shortened(exchange.answer, task)))
    if (check := task.check) and not check.passed:
        label = "Stale check" if task.is_stale(check) else "Check"
        text = f"{one_line(check.by, 200)} failed\n{check.output[-_LONGEST_TEXT:].strip()}".strip()
        notes.append(Note(label, text, "error", lines_in_brief=4, shows_end=True))
    for finding in task.findings:
        comment = finding.comment
        if finding.is_open and comment.by != HUMAN:
            place = f"{one_line(comment.path)}:{comment.numbers}"
            text = f"{place} {one_line(comment.text)} ({words.proof_label(finding).text})"
            notes.append(Note("Finding", text, "warning", lines_in_brief=1, leads_to=comment))
    return notes


def notes_of_turn(task: TaskView, span: Span) -> list[Note]:
    texts = {"Prompt": span.prompt, "Answer": span.answer}
    return [Note(label, _shortened(text, task)) for label, text in texts.items() if text]


def _without_title(text: str, task: TaskView) -> str:
    """The heading has that already."""
    first, _, rest = text.strip().partition("\n")
    return rest.strip() if first == task.title else text


def _shortened(text: str, task: TaskView) -> str:
    text = text.strip()
    if len(text) <= _LONGEST_TEXT:
        return text
    return f"{text[:_LONGEST_TEXT]}…\nThe rest is in the conversation with {task.agent}."
