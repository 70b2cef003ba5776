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


def last_sent(ledger: Ledger, name: str, since: float) -> dict[int, Message]:
    """The agent's last message by its seq, if it has sent one since then."""
    source = "names JOIN messages m ON m.seq = spoke WHERE name = :name AND spoke_at >= :since"
    return _messages(ledger, source, {"name": name, "since": since})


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


def cause_of(ledger: Ledger, name: str, id: str | None) -> dict[int, Message]:
    """What the agent was working on when it sent that message, if that is still unanswered.

    That is the last request, or word of the person's, that had come to it by then.
    """
    own = ledger.rows("SELECT seq FROM messages WHERE id = ? AND sender = ?", (id, name))
    cause = (
        "SELECT max(seq) FROM deliveries WHERE seq BETWEEN :seq - :look_back AND :seq"
        " AND name = :name AND state IN ('read', 'answered')"
        " AND (request IS NOT NULL OR sender = 'human' AND wake)"
    )
    source = f"deliveries d {_JOINED} AND d.seq = ({cause}) AND d.request IS NOT 'cancelled'"
    values = {"name": name, "seq": own[0][0] if own else 0, "look_back": _LOOK_BACK}
    return _messages(ledger, source, values)


def _messages(ledger: Ledger, source: str, values: dict[str, object]) -> dict[int, Message]:
    rows = ledger.rows(f"SELECT {COLUMNS} FROM {source} ORDER BY 1 DESC LIMIT {_MOST}", values)
    found = {row[0]: lookup.load(ledger, MessageRow(*row)) for row in reversed(rows)}
    return {seq: message for seq, message in found.items() if message}
