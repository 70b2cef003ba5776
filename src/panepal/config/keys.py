"""What can follow the prefix key, and how the config remaps it."""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple, Self

from panepal.tomlfile import Table

DEFAULT_PREFIX = "ctrl+]"
PANE_KEYS = tuple("123456789")


class ActionInfo(NamedTuple):
    default_key: str
    label: str


class Action(StrEnum):
    """Each has its name in the config, its group in the menu, its default key and its label."""

    group: str
    info: ActionInfo

    def __new__(cls, name: str, *details: str) -> Self:
        action = str.__new__(cls, name)
        action._value_ = name
        action.group = details[0]
        action.info = ActionInfo(*details[1:])
        return action

    WRITE = "write", "Talk", "m", "Write a message"
    PAUSE = "pause", "Talk", "space", "Pause or unpause"
    CONVERSATION = "conversation", "Talk", "c", "Browse messages"
    READ = "read", "Talk", "v", "Read at full width"
    AGENTS = "agents", "Talk", "@", "Find an agent"
    QUOTE = "quote", "Talk", '"', "Quote the selection"
    DELIVER = "deliver", "Talk", "w", "Deliver mail anyway"
    CANCEL = "cancel", "Talk", "X", "Cancel a request"
    HAND_OVER = "hand_over", "Talk", "h", "Hand the task over"

    ZOOM = "zoom", "Panes", "z", "Zoom"
    LAYOUT = "layout", "Panes", "l", "Next layout"
    SIDEBAR = "sidebar", "Panes", "s", "Show or hide sidebar"
    SCROLL = "scroll", "Panes", "[", "Scroll and copy"
    SEARCH = "search", "Panes", "/", "Search"
    THEME = "theme", "Panes", "t", "Choose a theme"
    INTERRUPT = "interrupt", "Panes", "i", "Interrupt this agent"
    CONTINUE = "continue", "Panes", "C", "Continue cut-off work"
    SHELL = "shell", "Panes", "!", "Quick shell"

    ADD = "add", "Team", "a", "Add an agent"
    REMOVE = "remove", "Team", "x", "Remove this agent"
    RESTART = "restart", "Team", "r", "Restart this agent"
    INTERRUPT_ALL = "interrupt_all", "Team", "I", "Interrupt everyone"
    RECAP = "recap", "Team", "R", "Recap"
    PALETTE = "palette", "Team", "p", "Command palette"
    HELP = "help", "Team", "?", "Help"
    DETACH = "detach", "Team", "d", "Detach"
    STOP = "stop", "Team", "q", "Stop the team"

    ASSIGN = "assign", "Tasks", "T", "Assign a task"
    CHANGES = "changes", "Tasks", "g", "This agent's changes"
    TASKS = "tasks", "Tasks", "G", "List the tasks"

    OVERVIEW = "overview", "All teams", "o", "Overview"
    NEXT = "next", "All teams", "n", "Next that needs you"
    DISMISS = "dismiss", "All teams", "N", "Dismiss that entry"

    FOCUS_LEFT = "focus_left", "Move", "left", "Focus to the left"
    FOCUS_RIGHT = "focus_right", "Move", "right", "Focus to the right"
    FOCUS_UP = "focus_up", "Move", "up", "Focus above"
    FOCUS_DOWN = "focus_down", "Move", "down", "Focus below"
    BORDER_LEFT = "border_left", "Move", "H", "Move the border left"
    BORDER_RIGHT = "border_right", "Move", "L", "Move the border right"
    BORDER_UP = "border_up", "Move", "K", "Move the border up"
    BORDER_DOWN = "border_down", "Move", "J", "Move the border down"
    SIDEBAR_WIDER = "sidebar_wider", "Move", "<", "Widen the sidebar"
    SIDEBAR_NARROWER = "sidebar_narrower", "Move", ">", "Narrow the sidebar"


ACTIONS = {action: action.info for action in Action}
ACTION_GROUPS = {group: list(actions) for group, actions in groupby(Action, attrgetter("group"))}
DEFAULT_KEYS = {action.value: action.info.default_key for action in Action}


def read_key(table: Table, setting: str) -> str:
    from panepal.terminal import key_name  # Slow to import, and few configs name a key.

    written = table.require(setting, str)
    key = key_name(written)
    if key is None:
        raise table.error(setting, f'cannot be {written!r}. Name a key, such as "ctrl+b" or "f2".')
    return key


def read_prefix(table: Table) -> str:
    key = read_key(table, "prefix")
    if len(key) == 1 or key in ("space", "enter", "tab", "escape", "backspace"):
        raise table.error(
            "prefix", f'cannot be {key!r}, which you need for typing. Use a key such as "ctrl+b".'
        )
    return key


def read_keys(layers: Sequence[Table]) -> Mapping[str, str]:
    """Map each action to its key. An action whose default key was rebound has none."""
    chosen: dict[str, str] = {}
    for layer in reversed(layers):
        table = layer.table("keys").allow_only(*DEFAULT_KEYS)
        own: dict[str, str] = {}
        for action in (action for action in DEFAULT_KEYS if action in table):
            key = read_key(table, action)
            if key in PANE_KEYS or key in own.values():
                raise table.error(
                    action, f"cannot be {key!r}, which is already bound. Choose another key."
                )
            own[action] = key
        chosen = _without_keys_of(own, chosen) | own
    return _without_keys_of(chosen, DEFAULT_KEYS) | chosen


def _without_keys_of(stronger: Mapping[str, str], weaker: Mapping[str, str]) -> dict[str, str]:
    return {action: key for action, key in weaker.items() if key not in stronger.values()}
