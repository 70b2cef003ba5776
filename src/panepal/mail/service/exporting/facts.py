"""What an export says about a message beside its body, as plain text."""

from datetime import datetime

from panepal.mail.model.types import Entry
from panepal.mail.store.message_file import ID


def time_of(when: datetime) -> str:
    return f"{when.astimezone():%Y-%m-%d %H:%M:%S %z}"


def marks(entry: Entry) -> list[str]:
    message = entry.message
    request = entry.request and f"request: {entry.request}"
    origins = (message.remote and "remote", message.from_pane and "taken from the pane")
    return [mark for mark in (request, message.status, *origins) if mark]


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
