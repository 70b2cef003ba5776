"""A message as a file in letterbox's format. What panepal adds is in `metadata.ext.panepal`."""

import errno
import json
import os
import re
import stat
from datetime import UTC, datetime
from typing import Any, TypeVar

from panepal.errors import BadInput
from panepal.mail.model.message import SOURCES, STATUSES, Attachment, Message
from panepal.names import ALL

T = TypeVar("T")
MAX_FILE_BYTES = 5 * 1024 * 1024
MAX_DEPTH = 64
TOO_LARGE = "The message is over the limit of 5 MB. Split it, or attach it as a file."
ID = re.compile(r"msg-[0-9]{8}T[0-9]{12}-[0-9a-f]{32}")

_SHA256 = re.compile(r"[0-9a-f]{64}")
_SURROGATE = re.compile("[\ud800-\udfff]")
_TOO_DEEP = f"the JSON is nested more than {MAX_DEPTH} deep"
_OUT_OF_RESOURCES = (errno.EMFILE, errno.ENFILE, errno.ENOMEM)
_LONGEST_ADDRESS = 200
_parse_json = json.JSONDecoder(parse_constant=lambda _: None).decode


def new_id(when: datetime, short_id: str = "") -> str:
    digits = short_id + os.urandom(16).hex()[len(short_id) :]
    return f"msg-{when.year:04}{when:%m%dT%H%M%S%f}-{digits}"


def encode(message: Message) -> bytes:
    added = {
        "subject": message.subject,
        "labels": message.labels,
        "thread": message.thread if message.thread != message.id else None,
        "source": message.source,
        "attachments": [vars(attachment) for attachment in message.attachments],
        "request": message.is_request,
        "status": message.status,
        "no_wake": not message.wake,
        "expires_at": message.expires_at and message.expires_at.isoformat(),
        "key": message.key,
        "remote": message.remote,
        "from_pane": message.from_pane,
    }
    ours = {"version": 1, **{key: value for key, value in added.items() if value}}
    document = {
        "schema_version": 1,
        "id": message.id,
        "channel": message.channel,
        "address": "file://local",
        "instance_id": message.instance_id,
        "sender": message.sender,
        "recipient": message.recipient,
        "timestamp": message.timestamp.isoformat(),
        "body": message.body,
        "in_reply_to": message.in_reply_to,
        "metadata": {"encryption": None, "ext": {"panepal": ours}},
    }
    text = json.dumps(document, ensure_ascii=False, sort_keys=True, separators=(",", ":"))
    try:
        encoded = text.encode()
    except UnicodeEncodeError as error:
        raise BadInput("The message is not valid UTF-8. Convert it, or attach it.") from error
    if len(encoded) > MAX_FILE_BYTES:
        raise BadInput(TOO_LARGE)
    return encoded


def load(path: str, id: str, channel: str) -> Message | None:
    """None if there is no such file. One that cannot be read gives a message with `parse_error`."""
    try:
        return _decode(read_small_file(path), id, channel)
    except FileNotFoundError:
        return None
    except OSError as error:
        if error.errno in _OUT_OF_RESOURCES:
            raise
        problem = f"the file cannot be read: {error.strerror}"
    except RecursionError:
        problem = _TOO_DEEP
    except json.JSONDecodeError as error:
        problem = f"malformed JSON: {error}"
    except ValueError as error:
        problem = str(error)
    return Message(id, channel, "", None, _time_in(id), "", wake=False, parse_error=problem)


def read_small_file(path: str) -> bytes:
    # Without O_NONBLOCK, a FIFO under a message's name would hang every reader.
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            raise ValueError("it is not a regular file")
        if status.st_size > MAX_FILE_BYTES:
            raise ValueError("the file is over the limit of 5 MB")
        return os.read(descriptor, status.st_size)
    finally:
        os.close(descriptor)


def _decode(raw: bytes, id: str, channel: str) -> Message:
    text = raw.decode(json.detect_encoding(raw), "surrogatepass")
    document = _parse_json(text)
    has_surrogate = "\\u" in text or (not text.isascii() and _SURROGATE.search(text))
    if has_surrogate or text.count("{") + text.count("[") > MAX_DEPTH:
        document = _sanitised(document, MAX_DEPTH)
    if not isinstance(document, dict):
        raise ValueError("the file is not a JSON object")
    if document.get("schema_version") != 1:
        raise ValueError("its schema_version is not 1")
    sender = document.get("sender")
    body = document.get("body")
    if not (sender and isinstance(sender, str) and isinstance(body, str)):
        raise ValueError("it has no sender or no body")
    if not isinstance(document.get("recipient"), str | None):
        raise ValueError("its recipient is not a name")
    recipient = (document.get("recipient") or ALL)[:_LONGEST_ADDRESS].lower()
    ext = _field(_field(document, "metadata", dict) or {}, "ext", dict) or {}
    ours = _field(ext, "panepal", dict) or {}
    return Message(
        id=id,
        channel=channel,
        sender=sender[:_LONGEST_ADDRESS],
        recipient=None if recipient == ALL else recipient,
        timestamp=_time(document.get("timestamp")) or _time_in(id),
        body=body,
        in_reply_to=_field(document, "in_reply_to", str),
        subject=_field(ours, "subject", str),
        labels=tuple(map(str, _field(ours, "labels", list) or ())),
        thread=_field(ours, "thread", str),
        source=ours["source"] if ours.get("source") in SOURCES else None,
        attachments=_attachments(_field(ours, "attachments", list) or []),
        is_request=ours.get("request") is True,
        status=ours["status"] if ours.get("status") in STATUSES else None,
        wake=ours.get("no_wake") is not True,
        expires_at=_time(ours.get("expires_at") or ours.get("expires_there_at")),
        key=_field(ours, "key", str),
        remote=ours.get("remote") is True,
        instance_id=_field(document, "instance_id", str) or "",
        other_ext={key: value for key, value in ext.items() if key != "panepal"},
        from_pane=ours.get("from_pane") is True,
    )


def _sanitised(value: Any, depth: int) -> Any:
    """Refuse deep nesting, and replace lone surrogates, which nothing downstream can encode."""
    if isinstance(value, str):
        return _SURROGATE.sub("\ufffd", value)
    if isinstance(value, list | dict) and depth == 0:
        raise ValueError(_TOO_DEEP)
    if isinstance(value, list):
        return [_sanitised(item, depth - 1) for item in value]
    if isinstance(value, dict):
        return {_sanitised(key, 0): _sanitised(item, depth - 1) for key, item in value.items()}
    return value


def _field(table: dict[str, Any], key: str, kind: type[T]) -> T | None:
    value = table.get(key)
    return value if isinstance(value, kind) else None


def _attachments(items: list[Any]) -> tuple[Attachment, ...]:
    # The hash becomes part of a path, so anything else in its place is dropped.
    return tuple(
        Attachment(_field(item, "name", str) or "file", _field(item, "size", int) or 0, digest)
        for item in items
        if isinstance(item, dict) and _SHA256.fullmatch(digest := str(item.get("sha256")))
    )


def _time(text: object) -> datetime | None:
    if not isinstance(text, str):
        return None
    try:
        when = datetime.fromisoformat(text)
        when = when.astimezone(UTC) if when.tzinfo else when.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        return None
    # The first and last year cannot be shown in every time zone.
    return when if 1 < when.year < 9999 else None


def _time_in(id: str) -> datetime:
    return _time(f"{id[4:19]}.{id[19:25]}") or datetime.fromtimestamp(0, UTC)
