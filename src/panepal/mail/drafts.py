"""Checks what a sender gives against the limits, before anything is locked or written."""

import os
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from panepal.errors import BadInput
from panepal.mail import attachments
from panepal.mail.fileformat import MAX_FILE_BYTES, TOO_LARGE
from panepal.mail.lookup import check_choice
from panepal.mail.message import SOURCES, STATUSES, Message
from panepal.mail.values import SendOptions

MAX_SUBJECT = 200
MAX_LABELS = 16
MAX_LABEL = 64
MAX_THREAD = 120
MAX_KEY = 120
MAX_TTL_DAYS = 3650

_INSTANCE_ID = f"lb-{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{os.urandom(3).hex()}"


def draft(sender: str, body: str, options: SendOptions, remote: bool) -> Message:
    """The message, still without its id, its channel, its recipient and its parent."""
    if unknown := options.keys() - SendOptions.__optional_keys__:
        raise TypeError(f"unknown option {unknown.pop()!r}")
    if len(body) > MAX_FILE_BYTES:
        raise BadInput(TOO_LARGE)
    if not (body.strip() or options.get("subject") or options.get("attachments")):
        raise BadInput("The message is empty. Give it some text.")
    source, status = options.get("source"), options.get("status")
    if status and not options.get("in_reply_to"):
        raise BadInput("A status reports on a request. Send it as a reply to that request.")
    when = (options.get("sent_at") or datetime.now(UTC)).astimezone(UTC)
    return Message(
        id="",
        channel="",
        sender=sender,
        recipient=None,
        timestamp=when,
        body=body,
        subject=check_text(options.get("subject"), "subject", MAX_SUBJECT),
        labels=check_list(options.get("labels") or (), "label", MAX_LABELS, MAX_LABEL),
        thread=check_text(options.get("thread"), "thread name", MAX_THREAD),
        source=check_choice(source, SOURCES, "source") if source else None,
        attachments=attachments.describe(options.get("attachments") or ()),
        is_request=bool(options.get("request")),
        status=check_choice(status, STATUSES, "status") if status else None,
        wake=options.get("wake", True),
        expires_at=_expiry(when, options.get("ttl")),
        key=check_text(options.get("key"), "key", MAX_KEY),
        remote=remote,
        instance_id=_INSTANCE_ID,
    )


def check_text(text: str | None, kind: str, most: int) -> str | None:
    text = (text or "").strip()
    if len(text) > most:
        raise BadInput(f"The {kind} has {len(text)} characters. Use at most {most}.")
    if text.encode(errors="replace").decode() != text:
        raise BadInput(f"The {kind} is not valid UTF-8. Convert it.")
    return text or None


def check_list(items: Sequence[str], kind: str, most: int, longest: int) -> tuple[str, ...]:
    checked = (check_text(item, kind, longest) for item in _as_list(items))
    distinct = tuple(dict.fromkeys(filter(None, checked)))
    if len(distinct) > most:
        raise BadInput(f"There are {len(distinct)} {kind}s. Give at most {most}.")
    return distinct


def _as_list(items: Sequence[str]) -> Sequence[str]:
    return [items] if isinstance(items, str) else items


def _expiry(sent_at: datetime, ttl: float | None) -> datetime | None:
    if ttl is None:
        return None
    if not 0 < ttl <= MAX_TTL_DAYS * 86400:
        raise BadInput(f"A time to live must be over 0 seconds and at most {MAX_TTL_DAYS} days.")
    return sent_at + timedelta(seconds=ttl)
