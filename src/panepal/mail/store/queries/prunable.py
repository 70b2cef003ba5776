"""Which messages a rule for pruning picks."""

import os
from datetime import datetime
from typing import NamedTuple

from panepal.mail.model.types import frozen
from panepal.mail.store.index import OPEN_REQUEST
from panepal.mail.store.ledger import Ledger

# Mail to everyone that the user has not marked read does not count: they see it in the window.
# Nor does mail to another workspace, which has its own copy and sends no receipts.
_IS_PENDING = f"""EXISTS (SELECT 1 FROM deliveries WHERE seq = m.seq
    AND (state IN ('queued', 'taken', 'withheld', 'sealed') AND NOT instr(name, ':')
        OR {OPEN_REQUEST})
    AND NOT (name = 'human' AND m.recipient IS NULL))"""
_IS_RECEIVED = """EXISTS (SELECT 1 FROM deliveries WHERE seq = m.seq
    AND (state != 'queued' OR instr(name, ':')))"""
_ROWS = (
    f"SELECT id, sender, at, {_IS_PENDING}, {_IS_RECEIVED}, coalesce(root, seq) FROM messages m"
    " WHERE elsewhere IS NULL"
)


@frozen
class PruneRule:
    """With neither `before` nor `keep_last`, it picks what all its recipients have read."""

    before: datetime | None = None
    keep_last: int | None = None
    include_unread: bool = False
    whole_exchanges: bool = False
    """A message and the replies to it go together, or not at all."""


@frozen
class Pruned:
    ids: list[str]
    spared: int
    """How many matched the rule but were kept, as unread mail or open requests."""
    freed_bytes: int = 0
    """The size of the attachments that were no longer used."""


class Row(NamedTuple):
    id: str
    sender: str
    at: float
    is_pending: bool
    is_received: bool
    root: int


def select(ledger: Ledger, rule: PruneRule) -> Pruned:
    rows = [Row(*row) for row in ledger.rows(f"{_ROWS} ORDER BY seq")]
    if rule.before is not None:
        picked = [row for row in rows if row.at < rule.before.timestamp()]
    elif rule.keep_last is not None:
        picked = rows[: max(0, len(rows) - rule.keep_last)]
    else:
        marks = ledger.rows("SELECT max(mark) FROM names")[0][0] or ""
        picked = [
            row for row in rows if not row.is_pending and (row.is_received or row.id <= marks)
        ]
    going = [row for row in picked if rule.include_unread or not row.is_pending]
    if rule.whole_exchanges:
        staying = {row.root for row in set(rows) - set(going)}
        staying |= _answered_elsewhere(ledger)
        going = [row for row in going if row.root not in staying]
    return Pruned([row.id for row in going], len(picked) - len(going))


def _answered_elsewhere(ledger: Ledger) -> set[int]:
    """The exchanges that began here, and of which another channel still holds a part.

    That channel does not wait for this one in turn, so its part goes first, once it is read.
    """
    rows = ledger.rows(
        "SELECT m.root, m.id, m.elsewhere FROM messages m JOIN messages first ON first.seq = m.root"
        " WHERE m.elsewhere IS NOT NULL AND first.elsewhere IS NULL"
    )
    return {root for root, id, there in rows if os.path.lexists(ledger.layout.message(id, there))}


def still_prunable(ledger: Ledger, ids: list[str], rule: PruneRule) -> list[Row]:
    """Of those that `select` has picked without the lock."""
    rows = (Row(*row) for id in ids for row in ledger.rows(f"{_ROWS} AND id = ?", (id,)))
    return [row for row in rows if rule.include_unread or not row.is_pending]
