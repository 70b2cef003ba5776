"""Writes a conversation out piece by piece, so that memory does not grow with its length."""

import json
from collections.abc import Iterable, Iterator

from panepal.mail.channel import Channel
from panepal.mail.values import Entry, MailFilter

FORMATS = ("md", "json", "html")
# Bodies come whole, and each may have 5 MB.
_PAGE = 50


def export(channel: Channel, format: str, viewer: str, only: MailFilter) -> Iterator[str]:
    entries = _entries(channel, viewer, only)
    if format == "md":
        from panepal.mail.exporting.markdown import document

        return document(channel.name, entries)
    if format == "html":
        from panepal.mail.exporting.page import page

        return page(channel.name, entries)
    return _json_list(entries)


def _entries(channel: Channel, viewer: str, only: MailFilter) -> Iterator[Entry]:
    cursor = 0
    while found := channel.page(after=cursor, limit=_PAGE, viewer=viewer, whole=True, **only):
        yield from found
        cursor = found[-1].seq


def _json_list(entries: Iterable[Entry]) -> Iterator[str]:
    yield "["
    for number, entry in enumerate(entries):
        fields = entry.message.to_json() | {"states": dict(entry.states), "request": entry.request}
        yield f"{',' if number else ''}\n{json.dumps(fields)}"
    yield "\n]\n"
