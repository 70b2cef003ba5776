"""Finds messages in the index, and decides which of them a viewer may see."""

import re
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from panepal.errors import BadInput, NotFound
from panepal.mail import arrivals, words
from panepal.mail.fileformat import ID
from panepal.mail.ledger import Ledger
from panepal.mail.message import SOURCES, Message
from panepal.mail.values import MailFilter
from panepal.names import HUMAN

COLUMNS = "m.seq, m.id, m.elsewhere, m.thread"
_SHORT_LENGTH = 8
_SHORT = re.compile(r"[0-9a-f]{1,32}")


class Row(NamedTuple):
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
    return where.add(f"(m.sender = :viewer OR NOT ({hidden}))", viewer=viewer)


def narrow(ledger: Ledger, where: Where, only: MailFilter) -> Where:
    if unknown := only.keys() - MailFilter.__optional_keys__:
        raise TypeError(f"unknown filter {unknown.pop()!r}")
    if (query := only.get("query")) and query.strip():
        where.terms.append(words.match_text(query, lambda term: _occurs(ledger, term)))
    if agent := only.get("agent"):
        tags = (words.match_tag(kind, _local(ledger, agent)) for kind in ("sender", "recipient"))
        where.terms.append(f"({' OR '.join(tags)})")
    if sender := only.get("sender"):
        where.terms.append(words.match_tag("sender", _local(ledger, sender)))
    if not_from := only.get("not_from"):
        where.add("m.sender != :not_from", not_from=not_from)
    if thread := only.get("thread"):
        where.terms.append(words.match_tag("thread", thread_named(ledger, thread)))
    if label := only.get("label"):
        where.terms.append(words.match_tag("label", label.strip().lower()))
    if source := only.get("source"):
        where.terms.append(words.match_tag("source", check_choice(source, SOURCES, "source")))
    if only.get("requests_only"):
        where.terms.append(words.match_tag("request", ""))
    if subject := only.get("subject"):
        where.add("instr(m.subject, :subject)", subject=_storable(subject.casefold()))
    if since := only.get("since"):
        where.add("+m.at >= :since", since=since.timestamp())
    if until := only.get("until"):
        where.add("+m.at < :until", until=until.timestamp())
    if (within := only.get("expires_within")) is not None:
        where.add("m.expires <= :expires", expires=time.time() + within)
    return where


def check_choice(value: str, choices: tuple[str, ...], kind: str) -> str:
    if value.lower() not in choices:
        raise BadInput(f"{value[:40]!r} is not a {kind}. Use one of: {', '.join(choices)}.")
    return value.lower()


def find(ledger: Ledger, id: str, viewer: str = HUMAN) -> Row:
    rows = _matching(ledger, id, visible_to(ledger, viewer))
    if len(rows) > 1:
        raise BadInput(f"More than one message has an id that starts with {id!r}. Give more of it.")
    if not rows:
        raise NotFound(
            f"There is no message {id[:70]!r} on channel {ledger.layout.channel!r}. "
            "Use an id that was given with a message."
        )
    return rows[0]


def still_here(ledger: Ledger, ids: Sequence[str]) -> list[Row]:
    """For whole ids that were handed out earlier, and may have been pruned since."""
    query = f"SELECT {COLUMNS} FROM messages m WHERE id = ?"
    return [Row(*row) for id in ids for row in ledger.rows(query, (id,))]


def thread_named(ledger: Ledger, name: str) -> str:
    """A thread goes by its own name, or by the id of any message in it."""
    if _occurs(ledger, words.match_tag("thread", name)):
        return name
    # Short names such as '42' would often be the start of some id.
    rows = _matching(ledger, name, Where()) if len(name) >= _SHORT_LENGTH else []
    return rows[0].thread if len(rows) == 1 else name


def load(ledger: Ledger, row: Row) -> Message | None:
    message = arrivals.load(ledger.layout, row.id, row.elsewhere)
    return message and replace(message, thread=row.thread)


def get(ledger: Ledger, id: str, viewer: str = HUMAN) -> Message:
    message = load(ledger, find(ledger, id, viewer))
    if message is None:
        raise NotFound(f"The message {id} has been pruned. Look in its channel's cold/ folder.")
    return message


def _matching(ledger: Ledger, id: str, where: Where) -> list[Row]:
    id = id.strip().removesuffix(".json")
    if ID.fullmatch(id):
        where.add("m.id = :id", id=id)
    elif _SHORT.fullmatch(prefix := id.lower()):
        where.add("m.short BETWEEN :short AND :short || 'g'", short=prefix[:_SHORT_LENGTH])
        where.add("substr(m.id, 27) LIKE :prefix || '%'", prefix=prefix)
    else:
        return []
    query = f"SELECT {COLUMNS} FROM messages m WHERE {where} LIMIT 2"
    return [Row(*row) for row in ledger.rows(query, where.values)]


def _occurs(ledger: Ledger, term: str) -> bool:
    return bool(ledger.rows("SELECT 1 FROM words WHERE words MATCH ? LIMIT 1", (term,)))


def _local(ledger: Ledger, address: str) -> str:
    return address.strip().lower().removeprefix("@").removeprefix(f"{ledger.layout.channel}/")


def _storable(text: str) -> str:
    return text.encode(errors="replace").decode()
