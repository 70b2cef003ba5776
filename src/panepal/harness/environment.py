"""The environment of a pane's program."""

import json
from collections.abc import Collection, Mapping

from panepal.errors import BadInput
from panepal.harness.file import builtin_values
from panepal.harness.placeholders import to_json

# These describe the terminal or the bridge that panepal itself was started in.
_OUTER_NAMES = frozenset(
    {"TMUX", "TMUX_PANE", "STY", "WINDOW", "TERMCAP", "COLUMNS", "LINES", "COLORFGBG"}
    | {"TERM_PROGRAM", "TERM_PROGRAM_VERSION", "TERM_SESSION_ID", "TERMINAL_EMULATOR"}
    | {"LC_TERMINAL", "LC_TERMINAL_VERSION", "VTE_VERSION", "WT_SESSION", "WT_PROFILE_ID"}
    | {"LETTERBOX_CHANNEL", "LETTERBOX_SENDER", "LETTERBOX_INSTANCE_ID"}
)
_OUTER_PREFIXES = ("ZELLIJ", "KITTY_", "ITERM_", "WEZTERM_", "GHOSTTY_", "ALACRITTY_", "KONSOLE_")


def pane_environment(outer: Mapping[str, str], own_variables: Collection[str]) -> dict[str, str]:
    """With one of a harness's own variables, the pane would pass for its child or its job."""
    dropped = _OUTER_NAMES.union(own_variables, builtin_values("child_variables"))
    kept = {
        name: value
        for name, value in outer.items()
        if name not in dropped and not name.startswith(_OUTER_PREFIXES)
    }
    return kept | {"TERM": "xterm-256color", "COLORTERM": "truecolor"}


def variable_value(name: str, ours: object, users: str | None) -> str:
    """A table or list is JSON, added to the JSON that the user has in that variable."""
    if isinstance(ours, str):
        return ours
    if not users or not isinstance(ours, dict | list):
        return to_json(ours)
    try:
        return to_json(_merged(json.loads(users), ours))
    except (ValueError, RecursionError) as error:
        raise BadInput(
            f"${name} is not plain JSON, so panepal cannot add its server to it: {error}. "
            "Correct it or unset it."
        ) from error


def _merged(users: object, ours: object) -> object:
    if isinstance(users, dict) and isinstance(ours, dict):
        return users | {key: _merged(users.get(key), value) for key, value in ours.items()}
    if isinstance(users, list) and isinstance(ours, list):
        return [*users, *ours]
    return ours
