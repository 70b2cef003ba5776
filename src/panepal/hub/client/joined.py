"""What changes for every command once this machine has joined a hub."""

import os
from collections.abc import Callable, Collection
from pathlib import Path
from typing import TYPE_CHECKING

from panepal.calls.callers import Caller, Role
from panepal.hub.client import memberships
from panepal.mail.model.units import parse_duration
from panepal.mail.service.projects import configured_channel, main_project, project_channel

if TYPE_CHECKING:
    from panepal.mail.operations.connection import Connection

_COMMAND_RETRY_SECONDS = "30"
_HOST_RETRY_SECONDS = 2


def joined_name(
    home: Path, channel: str, harness: str | None = None, taken: Collection[str] = ()
) -> str | None:
    """The name for an agent that was given none: its harness's if joined so, else the newest."""
    free = [each.name for each in memberships.load(home, channel) if each.name not in taken]
    return harness if harness in free else next(iter(free), None)


def default_channel(home: Path, folder: Path) -> str | None:
    """The hub's channel, unless the project has a conversation of its own here or names one."""
    joined = memberships.load(home)
    project = main_project(folder)
    if not joined or configured_channel(folder):
        return None
    for membership in joined:
        if membership.project == str(project):
            return membership.channel
    own = project_channel(home, folder, claim=False)
    is_known = (home / "channels" / own).is_dir() or any(each.channel == own for each in joined)
    return None if is_known else joined[0].channel


def caller_name(home: Path, channel: str, given: str | None) -> str | None:
    """None if the channel is not on a hub."""
    return memberships.find(home, channel, given).name if joined_name(home, channel) else None


def connect(
    home: Path, channel: str, caller: Caller, say: Callable[[str], None]
) -> "Connection | None":
    """None if the channel is not on a hub."""
    if joined_name(home, channel) is None:
        return None
    from panepal.hub.client.agent import RetryPolicy
    from panepal.hub.client.connection import RemoteConnection

    if caller.role is Role.HOST:  # It shows a dropped link in the window instead of waiting.
        retry = RetryPolicy(_HOST_RETRY_SECONDS, say, waits_it_out=False)
    else:
        seconds = parse_duration(os.environ.get("PANEPAL_HUB_PATIENCE") or _COMMAND_RETRY_SECONDS)
        retry = RetryPolicy(seconds, say, waits_it_out=True)
    return RemoteConnection(home, channel, caller, retry)
