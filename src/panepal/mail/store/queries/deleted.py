"""What is remembered of a deleted message: its id, and enough to know its key again."""

from hashlib import sha256

from panepal.mail.model.message import Message
from panepal.mail.store.journal import Event
from panepal.mail.store.ledger import Ledger


def event(message: Message) -> Event:
    return {"op": "deleted", "id": message.id, "key_hash": _key_hash(message, message.channel)}


def ids(ledger: Ledger) -> list[str]:
    return [id for (id,) in ledger.rows("SELECT id FROM deleted")]


def with_key_of(ledger: Ledger, message: Message) -> str | None:
    """The id of the deleted message that had this one's sender and key."""
    key_hash = _key_hash(message, ledger.layout.channel)
    rows = ledger.rows("SELECT id FROM deleted WHERE key_hash = ?", (key_hash,))
    return rows[0][0] if rows else None


def _key_hash(message: Message, channel: str) -> str | None:
    sender = message.sender if "/" in message.sender else f"{channel}/{message.sender}"
    return message.key and sha256(f"{sender} {message.key}".encode()).hexdigest()
