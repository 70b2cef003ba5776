"""Records the changes that need no writer: mail expires, and readers and holders die."""

import time
from collections import defaultdict
from collections.abc import Iterable

from panepal import locks
from panepal.mail.store import loop_guard, pid_files
from panepal.mail.store.index import OPEN_REQUEST, UNREAD
from panepal.mail.store.ledger import Ledger

RESERVATION_SECONDS = 120
CLAIM_SECONDS = 30 * 60

_DELIVERIES = "SELECT name, id FROM deliveries JOIN messages USING (seq)"
_CLAIMS = f"deliveries INDEXED BY claims WHERE claim IS NOT NULL AND {OPEN_REQUEST}"
_EXPIRING = f"deliveries INDEXED BY expiring WHERE expires IS NOT NULL AND {UNREAD}"
_PENDING = f"""SELECT
    EXISTS (SELECT 1 FROM deliveries WHERE state = 'taken'),
    EXISTS (SELECT 1 FROM {_CLAIMS}),
    (SELECT min(expires) FROM {_EXPIRING})"""


def record_what_is_due(ledger: Ledger) -> None:
    now = time.time()
    has_reservations, has_claims, next_expiry = ledger.rows(_PENDING)[0]
    if has_reservations:
        _end_reservations(ledger, now)
    if has_claims:
        _end_claims(ledger, now)
    if next_expiry is not None and next_expiry <= now:
        query = (
            f"SELECT name, (SELECT id FROM messages WHERE seq = deliveries.seq) FROM {_EXPIRING}"
        )
        _record(ledger, "expire", ledger.rows(f"{query} AND expires <= ?", (now,)))
    update_seal_and_guard(ledger)


def update_seal_and_guard(ledger: Ledger) -> None:
    """Open a seal that is complete, and let the loop guard pause delivery."""
    if ledger.state.sealed and not ledger.state.seal_waits_for:
        ledger.record({"op": "unseal"})
    pause = ledger.pause
    guard = ledger.layout.guard_lock
    if pause is None and ledger.state.streak and locks.is_held(guard):
        limit = pid_files.read_number(guard)
        if limit and (reason := loop_guard.reason_to_pause(ledger.state, limit)):
            ledger.record({"op": "pause", "reason": reason, "by_guard": True})
    elif pause and pause.by_guard and not locks.is_held(guard):
        ledger.record({"op": "unpause"})


def is_waiting_on_time(ledger: Ledger) -> bool:
    """Whether the channel can change with nobody writing to it."""
    pause = ledger.pause
    return (
        ledger.state.may_miss_files
        or bool(pause and pause.by_guard)
        or any(ledger.rows(_PENDING)[0])
    )


def end_claims_of(ledger: Ledger, name: str) -> None:
    """Call this as an agent starts, since its last process may have died unnoticed."""
    query = f"{_DELIVERIES} WHERE name = ? AND claim = 'live' AND {OPEN_REQUEST}"
    _record(ledger, "put_back", ledger.rows(query, (name,)))


def _end_reservations(ledger: Ledger, now: float) -> None:
    taken = "state = 'taken'"
    for (reader,) in ledger.rows(f"SELECT DISTINCT reader FROM deliveries WHERE {taken}"):
        is_alive = locks.is_held(ledger.layout.locks / str(reader))
        lapsed = ledger.rows(
            f"{_DELIVERIES} WHERE {taken} AND reader = ? AND abs(? - touched) > ?",
            (reader, now, RESERVATION_SECONDS if is_alive else -1),
        )
        _record(ledger, "put_back", lapsed)


def _end_claims(ledger: Ledger, now: float) -> None:
    holders = ledger.rows(f"SELECT name, claim, min(touched) FROM {_CLAIMS} GROUP BY 1, 2")
    for name, claim, touched in holders:
        if claim == "live":
            if not pid_files.is_present(ledger.layout, name):
                end_claims_of(ledger, name)
        elif touched < now - CLAIM_SECONDS and not pid_files.is_present(ledger.layout, name):
            query = f"{_DELIVERIES} WHERE name = ? AND claim = 'timed' AND {OPEN_REQUEST}"
            lapsed = ledger.rows(f"{query} AND touched < ?", (name, now - CLAIM_SECONDS))
            _record(ledger, "put_back", lapsed)


def _record(ledger: Ledger, op: str, deliveries: Iterable[tuple[str, str]]) -> None:
    ids = defaultdict(list)
    for name, id in deliveries:
        ids[name].append(id)
    ledger.record(*({"op": op, "name": name, "ids": ids[name]} for name in ids))
