"""A name's unread mail: listing it, reserving it for a reader, and marking it read.

Requests to `any` are shared among the running agents, so that the quickest does not take them all.
"""

import atexit
import os
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from panepal import locks
from panepal.mail.model.addresses import is_address, is_agent
from panepal.mail.model.message import Message
from panepal.mail.model.types import Batch, MailFilter
from panepal.mail.store import pid_files
from panepal.mail.store.index import OPEN_REQUEST
from panepal.mail.store.ledger import Ledger
from panepal.mail.store.queries import lookup
from panepal.mail.store.queries.lookup import COLUMNS, MessageRow, Where
from panepal.names import ANY, HUMAN


def queues_of(name: str) -> tuple[str, ...]:
    return (name,) if name == HUMAN else (name, ANY)


def unread_by_sender(ledger: Ledger, name: str) -> dict[str, int]:
    return dict(
        ledger.rows(
            "SELECT sender, sum(unread) FROM tally WHERE name IN (?1, ?2) AND unread"
            " AND NOT (name = 'any' AND sender = ?1) GROUP BY sender",
            (name, queues_of(name)[-1]),
        )
    )


def names_with_mail(ledger: Ledger) -> set[str]:
    """`any` is among them while unclaimed mail waits."""
    return {name for (name,) in ledger.rows("SELECT name FROM tally WHERE unread")}


def queued(
    ledger: Ledger, name: str, where: Where, limit: int | None, newest_first: bool = False
) -> list[MessageRow]:
    """The unread mail that the name may have now."""
    senders = unread_by_sender(ledger, name)
    is_held = ledger.state.pause is not None and name != HUMAN
    if not senders or (is_held and all(map(is_agent, senders))):
        return []
    if is_held:
        where.add("NOT m.by_agent")
    if where.terms:
        where.add("+m.seq IN (SELECT rowid FROM words WHERE words MATCH :match)", match=where.match)
    query = (
        f"SELECT {COLUMNS} FROM deliveries d INDEXED BY queued CROSS JOIN messages m USING (seq)"
        " WHERE d.name = :queue AND d.state = 'queued' AND (:queue = :name OR d.sender != :name)"
        f" AND {where} ORDER BY d.seq {'DESC' if newest_first else ''} LIMIT :limit"
    )
    values = where.values | {"name": name, "limit": -1 if limit is None else limit}
    found = (ledger.rows(query, values | {"queue": queue}) for queue in queues_of(name))
    return sorted((MessageRow(*row) for rows in found for row in rows), reverse=newest_first)[
        :limit
    ]


def batch(
    ledger: Ledger,
    name: str,
    only: MailFilter,
    limit: int | None,
    *,
    newest_first: bool = False,
    characters: int | None = None,
    id: str | None = None,
) -> Batch:
    where = lookup.narrow(ledger, Where(), only)
    if id is not None:
        where.add("d.seq = :seq", seq=lookup.find(ledger, id, name).seq)
    elif for_others := held_back(ledger, name):
        where.add(f"coalesce(d.follows, d.seq) NOT IN ({', '.join(map(str, for_others))})")
    rows = queued(ledger, name, where, None if limit is None else limit + 1, newest_first)
    messages: list[Message] = []
    has_more = len(rows) > len(rows[:limit])
    length = 0
    for row in rows[:limit]:
        if message := lookup.load(ledger, row):
            length += message.json_size if characters is not None else 0
            if messages and characters is not None and length > characters:
                has_more = True
                break
            messages.append(message)
    return Batch(tuple(messages), has_more, None if name == HUMAN else ledger.pause)


SHARING_SECONDS = 30


def free_agents(ledger: Ledger, but: str) -> set[str]:
    """The other running agents that hold no request."""
    return set(pid_files.present_names(ledger.layout)) - _holders(ledger).keys() - {but}


def held_back(ledger: Ledger, name: str) -> set[int]:
    """The waiting requests, with their follow-ups, that this holder must leave to others."""
    claimed_at = None if name == HUMAN else _holders(ledger).get(name)
    if claimed_at is None or not (free := free_agents(ledger, but=name)):
        return set()
    now = time.time()
    rows = ledger.rows(
        f"SELECT seq, d.sender FROM deliveries d INDEXED BY open_requests CROSS JOIN messages m"
        f" USING (seq) WHERE d.name = 'any' AND {OPEN_REQUEST}"
        " AND min(abs(?1 - m.at), abs(?1 - ?2)) < ?3",
        (now, claimed_at, SHARING_SECONDS),
    )
    return {seq for seq, sender in rows if free - {sender}}


def all_held_back(ledger: Ledger) -> dict[str, set[int]]:
    return {name: seqs for name in _holders(ledger) if (seqs := held_back(ledger, name))}


def _holders(ledger: Ledger) -> dict[str, float]:
    """When each agent that holds a request last claimed one."""
    return dict(
        ledger.rows(
            "SELECT name, max(claimed) FROM deliveries INDEXED BY claims"
            f" WHERE claim IS NOT NULL AND {OPEN_REQUEST} GROUP BY name"
        )
    )


_READER_PREFIX = "_reader-"
_readers: dict[tuple[Path, int], Path] = {}


def take(
    ledger: Ledger,
    name: str,
    only: MailFilter,
    limit: int | None,
    characters: int | None,
    id: str | None,
) -> Batch:
    found = batch(ledger, name, only, limit, characters=characters, id=id)
    is_work = [one.is_request and one.recipient == ANY for one in found.messages]
    if sum(is_work) > 1 and free_agents(ledger, but=name):
        # The first request makes this name a holder, which decides what more it may have.
        first = found.messages[: is_work.index(True) + 1]
        _reserve(ledger, name, first)
        limit = limit and limit - len(first)
        characters = characters and characters - sum(one.json_size for one in first)
        rest = batch(ledger, name, only, limit, characters=characters)
        if characters is not None and rest.messages and rest.messages[0].json_size > characters:
            rest = replace(rest, messages=(), has_more=True)
        _reserve(ledger, name, rest.messages)
        return replace(rest, messages=first + rest.messages)
    _reserve(ledger, name, found.messages)
    return found


def _reserve(ledger: Ledger, name: str, messages: Sequence[Message]) -> None:
    if messages:
        ids = [message.id for message in messages]
        claim = _claim(ledger, name)
        ledger.record({"op": "take", "name": name, "ids": ids, "reader": _reader(ledger), **claim})


def put_back(ledger: Ledger, name: str, ids: Sequence[str]) -> None:
    whole = [row.id for row in lookup.still_here(ledger, ids)]
    ledger.record({"op": "put_back", "name": name, "ids": whole}, durable=True)


def mark_read(
    ledger: Ledger, name: str, ids: Sequence[str], and_earlier: bool, *, may_claim: bool
) -> None:
    unread = []
    shared_queue = queues_of(name)[-1] if may_claim else name
    named = (lookup.find(ledger, id, name) for id in ids)
    for row in named if and_earlier else lookup.still_here(ledger, ids):
        if and_earlier:
            # Work for `any` is claimed by reading it, never in passing.
            where = Where().add("d.seq < :seq AND d.name != 'any'", seq=row.seq)
            unread += [earlier.id for earlier in queued(ledger, name, where, None)]
        if ledger.rows(
            "SELECT 1 FROM deliveries WHERE seq = ? AND name IN (?, ?)"
            " AND state IN ('queued', 'taken')",
            (row.seq, name, shared_queue),
        ):
            unread.append(row.id)
    if unread:
        ledger.record({"op": "read", "name": name, "ids": unread, **_claim(ledger, name)})
        _notify_senders(ledger)


def _notify_senders(ledger: Ledger) -> None:
    """Another project's window shows the state of the mail that it sent here."""
    senders = ledger.rows("SELECT name FROM names WHERE instr(name, '/')")
    for channel in {sender.partition("/")[0] for (sender,) in senders if is_address(sender)}:
        ledger.notify_watchers_of(channel)


def _claim(ledger: Ledger, name: str) -> dict[str, str]:
    return {"claim": "live"} if pid_files.is_present(ledger.layout, name) else {}


def _reader(ledger: Ledger) -> str:
    """The name of a lock that this process holds until it dies."""
    folder = ledger.layout.locks
    path = _readers.get((folder, os.getpid()))
    if path is None or not path.exists():
        for old in folder.glob(f"{_READER_PREFIX}*"):
            if not locks.is_held(old):
                old.unlink(missing_ok=True)
        path = folder / f"{_READER_PREFIX}{os.urandom(6).hex()}"
        _readers[folder, os.getpid()] = path
        locks.acquire(path, locks.WAIT_SECONDS)
        atexit.register(path.unlink, missing_ok=True)
    return path.name
