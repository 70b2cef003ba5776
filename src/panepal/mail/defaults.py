"""The home, channel and name that apply when none is given.

letterbox's variables and config count where ours are absent.
"""

import os
from pathlib import Path

from panepal.errors import BadInput
from panepal.names import HUMAN, check_agent_name, check_channel_name


def home_or_default(given: str | os.PathLike[str] | None) -> Path:
    home = given or _variable("PANEPAL_HOME", "LETTERBOX_HOME") or _state_dir() or "~/.panepal"
    return Path(os.path.abspath(os.path.expanduser(home)))


def named_channel(given: str | None) -> str | None:
    channel = given or _variable("PANEPAL_CHANNEL", "LETTERBOX_CHANNEL")
    return check_channel_name(channel) if channel else None


def named_agent(given: str | None) -> str | None:
    own = os.environ.get("PANEPAL_NAME", "").lower()
    name = given or _variable("PANEPAL_NAME", "LETTERBOX_SENDER")
    if not name:
        return None
    name = HUMAN if name.lower() == HUMAN else check_agent_name(name)
    if own and name != own:
        raise BadInput(f"This pane belongs to {own!r} and cannot act as {name!r}. Drop --as.")
    return name


def _variable(ours: str, letterboxs: str) -> str | None:
    return os.environ.get(ours) or os.environ.get(letterboxs)


def _state_dir() -> str | None:
    named = os.environ.get("LETTERBOX_CONFIG")
    for path in map(os.path.expanduser, (named or "letterbox.toml", "~/.letterbox/config.toml")):
        if os.path.isfile(path):
            from panepal.tomlfile import read_toml  # Most commands never need a TOML parser.

            table = read_toml(Path(path)).table("letterbox").allow_only("state_dir")
            if state_dir := table.optional("state_dir", str):
                return state_dir
    return None
