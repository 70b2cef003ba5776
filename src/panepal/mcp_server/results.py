"""Messages as tools return them.

A body is only ever a JSON string beside an `origin` that the store wrote, so nothing in it can
close that wrapper or pose as another message.
"""

import base64
from collections.abc import Iterable, Sequence
from typing import Any

from panepal.errors import BadInput
from panepal.mail import Batch, Entry, Message, Pause, Sent
from panepal.mail.layout import attachment_path
from panepal.mcp_server.caller import Caller

Result = dict[str, Any]
PAGE = 16_000  # Characters of one body. Harnesses cut much longer results.
EXCERPT = 500

# letterbox's fields are always there; ours only when they say something.
_ALWAYS = frozenset(
    {
        *("id", "channel", "sender", "recipient", "timestamp", "body", "in_reply_to"),
        *("schema_version", "address", "instance_id", "metadata"),
    }
)


def message(caller: Caller, shown: Message, offset: int = 0, length: int = PAGE) -> Result:
    fields = shown.to_json()
    del fields["short_id"], fields["wake"]
    if shown.thread == shown.id:
        del fields["thread"]
    result = {key: value for key, value in fields.items() if value or key in _ALWAYS}
    for attachment in result.get("attachments", ()):
        if caller.home and (path := attachment_path(caller.home, attachment["sha256"])).exists():
            attachment["path"] = str(path)
    if offset or len(shown.body) > length:
        result["body"] = shown.body[offset : offset + length]
        result |= _paging(len(shown.body), offset, length, f'message_id="{shown.id}"')
    return result


def batch(caller: Caller, taken: Batch) -> Result:
    result: Result = {
        "messages": [message(caller, each) for each in taken.messages],
        "has_more": taken.has_more,
    }
    return result | paused(taken.pause)


def history(caller: Caller, entries: Sequence[Entry], limit: int, length: int = PAGE) -> Result:
    messages: list[Result] = []
    used = 0
    for entry in entries[:limit]:
        used += min(len(entry.message.body), length)
        if messages and length == PAGE and used > PAGE:
            break
        states: Result = {"states": dict(entry.states)} if entry.states else {}
        if entry.request:
            states["request"] = entry.request
        messages.append(message(caller, entry.message, length=length) | states)
    return {"messages": messages, "has_more": len(entries) > len(messages)}


def attachment(shown: Message, name: str, content: bytes, offset: int) -> Result:
    result: Result = {"id": shown.id, "origin": shown.origin, "name": name}
    again = f'message_id="{shown.id}", the same attachment'
    try:
        text = content.decode()
    except UnicodeDecodeError:
        length = PAGE * 3 // 4
        result["base64"] = base64.b64encode(content[offset : offset + length]).decode()
        return result | _paging(len(content), offset, length, again)
    return result | {"text": text[offset : offset + PAGE]} | _paging(len(text), offset, PAGE, again)


def sent(done: Sent) -> Result:
    result = {
        "id": done.message.id,
        "delivered": True,
        "notified": [] if done.pause else list(done.notified),
        "notice": _notice(done),
    }
    return result | ({"duplicate": True} if done.duplicate else {}) | paused(done.pause)


def paused(pause: Pause | None) -> Result:
    if pause is None:
        return {}
    return {
        "paused": f"The talk is paused: {pause.reason.rstrip('.')}. Agents' mail is kept until "
        "the person lets it go on. Do not poll or resend; end your turn."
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
        "notice": f"This is only a part. For more, call check_messages with {arguments} "
        f"and offset={end}.",
    }
