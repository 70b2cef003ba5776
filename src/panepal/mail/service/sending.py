"""Routes a message and writes it. When `send` returns, the message is on disk."""

import errno
import json
import os
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

from panepal.errors import BadInput, NotFound, did_you_mean
from panepal.mail.model.addresses import Address, is_address, parse_address
from panepal.mail.model.message import Message
from panepal.mail.model.types import Conflict, SendOptions, Sent
from panepal.mail.store import (
    attachments,
    folder_scan,
    indexer,
    journal,
    locks,
    message_file,
    upkeep,
)
from panepal.mail.store.channels import Store
from panepal.mail.store.layout import Layout
from panepal.mail.store.ledger import STORAGE_FAULTS, Ledger
from panepal.mail.store.queries import directory, lookup, requests
from panepal.names import ALL, ANY, HUMAN, PANEPAL

_IF_MEANT = "If it is meant, send with force (--force), and the mail will wait."


def send(store: Store, here: str, message: Message, options: SendOptions) -> Sent:
    """While a channel is being indexed, its files are searched for what the send refers to."""
    key = [json.dumps(message.key, ensure_ascii=False)] if message.key else []
    try:
        return _send(store, here, message, options, key)
    except NotFound:
        parent, to = options.in_reply_to or "", options.to or ""
        named = (parent.strip().removesuffix(".json"), to.strip().lstrip("@").rpartition("/")[2])
        texts = [text if text.startswith("msg-") else text.lower() for text in named if text]
        return _send(store, here, message, options, [*key, *texts])


def _send(
    store: Store, here: str, message: Message, options: SendOptions, texts: list[str]
) -> Sent:
    parent = None
    if parent_id := options.in_reply_to:
        with store.sending(here, texts=texts) as (origin,):
            viewer = HUMAN if message.sender == PANEPAL else message.sender
            parent = lookup.get(origin, parent_id, viewer)
        message = replace(message, in_reply_to=parent.id, thread=message.thread or parent.thread)
    to = parse_address(options.to or _default_addressee(message, parent, options), here)
    if to.channel == ALL and to.name != ALL:
        raise BadInput(f"'all/{to.name}' is not an address. Name one channel, or use 'all/all'.")
    if to == (here, message.sender):
        raise BadInput(f"{to.name!r} is your own name. Address someone else, or everyone.")
    if to.name == PANEPAL:
        raise BadInput("'panepal' reads no mail. Address an agent, or 'human'.")
    if to.channel == ALL:
        return _send_everywhere(store, here, message, parent, options, texts)
    if to.channel != here and not store.has(to.channel):
        if not store.reaches(to.channel):
            raise store.no_such_channel(to.channel, "Use a channel that your token allows.")
        if not options.force:
            raise store.no_such_channel(to.channel, _IF_MEANT)
    with store.sending(here, to.channel, texts=texts) as (origin, target):
        return post(origin, target, to.name, message, parent, options)


def _default_addressee(message: Message, parent: Message | None, options: SendOptions) -> str:
    if parent is None or parent.sender == PANEPAL:
        return HUMAN if parent and parent.is_request and message.sender != HUMAN else ALL
    other = (parent.recipient or ALL) if parent.sender == message.sender else parent.sender
    # As in letterbox, a plain reply within a channel is for everyone on it.
    is_directed = options.reply_to_sender or parent.is_request or "/" in other
    return other if is_directed and is_address(other) else ALL


def _send_everywhere(
    store: Store,
    here: str,
    message: Message,
    parent: Message | None,
    options: SendOptions,
    texts: list[str],
) -> Sent:
    """One copy for each channel, all with the same id."""
    with store.sending(here, texts=texts) as (origin,):
        sent = post(origin, origin, ALL, message, parent, options)
    copy = replace(sent.message, sender=f"{here}/{message.sender}")
    for channel in store.channel_names():
        if channel != here:
            with store.sending(channel, texts=()) as (target,):
                addressees, notified = _audience(target, copy, here)
                if not os.path.lexists(target.layout.message(copy.id)):
                    _write(target, target, replace(copy, channel=channel), options)
            sent = replace(
                sent, addressees=sent.addressees + addressees, notified=sent.notified + notified
            )
    return sent


def post(
    origin: Ledger,
    target: Ledger,
    name: str,
    draft: Message,
    parent: Message | None,
    options: SendOptions,
) -> Sent:
    here, there = origin.layout.channel, target.layout.channel
    # Ids are made under the lock, so that letterbox, which reads in their order, misses none.
    when = draft.timestamp if options.sent_at else datetime.now(UTC)
    id = message_file.new_id(when, short_id=draft.id)
    message = replace(
        draft,
        id=id,
        channel=there,
        sender=Address(here, draft.sender).seen_from(there),
        recipient=None if name == ALL else name,
        thread=lookup.thread_named(origin, draft.thread) if draft.thread else id,
        timestamp=when,
        expires_at=draft.expires_at and when + (draft.expires_at - draft.timestamp),
    )
    shown = indexer.seen_from(message, here)
    if first := _sent_before(origin, shown):
        return Sent(first, *_audience(target, first, here), True, origin.pause)
    if not options.force:
        _check_known(target, name, here)
    if parent:
        requests.check_answer(origin, shown, parent)
    if draft.sender != PANEPAL:
        directory.join(origin, draft.sender, {})
    audience = _audience(target, message, here)
    answered = parent.id if parent and shown.answers(parent.sender) else None
    _write(origin, target, message, options, answered)
    return Sent(shown, *audience, False, origin.pause or target.pause)


def _write(
    origin: Ledger,
    target: Ledger,
    message: Message,
    options: SendOptions,
    answered: str | None = None,
) -> None:
    """The rename is the one step that sends. A journal line without its file means nothing."""
    layout, content = target.layout, message_file.encode(message)
    attachments.keep(layout.home, message.attachments, options.attachments)
    descriptor = os.open(layout.draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
    try:
        journal.write_all(descriptor, content)
        os.fsync(descriptor)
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


def _sent_before(origin: Ledger, message: Message) -> Message | None:
    if message.key is None:
        return None
    for first in lookup.with_key(origin, message.sender, message.key):
        if _content(first) != _content(message):
            raise Conflict(
                f"The key {message.key!r} was used for another message, {first.short_id}. "
                "Use a new key for new content."
            )
        return first
    return None


def _content(message: Message) -> tuple[object, ...]:
    thread = None if message.thread == message.id else message.thread
    ttl = message.expires_at and message.expires_at - message.timestamp
    return (
        *(message.recipient, message.body, message.in_reply_to, message.subject, thread, ttl),
        *(sorted(message.labels), message.source, message.attachments, message.is_request),
        *(message.status, message.wake),
    )


def _check_known(target: Ledger, name: str, here: str) -> None:
    if name in (ALL, ANY, HUMAN) or name in target.state.members:
        return
    known = directory.names(target)
    if name not in known:
        channel = target.layout.channel
        near = did_you_mean(name, [*known, HUMAN, ALL, ANY])
        hint = near or f" Known there: {', '.join(known[:20]) or 'nobody yet'}."
        address = Address(channel, name).seen_from(here)
        raise NotFound(f"There is no agent {address!r} on channel {channel!r}.{hint} {_IF_MEANT}")


def _audience(
    target: Ledger, message: Message, here: str
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The addressees, and those of them that are running."""
    name = (message.recipient or ALL).rpartition("/")[2]
    if name in (ALL, ANY):
        present = locks.present_names(target.layout)
        everyone = dict.fromkeys([*target.state.members, *present])
        names = [each for each in everyone if each not in (HUMAN, message.sender)]
    else:
        names, present = [name], [name] if locks.is_present(target.layout, name) else []
    live = [each for each in names if message.wake and each in present]
    prefix = "" if target.layout.channel == here else f"{target.layout.channel}/"
    return tuple(prefix + each for each in names), tuple(prefix + each for each in live)
