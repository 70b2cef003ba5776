"""Mail to a connected workspace. Each side stores a copy of its own, under the same id.

The other side's copy is written first. If the sender dies between the two, the addressee has the
message, and the same send with the same key only adds the missing copy.
"""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from hashlib import sha256

from panepal.errors import NotFound
from panepal.mail.model.addresses import Address
from panepal.mail.model.message import Message
from panepal.mail.model.types import SendOptions, Sent
from panepal.mail.service import writing
from panepal.mail.store import pid_files, workspaces
from panepal.mail.store.channels import Store
from panepal.mail.store.ledger import Ledger
from panepal.mail.store.queries import directory, lookup, requests
from panepal.mail.store.quota import QuotaExceeded
from panepal.names import HUMAN, PANEPAL

PERSON = "person"
"""The name that the user has in other workspaces."""


def send(
    store: Store,
    here: str,
    to: Address,
    draft: Message,
    parent: Message | None,
    options: SendOptions,
    texts: list[str],
) -> Sent:
    address = to.seen_from(here)
    own = workspaces.of_home(store.home)
    workspace, _, there = to.channel.partition(":")
    other = store_of(store, workspace)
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
        if name is None or store_of(store, workspace) is None:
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


def store_of(store: Store, workspace: str) -> Store | None:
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
