"""Reserving mail for a reader, and marking it read."""

import atexit
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from panepal import locks
from panepal.mail.model.addresses import is_address
from panepal.mail.model.message import Message
from panepal.mail.model.types import Batch, MailFilter
from panepal.mail.store import pid_files
from panepal.mail.store.ledger import Ledger
from panepal.mail.store.queries import lookup, unread_mail
from panepal.mail.store.queries.lookup import Where
from panepal.mail.store.queries.unread_mail import batch, queued, queues_of
from panepal.names import ANY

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
    if sum(is_work) > 1 and unread_mail.free_agents(ledger, but=name):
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
