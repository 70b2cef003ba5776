"""Opens the channel that a command or a program means: in the home, or on a hub it has joined."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from panepal.mail import defaults
from panepal.mail.projects import project_channel
from panepal.names import HUMAN
from panepal.project_homes import trusted_path

if TYPE_CHECKING:
    from panepal.mail import Channel


@dataclass(frozen=True)
class Selection:
    """The channel and the name as they were given. None stands for the default."""

    home: Path
    channel: str | None = None
    name: str | None = None

    def channel_name(self, *, claim: bool = True) -> str:
        """Unless `claim` is false, this takes the project folder's name for this project."""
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

    def open(
        self, say: Callable[[str], None], *, claim: bool = True, for_host: bool = False
    ) -> "Channel":
        """`say` is told when a hub's link drops and when it is back."""
        if self._has_joined:
            from panepal.hub.client.joined import remote_channel

            channel = self.channel_name(claim=False)
            name = None if for_host else defaults.named_agent(self.name)
            if remote := remote_channel(self.home, channel, name, say, for_host=for_host):
                return remote
        from panepal.mail import LocalChannel

        return LocalChannel(self.home, self.channel_name(claim=claim))

    @cached_property
    def _has_joined(self) -> bool:
        """A home that has joined no hub pays for no import."""
        return os.path.exists(trusted_path(self.home, "joined.json"))
