"""Finds messages in the index, and decides which of them a viewer may see."""

import json
import re
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from hashlib import sha256
from typing import Any, NamedTuple

from panepal.errors import BadInput, NotFound
from panepal.mail.model.message import SOURCES, Message, check_choice
from panepal.mail.model.types import MailFilter
from panepal.mail.store import fulltext, indexer
from panepal.mail.store.journal import Event
from panepal.mail.store.ledger import Ledger
from panepal.mail.store.message_file import ID
from panepal.names import HUMAN

COLUMNS = "m.seq, m.id, m.elsewhere, m.thread"
_SHORT_LENGTH = 8
_SHORT = re.compile(r"[0-9a-f]{1,32}")


class MessageRow(NamedTuple):
    seq: int
    id: str
    elsewhere: str | None
    thread: str


class Where:
    """The conditions of a query on `messages m`, and the full-text terms that go with them."""

    def __init__(self) -> None:
        self.conditions = ["1"]
        self.terms: list[str] = []
        self.values: dict[str, Any] = {}

    def __str__(self) -> str:
        return " AND ".join(self.conditions)

    def add(self, condition: str, **values: Any) -> "Where":
        self.conditions.append(condition)
        self.values |= values
        return self

    @property
    def match(self) -> str:
        return " AND ".join(self.terms)


def visible_to(ledger: Ledger, viewer: str) -> Where:
    where = Where()
    if viewer == HUMAN:
        return where
    delivery = "SELECT 1 FROM deliveries WHERE seq = m.seq AND name IN (:viewer, 'any') AND state"
    hidden = f"m.sealed OR EXISTS ({delivery} = 'withheld')"
    if pause := ledger.state.pause:
        hidden += f" OR m.by_agent AND (m.seq > {pause['seq']:d} OR EXISTS ({delivery} = 'queued'))"
    if rivals := ledger.state.rivals_of(viewer):
        named = "(SELECT value FROM json_each(:rivals))"
        hidden += f" OR m.sender IN {named} OR coalesce(m.recipient, '') IN {named}"
        where.values["rivals"] = json.dumps(rivals)
    return where.add(f"(m.sender = :viewer OR NOT ({hidden}))", viewer=viewer)


def narrow(ledger: Ledger, where: Where, only: MailFilter) -> Where:
    if (query := only.query) and query.strip():
        where.terms.append(fulltext.match_text(query, lambda term: _occurs(ledger, term)))
    if agent := only.agent:
        tags = (fulltext.match_tag(kind, _local(ledger, agent)) for kind in ("sender", "recipient"))
        where.terms.append(f"({' OR '.join(tags)})")
    if sender := only.sender:
        where.terms.append(fulltext.match_tag("sender", _local(ledger, sender)))
    if not_from := only.not_from:
        where.add("m.sender != :not_from", not_from=not_from)
    if thread := only.thread:
        where.terms.append(fulltext.match_tag("thread", thread_named(ledger, thread)))
    if only.task:
        _narrow_to_task(ledger, where, only.task, only.task_agents)
    if label := only.label:
        where.terms.append(fulltext.match_tag("label", label.strip().lower()))
    if source := only.source:
        where.terms.append(fulltext.match_tag("source", check_choice(source, SOURCES, "source")))
    if only.requests_only:
        where.terms.append(fulltext.match_tag("request", ""))
    if subject := only.subject:
        where.add("instr(m.subject, :subject)", subject=_storable(subject.casefold()))
    if since := only.since:
        where.add("+m.at >= :since", since=seconds(since))
    if until := only.until:
        where.add("+m.at < :until", until=seconds(until))
    if (within := only.expires_within) is not None:
        where.add("m.expires <= :expires", expires=time.time() + within)
    return where


def _narrow_to_task(ledger: Ledger, where: Where, task: str, agents: Sequence[str]) -> None:
    """An earlier task's agent may have had the same name."""
    if not (first := _matching(ledger, task, Where())):
        where.add("0")
        return
    tags = [fulltext.match_tag(kind, name) for name in agents for kind in ("sender", "recipient")]
    where.terms.append(f"({' OR '.join([fulltext.match_tag('thread', first[0].thread), *tags])})")
    where.add("m.seq >= :task_begins", task_begins=first[0].seq)


def find(ledger: Ledger, id: str, viewer: str = HUMAN) -> MessageRow:
    rows = _matching(ledger, id, visible_to(ledger, viewer))
    if len(rows) > 1:
        raise BadInput(f"{id!r} matches more than one message. Use more of the id.")
    if not rows:
        raise NotFound(
            f"There is no message {id[:70]!r} on channel {ledger.layout.channel!r}. Check the id."
        )
    return rows[0]


def ids_like(ledger: Ledger, id: str) -> list[str]:
    return [row.id for row in _matching(ledger, id, Where())]


def still_here(ledger: Ledger, ids: Sequence[str]) -> list[MessageRow]:
    """For whole ids that were handed out earlier, and may have been pruned since."""
    query = f"SELECT {COLUMNS} FROM messages m WHERE id = ?"
    return [MessageRow(*row) for id in ids for row in ledger.rows(query, (id,))]


def visible_ids(ledger: Ledger, ids: Sequence[str], viewer: str) -> list[str]:
    return [row.id for id in ids for row in _matching(ledger, id, visible_to(ledger, viewer))]


def envelope(ledger: Ledger, id: str, viewer: str) -> dict[str, str | None]:
    """Who wrote to whom, unless the viewer may not see the message."""
    where = visible_to(ledger, viewer).add("m.id = :id", id=id)
    rows = ledger.rows(f"SELECT sender, recipient FROM messages m WHERE {where}", where.values)
    return {"sender": rows[0][0], "recipient": rows[0][1]} if rows else {}


def with_key(ledger: Ledger, sender: str, key: str) -> list[Message]:
    query = f"SELECT {COLUMNS} FROM messages m WHERE sender = ? AND key = ?"
    return load_all(ledger, ledger.rows(query, (sender, key)))


def thread_named(ledger: Ledger, name: str) -> str:
    """A thread goes by its own name, or by the id of any message in it."""
    if _occurs(ledger, fulltext.match_tag("thread", name)):
        return name
    # Short names such as '42' would often be the start of some id.
    rows = _matching(ledger, name, Where()) if len(name) >= _SHORT_LENGTH else []
    return rows[0].thread if len(rows) == 1 else name


def load(ledger: Ledger, row: MessageRow) -> Message | None:
    message = indexer.load(ledger.layout, row.id, row.elsewhere)
    return message and replace(message, thread=row.thread)


def load_all(ledger: Ledger, rows: Iterable[Sequence[Any]]) -> list[Message]:
    """Each row has the `COLUMNS`. Messages whose files have gone are left out."""
    return [message for row in rows if (message := load(ledger, MessageRow(*row)))]


def get(ledger: Ledger, id: str, viewer: str = HUMAN) -> Message:
    message = load(ledger, find(ledger, id, viewer))
    if message is None:
        raise NotFound(f"Message {id} was pruned. Look in its channel's cold/ folder.")
    return message


def _matching(ledger: Ledger, id: str, where: Where) -> list[MessageRow]:
    id = id.strip().removesuffix(".json")
    if ID.fullmatch(id):
        where.add("m.id = :id", id=id)
    elif _SHORT.fullmatch(prefix := id.lower()):
        where.add("m.short BETWEEN :short AND :short || 'g'", short=prefix[:_SHORT_LENGTH])
        where.add("substr(m.id, 27) LIKE :prefix || '%'", prefix=prefix)
    else:
        return []
    query = f"SELECT {COLUMNS} FROM messages m WHERE {where} LIMIT 2"
    return [MessageRow(*row) for row in ledger.rows(query, where.values)]


def _occurs(ledger: Ledger, term: str) -> bool:
    return bool(ledger.rows("SELECT 1 FROM words WHERE words MATCH ? LIMIT 1", (term,)))


def _local(ledger: Ledger, address: str) -> str:
    return address.strip().lower().removeprefix("@").removeprefix(f"{ledger.layout.channel}/")


def seconds(when: datetime) -> float:
    try:
        return when.timestamp()
    except (ValueError, OverflowError) as error:
        raise BadInput(f"The date {when} is out of range.") from error


def _storable(text: str) -> str:
    return text.encode(errors="replace").decode()


def deletion_event(message: Message) -> Event:
    return {"op": "deleted", "id": message.id, "key_hash": _key_hash(message, message.channel)}


def deleted_ids(ledger: Ledger) -> list[str]:
    return [id for (id,) in ledger.rows("SELECT id FROM deleted")]


def deleted_with_key_of(ledger: Ledger, message: Message) -> str | None:
    """The id of the deleted message that had this one's sender and key."""
    key_hash = _key_hash(message, ledger.layout.channel)
    rows = ledger.rows("SELECT id FROM deleted WHERE key_hash = ?", (key_hash,))
    return rows[0][0] if rows else None


def _key_hash(message: Message, channel: str) -> str | None:
    sender = message.sender if "/" in message.sender else f"{channel}/{message.sender}"
    return message.key and sha256(f"{sender} {message.key}".encode()).hexdigest()
