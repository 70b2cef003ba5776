"""The event stream: all that has happened on a channel, in one order, with a cursor."""

import re
from collections.abc import Sequence

from panepal.calls.callers import Role
from panepal.calls.operation import Count
from panepal.errors import BadInput
from panepal.mail.model.types import TeamEvent
from panepal.mail.operations.connection import operation
from panepal.mail.operations.local import LocalConnection
from panepal.mail.store.queries import event_stream
from panepal.mail.store.queries.event_stream import EventPage
from panepal.text import one_line

_CURSOR = re.compile(r"([0-9]{1,18})-([0-9]{1,9})")
# A host that is stopping does not wait long for a lock that a stopped process holds.
_LOCK_SECONDS = 1
START = "0-0"
NOW = "now"


@operation(Role.ANYONE)
def events(mail: LocalConnection, after: str = START, limit: Count = 200) -> EventPage:
    """The events after a cursor, oldest first. `Connection.changes` says when there are more."""
    if after == NOW:
        return EventPage((), mail.read(event_stream.end))
    if not (cursor := _CURSOR.fullmatch(after)):
        raise BadInput(f"{after[:40]!r} is not a cursor. Use an event's 'cursor', or 'now'.")
    position = (int(cursor[1]), int(cursor[2]))
    most = mail.bounded(limit, None)[0] or 1
    return mail.read(lambda ledger: event_stream.page(ledger, position, most, mail.viewer))


@operation(Role.HOST)
def record_team_events(mail: LocalConnection, happened: Sequence[TeamEvent]) -> None:
    """Add what has happened in the team to the event stream."""
    lines = [
        {
            "op": "team",
            "type": event.type,
            "fields": {key: text and one_line(text) for key, text in event.fields.items()},
        }
        for event in happened
    ]
    with mail.store.writing(mail.channel, _LOCK_SECONDS) as ledger:
        ledger.record(*lines)
