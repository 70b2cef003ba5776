"""The home, channel and name that apply when none is given.

letterbox's variables and config count where ours are absent.
"""

import os
from pathlib import Path

from panepal import project_homes
from panepal.errors import BadInput
from panepal.names import HUMAN, check_agent_name, check_channel_name
from panepal.pane_mark import PANE_MARK, owner_of


def home_or_default(given: str | os.PathLike[str] | None) -> Path:
    if home := given or _variable("PANEPAL_HOME", "LETTERBOX_HOME"):
        return _absolute(home)
    named = os.environ.get("LETTERBOX_CONFIG")
    state_dir = _state_dir(named or "letterbox.toml")
    if state_dir and named:
        return state_dir
    own = _state_dir("~/.letterbox/config.toml")
    if state_dir and state_dir not in (own, _absolute("~/.panepal"), _absolute("~/.letterbox")):
        project_homes.mark(state_dir)
    return state_dir or own or _absolute("~/.panepal")


def named_channel(given: str | None) -> str | None:
    channel = given or _variable("PANEPAL_CHANNEL", "LETTERBOX_CHANNEL")
    return check_channel_name(channel) if channel else None


def pane_name() -> str | None:
    """The name of the pane that this process runs in, also if PANEPAL_NAME has been unset."""
    owner = owner_of(os.environ.get(PANE_MARK, ""))
    return os.environ.get("PANEPAL_NAME", "").lower() or (owner and owner.name)


def named_agent(given: str | None) -> str | None:
    own = pane_name()
    name = given or own or os.environ.get("LETTERBOX_SENDER")
    if not name:
        return None
    name = HUMAN if name.lower() == HUMAN else check_agent_name(name)
    if own and name != own:
        raise BadInput(f"This pane belongs to {own!r} and cannot act as {name!r}. Remove --as.")
    return name


def _variable(ours: str, letterboxs: str) -> str | None:
    return os.environ.get(ours) or os.environ.get(letterboxs)


def _absolute(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.abspath(os.path.expanduser(path)))


def _state_dir(config: str) -> Path | None:
    if not os.path.isfile(path := os.path.expanduser(config)):
        return None
    from panepal.tomlfile import read_toml  # Most commands never need a TOML parser.

    table = read_toml(Path(path)).table("letterbox").allow_only("state_dir")
    state_dir = table.optional("state_dir", str)
    if state_dir and "\0" in state_dir:
        raise table.error("state_dir", "contains a NUL character. Remove it.")
    return _absolute(state_dir) if state_dir else None
