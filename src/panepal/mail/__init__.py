"""The store and the mail API. docs/store.md specifies the files."""

from panepal.mail.briefing import briefing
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
