"""Routes a message and writes it. When `send` returns, the message is on disk."""

import json
import os
from dataclasses import replace

from panepal.errors import BadInput, NotFound, did_you_mean
from panepal.mail.model.addresses import Address, is_address, is_foreign
from panepal.mail.model.message import Message
from panepal.mail.model.types import SendOptions, Sent
from panepal.mail.service import foreign_mail, writing
from panepal.mail.store import indexer, pid_files
from panepal.mail.store.channels import Store
from panepal.mail.store.ledger import Ledger
from panepal.mail.store.queries import directory, lookup, requests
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
        return foreign_mail.send(store, here, to, message, parent, options, texts)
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
