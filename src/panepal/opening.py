"""Opens the channel that a command or a program means: in the home, or on a hub it has joined."""

import os
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from panepal.calls.callers import Caller
from panepal.mail.service import defaults
from panepal.mail.service.projects import project_channel
from panepal.names import HUMAN
from panepal.project_homes import trusted_path

if TYPE_CHECKING:
    from panepal.mail.operations.connection import Connection


class ChannelSelection:
    def __init__(self, home: Path, channel: str | None = None, name: str | None = None) -> None:
        """`channel` and `name` are what the user gave, or None for the default."""
        self.home = home
        self.channel = channel
        self.name = name

    def channel_name(self, *, claim: bool = True) -> str:
        """With `claim`, also reserve the folder's name as this project's channel."""
        named = defaults.named_channel(self.channel)
        if not named and self._has_joined:
            from panepal.hub.client.joined import default_channel

            named = default_channel(self.home, Path.cwd())
        return named or project_channel(self.home, Path.cwd(), claim=claim)

    def caller_name(self) -> str:
        name = defaults.named_agent(self.name)
        if self._has_joined:
            from panepal.hub.client.joined import caller_name

            name = caller_name(self.home, self.channel_name(claim=False), name) or name
        return name or HUMAN

    def connect(
        self, say: Callable[[str], None], *, claim: bool = True, caller: Caller | None = None
    ) -> "Connection":
        """`say` reports when the connection to a hub drops and when it is back."""
        caller = caller or Caller.named(self.caller_name())
        if self._has_joined:
            from panepal.hub.client.joined import connect

            if remote := connect(self.home, self.channel_name(claim=False), caller, say):
                return remote
        # Commands such as `attach` need no store, so they do not pay for this import.
        from panepal.mail.operations.local import LocalConnection

        return LocalConnection(self.home, self.channel_name(claim=claim), caller)

    @cached_property
    def _has_joined(self) -> bool:
        """Checked first, so that a home with no hub does not import the client."""
        return os.path.exists(trusted_path(self.home, "joined.json"))
