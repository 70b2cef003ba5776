"""Requests: their states, the rules for answering them, and what an agent owes after a turn."""

from collections.abc import Sequence

from panepal.mail.model.message import A2A_LABEL, Message
from panepal.mail.model.types import Conflict, RequestState, UnreadFollowUp
from panepal.mail.store.index import OPEN_REQUEST
from panepal.mail.store.ledger import Ledger
from panepal.mail.store.queries import lookup, unread_mail
from panepal.mail.store.queries.lookup import COLUMNS, MessageRow
from panepal.names import ANY, HUMAN

_MOST_FOLLOW_UPS = 20
_OPEN = (
    f"deliveries d INDEXED BY open_requests CROSS JOIN messages m USING (seq) WHERE {OPEN_REQUEST}"
)


def states(ledger: Ledger, id: str, *, only_open: bool = False) -> dict[str, str]:
    """The message's state for each recipient, or for each that still owes an answer."""
    query = "SELECT name, state FROM messages JOIN deliveries USING (seq) WHERE id = ?"
    return dict(ledger.rows(f"{query} AND {OPEN_REQUEST}" if only_open else query, (id,)))


def request_states(ledger: Ledger, ids: Sequence[str]) -> dict[str, RequestState]:
    query = "SELECT request, name, state FROM messages JOIN deliveries USING (seq) WHERE id = ?"
    return {
        id: RequestState(
            status,
            None if name == ANY else name,
            state in ("taken", "read", "answered"),
            _answer_to(ledger, id, name) if status == "answered" else None,
        )
        for id in ids
        for status, name, state in ledger.rows(query, (id,))
    }


def _answer_to(ledger: Ledger, id: str, name: str) -> str | None:
    rows = ledger.rows(
        f"SELECT {COLUMNS} FROM messages request JOIN messages m ON m.seq > request.seq"
        " AND m.root = coalesce(request.root, request.seq)"
        " WHERE request.id = ? AND m.sender = ? ORDER BY m.seq DESC",
        (id, name),
    )
    replies = lookup.load_all(ledger, rows)
    return next((one.body for one in replies if one.in_reply_to == id and not one.status), None)


def followed_up(ledger: Ledger, id: str) -> set[str]:
    """The recipients of later messages from the request's sender in the same thread."""
    rows = ledger.rows(
        "SELECT d.name FROM messages request JOIN messages m ON m.seq > request.seq"
        " AND m.thread = request.thread AND m.sender = request.sender"
        " JOIN deliveries d ON d.seq = m.seq WHERE request.id = ?",
        (id,),
    )
    return {name for (name,) in rows}


def meant_by_reply(ledger: Ledger, parent: Message, replier: str) -> Message:
    """To an A2A caller, a reply to its follow-up is a reply to its request."""
    is_follow_up = A2A_LABEL in parent.labels and parent.remote and not parent.is_request
    if is_follow_up and replier != parent.sender:
        for row in lookup.still_here(ledger, [parent.in_reply_to or ""]):
            if (request := lookup.load(ledger, row)) and request.sender == parent.sender:
                return request
    return parent


def open_to(ledger: Ledger, name: str) -> list[Message]:
    """The open requests that were addressed to this name alone."""
    return _open_where(ledger, "d.name = ?1 AND m.recipient = ?1", name)


def held_by(ledger: Ledger, name: str) -> list[Message]:
    """The open requests that this name has to answer, whoever they were addressed to."""
    return _open_where(ledger, "d.name = ?1", name)


def open_from(ledger: Ledger, sender: str) -> list[Message]:
    return _open_where(ledger, "d.sender = ?1", sender)


def open_with_workspace(ledger: Ledger, workspace: str) -> list[Message]:
    """The open requests from that workspace, and those to it."""
    return _open_where(ledger, "d.name GLOB ?1 OR d.sender GLOB ?1", f"{workspace}:*")


def _open_where(ledger: Ledger, condition: str, *values: str | None) -> list[Message]:
    rows = ledger.rows(f"SELECT DISTINCT {COLUMNS} FROM {_OPEN} AND ({condition})", values)
    return lookup.load_all(ledger, rows)


def _check_reaches_caller(ledger: Ledger, message: Message) -> None:
    """Refuse a message that no A2A task would show, since its caller would wait forever."""
    is_owed = "d.name = ? AND d.sender = ? AND d.state = 'read'"
    for request in _open_where(ledger, is_owed, message.sender, message.recipient):
        if request.remote and A2A_LABEL in request.labels:
            raise Conflict(
                f"Nothing was sent: {request.sender} uses A2A and only sees replies to its "
                f"request. Send this as a reply to {request.short_id}, with the status "
                "'progress' or 'blocked' if it is not the answer."
            )


def check_answer(
    ledger: Ledger, answer: Message, request: Message | None, despite_follow_ups: bool
) -> None:
    """Call this under the same lock as the answer is written under."""
    name = answer.sender
    if request is None:
        _check_reaches_caller(ledger, answer)
        return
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
    if despite_follow_ups or not answer.answers(request.sender):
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
        raise UnreadFollowUp(
            f"{refusal}, and message delivery is paused. Answer once it resumes.", ()
        )
    follow_ups = tuple(lookup.load_all(ledger, (row[:-1] for row in rows)))
    raise UnreadFollowUp(
        f"{refusal}. Read the follow-up, then answer {request.short_id} again.", follow_ups
    )


# No index orders receipts by time, so only the newest messages are looked through.
_LOOK_BACK = 2000
_MOST_IN_A_TURN = 50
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

    That is the last request, or word of the user's, that had come to it by then.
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
    rows = ledger.rows(
        f"SELECT {COLUMNS} FROM {source} ORDER BY 1 DESC LIMIT {_MOST_IN_A_TURN}", values
    )
    found = {row[0]: lookup.load(ledger, MessageRow(*row)) for row in reversed(rows)}
    return {seq: message for seq, message in found.items() if message}
