"""What the methods of a channel take and return: plain values that can cross a wire."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, TypedDict

from panepal.errors import PanepalError
from panepal.mail.message import Message

MessageState = Literal["queued", "read", "answered", "withheld", "sealed", "expired", "cancelled"]
RequestStatus = Literal["open", "progress", "blocked", "answered", "expired", "cancelled"]


@dataclass(frozen=True)
class Upload:
    name: str
    content: bytes


class SendOptions(TypedDict, total=False):
    to: str | None
    in_reply_to: str | None
    reply_to_sender: bool  # With no `to`, address the other party of `in_reply_to`.
    request: bool
    status: str | None  # A reply with a status leaves the request open.
    wake: bool
    subject: str | None
    labels: Sequence[str]
    thread: str | None
    source: str | None
    ttl: float | None  # Seconds.
    key: str | None
    attachments: Sequence[Upload]
    force: bool  # An addressee that is not known yet is meant.
    sent_at: datetime | None


class MailFilter(TypedDict, total=False):
    query: str | None
    agent: str | None  # Sender or addressee.
    sender: str | None
    not_from: str | None
    thread: str | None  # A thread's name, or the id of any message in it.
    label: str | None
    subject: str | None
    source: str | None
    since: datetime | None
    until: datetime | None
    expires_within: float | None
    requests_only: bool


class ProfileChanges(TypedDict, total=False):
    harness: str | None
    model: str | None
    offers: Sequence[str] | None
    needs: Sequence[str] | None
    charter: str | None


@dataclass(frozen=True)
class Pause:
    reason: str
    by_guard: bool


@dataclass(frozen=True)
class Sent:
    message: Message
    addressees: tuple[str, ...]
    notified: tuple[str, ...]  # The addressees that are running now.
    duplicate: bool
    pause: Pause | None


@dataclass(frozen=True)
class Batch:
    messages: tuple[Message, ...]
    has_more: bool
    pause: Pause | None


@dataclass(frozen=True)
class Entry:
    seq: int
    message: Message
    states: Mapping[str, MessageState]
    request: RequestStatus | None
    is_cut: bool = False


@dataclass(frozen=True)
class Waiting:
    id: str
    sender: str  # Always a checked address, so it is safe in a typed notice.
    reminded: bool = False


@dataclass(frozen=True)
class OpenRequest:
    message: Message
    holder: str | None  # None until someone claims a request to `any`.
    status: RequestStatus


@dataclass(frozen=True)
class Overview:
    latest: int
    pause: Pause | None
    unread: Mapping[str, int]
    to_wake: Mapping[str, tuple[Waiting, ...]]
    owed: Mapping[str, tuple[Waiting, ...]]
    for_human: tuple[Message, ...]
    requests: tuple[OpenRequest, ...]
    seal_waits_for: tuple[str, ...] = ()


@dataclass(frozen=True)
class Standing:
    """How things stand for one name on a channel."""

    unread: int
    peer: str | None
    last_peer_activity: datetime | None
    participants: tuple[str, ...]
    members: tuple[str, ...]
    pause: Pause | None
    hides_mail: bool  # A pause or a seal is on.
    requests: tuple[OpenRequest, ...]  # Those that it sent or holds.


@dataclass(frozen=True)
class Agent:
    channel: str
    name: str
    present: bool
    last_activity: datetime | None
    harness: str | None = None
    model: str | None = None
    offers: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()
    charter: str | None = None

    @property
    def address(self) -> str:
        return f"{self.channel}/{self.name}"

    def to_json(self) -> dict[str, object]:
        when = self.last_activity and self.last_activity.isoformat()
        return {"address": self.address, **vars(self), "last_activity": when}


@dataclass(frozen=True)
class ChannelSummary:
    name: str
    last_activity: datetime | None

    def to_json(self) -> dict[str, object]:
        when = self.last_activity and self.last_activity.isoformat()
        return {"name": self.name, "last_activity": when}


@dataclass(frozen=True)
class Traffic:
    sender: str
    recipient: str
    count: int


class Conflict(PanepalError):
    """What was asked clashes with something that has already happened."""


class UnreadFollowUp(Conflict):
    """An answer was refused. The caller shows `follow_ups`, then marks them read."""

    def __init__(self, text: str, follow_ups: tuple[Message, ...]) -> None:
        super().__init__(text)
        self.follow_ups = follow_ups
