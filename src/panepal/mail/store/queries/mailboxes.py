"""One name's mail, and the mail between two names, as the person looks through them."""

from typing import Literal

from panepal.mail.model.types import Traffic
from panepal.mail.store.ledger import Ledger
from panepal.mail.store.schema import UNREAD
from panepal.names import ALL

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
    ledger: Ledger, sender: str, recipient: str, since: float, before: int, limit: int
) -> list[int]:
    """The seqs of the last messages that `traffic_since` counts for this pair."""
    rows = ledger.rows(
        "SELECT seq FROM messages WHERE sender = ? AND coalesce(recipient, ?) = ? AND +at >= ?"
        " AND seq < ? AND damage IS NULL ORDER BY seq DESC LIMIT ?",
        (sender, ALL, recipient, since, before, limit),
    )
    return sorted(seq for (seq,) in rows)


def traffic_since(ledger: Ledger, since: float) -> list[Traffic]:
    rows = ledger.rows(
        "SELECT sender, coalesce(recipient, ?), count(*) FROM messages"
        " WHERE at >= ? AND damage IS NULL GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2",
        (ALL, since),
    )
    return [Traffic(*row) for row in rows]
