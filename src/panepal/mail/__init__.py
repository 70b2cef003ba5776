"""The store and the mail API. docs/store.md specifies the files."""

import importlib
from typing import TYPE_CHECKING

from panepal.mail.briefing import briefing

if TYPE_CHECKING:
    from panepal.mail.channel import Channel
    from panepal.mail.local import LocalChannel
    from panepal.mail.message import Attachment, Message
    from panepal.mail.values import (
        Agent,
        Batch,
        ChannelSummary,
        Conflict,
        Entry,
        MailFilter,
        MessageState,
        OpenRequest,
        Overview,
        Pause,
        ProfileChanges,
        RequestStatus,
        SendOptions,
        Sent,
        Standing,
        Traffic,
        UnreadFollowUp,
        Upload,
        Waiting,
    )

__all__ = [
    "Agent",
    "Attachment",
    "Batch",
    "Channel",
    "ChannelSummary",
    "Conflict",
    "Entry",
    "LocalChannel",
    "MailFilter",
    "Message",
    "MessageState",
    "OpenRequest",
    "Overview",
    "Pause",
    "ProfileChanges",
    "RequestStatus",
    "SendOptions",
    "Sent",
    "Standing",
    "Traffic",
    "UnreadFollowUp",
    "Upload",
    "Waiting",
    "briefing",
]

_MODULES = {
    "Channel": "channel",
    "LocalChannel": "local",
    "Attachment": "message",
    "Message": "message",
}

if not TYPE_CHECKING:

    def __getattr__(name):
        """Import on first use: `attach` and its like need only the name of the channel."""
        if name not in __all__:
            raise AttributeError(f"module 'panepal.mail' has no attribute {name!r}")
        return getattr(
            importlib.import_module(f"panepal.mail.{_MODULES.get(name, 'values')}"), name
        )
