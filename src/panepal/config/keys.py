"""What can follow the prefix key, and how the config remaps it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from panepal.tomlfile import Table

DEFAULT_PREFIX = "ctrl+]"
PANE_KEYS = tuple("123456789")


class Action(NamedTuple):
    key: str
    label: str


ACTION_GROUPS = {
    "Talk": {
        "write": Action("m", "Write a message"),
        "pause": Action("space", "Pause or unpause"),
        "next": Action("n", "Next that needs you"),
        "conversation": Action("c", "Browse messages"),
        "agents": Action("@", "Find an agent"),
        "quote": Action('"', "Quote the selection"),
        "deliver": Action("w", "Deliver mail anyway"),
        "cancel": Action("X", "Cancel a request"),
    },
    "Panes": {
        "zoom": Action("z", "Zoom"),
        "layout": Action("l", "Next layout"),
        "sidebar": Action("s", "Show or hide sidebar"),
        "scroll": Action("[", "Scroll and copy"),
        "search": Action("/", "Search"),
        "theme": Action("t", "Choose a theme"),
    },
    "Team": {
        "add": Action("a", "Add an agent"),
        "remove": Action("x", "Remove this agent"),
        "restart": Action("r", "Restart this agent"),
        "palette": Action("p", "Command palette"),
        "help": Action("?", "Help"),
        "detach": Action("d", "Detach"),
        "stop": Action("q", "Stop the team"),
    },
    "Move": {
        "focus_left": Action("left", "Focus to the left"),
        "focus_right": Action("right", "Focus to the right"),
        "focus_up": Action("up", "Focus above"),
        "focus_down": Action("down", "Focus below"),
        "border_left": Action("H", "Move the border left"),
        "border_right": Action("L", "Move the border right"),
        "border_up": Action("K", "Move the border up"),
        "border_down": Action("J", "Move the border down"),
        "sidebar_wider": Action("<", "Widen the sidebar"),
        "sidebar_narrower": Action(">", "Narrow the sidebar"),
    },
}
ACTIONS = {name: action for group in ACTION_GROUPS.values() for name, action in group.items()}
DEFAULT_KEYS = {name: action.key for name, action in ACTIONS.items()}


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
        raise table.error("prefix", f'cannot be {key!r}: typing needs it. Use, say, "ctrl+b".')
    return key


def read_keys(layers: Sequence[Table]) -> Mapping[str, str]:
    """The key of each action. An action whose default key was given away has none."""
    chosen: dict[str, str] = {}
    for layer in reversed(layers):
        table = layer.table("keys").allow_only(*ACTIONS)
        own: dict[str, str] = {}
        for action in (action for action in ACTIONS if action in table):
            key = read_key(table, action)
            if key in PANE_KEYS or key in own.values():
                raise table.error(action, f"cannot be {key!r}, which is taken. Choose another.")
            own[action] = key
        chosen = _without_keys_of(own, chosen) | own
    return _without_keys_of(chosen, DEFAULT_KEYS) | chosen


def _without_keys_of(stronger: Mapping[str, str], weaker: Mapping[str, str]) -> dict[str, str]:
    return {action: key for action, key in weaker.items() if key not in stronger.values()}
