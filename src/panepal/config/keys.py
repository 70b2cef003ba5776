"""What can follow the prefix key, and how the config remaps it."""

from collections.abc import Mapping, Sequence
from enum import StrEnum, auto
from typing import NamedTuple

from panepal.tomlfile import Table

DEFAULT_PREFIX = "ctrl+]"
PANE_KEYS = tuple("123456789")


class Action(StrEnum):
    """Each value is the action's name in the config."""

    WRITE = auto()
    PAUSE = auto()
    NEXT = auto()
    CONVERSATION = auto()
    AGENTS = auto()
    QUOTE = auto()
    DELIVER = auto()
    CANCEL = auto()
    INTERRUPT = auto()
    INTERRUPT_ALL = auto()
    CONTINUE = auto()
    ZOOM = auto()
    LAYOUT = auto()
    SIDEBAR = auto()
    SCROLL = auto()
    SEARCH = auto()
    THEME = auto()
    ADD = auto()
    REMOVE = auto()
    RESTART = auto()
    ASSIGN = auto()
    CHANGES = auto()
    TASKS = auto()
    OVERVIEW = auto()
    RECAP = auto()
    DISMISS = auto()
    READ = auto()
    SHELL = auto()
    PALETTE = auto()
    HELP = auto()
    DETACH = auto()
    STOP = auto()
    FOCUS_LEFT = auto()
    FOCUS_RIGHT = auto()
    FOCUS_UP = auto()
    FOCUS_DOWN = auto()
    BORDER_LEFT = auto()
    BORDER_RIGHT = auto()
    BORDER_UP = auto()
    BORDER_DOWN = auto()
    SIDEBAR_WIDER = auto()
    SIDEBAR_NARROWER = auto()


class ActionInfo(NamedTuple):
    default_key: str
    label: str


ACTION_GROUPS = {
    "Talk": {
        Action.WRITE: ActionInfo("m", "Write a message"),
        Action.PAUSE: ActionInfo("space", "Pause or unpause"),
        Action.CONVERSATION: ActionInfo("c", "Browse messages"),
        Action.READ: ActionInfo("v", "Read at full width"),
        Action.AGENTS: ActionInfo("@", "Find an agent"),
        Action.QUOTE: ActionInfo('"', "Quote the selection"),
        Action.DELIVER: ActionInfo("w", "Deliver mail anyway"),
        Action.CANCEL: ActionInfo("X", "Cancel a request"),
    },
    "Panes": {
        Action.ZOOM: ActionInfo("z", "Zoom"),
        Action.LAYOUT: ActionInfo("l", "Next layout"),
        Action.SIDEBAR: ActionInfo("s", "Show or hide sidebar"),
        Action.SCROLL: ActionInfo("[", "Scroll and copy"),
        Action.SEARCH: ActionInfo("/", "Search"),
        Action.THEME: ActionInfo("t", "Choose a theme"),
        Action.INTERRUPT: ActionInfo("i", "Interrupt this agent"),
        Action.CONTINUE: ActionInfo("C", "Continue cut-off work"),
        Action.SHELL: ActionInfo("!", "Quick shell"),
    },
    "Team": {
        Action.ADD: ActionInfo("a", "Add an agent"),
        Action.REMOVE: ActionInfo("x", "Remove this agent"),
        Action.RESTART: ActionInfo("r", "Restart this agent"),
        Action.INTERRUPT_ALL: ActionInfo("I", "Interrupt everyone"),
        Action.RECAP: ActionInfo("R", "Recap"),
        Action.PALETTE: ActionInfo("p", "Command palette"),
        Action.HELP: ActionInfo("?", "Help"),
        Action.DETACH: ActionInfo("d", "Detach"),
        Action.STOP: ActionInfo("q", "Stop the team"),
    },
    "Tasks": {
        Action.ASSIGN: ActionInfo("T", "Assign a task"),
        Action.CHANGES: ActionInfo("g", "This agent's changes"),
        Action.TASKS: ActionInfo("G", "List the tasks"),
    },
    "All teams": {
        Action.OVERVIEW: ActionInfo("o", "Overview"),
        Action.NEXT: ActionInfo("n", "Next that needs you"),
        Action.DISMISS: ActionInfo("N", "Dismiss that entry"),
    },
    "Move": {
        Action.FOCUS_LEFT: ActionInfo("left", "Focus to the left"),
        Action.FOCUS_RIGHT: ActionInfo("right", "Focus to the right"),
        Action.FOCUS_UP: ActionInfo("up", "Focus above"),
        Action.FOCUS_DOWN: ActionInfo("down", "Focus below"),
        Action.BORDER_LEFT: ActionInfo("H", "Move the border left"),
        Action.BORDER_RIGHT: ActionInfo("L", "Move the border right"),
        Action.BORDER_UP: ActionInfo("K", "Move the border up"),
        Action.BORDER_DOWN: ActionInfo("J", "Move the border down"),
        Action.SIDEBAR_WIDER: ActionInfo("<", "Widen the sidebar"),
        Action.SIDEBAR_NARROWER: ActionInfo(">", "Narrow the sidebar"),
    },
}
ACTIONS = {action: info for group in ACTION_GROUPS.values() for action, info in group.items()}
DEFAULT_KEYS = {action.value: ACTIONS[action].default_key for action in Action}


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
