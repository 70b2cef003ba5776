"""The diff view's keys: the few that its last line shows, and the list of all that apply."""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

from textual.content import Content

from panepal.tasks.status import TaskState, TaskView
from panepal.window.commands import ReviewCommand as Command
from panepal.window.commands import link
from panepal.window.dialogs.picker import Choice, Picker


class Key(NamedTuple):
    name: str
    """A character, or Textual's name for a key that has none."""
    label: str = ""
    """For the list. A key without one is not in it."""


KEYS = {
    Command.COMMENT: Key("c", "Comment on this line"),
    Command.SELECT: Key("V", "Select lines to comment on"),
    Command.REMOVE_COMMENT: Key("x", "Remove this comment"),
    Command.LIST_COMMENTS: Key("C", "List your comments"),
    Command.SEND_COMMENTS: Key("s", "Send your comments"),
    Command.TOGGLE_SEEN: Key("t", "Mark this file as seen, or as not seen"),
    Command.FIND_FILE: Key("f", "Go to a file"),
    Command.SEARCH: Key("/", "Search the change"),
    Command.TOGGLE_NOTES: Key("i", "Read the task and the answer, or go back"),
    Command.MORE_CONTEXT: Key("+", "Show more lines round this hunk"),
    Command.TOGGLE_FOLD: Key("z", "Fold or unfold this file"),
    Command.EDIT: Key("e", "Open this line in your editor"),
    Command.DROP: Key("d", "Drop this hunk from the change"),
    Command.DROP_FILE: Key("X", "Drop this file from the change"),
    Command.UNDO_DROP: Key("U", "Undo the last drop"),
    Command.APPROVE: Key("A", "Approve"),
    Command.MERGE: Key("m", "Merge, or open a pull request"),
    Command.RUN_CHECK: Key("r", "Run the check"),
    Command.SHOW_CHECK: Key("R", "Read the check's output"),
    Command.STOP: Key("ctrl+c", "Stop the check or the merge"),
    Command.ASK_AGENT: Key("H", "Ask the agent to fix the conflict or check"),
    Command.TOGGLE_UNSEEN: Key("u", "Show only what is new since you last looked"),
    Command.TOGGLE_SIDES: Key("v", "Show it side by side, or unified"),
    Command.EARLIER_TURN: Key(",", "Show the turn before"),
    Command.LATER_TURN: Key(".", "Show the turn after"),
    Command.REWIND: Key("W", "Rewind to a turn"),
    Command.HAND_OVER: Key("T", "Hand the task over"),
    Command.COMPARE: Key("K", "Compare the race's rivals"),
    Command.NEXT_RIVAL: Key("o", "Show how it differs from a rival"),
    Command.TOGGLE_SERVER: Key("S", "Start or stop the task's server"),
    Command.DISCARD: Key("D", "Discard the task"),
    Command.COPY_OUTCOME: Key("y", "Copy the result"),
    Command.NEXT_HUNK: Key("n", "Go to the next hunk"),
    Command.PREVIOUS_HUNK: Key("N", "Go to the previous hunk"),
    Command.NEXT_FILE: Key("]", "Go to the next file"),
    Command.PREVIOUS_FILE: Key("[", "Go to the previous file"),
    Command.LIST_KEYS: Key("?"),
    Command.OPEN: Key("enter"),
    Command.SAVE_COMMENT: Key("enter"),
    Command.NEXT_MATCH: Key("enter"),
    Command.PREVIOUS_MATCH: Key("↑"),
    Command.BACK: Key("esc"),
}
COMMANDS = {key.name: command for command, key in KEYS.items()} | {
    "enter": Command.OPEN,
    "q": Command.BACK,
    "=": Command.MORE_CONTEXT,
}
_GAP = Content("  ")


class Situation(NamedTuple):
    task: TaskView
    has_files: bool
    on_comment: bool
    in_part: bool
    only_unseen: bool
    can_copy: bool
    can_serve: bool


def applies(command: Command, now: Situation) -> bool:
    task = now.task
    is_live = not task.is_gone
    can_judge = is_live and not now.in_part
    can_change = can_judge and now.has_files and bool(task.branch)
    match command:
        case Command.COMMENT | Command.APPROVE:
            return can_judge
        case Command.SELECT | Command.EDIT:
            return can_judge and now.has_files
        case Command.TOGGLE_SEEN:
            return can_judge and now.has_files and not now.only_unseen
        case Command.DROP | Command.DROP_FILE:
            return can_change and not now.only_unseen
        case Command.MERGE:
            return can_judge and bool(task.branch) and task.stage != "planning"
        case Command.UNDO_DROP:
            return is_live and task.can_undo_drop
        case Command.REMOVE_COMMENT:
            return is_live and now.on_comment
        case Command.LIST_COMMENTS | Command.SEND_COMMENTS:
            return bool(task.comments)
        case Command.SHOW_CHECK:
            return bool(task.check)
        case Command.STOP:
            return task.can_be_stopped
        case Command.ASK_AGENT:
            return is_live and task.agent_can_fix
        case Command.EARLIER_TURN | Command.LATER_TURN:
            return is_live and bool(task.turns)
        case Command.REWIND:
            return is_live and bool(task.branch)
        case Command.COMPARE | Command.NEXT_RIVAL:
            return bool(task.race)
        case Command.TOGGLE_SERVER:
            return is_live and now.can_serve
        case Command.DISCARD:
            return is_live and (task.owns_worktree or not task.folder)
        case Command.COPY_OUTCOME:
            return now.can_copy
        case Command.RUN_CHECK | Command.HAND_OVER | Command.TOGGLE_UNSEEN:
            return is_live
        case Command.TOGGLE_NOTES:
            return True
    return now.has_files


def hints(now: Situation, width: int) -> Content:
    """One line. It has what is most pressing first, and as many as fit before `? more`."""
    task = now.task
    is_stuck = task.state is TaskState.BLOCKED and not task.waits_for
    offered = {
        Command.STOP: "stop",
        Command.SEND_COMMENTS: f"send {len(task.comments)}",
        Command.COMMENT: "edit" if now.on_comment else "comment",
        Command.REMOVE_COMMENT: "remove",
        Command.APPROVE: task.waits_for and "approve",
        Command.MERGE: "merge",
        Command.UNDO_DROP: "undo drop",
        Command.ASK_AGENT: not task.conflicts and "ask agent",
        Command.HAND_OVER: is_stuck and "hand over",
        Command.COPY_OUTCOME: "copy",
        Command.EARLIER_TURN: now.in_part and "earlier",
        Command.LATER_TURN: now.in_part and "later",
        Command.REWIND: now.in_part and "rewind",
        Command.TOGGLE_UNSEEN: now.only_unseen and "whole change",
        Command.COMPARE: "compare",
        Command.TOGGLE_SEEN: "seen",
        Command.FIND_FILE: "files",
        Command.SEARCH: "search",
    }
    keys = [key_link(one, text) for one, text in offered.items() if text and applies(one, now)]
    back = "whole change" if now.in_part and not task.is_gone else "close"
    last = [key_link(Command.LIST_KEYS, "more"), key_link(Command.BACK, back)]
    while keys and sum(key.cell_length + len(_GAP) for key in (*keys, *last)) > width + len(_GAP):
        keys.pop()
    return _GAP.join([*keys, *last])


def writing_hints() -> Content:
    keys = key_link(Command.SAVE_COMMENT, "save"), key_link(Command.BACK, "cancel")
    return _GAP.join([*keys, Content.styled("alt+enter new line", "$muted")])


def selecting_hints() -> Content:
    keys = key_link(Command.COMMENT, "comment on these lines"), key_link(Command.BACK, "cancel")
    return _GAP.join([Content.styled("↑ ↓ select", "$muted"), *keys])


def searching_hints(result: str) -> Content:
    keys = (
        key_link(Command.NEXT_MATCH, "next"),
        key_link(Command.PREVIOUS_MATCH, "previous"),
        key_link(Command.BACK, "done"),
    )
    return _GAP.join([*keys, Content.styled(result, "bold")])


def key_list(now: Situation, run: Callable[[Command], object]) -> Picker:
    choices = [
        Choice(key.label, partial(run, command), f"  {key.name}")
        for command, key in KEYS.items()
        if key.label and applies(command, now)
    ]
    return Picker("Reviewing a change", choices)


@cache
def key_link(command: Command, text: str) -> Content:
    return link(Content.assemble((KEYS[command].name, "bold $primary"), f" {text}"), "", command)
