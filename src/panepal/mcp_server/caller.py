"""Who is calling a tool. That comes from the launch or the token, never from an argument."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from panepal.mail import Channel, ChannelSummary


@dataclass(frozen=True)
class Caller:
    """The channel decides which other channels are in reach, and whether the caller is remote.

    With no `project`, the caller can name no path and attaches content. With no `home`, it is
    told no path.
    """

    name: str
    channel: Channel
    project: Path | None = None
    home: Path | None = None


@dataclass(frozen=True)
class Dormant:
    """A server that was started with no channel."""

    channels: Callable[[], list[ChannelSummary]]


class Handover:
    """Settles the mail that a call has taken. A transport that can tell more overrides this."""

    def offer(self, request_id: str | int | None, caller: Caller, ids: Sequence[str]) -> None:
        """The call's result is about to hold these messages. Runs in a worker thread."""
        caller.channel.mark_read(caller.name, ids)
