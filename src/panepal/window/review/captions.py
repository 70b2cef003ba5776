"""The lines above the diff: the task's state, and what is being done to it."""

from collections.abc import Iterator, Sequence

from textual.content import Content

from panepal.tasks.status import TaskView
from panepal.text import counted, one_line
from panepal.views import words
from panepal.window import task_labels as labels
from panepal.window.commands import ReviewCommand as Command
from panepal.window.commands import link
from panepal.window.review.document import Document
from panepal.window.review.drawing import end_of, file_name
from panepal.window.review.follower import Reading
from panepal.window.review.keys import key_link
from panepal.window.review.landing import Outcome

_DECISIONS = {
    "plan": "Approve the plan to have the work begin, or send comments on it.",
    "dispute": "It has not passed its review. Read the findings, then comment, approve or merge.",
}
_NARROWEST_WITH_BRANCH = 100
_OVERLAPS_SHOWN = 3
_OUTPUT_LINES_SHOWN = 6


def heading(task: TaskView, reading: Reading | None, seen: int, width: int) -> Content:
    title = Content.styled(task.title, "bold")
    facts = labels.joined(Content(task.agent or ""), labels.state_label(task))
    title = title.truncate(max(width - facts.cell_length - 3, 10), ellipsis=True)
    target = f"→ {one_line(task.target)}" if task.target else ""
    if task.branch and task.change and not (task.tip or task.is_gone):
        target += " (gone)"
    branch = one_line(task.branch or "") if width >= _NARROWEST_WITH_BRANCH else ""
    files = reading and counted(len(reading.sections), "file")
    if reading and reading.part:
        size = Content(files or "")
    elif reading and reading.is_partial:
        size = Content.styled(f"{files} changed since you last looked", "bold $warning")
    else:
        size = Content(" ").join(filter(None, [Content(files or ""), labels.counts_label(task)]))
    unsent = counted(len(task.comments), "unsent comment") if task.comments else ""
    parts = [
        size,
        Content.styled(f"{seen:,} seen" if seen else "", "$success"),
        Content.styled(f"{branch} {target}".strip(), "$muted"),
        labels.styled(words.behind_label(task)),
        labels.styled(words.approval_label(task)),
        link(labels.styled(words.check_label(task)), "", Command.SHOW_CHECK),
        labels.styled(words.findings_label(task)),
        labels.styled(words.breakage_label(task)),
        Content.styled(task.address or "", "$primary"),
        link(unsent, "$warning", Command.LIST_COMMENTS),
    ]
    return Content("\n").join([labels.joined(title, facts), *_flowed(parts, labels.DOT, width)])


def about_part(task: TaskView, reading: Reading | None, tasks: Sequence[TaskView]) -> list[Content]:
    if not (reading and reading.part and reading.span):
        return []
    if (turn := reading.part.turn) is None:
        rival = next((one.agent for one in tasks if one.id == reading.part.against), None)
        return [
            Content.styled(f"From the files of {rival} to those of {task.agent}", "bold $warning")
        ]
    return [Content.styled(f"Turn {turn} of {task.turns}", "bold $warning")]


def notices(
    task: TaskView, doing: str | None, outcome: Outcome | None, trouble: str | None
) -> list[Content]:
    lines = [labels.overlap_line(one) for one in task.overlaps[:_OVERLAPS_SHOWN]]
    if task.pull_request and not (outcome and outcome.text == task.pull_request):
        lines.append(Content(f"Pull request: {one_line(task.pull_request)}"))
    detail = task.detail if task.can_be_stopped else doing or task.detail
    if task.waits_for and not (doing or task.can_be_stopped):
        detail = _DECISIONS[task.waits_for]
    if detail:
        lines.append(Content.styled(one_line(detail[0].upper() + detail[1:], 400), "$accent"))
    for printed in task.output.rstrip().splitlines()[-_OUTPUT_LINES_SHOWN:]:
        lines.append(Content.styled(one_line(printed, 120), "$muted"))
    if task.is_gone:
        trouble = None
    elif task.conflicts and not task.can_be_stopped:
        text = f"Conflicts in {labels.path_list(task.conflicts)}. Your checkout is unchanged. "
        key = key_link(Command.ASK_AGENT, f"asks {task.agent} to resolve them")
        lines.append(Content.assemble((text, "bold $error"), key))
    # The refusal says the same as the line above, but names a command in place of the key.
    if outcome and not (task.conflicts and "--ask-agent" in outcome.text):
        look = "bold $error" if outcome.has_failed else "bold"
        before = one_line(outcome.text.removesuffix(outcome.to_copy)).strip()
        texts = filter(None, (before, one_line(outcome.to_copy)))
        lines += [link(text, look, Command.COPY_OUTCOME) for text in texts]
        if outcome.has_failed and task.held and " PATH to " in outcome.text:
            lines.append(key_link(Command.MERGE, "lets you choose the files"))
    if trouble and not doing:
        lines.append(Content.styled(one_line(trouble), "$error"))
    return lines


def place_among_files(document: Document, index: int, width: int) -> Content:
    """It stands in for the tree where that has no room."""
    count = len(document.files)
    index = max(min(index, count - 1), 0)
    start = f" File {index + 1:,} of {count:,} "
    name = end_of(file_name(document.files[index]), width - len(start) - 1)
    return link(Content.assemble((start, "$muted"), name), "", Command.FIND_FILE)


def _flowed(parts: list[Content], between: Content, width: int) -> Iterator[Content]:
    """Lines that break only between the parts."""
    line = Content()
    for part in filter(None, parts):
        if line and line.cell_length + between.cell_length + part.cell_length > width:
            yield line
            line = Content()
        line = line + between + part if line else part
    yield line
