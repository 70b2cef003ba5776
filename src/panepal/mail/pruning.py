"""Archives or deletes old messages."""

import os
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from panepal.mail import discovery
from panepal.mail.index import OPEN_REQUEST
from panepal.mail.ledger import Ledger
from panepal.mail.store import Store
from panepal.paths import make_private_folder

# Mail to everyone that the person has not marked read does not count: they see it in the window.
_IS_PENDING = f"""EXISTS (SELECT 1 FROM deliveries WHERE seq = m.seq
    AND (state IN ('queued', 'taken', 'withheld', 'sealed') OR {OPEN_REQUEST})
    AND NOT (name = 'human' AND m.recipient IS NULL))"""
_IS_RECEIVED = "EXISTS (SELECT 1 FROM deliveries WHERE seq = m.seq AND state != 'queued')"


@dataclass(frozen=True)
class Rule:
    """With neither `before` nor `keep_last`, it picks what all its addressees have read."""

    before: datetime | None = None
    keep_last: int | None = None
    include_unread: bool = False


@dataclass(frozen=True)
class Pruned:
    ids: list[str]
    spared: int  # Picked by the rule, but unread or an open request.


def prune(home: Path, channel: str, rule: Rule, *, act: bool, delete: bool = False) -> Pruned:
    if not act:
        return Store(home).read(channel, lambda ledger: _select(ledger, rule))
    with Store(home).writing(channel) as ledger:
        pruned = _select(ledger, rule)
        if pruned.ids:
            _remove(ledger, pruned.ids, delete)
    return pruned


def _select(ledger: Ledger, rule: Rule) -> Pruned:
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


def _remove(ledger: Ledger, ids: list[str], delete: bool) -> None:
    layout = ledger.layout
    for id in ids:
        if delete:
            Path(layout.message(id)).unlink(missing_ok=True)
        else:
            os.replace(layout.message(id), make_private_folder(layout.cold) / f"{id}.json")
    ledger.record(*discovery.events("gone", ids))
    if delete:  # Or the deleted messages' words would stay in this index, and in older versions'.
        ledger.discard_index()
        for path in layout.index.parent.glob(f"{layout.channel}.v*.sqlite*"):
            path.unlink(missing_ok=True)
