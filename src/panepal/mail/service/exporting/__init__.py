"""Writes a conversation out piece by piece, so that memory does not grow with its length."""

import json
from collections.abc import Iterable, Iterator

from panepal.mail.model.types import Entry

FORMATS = ("md", "json", "html")


def export(channel: str, entries: Iterable[Entry], format: str) -> Iterator[str]:
    if format == "md":
        from panepal.mail.service.exporting.markdown import document

        return document(channel, entries)
    if format == "html":
        from panepal.mail.service.exporting.page import page

        return page(channel, entries)
    return _json_list(entries)


def _json_list(entries: Iterable[Entry]) -> Iterator[str]:
    yield "["
    for number, entry in enumerate(entries):
        fields = entry.message.to_json() | {"states": dict(entry.states), "request": entry.request}
        yield f"{',' if number else ''}\n{json.dumps(fields)}"
    yield "\n]\n"
