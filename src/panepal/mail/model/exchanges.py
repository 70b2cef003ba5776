"""A request with all that has come of it, as its sender sees it."""

from dataclasses import dataclass
from datetime import datetime

from panepal.mail.model.message import Message
from panepal.mail.model.types import RequestStatus


@dataclass(frozen=True)
class Exchange:
    id: str
    thread: str
    status: RequestStatus
    holder: str
    is_read: bool
    updated: datetime
    messages: tuple[Message, ...] = ()
    """The request, its follow-ups and the replies to its sender, oldest first. A list has none."""
    answer: Message | None = None
    failure: Message | None = None
    """panepal's reply that says why no answer will come."""
