"""Small summaries of a channel whose cost does not grow with its history."""

from collections.abc import Sequence
from datetime import UTC, datetime

from panepal.mail.model.addresses import is_address, is_person
from panepal.mail.model.message import TASK_LABEL
from panepal.mail.model.types import MailboxStatus, OpenRequest, Overview, Waiting
from panepal.mail.store import fulltext, pid_files
from panepal.mail.store.channels import Store
from panepal.mail.store.index import OPEN_REQUEST
from panepal.mail.store.indexer import seen_from
from panepal.mail.store.ledger import Ledger
from panepal.mail.store.queries import lookup, reservations, unread_mail
from panepal.mail.store.queries.lookup import COLUMNS, MessageRow, Where
from panepal.mail.store.queries.pages import PAGE_BODY_LENGTH
from panepal.names import ANY, HUMAN

MOST = 50
_FIRST_LINE_LENGTH = 200
_WAKING = (
    "FROM deliveries d INDEXED BY waking CROSS JOIN messages m USING (seq) WHERE d.name = ?1"
    f" AND d.state = 'queued' AND d.wake AND d.sender != ?2 ORDER BY d.seq DESC LIMIT {MOST}"
)
_REQUESTS = (
    "FROM deliveries d INDEXED BY open_requests CROSS JOIN messages m USING (seq)"
    f" WHERE {OPEN_REQUEST}"
)
# Newer mail must not push an open request out of sight.
_WAKING_REQUESTS = (
    f"{_REQUESTS} AND d.name = ?1 AND d.state = 'queued' AND d.wake AND d.sender != ?1"
    f" ORDER BY d.seq LIMIT {MOST}"
)


def overview(ledger: Ledger, names: Sequence[str]) -> Overview:
    newest = ledger.rows(f"SELECT {COLUMNS} {_WAKING}", (HUMAN, HUMAN))
    asked = ledger.rows(f"SELECT {COLUMNS} {_WAKING_REQUESTS}", (HUMAN,))
    rows = sorted({*newest, *asked})
    requests = _requests(ledger, Where())
    tasks = {one.message.id for one in requests if TASK_LABEL in one.message.labels}
    return Overview(
        latest=ledger.rows("SELECT coalesce(max(seq), 0) FROM messages")[0][0],
        pause=ledger.pause,
        unread={name: sum(unread_mail.unread_by_sender(ledger, name).values()) for name in names},
        to_wake={name: _to_wake(ledger, name) for name in names},
        owed={name: _owed(ledger, name, tasks) for name in names},
        for_human=tuple(message.cut(PAGE_BODY_LENGTH) for message in lookup.load_all(ledger, rows)),
        requests=requests,
        seal_waits_for=tuple(ledger.state.seal_waits_for),
        reservations=reservations.current(ledger),
    )


def mailbox_status(ledger: Ledger, name: str) -> MailboxStatus:
    query = "SELECT name, spoke_at FROM names WHERE name != ? AND spoke ORDER BY spoke DESC LIMIT 1"
    peer, spoke_at = next(iter(ledger.rows(query, (name,))), (None, 0))
    mine = lookup.visible_to(ledger, name).add(":name IN (d.name, d.sender)", name=name)
    return MailboxStatus(
        unread=sum(unread_mail.unread_by_sender(ledger, name).values()),
        peer=peer,
        last_peer_activity=datetime.fromtimestamp(spoke_at, UTC) if peer else None,
        participants=tuple(pid_files.present_names(ledger.layout)),
        members=members(ledger),
        pause=ledger.pause,
        hides_mail=bool(ledger.pause or ledger.state.sealed),
        requests=_requests(ledger, mine),
    )


def requests_elsewhere(
    store: Store, here: str, asked: Sequence[str], sender: str | None = None
) -> tuple[OpenRequest, ...]:
    """Open requests from here to other projects. Call this with no lock held."""
    where = Where().add("d.sender GLOB :sender", sender=f"{here}/{sender or '*'}")
    return tuple(
        OpenRequest(
            seen_from(each.message, here), each.holder and f"{other}/{each.holder}", each.status
        )
        for other in filter(store.has, asked)
        for each in store.read(other, lambda ledger: _requests(ledger, where))
    )


def members(ledger: Ledger) -> tuple[str, ...]:
    return tuple(name for name in ledger.state.members if name != HUMAN)


def _to_wake(ledger: Ledger, name: str) -> tuple[Waiting, ...]:
    query = f"SELECT d.seq, m.id, m.sender, m.thread, d.name, coalesce(d.follows, d.seq) {_WAKING}"
    rows = [
        row for queue in unread_mail.queues_of(name) for row in ledger.rows(query, (queue, name))
    ]
    if not rows:
        return ()
    for_others = unread_mail.held_back(ledger, name)
    at_work_on = _threads_at_work(ledger, name)
    rows = [row for row in sorted(rows) if row[-1] not in for_others][-MOST:]
    users_last = next((id for _, id, sender, *_ in reversed(rows) if is_person(sender)), None)
    return tuple(
        Waiting(
            id,
            _checked(sender),
            urgent=queue == name
            and (
                is_person(sender)
                or (thread != id and _follows_up(ledger, name, sender, thread, at_work_on))
            ),
            first_line=_first_line(ledger, id) if id == users_last else None,
        )
        for _, id, sender, thread, queue, _ in rows
    )


def _threads_at_work(ledger: Ledger, name: str) -> set[tuple[str, str]]:
    """The asker and the thread of each open request that this name has been given."""
    query = f"SELECT m.sender, m.thread {_REQUESTS} AND d.name = ? AND d.state IN ('taken', 'read')"
    return set(ledger.rows(query, (name,)))


def _follows_up(
    ledger: Ledger, name: str, sender: str, thread: str, at_work_on: set[tuple[str, str]]
) -> bool:
    """Whether it is about a request that is being worked on, or that has been cancelled."""
    if (sender, thread) in at_work_on:
        return True
    cancelled = (
        "SELECT 1 FROM messages m JOIN deliveries d USING (seq) WHERE d.name = ?"
        " AND d.request = 'cancelled' AND m.seq IN (SELECT rowid FROM words WHERE words MATCH ?)"
    )
    return bool(ledger.rows(cancelled, (name, fulltext.match_tag("thread", thread))))


def _first_line(ledger: Ledger, id: str) -> str | None:
    message = lookup.load(ledger, lookup.find(ledger, id))
    if message is None or message.remote:
        return None
    text = message.body[: 10 * _FIRST_LINE_LENGTH].strip() or message.subject or ""
    return text.partition("\n")[0][:_FIRST_LINE_LENGTH]


def _owed(ledger: Ledger, name: str, tasks: set[str]) -> tuple[Waiting, ...]:
    query = f"SELECT m.id, m.sender, d.reminded {_REQUESTS} AND d.name = ? AND d.request = 'open'"
    rows = ledger.rows(f"{query} AND d.state = 'read' ORDER BY d.seq LIMIT {MOST}", (name,))
    return tuple(
        Waiting(id, _checked(sender), bool(reminded), is_task=id in tasks)
        for id, sender, reminded in rows
    )


def _checked(sender: str) -> str:
    return sender if is_address(sender) else "someone"


def _requests(ledger: Ledger, where: Where) -> tuple[OpenRequest, ...]:
    rows = ledger.rows(
        f"SELECT {COLUMNS}, d.name, d.request {_REQUESTS} AND {where} ORDER BY 1 LIMIT {MOST}",
        where.values,
    )
    return tuple(
        OpenRequest(message.cut(PAGE_BODY_LENGTH), None if holder == ANY else holder, status)
        for *row, holder, status in rows
        if (message := lookup.load(ledger, MessageRow(*row)))
    )
