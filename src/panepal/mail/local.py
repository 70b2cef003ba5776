"""A channel in a home on this machine."""

import errno
import os
from collections.abc import AsyncGenerator, Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar, Unpack

from panepal.mail import (
    attachments,
    cancelling,
    directory,
    drafts,
    history,
    journal,
    lookup,
    overview,
    presence,
    reading,
    sending,
)
from panepal.mail.channel import Channel, Progress
from panepal.mail.ledger import Ledger
from panepal.mail.message import Message
from panepal.mail.store import Store
from panepal.mail.values import (
    Agent,
    Batch,
    ChannelSummary,
    Conflict,
    Entry,
    MailFilter,
    Overview,
    ProfileChanges,
    SendOptions,
    Sent,
    Standing,
    Traffic,
)
from panepal.names import ALL, HUMAN, PANEPAL, check_agent_name, check_channel_name

if TYPE_CHECKING:
    import asyncio

T = TypeVar("T")


class LocalChannel(Channel):
    """Cheap to make: all those of one channel in a process share their index and their watch.

    `reach` limits the other channels that can be written to, listed or searched through this
    one. `remote` marks what is sent through it as coming from another machine.
    """

    def __init__(
        self, home: Path, name: str, *, reach: Collection[str] | None = None, remote: bool = False
    ) -> None:
        self._name = check_channel_name(name)
        allowed = None if reach is None else frozenset({*reach, self._name})
        self._store = Store(Path(os.path.abspath(home)), allowed)
        self._remote = remote

    @property
    def name(self) -> str:
        return self._name

    def exists(self) -> bool:
        return self._store.has(self._name)

    def check_writable(self) -> None:
        with self._writing() as ledger:
            ledger.layout.draft.touch(0o600)
            ledger.layout.draft.write_bytes(b"?")
            ledger.layout.draft.unlink()
            journal.append(ledger.layout.journal, [], durable=False)
            if not os.access(ledger.layout.messages, os.W_OK):
                raise PermissionError(errno.EACCES, f"{ledger.layout.messages} is read-only")

    def catch_up(self, progress: Progress | None = None, *, member: str | None = None) -> None:
        member = member and _reader(member)
        self._store.read(self._name, lambda _: None, member=member, progress=progress)

    def join(self, name: str, **profile: Unpack[ProfileChanges]) -> None:
        name = _reader(name)
        with self._writing() as ledger:
            directory.join(ledger, name, profile)

    def leave(self, name: str) -> None:
        self._record({"op": "leave", "name": check_agent_name(name)})

    def members(self) -> tuple[str, ...]:
        return self._read(overview.members)

    def present(self, name: str) -> AbstractContextManager[None]:
        return presence.present(self._store, self._name, check_agent_name(name))

    def send(self, sender: str, body: str, **options: Unpack[SendOptions]) -> Sent:
        sender = sender if sender == PANEPAL else _reader(sender)
        draft = drafts.draft(sender, body, options, self._remote)
        return sending.send(self._store, self._name, draft, options)

    def unread(
        self,
        name: str,
        *,
        limit: int | None = None,
        newest_first: bool = False,
        characters: int | None = None,
        **only: Unpack[MailFilter],
    ) -> Batch:
        name = _reader(name)
        return self._read(
            lambda ledger: reading.unread(
                ledger, name, only, limit, newest_first=newest_first, characters=characters
            ),
            name,
        )

    def take(
        self,
        name: str,
        *,
        limit: int | None = None,
        characters: int | None = None,
        id: str | None = None,
        **only: Unpack[MailFilter],
    ) -> Batch:
        with self._as(name) as (ledger, name):
            return reading.take(ledger, name, only, limit, characters, id)

    def mark_read(self, name: str, ids: Sequence[str], *, and_earlier: bool = False) -> None:
        if ids:
            with self._as(name) as (ledger, name):
                reading.mark_read(ledger, name, ids, and_earlier)

    def put_back(self, name: str, ids: Sequence[str]) -> None:
        if ids:
            with self._as(name) as (ledger, name):
                whole = [row.id for row in lookup.still_here(ledger, ids)]
                ledger.record({"op": "put_back", "name": name, "ids": whole}, durable=True)

    def cancel(self, id: str, by: str) -> tuple[str, ...]:
        return cancelling.cancel(self._store, self._name, id, _reader(by))

    def note_reminded(self, name: str, ids: Sequence[str]) -> None:
        self._record({"op": "reminded", "name": check_agent_name(name), "ids": list(ids)})

    def get(self, id: str, *, viewer: str = HUMAN) -> Message:
        return self._read(lambda ledger: lookup.get(ledger, id, _reader(viewer)))

    def attachment(self, id: str, name: str, *, viewer: str = HUMAN) -> bytes:
        return attachments.content(self._store.home, self.get(id, viewer=viewer), name)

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
        asked = (before, after, limit, _reader(viewer), whole, characters, only)
        found = self._read(lambda ledger: history.page(ledger, *asked))
        return history.add_states_from_elsewhere(self._store, self._name, found)

    def entries(self, seqs: Sequence[int]) -> list[Entry]:
        found = self._read(
            lambda ledger: history.entries(ledger, history.rows_at(ledger, seqs), whole=False)
        )
        return history.add_states_from_elsewhere(self._store, self._name, found)

    def count_after(self, seq: int) -> int:
        query = "SELECT count(*) FROM messages WHERE seq > ?"
        return self._read(lambda ledger: int(ledger.rows(query, (seq,))[0][0]))

    def overview(self, names: Sequence[str]) -> Overview:
        found, asked = self._read(
            lambda ledger: (overview.overview(ledger, names), tuple(ledger.state.asked))
        )
        more = overview.requests_elsewhere(self._store, self._name, asked)
        return replace(found, requests=found.requests + more)

    def standing(self, name: str) -> Standing:
        name = _reader(name)
        found, asked = self._read(
            lambda ledger: (overview.standing(ledger, name), tuple(ledger.state.asked)), name
        )
        more = overview.requests_elsewhere(self._store, self._name, asked, name)
        return replace(found, requests=found.requests + more)

    def changes(
        self, stop: "asyncio.Event", *, mail_for: str | None = None
    ) -> AsyncGenerator[str | None, None]:
        from panepal.mail import watch  # Commands that never wait need not import asyncio.

        return watch.changes(self._store, self._name, stop, mail_for and _reader(mail_for))

    def pause(self, reason: str) -> None:
        self._record({"op": "pause", "reason": reason, "by_guard": False})

    def unpause(self) -> None:
        self._record({"op": "unpause"})

    def withhold(self, id: str, name: str) -> None:
        with self._writing() as ledger:
            row = lookup.find(ledger, id)
            query = "SELECT state FROM deliveries WHERE seq = ? AND name = ?"
            states = {state for (state,) in ledger.rows(query, (row.seq, name))}
            if not states & {"queued", "sealed", "withheld"}:
                raise Conflict(f"That message is not waiting for {name}, so it cannot be withheld.")
            ledger.record({"op": "withhold", "name": name, "ids": [row.id]}, durable=True)

    def release(self, id: str, name: str) -> None:
        with self._writing() as ledger:
            ids = [lookup.find(ledger, id).id]
            ledger.record({"op": "release", "name": name, "ids": ids}, durable=True)

    def seal(self, names: Sequence[str]) -> None:
        self._record({"op": "seal", "names": sorted(set(map(check_agent_name, names)))})

    def unseal(self) -> None:
        self._record({"op": "unseal"})

    def guard(self, limit: int) -> AbstractContextManager[None]:
        return presence.guard(self._store, self._name, limit)

    def channels(self) -> list[ChannelSummary]:
        return directory.channels(self._store)

    def agents(self, query: str | None = None) -> list[Agent]:
        return directory.agents(self._store, query)

    def whois(self, address: str) -> Agent:
        return directory.whois(self._store, self._name, address)

    def traffic(self) -> list[Traffic]:
        query = (
            "SELECT sender, coalesce(recipient, ?), count(*) FROM messages"
            " WHERE damage IS NULL GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2"
        )
        return [Traffic(*row) for row in self._read(lambda ledger: ledger.rows(query, (ALL,)))]

    def _read(self, look: Callable[[Ledger], T], member: str | None = None) -> T:
        return self._store.read(self._name, look, member=member)

    def _writing(self) -> AbstractContextManager[Ledger]:
        return self._store.writing(self._name)

    @contextmanager
    def _as(self, name: str) -> Iterator[tuple[Ledger, str]]:
        """Acting under a name joins the channel."""
        name = _reader(name)
        with self._writing() as ledger:
            directory.join(ledger, name, {})
            yield ledger, name

    def _record(self, event: journal.Event) -> None:
        with self._writing() as ledger:
            ledger.record(event, durable=True)


def _reader(name: str) -> str:
    return HUMAN if name.lower() == HUMAN else check_agent_name(name)
