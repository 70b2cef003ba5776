"""Checks what a sender gives against the limits, before anything is locked or written."""

import os
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from panepal.errors import BadInput
from panepal.mail.model.message import SOURCES, STATUSES, Message, check_choice
from panepal.mail.model.types import ProfileChanges, SendOptions
from panepal.mail.store import attachments
from panepal.mail.store.message_file import MAX_FILE_BYTES, TOO_LARGE

MAX_SUBJECT = 200
MAX_LABELS = 16
MAX_LABEL = 64
MAX_THREAD = 120
MAX_KEY = 120
MAX_TTL_DAYS = 3650
_LONGEST_IN_PROFILE = {"harness": 64, "model": 120, "charter": 2000}
_MOST_IN_LIST = 16
_LONGEST_IN_LIST = 200

_INSTANCE_ID = f"lb-{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{os.urandom(3).hex()}"


def draft(sender: str, body: str, options: SendOptions, remote: bool) -> Message:
    """The message, still without its id, its channel, its recipient and its parent."""
    if len(body) > MAX_FILE_BYTES:
        raise BadInput(TOO_LARGE)
    if not (body.strip() or options.subject or options.attachments):
        raise BadInput("The message is empty. Add some text.")
    source = options.source
    status = options.status
    if status and not options.in_reply_to:
        raise BadInput("A status only applies to a request. Send it as a reply to that request.")
    when = (options.sent_at or datetime.now(UTC)).astimezone(UTC)
    return Message(
        id="",
        channel="",
        sender=sender,
        recipient=None,
        timestamp=when,
        body=body,
        subject=check_text(options.subject, "subject", MAX_SUBJECT),
        labels=check_list(options.labels, "label", MAX_LABELS, MAX_LABEL),
        thread=check_text(options.thread, "thread name", MAX_THREAD),
        source=check_choice(source, SOURCES, "source") if source else None,
        attachments=attachments.describe(options.attachments),
        is_request=options.request,
        status=check_choice(status, STATUSES, "status") if status else None,
        wake=options.wake,
        expires_at=_expiry(when, options.ttl),
        key=check_text(options.key, "key", MAX_KEY),
        remote=remote,
        instance_id=_INSTANCE_ID,
    )


def check_profile(changes: ProfileChanges) -> dict[str, object]:
    """The fields to change. One that is to be cleared is None or an empty list."""
    profile: dict[str, object] = {}
    for key, value in vars(changes).items():
        if isinstance(value, bool):  # The journal takes only texts in a profile.
            profile[key] = "yes" if value else None
        elif value is not None and key in _LONGEST_IN_PROFILE:
            profile[key] = check_text(value, key, _LONGEST_IN_PROFILE[key])
        elif value is not None:
            kind = key.removesuffix("s")
            profile[key] = list(check_list(value, kind, _MOST_IN_LIST, _LONGEST_IN_LIST))
    return profile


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
        raise BadInput(f"There are {len(distinct)} {kind}s. Use at most {most}.")
    return distinct


def _as_list(items: Sequence[str]) -> Sequence[str]:
    return [items] if isinstance(items, str) else items


def _expiry(sent_at: datetime, ttl: float | None) -> datetime | None:
    if ttl is None:
        return None
    if not 0 < ttl <= MAX_TTL_DAYS * 86400:
        raise BadInput(
            f"A time to live must be more than 0 seconds and at most {MAX_TTL_DAYS} days."
        )
    return sent_at + timedelta(seconds=ttl)
