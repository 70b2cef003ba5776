"""The state of a request, and the rules for answering it."""

from collections.abc import Sequence

from panepal.mail.model.message import Message
from panepal.mail.model.types import Conflict, RequestState, UnreadFollowUp
from panepal.mail.store.ledger import Ledger
from panepal.mail.store.queries import lookup, unread_mail
from panepal.mail.store.queries.lookup import COLUMNS, MessageRow
from panepal.mail.store.schema import OPEN_REQUEST
from panepal.names import ANY, HUMAN

_MOST_FOLLOW_UPS = 20


def states(ledger: Ledger, id: str, *, only_open: bool = False) -> dict[str, str]:
    """The message's state for each addressee, or for each that still owes an answer."""
    query = "SELECT name, state FROM messages JOIN deliveries USING (seq) WHERE id = ?"
    return dict(ledger.rows(f"{query} AND {OPEN_REQUEST}" if only_open else query, (id,)))


def request_states(ledger: Ledger, ids: Sequence[str]) -> dict[str, RequestState]:
    query = "SELECT request, name, state FROM messages JOIN deliveries USING (seq) WHERE id = ?"
    return {
        id: RequestState(
            status, None if name == ANY else name, state in ("taken", "read", "answered")
        )
        for id in ids
        for status, name, state in ledger.rows(query, (id,))
    }


def followed_up(ledger: Ledger, id: str) -> set[str]:
    """Who has been sent more by the request's sender, later in its thread."""
    rows = ledger.rows(
        "SELECT d.name FROM messages request JOIN messages m ON m.seq > request.seq"
        " AND m.thread = request.thread AND m.sender = request.sender"
        " JOIN deliveries d ON d.seq = m.seq WHERE request.id = ?",
        (id,),
    )
    return {name for (name,) in rows}


def check_answer(ledger: Ledger, answer: Message, request: Message) -> None:
    """Call this under the same lock as the answer is written under."""
    name = answer.sender
    if not request.is_request or name == request.sender:
        return
    seq = lookup.find(ledger, request.id).seq
    query = f"SELECT name FROM deliveries WHERE seq = ? AND {OPEN_REQUEST}"
    holders = {holder for (holder,) in ledger.rows(query, (seq,))}
    if not holders.intersection(unread_mail.queues_of(name)):
        if holders and request.recipient == ANY and name != HUMAN:
            raise Conflict(
                f"The request {request.short_id} is claimed by {holders.pop()!r}. Leave it to them."
            )
        return
    if not answer.answers(request.sender):
        return
    rows = ledger.rows(
        f"SELECT {COLUMNS}, m.by_agent FROM deliveries d INDEXED BY queued"
        " CROSS JOIN messages m USING (seq) WHERE d.name IN (?, ?) AND d.state = 'queued'"
        f" AND d.seq > ? AND d.sender = ? AND m.thread = ? ORDER BY 1 LIMIT {_MOST_FOLLOW_UPS}",
        (name, unread_mail.queues_of(name)[-1], seq, request.sender, request.thread),
    )
    if not rows:
        return
    refusal = f"The answer was not sent: {request.sender} has followed up on the request"
    if ledger.pause and name != HUMAN and rows[0][-1]:
        raise UnreadFollowUp(f"{refusal}, and the talk is paused. Answer once it goes on.", ())
    follow_ups = (lookup.load(ledger, MessageRow(*row[:-1])) for row in rows)
    raise UnreadFollowUp(
        f"{refusal}. Take the follow-up into account, then answer {request.short_id} again.",
        tuple(filter(None, follow_ups)),
    )
