"""A name's unread mail, and how requests to `any` are shared among the running agents."""

import time

from panepal.mail.model.addresses import is_agent
from panepal.mail.model.message import Message
from panepal.mail.model.types import Batch, MailFilter
from panepal.mail.store import pid_files
from panepal.mail.store.index import OPEN_REQUEST
from panepal.mail.store.ledger import Ledger
from panepal.mail.store.queries import lookup
from panepal.mail.store.queries.lookup import COLUMNS, MessageRow, Where
from panepal.names import ANY, HUMAN


def queues_of(name: str) -> tuple[str, ...]:
    return (name,) if name == HUMAN else (name, ANY)


def unread_by_sender(ledger: Ledger, name: str) -> dict[str, int]:
    return dict(
        ledger.rows(
            "SELECT sender, sum(unread) FROM tally WHERE name IN (?1, ?2) AND unread"
            " AND NOT (name = 'any' AND sender = ?1) GROUP BY sender",
            (name, queues_of(name)[-1]),
        )
    )


def names_with_mail(ledger: Ledger) -> set[str]:
    """`any` is among them while unclaimed mail waits."""
    return {name for (name,) in ledger.rows("SELECT name FROM tally WHERE unread")}


def queued(
    ledger: Ledger, name: str, where: Where, limit: int | None, newest_first: bool = False
) -> list[MessageRow]:
    """The unread mail that the name may have now."""
    senders = unread_by_sender(ledger, name)
    is_held = ledger.state.pause is not None and name != HUMAN
    if not senders or (is_held and all(map(is_agent, senders))):
        return []
    if is_held:
        where.add("NOT m.by_agent")
    if where.terms:
        where.add("+m.seq IN (SELECT rowid FROM words WHERE words MATCH :match)", match=where.match)
    query = (
        f"SELECT {COLUMNS} FROM deliveries d INDEXED BY queued CROSS JOIN messages m USING (seq)"
        " WHERE d.name = :queue AND d.state = 'queued' AND (:queue = :name OR d.sender != :name)"
        f" AND {where} ORDER BY d.seq {'DESC' if newest_first else ''} LIMIT :limit"
    )
    values = where.values | {"name": name, "limit": -1 if limit is None else limit}
    found = (ledger.rows(query, values | {"queue": queue}) for queue in queues_of(name))
    return sorted((MessageRow(*row) for rows in found for row in rows), reverse=newest_first)[
        :limit
    ]


def batch(
    ledger: Ledger,
    name: str,
    only: MailFilter,
    limit: int | None,
    *,
    newest_first: bool = False,
    characters: int | None = None,
    id: str | None = None,
) -> Batch:
    where = lookup.narrow(ledger, Where(), only)
    if id is not None:
        where.add("d.seq = :seq", seq=lookup.find(ledger, id, name).seq)
    elif for_others := held_back(ledger, name):
        where.add(f"coalesce(d.follows, d.seq) NOT IN ({', '.join(map(str, for_others))})")
    rows = queued(ledger, name, where, None if limit is None else limit + 1, newest_first)
    messages: list[Message] = []
    has_more = len(rows) > len(rows[:limit])
    length = 0
    for row in rows[:limit]:
        if message := lookup.load(ledger, row):
            length += message.json_size if characters is not None else 0
            if messages and characters is not None and length > characters:
                has_more = True
                break
            messages.append(message)
    return Batch(tuple(messages), has_more, None if name == HUMAN else ledger.pause)


SHARING_SECONDS = 30


def free_agents(ledger: Ledger, but: str) -> set[str]:
    """The other running agents that hold no request."""
    return set(pid_files.present_names(ledger.layout)) - _holders(ledger).keys() - {but}


def held_back(ledger: Ledger, name: str) -> set[int]:
    """The waiting requests, with their follow-ups, that this holder must leave to others."""
    claimed_at = None if name == HUMAN else _holders(ledger).get(name)
    if claimed_at is None or not (free := free_agents(ledger, but=name)):
        return set()
    now = time.time()
    rows = ledger.rows(
        f"SELECT seq, d.sender FROM deliveries d INDEXED BY open_requests CROSS JOIN messages m"
        f" USING (seq) WHERE d.name = 'any' AND {OPEN_REQUEST}"
        " AND min(abs(?1 - m.at), abs(?1 - ?2)) < ?3",
        (now, claimed_at, SHARING_SECONDS),
    )
    return {seq for seq, sender in rows if free - {sender}}


def all_held_back(ledger: Ledger) -> dict[str, set[int]]:
    return {name: seqs for name in _holders(ledger) if (seqs := held_back(ledger, name))}


def _holders(ledger: Ledger) -> dict[str, float]:
    """When each agent that holds a request last claimed one."""
    return dict(
        ledger.rows(
            "SELECT name, max(claimed) FROM deliveries INDEXED BY claims"
            f" WHERE claim IS NOT NULL AND {OPEN_REQUEST} GROUP BY name"
        )
    )
