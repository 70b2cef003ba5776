"""The journal as events. A position is a line's place, and how many of its events are behind.

A line's place is the offset that it would have if the journal had never been compacted.
"""

from collections.abc import Iterator, Mapping
from contextlib import closing
from datetime import UTC, datetime
from typing import Any

from panepal.errors import BadInput
from panepal.mail.model.types import frozen
from panepal.mail.store import journal
from panepal.mail.store.journal import is_well_formed
from panepal.mail.store.ledger import Ledger
from panepal.mail.store.queries import lookup

# The journal's other ops are internal to the store.
_TYPES = {
    "mail": "message",
    "gone": "pruned",
    "deleted": "deleted",
    "join": "joined",
    "leave": "left",
    "read": "read",
    "put_back": "unread",
    "answered": "answered",
    "cancel": "cancelled",
    "reminded": "reminded",
    "expire": "expired",
    "withhold": "withheld",
    "release": "released",
    "pause": "paused",
    "unpause": "unpaused",
    "seal": "sealed",
    "unseal": "unsealed",
    "reserve": "reserved",
    "unreserve": "unreserved",
}
_SEARCHED_TO_BYTES = 4096
_COPIED = ("name", "names", "id", "reason", "by_guard", "patterns")


@frozen
class StreamEvent:
    cursor: str
    type: str
    time: datetime
    fields: Mapping[str, Any]

    def to_json(self) -> dict[str, object]:
        return {
            "cursor": self.cursor,
            "type": self.type,
            "time": self.time.isoformat(),
            **self.fields,
        }


@frozen
class EventPage:
    events: tuple[StreamEvent, ...]
    cursor: str
    """Where the next page starts."""


def end(ledger: Ledger) -> str:
    return f"{ledger.state.offset + ledger.state.cursor_shift}-0"


def page(ledger: Ledger, after: tuple[int, int], limit: int, viewer: str) -> EventPage:
    with ledger.reading_journal():
        start = _offset_of(ledger, after[0])
        if start == ledger.state.offset:
            return EventPage((), end(ledger))
        return _page_from(ledger, start, after, limit, viewer)


def _offset_of(ledger: Ledger, place: int) -> int:
    """Where to start reading: at the line with that place, or shortly before."""
    state = ledger.state
    offset = place - state.cursor_shift
    if state.cursor_shift and offset < state.compacted_at:
        return _search_compacted(ledger, place)
    if offset > state.offset or not journal.is_line_start(ledger.layout.journal, offset):
        raise BadInput("That cursor is not from this channel. Use an event's 'cursor', or 'now'.")
    return offset


def _search_compacted(ledger: Ledger, place: int) -> int:
    """The lines that compaction wrote say where they were, and are in that order."""
    path = ledger.layout.journal
    low = 0
    high = ledger.state.compacted_at
    with path.open("rb") as file:
        while high - low > _SEARCHED_TO_BYTES:
            file.seek(middle := (low + high) // 2)
            start = middle + len(file.readline())
            event = journal.parse(file.readline(), path)
            if is_well_formed(event) and "was" in event and event["was"][0] < place:
                low = start
            else:
                high = middle
    return low


def _page_from(
    ledger: Ledger, start: int, after: tuple[int, int], limit: int, viewer: str
) -> EventPage:
    found: list[StreamEvent] = []
    with closing(journal.read(ledger.layout.journal, start, is_locked=False)) as lines:
        for line, next_start in lines:
            if next_start > ledger.state.offset:
                break
            place, behind = line.get("was") or (start + ledger.state.cursor_shift, 0)
            skip = max(0, after[1] - behind) if place == after[0] else 0
            start = next_start
            if place < after[0]:
                continue
            if next_start == ledger.state.offset and _may_still_be_sent(ledger, line):
                return EventPage(tuple(found), f"{place}-{skip}")
            for number, kind, fields in _events_in(ledger, line, skip, viewer):
                time = datetime.fromtimestamp(line["at"], UTC)
                found.append(StreamEvent(f"{place}-{behind + number}", kind, time, fields))
                if len(found) == limit:
                    return EventPage(tuple(found), found[-1].cursor)
    return EventPage(tuple(found), end(ledger))


def _may_still_be_sent(ledger: Ledger, line: journal.Event) -> bool:
    """Only a private copy sees a stalled sender's line, whose file is not yet in its place."""
    is_mail = not ledger.is_shared and line.get("op") == "mail"
    return is_mail and not lookup.still_here(ledger, line["ids"])


def _events_in(
    ledger: Ledger, line: journal.Event, skip: int, viewer: str
) -> Iterator[tuple[int, str, dict[str, Any]]]:
    if line.get("op") == "team":
        kind = line["type"]
        fields = dict(line["fields"])
    elif line.get("op") in _TYPES and not line.get("for_older"):
        kind = _TYPES[line["op"]]
        fields = {key: line[key] for key in _COPIED if key in line}
    else:
        return
    if "ids" not in line:
        if not skip:
            yield 1, kind, fields
        return
    for number, id in enumerate(line["ids"][skip:], skip + 1):
        if kind != "message":
            yield number, kind, fields | {"id": id}
        # A sender that died before its last step has left a line with no message.
        elif lookup.still_here(ledger, [id]):
            yield number, kind, {"id": id} | lookup.envelope(ledger, id, viewer)
