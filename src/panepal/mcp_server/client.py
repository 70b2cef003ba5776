"""Who is calling a tool. That comes from the launch or the token, never from an argument."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from panepal.mail.model.types import ChannelSummary
from panepal.mail.operations.connection import Connection

Result = dict[str, Any]
ExpectReceipt = Callable[[str | int | None, Connection, Sequence[str]], None]
"""Tells the transport, from a worker thread, which messages a request's result will hold."""


@dataclass(frozen=True)
class ToolClient:
    """With no `project`, it cannot attach by path. With no `home`, it is told no paths."""

    mail: Connection
    project: Path | None = None
    home: Path | None = None


@dataclass(frozen=True)
class Dormant:
    """A server that was started with no channel."""

    channels: Callable[[], list[ChannelSummary]]
