"""What can follow the prefix key, and how the config remaps it."""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple, Self

from panepal.tomlfile import Table

DEFAULT_PREFIX = "ctrl+]"
PANE_KEYS = tuple("123456789")


class ActionInfo(NamedTuple):
    default_key: str
    label: str


class Action(StrEnum):
    """Each has its name in the config, its default key and its label."""

    info: ActionInfo

    def __new__(cls, name: str, *details: str) -> Self:
        action = str.__new__(cls, name)
        action._value_ = name
        action.info = ActionInfo(*details)
        return action

    ASSIGN = "assign", "T", "Assign a task"
    CHANGES = "changes", "g", "Review and merge"
    TASKS = "tasks", "G", "List the tasks"
    HAND_OVER = "hand_over", "h", "Hand the task over"

    WRITE = "write", "m", "Write a message"
    PAUSE = "pause", "space", "Pause or unpause"
    CONVERSATION = "conversation", "c", "Browse messages"
    READ = "read", "v", "Read at full width"
    AGENTS = "agents", "@", "Find an agent"
    QUOTE = "quote", '"', "Quote the selection"
    DELIVER = "deliver", "w", "Deliver mail anyway"
    CANCEL = "cancel", "X", "Cancel a request"

    ZOOM = "zoom", "z", "Zoom"
    LAYOUT = "layout", "l", "Next layout"
    SIDEBAR = "sidebar", "s", "Show or hide sidebar"
    SCROLL = "scroll", "[", "Scroll and copy"
    SEARCH = "search", "/", "Search"
    THEME = "theme", "t", "Choose a theme"
    INTERRUPT = "interrupt", "i", "Interrupt this agent"
    CONTINUE = "continue", "C", "Continue cut-off work"
    SHELL = "shell", "!", "Open a shell"
    PIN = "pin", "P", "Pin or unpin a pane"
    RENAME = "rename", ",", "Rename this pane"

    ADD = "add", "a", "Add an agent"
    REMOVE = "remove", "x", "Remove this agent"
    RESTART = "restart", "r", "Restart this agent"
    INTERRUPT_ALL = "interrupt_all", "I", "Interrupt everyone"
    RECAP = "recap", "R", "Recap"
    PALETTE = "palette", "p", "All commands"
    HELP = "help", "?", "All keys"
    DETACH = "detach", "d", "Detach"
    STOP = "stop", "q", "Stop the team"

    OVERVIEW = "overview", "o", "All projects"
    NEXT = "next", "n", "Next that needs you"
    DISMISS = "dismiss", "N", "Dismiss that entry"

    FOCUS_LEFT = "focus_left", "left", "Focus to the left"
    FOCUS_RIGHT = "focus_right", "right", "Focus to the right"
    FOCUS_UP = "focus_up", "up", "Focus above"
    FOCUS_DOWN = "focus_down", "down", "Focus below"
    BORDER_LEFT = "border_left", "H", "Move the border left"
    BORDER_RIGHT = "border_right", "L", "Move the border right"
    BORDER_UP = "border_up", "K", "Move the border up"
    BORDER_DOWN = "border_down", "J", "Move the border down"
    SIDEBAR_WIDER = "sidebar_wider", "<", "Widen the sidebar"
    SIDEBAR_NARROWER = "sidebar_narrower", ">", "Narrow the sidebar"


ACTIONS = {action: action.info for action in Action}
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
