"""What an agent has read and sent since a turn began."""

from panepal.mail.model.message import Message
from panepal.mail.store.ledger import Ledger
from panepal.mail.store.queries import lookup
from panepal.mail.store.queries.lookup import COLUMNS, MessageRow
from panepal.mail.store.schema import OPEN_REQUEST

# No index orders receipts by time, so only the newest messages are looked through.
_LOOK_BACK = 2000
_MOST = 50
_JOINED = "CROSS JOIN messages m USING (seq) WHERE d.name = :name AND d.state = 'read'"


def last_sent(ledger: Ledger, name: str, since: float) -> int:
    """The seq of the agent's last message, or 0 if it has sent none since then."""
    rows = ledger.rows("SELECT spoke FROM names WHERE name = ? AND spoke_at >= ?", (name, since))
    return rows[0][0] if rows else 0


def read_and_unanswered(ledger: Ledger, name: str, since: float) -> dict[int, Message]:
    """By seq, oldest first. A request that has been cancelled is left out."""
    return _messages(
        ledger,
        f"deliveries d {_JOINED} AND d.seq > :after AND d.touched >= :since"
        " AND d.request IS NOT 'cancelled'",
        {"name": name, "since": since, "after": ledger.state.seq - _LOOK_BACK},
    )


def open_requests(ledger: Ledger, name: str) -> dict[int, Message]:
    """Those that the agent has read, by seq, oldest first."""
    source = f"deliveries d INDEXED BY open_requests {_JOINED} AND {OPEN_REQUEST}"
    return _messages(ledger, source, {"name": name})


def asked_by(ledger: Ledger, name: str, id: str | None) -> bool:
    """Whether the agent is the sender of that message."""
    return bool(ledger.rows("SELECT 1 FROM messages WHERE id = ? AND sender = ?", (id, name)))


def _messages(ledger: Ledger, source: str, values: dict[str, object]) -> dict[int, Message]:
    rows = ledger.rows(f"SELECT {COLUMNS} FROM {source} ORDER BY d.seq DESC LIMIT {_MOST}", values)
    found = {row[0]: lookup.load(ledger, MessageRow(*row)) for row in reversed(rows)}
    return {seq: message for seq, message in found.items() if message}
