"""Unread mail, and the receipts that end its being unread."""

import atexit
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from panepal.mail import bells, locks, lookup, sharing
from panepal.mail.addresses import is_address, is_agent
from panepal.mail.ledger import Ledger
from panepal.mail.lookup import COLUMNS, Row, Where
from panepal.mail.message import Message
from panepal.mail.values import Batch, MailFilter
from panepal.names import ANY, HUMAN

_READER_PREFIX = "_reader-"
_readers: dict[tuple[Path, int], Path] = {}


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


def queued(
    ledger: Ledger, name: str, where: Where, limit: int | None, newest_first: bool = False
) -> list[Row]:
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
    return sorted((Row(*row) for rows in found for row in rows), reverse=newest_first)[:limit]


def unread(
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
    elif for_others := sharing.held_back(ledger, name):
        where.add(f"coalesce(d.follows, d.seq) NOT IN ({', '.join(map(str, for_others))})")
    rows = queued(ledger, name, where, None if limit is None else limit + 1, newest_first)
    messages: list[Message] = []
    has_more, length = len(rows) > len(rows[:limit]), 0
    for row in rows[:limit]:
        if message := lookup.load(ledger, row):
            length += message.json_size if characters is not None else 0
            if messages and characters is not None and length > characters:
                has_more = True
                break
            messages.append(message)
    return Batch(tuple(messages), has_more, None if name == HUMAN else ledger.pause)


def take(
    ledger: Ledger,
    name: str,
    only: MailFilter,
    limit: int | None,
    characters: int | None,
    id: str | None,
) -> Batch:
    batch = unread(ledger, name, only, limit, characters=characters, id=id)
    is_work = [one.is_request and one.recipient == ANY for one in batch.messages]
    if sum(is_work) > 1 and sharing.free_agents(ledger, but=name):
        # The first request makes this name a holder, which decides what more it may have.
        first = batch.messages[: is_work.index(True) + 1]
        _reserve(ledger, name, first)
        limit = limit and limit - len(first)
        characters = characters and characters - sum(one.json_size for one in first)
        rest = unread(ledger, name, only, limit, characters=characters)
        if characters is not None and rest.messages and rest.messages[0].json_size > characters:
            rest = replace(rest, messages=(), has_more=True)
        _reserve(ledger, name, rest.messages)
        return replace(rest, messages=first + rest.messages)
    _reserve(ledger, name, batch.messages)
    return batch


def _reserve(ledger: Ledger, name: str, messages: Sequence[Message]) -> None:
    if messages:
        ids = [message.id for message in messages]
        claim = _claim(ledger, name)
        ledger.record({"op": "take", "name": name, "ids": ids, "reader": _reader(ledger), **claim})


def mark_read(ledger: Ledger, name: str, ids: Sequence[str], and_earlier: bool) -> None:
    unread = []
    named = (lookup.find(ledger, id, name) for id in ids)
    for row in named if and_earlier else lookup.still_here(ledger, ids):
        if and_earlier:
            # Work for `any` is claimed by reading it, never in passing.
            where = Where().add("d.seq < :seq AND d.name != 'any'", seq=row.seq)
            unread += [earlier.id for earlier in queued(ledger, name, where, None)]
        if ledger.rows(
            "SELECT 1 FROM deliveries WHERE seq = ? AND name IN (?, ?)"
            " AND state IN ('queued', 'taken')",
            (row.seq, name, queues_of(name)[-1]),
        ):
            unread.append(row.id)
    if unread:
        ledger.record({"op": "read", "name": name, "ids": unread, **_claim(ledger, name)})
        _tell_senders(ledger)


def _tell_senders(ledger: Ledger) -> None:
    """Another project's window shows the state of the mail that it sent here."""
    senders = ledger.rows("SELECT name FROM names WHERE instr(name, '/')")
    for channel in {sender.partition("/")[0] for (sender,) in senders if is_address(sender)}:
        bells.ring(ledger.layout.bells.with_name(channel))


def _claim(ledger: Ledger, name: str) -> dict[str, str]:
    return {"claim": "live"} if locks.is_present(ledger.layout, name) else {}


def _reader(ledger: Ledger) -> str:
    """The name of a lock that this process holds until it dies."""
    folder = ledger.layout.locks
    path = _readers.get((folder, os.getpid()))
    if path is None or not path.exists():
        for old in folder.glob(f"{_READER_PREFIX}*"):
            if not locks.is_held(old):
                old.unlink(missing_ok=True)
        path = _readers[folder, os.getpid()] = folder / f"{_READER_PREFIX}{os.urandom(6).hex()}"
        locks.acquire(path, locks.WAIT_SECONDS)
        atexit.register(path.unlink, missing_ok=True)
    return path.name
