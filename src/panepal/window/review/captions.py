"""The lines above and below the diff: the task's state, and the keys that apply."""

from collections.abc import Iterator, Sequence
from functools import cache

from textual.content import Content

from panepal.tasks.status import TaskState, TaskView
from panepal.text import counted, one_line
from panepal.views import words
from panepal.window import task_labels as labels
from panepal.window.commands import ReviewCommand as Command
from panepal.window.commands import link
from panepal.window.review.follower import Reading
from panepal.window.review.landing import Outcome

KEYS = {
    Command.COMMENT: "c",
    Command.REMOVE_COMMENT: "x",
    Command.LIST_COMMENTS: "C",
    Command.SEND_COMMENTS: "s",
    Command.APPROVE: "A",
    Command.RUN_CHECK: "r",
    Command.SHOW_CHECK: "R",
    Command.TOGGLE_SERVER: "S",
    Command.EARLIER_TURN: "comma",
    Command.LATER_TURN: "full_stop",
    Command.REWIND: "W",
    Command.HAND_OVER: "T",
    Command.COMPARE: "K",
    Command.NEXT_RIVAL: "o",
    Command.MERGE: "m",
    Command.ASK_AGENT: "H",
    Command.STOP: "ctrl+c",
    Command.DISCARD: "D",
    Command.FIND_FILE: "f",
    Command.TOGGLE_UNSEEN: "u",
    Command.TOGGLE_SIDES: "v",
    Command.COPY_OUTCOME: "y",
    Command.SAVE_COMMENT: "enter",
    Command.BACK: "esc",
}
_DECISIONS = {
    "plan": "Approve the plan to have the work begin, or send comments on it.",
    "dispute": "It has not passed its review. Read the findings, then comment, approve or merge.",
}
_SIGNS = {"comma": ",", "full_stop": "."}
_TEXT_OF_A_TURN = 240
_OVERLAPS_SHOWN = 3
_OUTPUT_LINES_SHOWN = 6


def heading(task: TaskView, reading: Reading | None, width: int) -> Content:
    title = Content.styled(task.title, "bold")
    facts = labels.joined(Content(task.agent or ""), labels.state_label(task))
    title = title.truncate(max(width - facts.cell_length - 3, 10), ellipsis=True)
    branch = " → ".join(one_line(one) for one in (task.branch, task.target) if one)
    if task.branch and task.change and not (task.tip or task.is_gone):
        branch += " (gone)"
    files = reading and counted(len(reading.unified.files), "file")
    if reading and reading.part:
        size = Content(files or "")
    elif reading and reading.is_partial:
        size = Content.styled(f"{files} changed since you last looked", "bold $warning")
    else:
        size = Content(" ").join(filter(None, [Content(files or ""), labels.counts_label(task)]))
    unsent = counted(len(task.comments), "unsent comment") if task.comments else ""
    parts = [
        size,
        Content.styled(branch, "$muted"),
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
    texts = {"Prompt: ": reading.span.prompt, "Answer: ": reading.span.answer}
    return [
        Content.styled(f"Turn {turn} of {task.turns}", "bold $warning"),
        *(
            Content.assemble((name, "$muted"), one_line(text, _TEXT_OF_A_TURN))
            for name, text in texts.items()
            if text
        ),
    ]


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
        key = _key(Command.ASK_AGENT, f"asks {task.agent} to resolve them")
        lines.append(Content.assemble((text, "bold $error"), key))
    # The refusal says the same as the line above, but names a command in place of the key.
    if outcome and not (task.conflicts and "--ask-agent" in outcome.text):
        look = "bold $error" if outcome.has_failed else "bold"
        before = one_line(outcome.text.removesuffix(outcome.to_copy)).strip()
        texts = filter(None, (before, one_line(outcome.to_copy)))
        lines += [link(text, look, Command.COPY_OUTCOME) for text in texts]
        if outcome.has_failed and task.held and " PATH to " in outcome.text:
            lines.append(_key(Command.MERGE, "lets you choose the files"))
    if trouble and not doing:
        lines.append(Content.styled(one_line(trouble), "$error"))
    return lines


def hints(
    task: TaskView,
    width: int,
    *,
    on_comment: bool,
    only_unseen: bool,
    side_by_side: bool,
    can_copy: bool,
    can_serve: bool,
    in_part: bool,
) -> Content:
    live = not task.is_gone
    offered = {
        Command.COMMENT: live and ("edit" if on_comment else "comment"),
        Command.REMOVE_COMMENT: live and on_comment and "remove",
        Command.SEND_COMMENTS: bool(task.comments) and f"send {len(task.comments)}",
        Command.APPROVE: live and "approve",
        Command.RUN_CHECK: live and "run check",
        Command.SHOW_CHECK: bool(task.check) and "output",
        Command.TOGGLE_SERVER: live and can_serve and ("stop server" if task.address else "serve"),
        Command.MERGE: live and bool(task.branch) and "merge",
        Command.ASK_AGENT: live and task.agent_can_fix and not task.conflicts and "ask agent",
        Command.STOP: task.can_be_stopped and "stop",
        Command.DISCARD: live and (task.owns_worktree or not task.folder) and "discard",
        Command.EARLIER_TURN: live and bool(task.turns) and ("earlier" if in_part else "turns"),
        Command.LATER_TURN: live and bool(task.turns) and in_part and "later",
        Command.REWIND: live and bool(task.branch) and (in_part or bool(task.rewinds)) and "rewind",
        Command.HAND_OVER: live
        and task.state is TaskState.BLOCKED
        and not task.waits_for
        and "hand over",
        Command.COMPARE: bool(task.race) and "compare",
        Command.NEXT_RIVAL: live and bool(task.race) and "against a rival",
        Command.FIND_FILE: "files",
        Command.TOGGLE_UNSEEN: live and ("whole change" if only_unseen else "since last look"),
        Command.TOGGLE_SIDES: "unified" if side_by_side else "side by side",
        Command.COPY_OUTCOME: can_copy and "copy",
        Command.BACK: "whole change" if in_part and live else "close",
    }
    keys = [_key(command, text) for command, text in offered.items() if text]
    return Content("\n").join(_flowed(keys, Content("  "), width))


def writing_hints() -> Content:
    keys = _key(Command.SAVE_COMMENT, "save"), _key(Command.BACK, "cancel")
    return Content("  ").join([*keys, Content.styled("alt+enter new line", "$muted")])


@cache
def _key(command: Command, text: str) -> Content:
    key = _SIGNS.get(KEYS[command], KEYS[command])
    return link(Content.assemble((key, "bold $primary"), f" {text}"), "", command)


def _flowed(parts: list[Content], between: Content, width: int) -> Iterator[Content]:
    """Lines that break only between the parts."""
    line = Content()
    for part in filter(None, parts):
        if line and line.cell_length + between.cell_length + part.cell_length > width:
            yield line
            line = Content()
        line = line + between + part if line else part
    yield line
