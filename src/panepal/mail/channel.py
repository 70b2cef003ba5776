"""The one mail API that every face uses. Each method is safe to call from any thread."""

from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Protocol, Unpack

from panepal.mail.message import Message
from panepal.mail.values import (
    Agent,
    Batch,
    ChannelSummary,
    Entry,
    MailFilter,
    Overview,
    ProfileChanges,
    SendOptions,
    Sent,
    Standing,
    Traffic,
)
from panepal.names import HUMAN

if TYPE_CHECKING:
    import asyncio

Progress = Callable[[int, int], None]


class Channel(Protocol):
    """An id may be whole, or a unique prefix of its short form.

    A `viewer` that is an agent is not shown what is sealed, withheld from it, or held by a pause.
    """

    @property
    def name(self) -> str: ...

    def exists(self) -> bool:
        """Nearly every other method makes the channel if it is missing."""

    def check_writable(self) -> None: ...

    def catch_up(self, progress: Progress | None = None, *, member: str | None = None) -> None:
        """Index what is new. `progress` gets the work done and the whole, if there is much.

        `member` joins if the channel can be written to.
        """

    def join(self, name: str, **profile: Unpack[ProfileChanges]) -> None:
        """Join, if not yet a member, and change the fields of the profile that are not None."""

    def leave(self, name: str) -> None:
        """Later mail to everyone is not for this name. Mail to it by name still waits."""

    def members(self) -> tuple[str, ...]:
        """The agents that have joined, in that order."""

    def present(self, name: str) -> AbstractContextManager[None]:
        """Mark the agent as running. A second one with that name is refused."""

    def send(self, sender: str, body: str, **options: Unpack[SendOptions]) -> Sent: ...

    def unread(
        self,
        name: str,
        *,
        limit: int | None = None,
        newest_first: bool = False,
        characters: int | None = None,
        **only: Unpack[MailFilter],
    ) -> Batch:
        """Look at unread mail. This marks and claims nothing."""

    def take(
        self,
        name: str,
        *,
        limit: int | None = None,
        characters: int | None = None,
        id: str | None = None,
        **only: Unpack[MailFilter],
    ) -> Batch:
        """Reserve unread mail, claiming any that is for `any`, so no other reader gets it.

        Call `mark_read` once it has reached its reader, or else `put_back`. With neither, it is
        unread again when this process dies, or after two minutes. Bodies come whole; the batch
        ends early rather than exceed `characters` of JSON with a second message.
        """

    def mark_read(self, name: str, ids: Sequence[str], *, and_earlier: bool = False) -> None:
        """Passes over ids that have gone. Only with `and_earlier` may an id be a short one."""

    def put_back(self, name: str, ids: Sequence[str]) -> None: ...

    def cancel(self, id: str, by: str) -> tuple[str, ...]:
        """Close a request, as its sender or the person. Returns those who were told."""

    def note_reminded(self, name: str, ids: Sequence[str]) -> None:
        """The name has had its one reminder of these requests."""

    def get(self, id: str, *, viewer: str = HUMAN) -> Message: ...

    def attachment(self, id: str, name: str, *, viewer: str = HUMAN) -> bytes: ...

    def page(
        self,
        *,
        before: int | None = None,
        after: int | str | None = None,
        limit: int,
        viewer: str = HUMAN,
        whole: bool = False,
        characters: int | None = None,
        **only: Unpack[MailFilter],
    ) -> list[Entry]:
        """Oldest first: the first after `after` (a seq or an id), else the last before `before`.

        Long bodies are cut unless `whole`. The page ends early once it is over `characters`.
        """

    def entries(self, seqs: Sequence[int]) -> list[Entry]: ...

    def count_after(self, seq: int) -> int: ...

    def overview(self, names: Sequence[str]) -> Overview: ...

    def standing(self, name: str) -> Standing: ...

    def changes(
        self, stop: "asyncio.Event", *, mail_for: str | None = None
    ) -> AsyncGenerator[str | None, None]:
        """Yield once when the watch is live, then after each change, until `stop` is set.

        With `mail_for`, a change may be skipped if it leaves that name without unread mail and
        the pause as it was. What is yielded is None, or why watching has just failed; it is tried
        again by itself.
        """

    def pause(self, reason: str) -> None: ...

    def unpause(self) -> None: ...

    def withhold(self, id: str, name: str) -> None: ...

    def release(self, id: str, name: str) -> None: ...

    def seal(self, names: Sequence[str]) -> None: ...

    def unseal(self) -> None: ...

    def guard(self, limit: int) -> AbstractContextManager[None]:
        """While held, the talk pauses itself when it loops. A limit of 0 guards nothing."""

    def channels(self) -> list[ChannelSummary]: ...

    def agents(self, query: str | None = None) -> list[Agent]:
        """The agents of every channel whose address or profile has each word of the query."""

    def whois(self, address: str) -> Agent: ...

    def traffic(self) -> list[Traffic]:
        """How many messages each sender has sent to each recipient, most first."""
