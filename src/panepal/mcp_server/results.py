"""Messages as tools return them.

A body is only ever a JSON string beside an `origin` that the store wrote, so nothing in it can
close that wrapper or pose as another message.
"""

import base64
import json
from bisect import bisect_right
from collections.abc import Iterable, Sequence

from panepal.errors import BadInput
from panepal.mail.model.message import Message
from panepal.mail.model.types import Entry, Pause, Sent
from panepal.mail.store.layout import attachment_path
from panepal.mcp_server.client import Result as Result
from panepal.mcp_server.client import ToolClient

# Harnesses cut the middle out of a result of much over 10 KB. This leaves room for its notices.
ROOM = 9400
EXCERPT = 500
_ROOM_FOR_PAGING = 300
_LONGEST_WHEN_CROWDED = 40


def message(client: ToolClient, shown: Message, offset: int = 0, length: int = ROOM) -> Result:
    """The body is paged where it is longer than `length`, or does not fit in a result."""
    result = shown.cut(0).to_short_json()
    for attachment in result.get("attachments", ()):
        if client.home and (path := attachment_path(client.home, attachment["sha256"])).exists():
            attachment["path"] = str(path)
    if size(result) > ROOM // 2:
        result = _with_short_fields(result)
    if shown.parse_error:
        return result
    part = _start_of(shown.body[offset : offset + length], ROOM - size(result))
    if len(part) == len(shown.body):
        return result | {"body": part}
    part = _start_of(part, ROOM - size(result) - _ROOM_FOR_PAGING)
    paging = _paging(len(shown.body), offset, len(part), f'message_id="{shown.id}"')
    return result | {"body": part} | paging


def fitting(items: Iterable[Result], room: int = ROOM) -> list[Result]:
    """As many of the first items as fit in one result, and at least one."""
    found: list[Result] = []
    used = 0
    for item in items:
        used += size(item) + len(", ")
        if found and used > room:
            break
        found.append(item)
    return found


def size(value: object) -> int:
    """Count with non-ASCII characters escaped, since some harnesses write a result that way."""
    return len(json.dumps(value))


def history(client: ToolClient, entries: Sequence[Entry], limit: int, length: int = ROOM) -> Result:
    def shown(entry: Entry) -> Result:
        states: Result = {"states": dict(entry.states)} if entry.states else {}
        if entry.request:
            states["request"] = entry.request
        return message(client, entry.message, length=length) | states

    messages = fitting(map(shown, entries[:limit]))
    return {"messages": messages, "has_more": len(entries) > len(messages)}


def attachment(shown: Message, name: str, content: bytes, offset: int) -> Result:
    result: Result = {"id": shown.id, "origin": shown.origin, "name": name}
    again = f'message_id="{shown.id}", the same attachment'
    room = ROOM - size(result) - _ROOM_FOR_PAGING
    try:
        text = content.decode()
    except UnicodeDecodeError:
        length = room // 4 * 3
        result["base64"] = base64.b64encode(content[offset : offset + length]).decode()
        return result | _paging(len(content), offset, length, again)
    part = _start_of(text[offset : offset + room], room)
    return result | {"text": part} | _paging(len(text), offset, len(part), again)


def sent(done: Sent) -> Result:
    result = {
        "id": done.message.id,
        "delivered": True,
        "notified": [] if done.pause else list(done.notified),
        "notice": _notice(done),
    }
    if done.duplicate:
        result["duplicate"] = True
    return result | paused(done.pause)


def paused(pause: Pause | None) -> Result:
    if pause is None:
        return {}
    return {
        "paused": f"Message delivery is paused: {pause.reason.rstrip('.')}. Agents' mail is held "
        "until the user resumes it. Do not poll or resend; end your turn."
    }


def _notice(done: Sent) -> str:
    if done.duplicate:
        return "This was already sent with that key, and was not sent again."
    if not done.addressees:
        waits = done.message.recipient and not done.message.recipient.endswith("/all")
        return "Stored. " + (
            "It waits for the first agent to read it."
            if waits
            else "No other agent has joined, and one that joins later will not find it unread."
        )
    return (
        f"Stored for {_names(done.addressees)}. It stays unread until they read it. "
        "Do not poll for a reply; end your turn unless you have other work."
    )


def _names(names: Iterable[str]) -> str:
    return ", ".join(list(names)[:20])


def _paging(total: int, offset: int, length: int, arguments: str) -> Result:
    if not 0 <= offset <= total:
        raise BadInput(f"'offset' must be from 0 to {total}.")
    end = offset + length
    if end >= total:
        return {"length": total}
    return {
        "length": total,
        "next_offset": end,
        "notice": f"This is only part of it. For more, call check_messages with {arguments} and "
        f"offset={end}.",
    }


def _start_of(text: str, room: int) -> str:
    """The longest start of the text that takes at most this much room as JSON."""
    if size(text) <= room:
        return text
    return text[: bisect_right(range(1, len(text) + 1), room, key=lambda end: size(text[:end]))]


def _with_short_fields(result: Result) -> Result:
    """Another program's file can hold so much beside its body that no room is left for that."""
    texts = ("subject", "thread", "in_reply_to", "instance_id", "sender", "recipient")
    is_long = (key for key in texts if size(result.get(key)) > _ROOM_FOR_PAGING)
    short: Result = {key: result[key][:_LONGEST_WHEN_CROWDED] + "…" for key in is_long}
    short["metadata"] = {"encryption": None, "ext": {}}
    for key in {"labels", "attachments"} & result.keys():
        short[key] = [item for item in result[key][:3] if size(item) < 2 * _ROOM_FOR_PAGING]
    return result | short | {"warning": "Its other fields were too long and have been shortened."}
