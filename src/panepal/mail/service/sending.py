"""Routes a message and writes it. When `send` returns, the message is on disk."""

import errno
import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from hashlib import sha256
from operator import attrgetter
from pathlib import Path

from panepal.errors import BadInput, NotFound, did_you_mean
from panepal.mail.model.addresses import Address, is_address, is_foreign
from panepal.mail.model.message import SHORT_ID, Message
from panepal.mail.model.types import Conflict, SendOptions, Sent
from panepal.mail.store import (
    attachments,
    folder_scan,
    indexer,
    journal,
    message_file,
    pid_files,
    upkeep,
    workspaces,
)
from panepal.mail.store.channels import Store
from panepal.mail.store.layout import Layout, attachment_path
from panepal.mail.store.ledger import STORAGE_FAULTS, Ledger
from panepal.mail.store.queries import directory, lookup, requests
from panepal.mail.store.workspaces import QuotaExceeded
from panepal.names import ALL, ANY, HUMAN, PANEPAL
from panepal.paths import sync_to_disk

_IF_MEANT = "To send anyway, use force (--force); the mail will wait."


def send(store: Store, here: str, message: Message, options: SendOptions) -> Sent:
    """While a channel is being indexed, its files are searched for what the send refers to."""
    key = [json.dumps(message.key, ensure_ascii=False)] if message.key else []
    try:
        return _send(store, here, message, options, key)
    except NotFound:
        parent = options.in_reply_to or ""
        to = options.to or ""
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
            parent = requests.meant_by_reply(origin, lookup.get(origin, parent_id, viewer), viewer)
        message = replace(message, in_reply_to=parent.id, thread=message.thread or parent.thread)
    # An agent that answers one of panepal's requests gives its sender as `to`, as for any other.
    answers_panepal = parent and parent.is_request and parent.sender == options.to == PANEPAL
    named = None if answers_panepal else options.to
    to = store.parse_address(named or _default_addressee(message, parent, options), here)
    if is_foreign(to.seen_from(here)):
        return _send_to_workspace(store, here, to, message, parent, options, texts)
    if to.channel == ALL and to.name != ALL:
        raise BadInput(f"'all/{to.name}' is not an address. Name one channel, or use 'all/all'.")
    if to == (here, message.sender):
        raise BadInput(f"{to.name!r} is your own name. Send to someone else, or to everyone.")
    if to.name == PANEPAL:
        raise BadInput("'panepal' cannot receive mail. Send to an agent, or to 'human'.")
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
    return other if is_directed and (is_address(other) or is_foreign(other)) else ALL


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
        sent = post(origin, origin, ALL, message, parent, options, len(store.channel_names()))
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
    copies: int = 1,
) -> Sent:
    here = origin.layout.channel
    there = target.layout.channel
    message = replace(
        _dated(origin, draft, options),
        channel=there,
        sender=Address(here, draft.sender).seen_from(there),
        recipient=None if name == ALL else name,
    )
    shown = indexer.seen_from(message, here)
    if first := _sent_before(origin, shown):
        return Sent(first, *_audience(target, first, here), True, origin.pause)
    if not options.force:
        _check_known(target, name, here)
    if rivals := target.state.rivals_of(message.sender):
        if name in rivals:
            raise Conflict(f"Nothing was sent, as you are in a race with {name}. Work on your own.")
        if name == ANY:
            raise Conflict("Nothing was sent, as a rival of yours might take it. Name an agent.")
    requests.check_answer(origin, shown, parent, options.despite_follow_ups)
    _charge(target, message, copies)
    if draft.sender != PANEPAL:
        directory.join(origin, draft.sender, {})
    audience = _audience(target, message, here)
    _write(origin, target, message, options, _answered(shown, parent))
    return Sent(shown, *audience, False, origin.pause or target.pause)


def _check_known(target: Ledger, name: str, here: str) -> None:
    if name in (ALL, ANY, HUMAN) or name in target.state.members:
        return
    channel = target.layout.channel
    address = Address(channel, name).seen_from(here)
    ended = directory.ended(target)
    if name in ended:
        raise NotFound(
            f"Nothing was sent: {address!r} ended with its task. Write to another agent."
        )
    known = [one for one in directory.names(target) if one not in ended]
    if name not in known:
        near = did_you_mean(name, [*known, HUMAN, ALL, ANY])
        hint = near or f" Known agents: {', '.join(known[:20]) or 'none yet'}."
        raise NotFound(f"There is no agent {address!r} on channel {channel!r}.{hint} {_IF_MEANT}")


def _audience(
    target: Ledger, message: Message, here: str
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The recipients, and those of them that are running."""
    name = (message.recipient or ALL).rpartition("/")[2]
    if name in (ALL, ANY):
        present = pid_files.present_names(target.layout)
        everyone = dict.fromkeys([*target.state.members, *present])
        left_out = (HUMAN, message.sender, *target.state.rivals_of(message.sender))
        names = [each for each in everyone if each not in left_out]
    else:
        names = [name]
        present = [name] if pid_files.is_present(target.layout, name) else []
    live = [each for each in names if message.wake and each in present]
    prefix = "" if target.layout.channel == here else f"{target.layout.channel}/"
    return tuple(prefix + each for each in names), tuple(prefix + each for each in live)


PERSON = "person"
"""The name that the user has in other workspaces."""


def _send_to_workspace(
    store: Store,
    here: str,
    to: Address,
    draft: Message,
    parent: Message | None,
    options: SendOptions,
    texts: list[str],
) -> Sent:
    """Each workspace stores its own copy, under the same id.

    The other side's copy is written first. If the sender dies between the two, the recipient has
    the message, and the same send with the same key only adds the missing copy.
    """
    address = to.seen_from(here)
    own = workspaces.of_home(store.home)
    workspace, _, there = to.channel.partition(":")
    other = connected_store(store, workspace)
    if other is None or not other.has(there) or draft.sender == PANEPAL:
        raise _unknown(address)
    sender = f"{own.name}:{here}/{PERSON if draft.sender == HUMAN else draft.sender}"
    key = draft.key and sha256(draft.key.encode()).hexdigest()
    their_texts = [text for text in (key and json.dumps(key), draft.in_reply_to) if text]
    with _both_locked((store, here, texts), (other, there, their_texts)) as (origin, target):
        ours = replace(_dated(origin, draft, options), channel=here, recipient=address)
        if first := _sent_before(origin, ours):
            return Sent(first, (address,), (), True, origin.pause)
        shared = _shared_message(target, parent.id, f"{own.name}:{here}/") if parent else None
        name = _addressee(target, to.name, sender, shared)
        # Under the locks, so that nothing arrives after a disconnection has returned.
        if name is None or connected_store(store, workspace) is None:
            raise _unknown(address)
        # Threads, keys and the ids of other messages stay private to this workspace.
        theirs = replace(
            ours,
            channel=there,
            sender=sender,
            recipient=name,
            in_reply_to=shared.id if shared else None,
            thread=shared.thread if shared else ours.id,
            key=key,
            remote=True,
        )
        requests.check_answer(origin, ours, parent, options.despite_follow_ups)
        _charge(origin, ours)
        theirs = _sent_before(target, theirs) or _deliver(target, theirs, shared, options)
        thread = theirs.id if ours.thread == ours.id else ours.thread
        ours = replace(ours, timestamp=theirs.timestamp, expires_at=theirs.expires_at)
        ours = replace(ours, id=theirs.id, thread=thread)
        directory.join(origin, draft.sender, {})
        _write(origin, origin, ours, options, _answered(ours, parent))
        is_listed = draft.wake and directory.is_public(target, name)
        notified = (address,) if is_listed and pid_files.is_present(target.layout, name) else ()
        return Sent(ours, (address,), notified, False, origin.pause)


def connected_store(store: Store, workspace: str) -> Store | None:
    """None unless that workspace is connected to this store's."""
    home = workspaces.of_home(store.home).connected_home(workspace)
    return Store(home) if home else None


@contextmanager
def _both_locked(*sides: tuple[Store, str, list[str]]) -> Iterator[list[Ledger]]:
    """Every sender takes the two locks in the same order."""
    with ExitStack() as held:
        ledgers = {
            store.home: held.enter_context(store.sending(channel, texts=texts))[0]
            for store, channel, texts in sorted(sides, key=lambda side: side[0].home)
        }
        yield [ledgers[store.home] for store, _, _ in sides]


def _shared_message(target: Ledger, id: str, our_channel: str) -> Message | None:
    """The other side's copy of a message that has passed between our channel and theirs."""
    for message in lookup.load_all(target, lookup.still_here(target, [id])):
        if any(
            party.startswith(our_channel) for party in (message.sender, message.recipient or "")
        ):
            return message
    return None


def _addressee(target: Ledger, name: str, sender: str, shared: Message | None) -> str | None:
    """A public agent takes any mail. Others take replies, and follow-ups to an open request."""
    if shared and name == (PERSON if shared.sender == HUMAN else shared.sender):
        return shared.sender
    if shared and shared.sender == sender:
        for holder in requests.states(target, shared.id, only_open=True):
            if name == (PERSON if holder == HUMAN else holder):
                return holder
    return name if directory.is_public(target, name) else None


def _deliver(
    target: Ledger, message: Message, parent: Message | None, options: SendOptions
) -> Message:
    try:
        _charge(target, message)
    except QuotaExceeded:
        raise QuotaExceeded(
            "Nothing was sent: the recipient's workspace is over its disk quota. Send less, or "
            "try again later."
        ) from None
    _write(target, target, message, options, _answered(message, parent))
    return message


def _answered(message: Message, parent: Message | None) -> str | None:
    return parent.id if parent and message.answers(parent.sender) else None


def _unknown(address: str) -> NotFound:
    """One error for every cause, so that it reveals nothing about another workspace."""
    return NotFound(
        f"There is no agent {address!r}. List the agents to see which are public in the "
        "connected workspaces."
    )


def _dated(origin: Ledger, draft: Message, options: SendOptions) -> Message:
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


def _charge(target: Ledger, message: Message, copies: int = 1) -> None:
    """panepal's own notices reach a full workspace, so that work can still be cancelled."""
    if message.sender != PANEPAL:
        home = target.layout.home
        workspaces.charge(home, lambda: _size_on_disk(home, message, copies))


def _size_on_disk(home: Path, message: Message, copies: int) -> int:
    new = [one for one in message.attachments if not attachment_path(home, one.sha256).exists()]
    file = workspaces.on_disk(len(message_file.encode(message)))
    return copies * file + sum(workspaces.on_disk(one.size) for one in new)


def _write(
    origin: Ledger,
    target: Ledger,
    message: Message,
    options: SendOptions,
    answered: str | None = None,
) -> None:
    """Needs both locks. The rename sends it: a journal line without its file means nothing."""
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


def _sent_before(origin: Ledger, message: Message) -> Message | None:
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
