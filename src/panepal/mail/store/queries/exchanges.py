"""The requests that one caller has sent to one address over A2A."""

from dataclasses import replace
from datetime import UTC, datetime

from panepal.mail.model.addresses import Address, reaches
from panepal.mail.model.message import A2A_KEY, Message
from panepal.mail.model.types import RequestStatus, frozen
from panepal.mail.store.channels import Store
from panepal.mail.store.ledger import Ledger
from panepal.mail.store.queries import lookup
from panepal.mail.store.queries.lookup import COLUMNS
from panepal.names import PANEPAL

_SUMMARY = (
    "SELECT id, thread, request, state, d.name, max(at, coalesce(touched, 0)) FROM messages m"
    " INDEXED BY {index} CROSS JOIN deliveries d USING (seq) WHERE m.sender = :sender"
    f" AND key > '{A2A_KEY}' AND key < '{A2A_KEY[:-1]}.' AND recipient = :to"
    " AND request IS NOT NULL AND root IS NULL"
)


@frozen
class Exchange:
    id: str
    thread: str
    status: RequestStatus
    holder: str
    is_read: bool
    updated: datetime
    messages: tuple[Message, ...] = ()
    """The request, its follow-ups and the replies to its sender, oldest first. A list has none."""
    answer: Message | None = None
    failure: Message | None = None
    """panepal's reply that says why no answer will come."""


def summaries(store: Store, caller: Address, to: Address, id: str | None = None) -> list[Exchange]:
    """Their states are in the recipient's channel, unless that is in another workspace."""
    there = caller.channel if ":" in to.channel else to.channel
    if not store.has(there):
        return []
    values = {"sender": caller.seen_from(there), "to": to.seen_from(there), "id": id}
    query = _SUMMARY.format(index="by_key")
    if id is not None:
        query = _SUMMARY.format(index="by_short") + " AND short = substr(:id, 27, 8) AND id = :id"
    return [
        Exchange(
            id,
            thread,
            status,
            holder=Address(there, holder).seen_from(caller.channel),
            is_read=state in ("read", "answered"),
            updated=datetime.fromtimestamp(at, UTC),
        )
        for id, thread, status, state, holder, at in store.read(
            there, lambda ledger: ledger.rows(query, values)
        )
    ]


def with_messages(ledger: Ledger, summary: Exchange, name: str) -> Exchange:
    """Read the summary first, so that every reply that it counts is found here."""
    root = "(SELECT seq FROM messages WHERE id = ?1)"
    query = f"SELECT {COLUMNS} FROM messages m WHERE seq = {root} OR root = {root} ORDER BY seq"
    loaded = lookup.load_all(ledger, ledger.rows(query, (summary.id,)))
    own = [one for one in loaded if one.sender == name or reaches(one.recipient, name)]
    visible = set(lookup.visible_ids(ledger, [one.id for one in own], name))
    messages = tuple(one for one in own if one.id in visible)
    from_holder = [one for one in own if one.sender == summary.holder]
    answers = (one for one in from_holder if one.in_reply_to == summary.id and one.answers(name))
    status = summary.status
    answer = next(answers, None)
    if status in ("open", "progress", "blocked", "answered") and from_holder:
        # The replies may be ahead of the summary, and a pause or a seal may hide some of them.
        last = answer or from_holder[-1]
        if last.id not in visible:
            status = "progress"
        elif answer:
            status = "answered"
        elif status != "answered" and summary.is_read:
            is_dealt_with = any(one.sender == name for one in own[own.index(last) :])
            status = "blocked" if last.status == "blocked" and not is_dealt_with else "progress"
    failure = None if status == "answered" else next(filter(_is_from_panepal, own), None)
    return replace(
        summary,
        failure=failure,
        status=status,
        updated=max([summary.updated, *(one.timestamp for one in messages)]),
        messages=messages,
        answer=answer if status == "answered" else None,
    )


def _is_from_panepal(message: Message) -> bool:
    return message.sender.rpartition("/")[2] == PANEPAL


def held_back(ledger: Ledger, name: str) -> set[str]:
    """The requests that have a reply which the name may not see yet."""
    where = lookup.visible_to(ledger, name)
    query = (
        "SELECT request.id FROM messages m JOIN messages request ON request.seq = m.root"
        f" WHERE request.sender = :viewer AND request.key IS NOT NULL AND NOT ({where})"
    )
    return {id for (id,) in ledger.rows(query, where.values)}
