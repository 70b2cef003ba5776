"""Writes a conversation out piece by piece, so that memory does not grow with its length."""

import json
from collections.abc import Iterable, Iterator
from datetime import datetime

from panepal.mail.model.types import Entry
from panepal.mail.store.message_file import ID

FORMATS = ("md", "json", "html")


def export(channel: str, entries: Iterable[Entry], format: str) -> Iterator[str]:
    # The libraries for Markdown and HTML are slow to import.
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


def time_of(when: datetime) -> str:
    return f"{when.astimezone():%Y-%m-%d %H:%M:%S %z}"


def marks(entry: Entry) -> list[str]:
    """The short tags beside a message's heading."""
    if entry.request:
        return [f"request: {entry.request}", *entry.message.marks]
    return entry.message.marks


def details(entry: Entry) -> list[tuple[str, str]]:
    message = entry.message
    states: dict[str, list[str]] = {}
    for name, state in entry.states.items():
        states.setdefault(state.capitalize(), []).append(name)
    found = {
        "Damaged": message.parse_error,
        "Thread": None if ID.fullmatch(message.thread or "") else message.thread,
        "Labels": ", ".join(message.labels),
        "Source": message.source,
        "Attached": ", ".join(f"{each.name} ({each.size:,} bytes)" for each in message.attachments),
        **{state: ", ".join(names) for state, names in states.items()},
    }
    return [(name, value) for name, value in found.items() if value]
