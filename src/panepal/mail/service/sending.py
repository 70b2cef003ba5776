"""Routes a message and writes it. When `send` returns, the message is on disk."""

import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from hashlib import sha256

from panepal.errors import BadInput, NotFound, did_you_mean
from panepal.mail.model.addresses import Address, is_address, is_foreign
from panepal.mail.model.message import Message
from panepal.mail.model.types import SendOptions, Sent
from panepal.mail.service import writing
from panepal.mail.store import indexer, pid_files, workspaces
from panepal.mail.store.channels import Store
from panepal.mail.store.ledger import Ledger
from panepal.mail.store.queries import directory, lookup, requests
from panepal.mail.store.quota import QuotaExceeded
from panepal.names import ALL, ANY, HUMAN, PANEPAL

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
    to = store.parse_address(options.to or _default_addressee(message, parent, options), here)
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
    # As in letterbox, a plain reply within a channel is foreveryone on it.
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
                    writing.write(target, target, replace(copy, channel=channel), options)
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
        writing.dated(origin, draft, options),
        channel=there,
        sender=Address(here, draft.sender).seen_from(there),
        recipient=None if name == ALL else name,
    )
    shown = indexer.seen_from(message, here)
    if first := writing.sent_before(origin, shown):
        return Sent(first, *_audience(target, first, here), True, origin.pause)
    if not options.force:
        _check_known(target, name, here)
    requests.check_answer(origin, shown, parent)
    writing.charge(target, message, copies)
    if draft.sender != PANEPAL:
        directory.join(origin, draft.sender, {})
    audience = _audience(target, message, here)
    answered = parent.id if parent and shown.answers(parent.sender) else None
    writing.write(origin, target, message, options, answered)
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
        hint = near or f"Known agents: {', '.join(known[:20]) or 'none yet'}."
        raise NotFound(f"There is no agent {address!r} on channel {channel!r}.{hint} {_IF_MEANT}")


def _audience(
    target: Ledger, message: Message, here: str
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The recipients, and those of them that are running."""
    name = (message.recipient or ALL).rpartition("/")[2]
    if name in (ALL, ANY):
        present = pid_files.present_names(target.layout)
        everyone = dict.fromkeys([*target.state.members, *present])
        names = [each for each in everyone if each not in (HUMAN, message.sender)]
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
        ours = replace(writing.dated(origin, draft, options), channel=here, recipient=address)
        if first := writing.sent_before(origin, ours):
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
        requests.check_answer(origin, ours, parent)
        writing.charge(origin, ours)
        theirs = writing.sent_before(target, theirs) or _deliver(target, theirs, shared, options)
        thread = theirs.id if ours.thread == ours.id else ours.thread
        ours = replace(ours, timestamp=theirs.timestamp, expires_at=theirs.expires_at)
        ours = replace(ours, id=theirs.id, thread=thread)
        directory.join(origin, draft.sender, {})
        writing.write(origin, origin, ours, options, _answered(ours, parent))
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
    for row in lookup.still_here(target, [id]):
        message = lookup.load(target, row)
        parties = (message.sender, message.recipient or "") if message else ()
        if any(party.startswith(our_channel) for party in parties):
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
        writing.charge(target, message)
    except QuotaExceeded:
        raise QuotaExceeded(
            "Nothing was sent: the recipient's workspace is over its disk quota. Send less, or "
            "try again later."
        ) from None
    writing.write(target, target, message, options, _answered(message, parent))
    return message


def _answered(message: Message, parent: Message | None) -> str | None:
    return parent.id if parent and message.answers(parent.sender) else None


def _unknown(address: str) -> NotFound:
    """One error forevery cause, so that it reveals nothing about another workspace."""
    return NotFound(
        f"There is no agent {address!r}. List the agents to see which are public in the "
        "connected workspaces."
    )
