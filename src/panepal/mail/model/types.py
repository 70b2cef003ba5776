"""The values that mail operations take and return. All of them can be sent as JSON."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, TypeVar, dataclass_transform

from panepal.errors import PanepalError
from panepal.mail.model.message import Message
from panepal.text import counted

T = TypeVar("T")


def _equals(one: object, other: object) -> bool:
    return vars(one) == vars(other) if type(one) is type(other) else NotImplemented


def _hash(one: object) -> int:
    return hash(tuple(vars(one).values()))


def _describe(one: object) -> str:
    fields = ", ".join(f"{name}={value!r}" for name, value in vars(one).items())
    return f"{type(one).__qualname__}({fields})"


@dataclass_transform(frozen_default=True)
def frozen(cls: type[T]) -> type[T]:
    """A frozen dataclass that is quick to define.

    `dataclass` compiles every method for every class, which would take a fifth of a mail command's
    time. These classes share three methods instead.
    """
    for name, method in (("__eq__", _equals), ("__hash__", _hash), ("__repr__", _describe)):
        setattr(cls, name, method)
    cls.__doc__ = cls.__doc__ or cls.__name__
    return dataclass(frozen=True, eq=False, repr=False)(cls)


MessageState = Literal["queued", "read", "answered", "withheld", "sealed", "expired", "cancelled"]
RequestStatus = Literal["open", "progress", "blocked", "answered", "expired", "cancelled"]


@frozen
class Upload:
    name: str
    content: bytes


@frozen
class SendOptions:
    to: str | None = None
    in_reply_to: str | None = None
    reply_to_sender: bool = False
    """With no `to`, address the other party of `in_reply_to`."""
    request: bool = False
    status: str | None = None
    """A reply with a status leaves the request open."""
    wake: bool = True
    subject: str | None = None
    labels: Sequence[str] = ()
    thread: str | None = None
    source: str | None = None
    ttl: float | None = None
    """In seconds."""
    key: str | None = None
    attachments: Sequence[Upload] = ()
    force: bool = False
    """Send even if the recipient is not known yet."""
    sent_at: datetime | None = None
    despite_follow_ups: bool = False
    """Answer even if a follow-up is unread, for an interface that shows those anyway."""


@frozen
class MailFilter:
    query: str | None = None
    agent: str | None = None
    """The sender or the recipient."""
    sender: str | None = None
    not_from: str | None = None
    thread: str | None = None
    """A thread's name, or the id of any message in it."""
    label: str | None = None
    subject: str | None = None
    source: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    expires_within: float | None = None
    requests_only: bool = False
    task: str | None = None
    """A task's id: its thread, and what `task_agents` have sent or got since its first request."""
    task_agents: tuple[str, ...] = ()


ALL_MAIL = MailFilter()


@frozen
class ProfileChanges:
    """None leaves a field as it is, and an empty text or list clears it."""

    harness: str | None = None
    model: str | None = None
    offers: Sequence[str] | None = None
    needs: Sequence[str] | None = None
    charter: str | None = None
    public: bool | None = None


@frozen
class Pause:
    reason: str
    by_guard: bool


@frozen
class Sent:
    message: Message
    addressees: tuple[str, ...]
    notified: tuple[str, ...]  # The recipients that are running now.
    duplicate: bool
    pause: Pause | None


@frozen
class Batch:
    messages: tuple[Message, ...]
    has_more: bool
    pause: Pause | None


@frozen
class Entry:
    seq: int
    message: Message
    states: Mapping[str, MessageState]
    request: RequestStatus | None
    is_cut: bool = False


@frozen
class Waiting:
    id: str
    sender: str  # Always a checked address, so it is safe in a typed notice.
    reminded: bool = False
    urgent: bool = False  # It should reach the agent in mid-turn.
    first_line: str | None = None  # Only for the user's newest message. It is not cleaned.
    is_task: bool = False  # Only known for a request that is owed an answer.


@frozen
class OpenRequest:
    message: Message
    holder: str | None  # None until someone claims a request to `any`.
    status: RequestStatus


@frozen
class RequestState:
    status: RequestStatus
    holder: str | None
    is_read: bool
    answer: str | None = None


@frozen
class Reservation:
    holder: str
    pattern: str
    until: datetime
    rivals: tuple[str, ...] = ()
    """Those who race with its holder, and so change the same files on purpose."""

    def to_json(self) -> dict[str, object]:
        return {"holder": self.holder, "pattern": self.pattern, "until": self.until.isoformat()}


@frozen
class Overview:
    latest: int
    pause: Pause | None
    unread: Mapping[str, int]
    to_wake: Mapping[str, tuple[Waiting, ...]]
    owed: Mapping[str, tuple[Waiting, ...]]
    for_human: tuple[Message, ...]
    requests: tuple[OpenRequest, ...]
    seal_waits_for: tuple[str, ...] = ()
    reservations: tuple[Reservation, ...] = ()

    def to_remind(self, name: str) -> tuple[Waiting, ...]:
        """The answers that the agent owes, unless it is waiting for an answer itself.

        If the agent that it asked asks back, it must answer, or both would wait forever.
        """
        own = [request for request in self.requests if request.message.sender == name]
        return tuple(
            owed
            for owed in self.owed.get(name, ())
            if all(each.holder == owed.sender and each.message.id < owed.id for each in own)
        )


@frozen
class FinishedTurn:
    since: datetime
    """When the work began. After a failure, that is the start of an earlier turn."""
    answer: str | None
    reminded_of: Sequence[str] = ()
    is_waiting: bool = False
    """Whether the agent has an open request of its own."""
    play_label: str | None = None
    """The label of the current step's messages, while a play is under way."""
    was_prompted_again: bool = False
    has_failed: bool = False
    asks_a_question: bool = False


@frozen
class MailboxStatus:
    unread: int
    peer: str | None
    last_peer_activity: datetime | None
    participants: tuple[str, ...]
    members: tuple[str, ...]
    pause: Pause | None
    hides_mail: bool  # A pause or a seal is on.
    requests: tuple[OpenRequest, ...]  # Those that it sent or holds.


@frozen
class Agent:
    channel: str
    """In another workspace, it is `workspace:channel`."""
    name: str
    present: bool
    last_activity: datetime | None
    harness: str | None = None
    model: str | None = None
    offers: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()
    charter: str | None = None
    public: bool = False
    """Whether connected workspaces see this profile, and may write to the agent."""

    @property
    def address(self) -> str:
        return f"{self.channel}/{self.name}"

    def to_json(self) -> dict[str, object]:
        when = self.last_activity and self.last_activity.isoformat()
        return {"address": self.address, **vars(self), "last_activity": when}


@frozen
class ChannelSummary:
    name: str
    last_activity: datetime | None

    def to_json(self) -> dict[str, object]:
        when = self.last_activity and self.last_activity.isoformat()
        return {"name": self.name, "last_activity": when}


@frozen
class Traffic:
    sender: str
    recipient: str
    count: int


class Conflict(PanepalError):
    """The request conflicts with something that has already happened."""


class UnreadFollowUp(Conflict):
    """An answer was refused. The caller shows `follow_ups`, then marks them read."""

    def __init__(self, text: str, follow_ups: tuple[Message, ...]) -> None:
        super().__init__(text)
        self.follow_ups = follow_ups


@frozen
class TeamEvent:
    type: str
    fields: Mapping[str, str | None]


_MOST_QUOTES_NAMED = 10


@frozen
class Traces:
    """What a message says, and the channels on which it may have been quoted."""

    id: str
    texts: list[str]
    channels: list[str]


@frozen
class Deleted:
    id: str
    kept_attachments: tuple[str, ...] = ()
    """The names of those that another message has too."""
    other_workspace: str | None = None
    """The workspace that still has a copy of its own."""
    quoted_in: tuple[str, ...] = ()
    """The other messages that have some of its text, each as `channel/short id`."""
    kept_elsewhere: tuple[str, ...] = ()
    """A sentence for each other place that may still have its text."""

    @property
    def remains(self) -> list[str]:
        """One sentence for each thing that could not be removed."""
        sentences = [
            f"The attachment {name} was kept, because another message has the same file."
            for name in self.kept_attachments
        ]
        if self.other_workspace:
            sentences.append(
                f"The workspace {self.other_workspace!r} has its own copy. Ask them to delete it."
            )
        for place in self.quoted_in[:_MOST_QUOTES_NAMED]:
            channel, _, id = place.partition("/")
            sentences.append(
                f"Message {id} on {channel!r} quotes it. Delete that too if the quote is secret."
            )
        if more := len(self.quoted_in[_MOST_QUOTES_NAMED:]):
            sentences.append(
                f"Also quoted in {counted(more, 'more message')}. Find them with 'panepal search'."
            )
        return [*sentences, *self.kept_elsewhere]
