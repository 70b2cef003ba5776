"""Which messages a rule for pruning picks."""

from panepal.mail.model.pruning import Pruned, PruneRule
from panepal.mail.store.ledger import Ledger
from panepal.mail.store.schema import OPEN_REQUEST

# Mail to everyone that the person has not marked read does not count: they see it in the window.
_IS_PENDING = f"""EXISTS (SELECT 1 FROM deliveries WHERE seq = m.seq
    AND (state IN ('queued', 'taken', 'withheld', 'sealed') OR {OPEN_REQUEST})
    AND NOT (name = 'human' AND m.recipient IS NULL))"""
_IS_RECEIVED = "EXISTS (SELECT 1 FROM deliveries WHERE seq = m.seq AND state != 'queued')"


def select(ledger: Ledger, rule: PruneRule) -> Pruned:
    rows = ledger.rows(
        f"SELECT id, at, {_IS_PENDING}, {_IS_RECEIVED} FROM messages m"
        " WHERE elsewhere IS NULL ORDER BY seq"
    )
    if rule.before is not None:
        rows = [row for row in rows if row[1] < rule.before.timestamp()]
    elif rule.keep_last is not None:
        rows = rows[: max(0, len(rows) - rule.keep_last)]
    else:
        marks = ledger.rows("SELECT max(mark) FROM names")[0][0] or ""
        rows = [row for row in rows if not row[2] and (row[3] or row[0] <= marks)]
    ids = [id for id, _, is_pending, _ in rows if rule.include_unread or not is_pending]
    return Pruned(ids, len(rows) - len(ids))
