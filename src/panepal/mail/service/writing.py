"""Puts one message on disk, once. The caller holds the locks and has checked the recipient."""

import errno
import os
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from operator import attrgetter
from pathlib import Path

from panepal.mail.model.message import SHORT_ID, Message
from panepal.mail.model.types import Conflict, SendOptions
from panepal.mail.store import (
    attachments,
    folder_scan,
    indexer,
    journal,
    message_file,
    quota,
    upkeep,
)
from panepal.mail.store.layout import Layout, attachment_path
from panepal.mail.store.ledger import STORAGE_FAULTS, Ledger
from panepal.mail.store.queries import lookup
from panepal.names import PANEPAL
from panepal.paths import sync_to_disk


def dated(origin: Ledger, draft: Message, options: SendOptions) -> Message:
    """Ids are made under the lock, so that letterbox, which reads in their order, misses none."""
    when = draft.timestamp if options.sent_at else datetime.now(UTC)
    id = message_file.new_id(when, short_id=draft.id)
    return replace(
        draft,
        id=id,
        thread=lookup.thread_named(origin, draft.thread) if draft.thread else id,
        timestamp=when,
        expires_at=draft.expires_at and when + (draft.expires_at - draft.timestamp),
    )


def charge(target: Ledger, message: Message, copies: int = 1) -> None:
    """panepal's own notices reach a full workspace, so that work can still be cancelled."""
    if message.sender != PANEPAL:
        home = target.layout.home
        quota.charge(home, lambda: _size_on_disk(home, message, copies))


def _size_on_disk(home: Path, message: Message, copies: int) -> int:
    new = [one for one in message.attachments if not attachment_path(home, one.sha256).exists()]
    file = quota.on_disk(len(message_file.encode(message)))
    return copies * file + sum(quota.on_disk(one.size) for one in new)


def write(
    origin: Ledger,
    target: Ledger,
    message: Message,
    options: SendOptions,
    answered: str | None = None,
) -> None:
    """The rename is the one step that sends. A journal line without its file means nothing."""
    layout = target.layout
    content = message_file.encode(message)
    attachments.keep(layout.home, message.attachments, options.attachments)
    descriptor = os.open(layout.draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
    try:
        journal.write_all(descriptor, content)
        sync_to_disk(descriptor)
        target.append({"op": "mail", "ids": [message.id]})
        if origin is not target:
            event = {"op": "mail", "ids": [message.id], "channel": layout.channel}
            origin.append(event, durable=True)
        is_alone = folder_scan.stamp(layout.messages) == target.state.folder_stamp
        os.rename(layout.draft, layout.message(message.id))
    except OSError:
        layout.draft.unlink(missing_ok=True)
        raise
    finally:
        os.close(descriptor)
    if is_alone:
        target.state.folder_stamp = folder_scan.stamp(layout.messages)
    target.state.may_miss_files = True
    journal.sync_folder(layout.messages)
    for ledger in {target, origin}:
        # The mail is sent. If the disk is too full for the index, a later call catches it up.
        with suppress(*STORAGE_FAULTS):
            if ledger is origin and answered:
                name = indexer.seen_from(message, origin.layout.channel).sender
                ledger.append({"op": "answered", "name": name, "id": answered})
            ledger.apply()
            upkeep.update_seal_and_guard(ledger)


def check_writable(layout: Layout) -> None:
    layout.draft.touch(0o600)
    layout.draft.write_bytes(b"?")
    layout.draft.unlink()
    journal.append(layout.journal, [], durable=False)
    if not os.access(layout.messages, os.W_OK):
        raise PermissionError(errno.EACCES, f"{layout.messages} is read-only")


def sent_before(origin: Ledger, message: Message) -> Message | None:
    if message.key is None:
        return None
    if id := lookup.deleted_with_key_of(origin, message):
        raise Conflict(
            f"Message {id[SHORT_ID]} had this key and was deleted, so it is not sent again. Use "
            "a new key for a new message."
        )
    for first in lookup.with_key(origin, message.sender, message.key):
        if _content(first) != _content(message):
            raise Conflict(
                f"The key {message.key!r} was used for another message, {first.short_id}. "
                "Use a new key for new content."
            )
        return first
    return None


_SAME_IN_A_REPEAT = attrgetter(
    "recipient",
    "body",
    "in_reply_to",
    "subject",
    "source",
    "attachments",
    "is_request",
    "status",
    "wake",
)


def _content(message: Message) -> tuple[object, ...]:
    thread = None if message.thread == message.id else message.thread
    ttl = message.expires_at and message.expires_at - message.timestamp
    return _SAME_IN_A_REPEAT(message), sorted(message.labels), thread, ttl
