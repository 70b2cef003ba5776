"""Pages of the conversation or of a mailbox, with each message's state for each recipient."""

import math
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Literal

from panepal.errors import NotFound
from panepal.mail.model.addresses import is_foreign
from panepal.mail.model.types import Entry, MailFilter, MessageState, RequestStatus, Traffic
from panepal.mail.store.channels import Store
from panepal.mail.store.index import UNREAD
from panepal.mail.store.ledger import Ledger
from panepal.mail.store.message_file import ID
from panepal.mail.store.queries import lookup
from panepal.mail.store.queries.lookup import COLUMNS, MessageRow
from panepal.names import ALL, HUMAN

PAGE_BODY_LENGTH = 20_000
LAST_SEQ = 2**62
_MOST_URGENT_FIRST: tuple[RequestStatus, ...] = (
    "blocked",
    "progress",
    "open",
    "cancelled",
    "answered",
    "expired",
)


def page(
    ledger: Ledger,
    before: int | None,
    after: int | str | None,
    limit: int,
    viewer: str,
    whole: bool,
    characters: int | None,
    only: MailFilter,
) -> list[Entry]:
    while True:
        rows = _select(ledger, before, after, limit, viewer, only)
        found = []
        length = 0
        for row in rows:
            found += _entries(ledger, [row], whole)
            length += len(found[-1].message.body) if found else 0
            if characters is not None and length > characters:
                return sorted(found, key=lambda entry: entry.seq)
        # Otherwise some files had gone, and other messages can take their places.
        if len(found) == len(rows):
            return sorted(found, key=lambda entry: entry.seq)


def _select(
    ledger: Ledger,
    before: int | None,
    after: int | str | None,
    limit: int,
    viewer: str,
    only: MailFilter,
) -> list[MessageRow]:
    """The rows nearest to the cursor come first."""
    where = lookup.narrow(ledger, lookup.visible_to(ledger, viewer), only)
    first = (_seq_of(ledger, after) if isinstance(after, str) else after or 0) + 1
    last = LAST_SEQ if before is None else before - 1
    if only.since or only.until:
        span = where.values.get("since", -1e18), where.values.get("until", 1e18)
        query = (
            "SELECT min(seq), max(seq) FROM messages INDEXED BY by_time WHERE at BETWEEN ? AND ?"
        )
        earliest, latest = ledger.rows(query, span)[0]
        if earliest is None:
            return []
        first = max(first, earliest)
        last = min(last, latest)
    source = "messages m"
    seq = "m.seq"
    if where.terms:
        source = "words CROSS JOIN messages m ON m.seq = words.rowid"
        seq = "words.rowid"
        where.add("words MATCH :match", match=where.match)
    rows = ledger.rows(
        f"SELECT {COLUMNS} FROM {source} WHERE {where} AND {seq} BETWEEN :first AND :last"
        f" ORDER BY {seq} {'DESC' if after is None else ''} LIMIT :limit",
        where.values | {"first": first, "last": last, "limit": max(0, min(limit, LAST_SEQ))},
    )
    return [MessageRow(*row) for row in rows]


def entries_at(ledger: Ledger, seqs: Sequence[int], viewer: str) -> list[Entry]:
    where = lookup.visible_to(ledger, viewer)
    query = f"SELECT {COLUMNS} FROM messages m WHERE seq = :seq AND {where}"
    rows = [
        MessageRow(*row) for seq in seqs for row in ledger.rows(query, where.values | {"seq": seq})
    ]
    return _entries(ledger, rows, whole=False)


def count_after(ledger: Ledger, seq: int) -> int:
    return int(ledger.rows("SELECT count(*) FROM messages WHERE seq > ?", (seq,))[0][0])


def _entries(ledger: Ledger, rows: Sequence[MessageRow], whole: bool) -> list[Entry]:
    """A row whose file has gone is dropped for good. No listing here sees another project prune."""
    found = []
    gone = []
    for row in rows:
        if message := lookup.load(ledger, row):
            shown = message if whole else message.cut(PAGE_BODY_LENGTH)
            entry = Entry(row.seq, shown, {}, None, is_cut=shown is not message)
            found.append(entry if row.elsewhere else _with_states(ledger, entry, ""))
        else:
            gone.append(row.id)
    if gone:
        ledger.record({"op": "gone", "ids": gone})
    return found


def add_states_from_elsewhere(store: Store, channel: str, found: list[Entry]) -> list[Entry]:
    """Mail to another project has its receipts there. Call this with no lock held."""
    for other in {entry.message.channel for entry in found} - {channel}:
        if store.has(other):
            found = store.read(other, partial(_with_states_there, found))
    return found


def _with_states_there(found: list[Entry], ledger: Ledger) -> list[Entry]:
    there = ledger.layout.channel
    return [
        _with_states(ledger, entry, f"{there}/") if entry.message.channel == there else entry
        for entry in found
    ]


def _with_states(ledger: Ledger, entry: Entry, prefix: str) -> Entry:
    deliveries = ledger.rows(
        "SELECT name, state, request FROM messages JOIN deliveries USING (seq)"
        " WHERE id = ? AND NOT (name = ? AND recipient IS NULL)",
        (entry.message.id, HUMAN),
    )
    states: dict[str, MessageState] = {
        prefix + name: "queued" if state == "taken" else state
        for name, state, request in deliveries
        # Another workspace does not say what it has read.
        if not (is_foreign(name) and (state == "queued" or (not request and state == "expired")))
    }
    statuses = {request for _, _, request in deliveries}
    status: RequestStatus = next(
        (status for status in _MOST_URGENT_FIRST if status in statuses), "open"
    )
    return replace(entry, states=states, request=status if entry.message.is_request else None)


def _seq_of(ledger: Ledger, id: str) -> int:
    try:
        return lookup.find(ledger, id).seq
    except NotFound:
        if not ID.fullmatch(id):
            raise
    # A cursor outlives the pruning of its message.
    rows = ledger.rows("SELECT seq FROM messages WHERE id < ? ORDER BY id DESC LIMIT 1", (id,))
    return int(rows[0][0]) if rows else 0


Folder = Literal["received", "unread"]


def delivered_to(ledger: Ledger, name: str, folder: Folder, before: int, limit: int) -> list[int]:
    """The seqs of the last messages that were for this name, also as one of everyone."""
    rows = ledger.rows(
        f"SELECT seq FROM deliveries WHERE name = ? AND seq < ? AND"
        f" {UNREAD if folder == 'unread' else 1} ORDER BY seq DESC LIMIT ?",
        (name, before, limit),
    )
    return sorted(seq for (seq,) in rows)


def between(
    ledger: Ledger, sender: str, recipient: str, since: datetime | None, before: int, limit: int
) -> list[int]:
    """The seqs of the last messages that `traffic` counts for this pair, in both directions."""
    query = (
        "SELECT seq FROM messages WHERE sender = ? AND coalesce(recipient, ?) = ? AND +at >= ?"
        " AND seq < ? AND damage IS NULL ORDER BY seq DESC LIMIT ?"
    )
    earliest = lookup.seconds(since) if since else -math.inf
    seqs = {
        seq
        for one, other in ((sender, recipient), (recipient, sender))
        for (seq,) in ledger.rows(query, (one, ALL, other, earliest, before, limit))
    }
    return sorted(seqs)[-limit:]


def traffic(ledger: Ledger, since: datetime | None = None) -> list[Traffic]:
    rows = ledger.rows(
        "SELECT sender, coalesce(recipient, ?), count(*) FROM messages"
        " WHERE at >= ? AND damage IS NULL GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2",
        (ALL, lookup.seconds(since) if since else -math.inf),
    )
    return [Traffic(*row) for row in rows]
