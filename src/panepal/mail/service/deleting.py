"""Removes one message for good: its files, its words in every index, and its attachments."""

import re
from contextlib import ExitStack, suppress
from pathlib import Path

from panepal.errors import BadInput, NotFound
from panepal.mail.model.addresses import workspace_of
from panepal.mail.model.message import SHORT_ID, Message
from panepal.mail.model.pruning import Deleted
from panepal.mail.model.types import Conflict
from panepal.mail.service import cancelling, pruning
from panepal.mail.store import journal, message_file
from panepal.mail.store.channels import Store
from panepal.mail.store.layout import Layout, attachment_path
from panepal.mail.store.ledger import Ledger
from panepal.mail.store.queries import deleted, lookup
from panepal.names import HUMAN

_SHORT = re.compile(r"[0-9a-f]{8,32}")


def delete(store: Store, here: str, id: str) -> Deleted:
    """If this is killed, calling it again finishes the work."""
    id = _whole_id(store, here, id.strip().removesuffix(".json"))
    copies = _copies(store, id)
    if any(copy.is_request for copy in copies.values()):
        with suppress(Conflict, NotFound):  # It is closed already, or archived.
            cancelling.cancel(store, here, id, HUMAN)
    senders = {copy.sender.partition("/")[0] for copy in copies.values() if "/" in copy.sender}
    channels = {here, *(copy.channel for copy in copies.values()), *senders}
    with ExitStack() as held:
        ledgers = [
            held.enter_context(store.writing(channel))
            for channel in store.channel_names()
            if channel in channels
        ]
        copies = _copies(store, id)  # It may have been pruned since.
        # The files go last, since they are what a second call finds its work by.
        for ledger in ledgers if copies else ():
            _forget(ledger, next(iter(copies.values())))
        for path in copies:
            path.unlink(missing_ok=True)
            journal.sync_folder(path.parent)
    pruning.free_room(store.home)
    if not copies:
        return Deleted(id)
    message = next(iter(copies.values()))
    kept = [one for one in message.attachments if attachment_path(store.home, one.sha256).exists()]
    other = workspace_of(message.sender) or workspace_of(message.recipient or "")
    return Deleted(id, tuple(one.name for one in kept), other)


def _whole_id(store: Store, here: str, id: str) -> str:
    """A slip must not take another message, so the start of a short id is not enough."""
    if not (message_file.ID.fullmatch(id) or _SHORT.fullmatch(id := id.lower())):
        raise BadInput(
            f"{id[:70]!r} is not an id. Give a message's whole id, or all 8 of its digits."
        )

    def is_meant(whole: str) -> bool:
        return whole == id or whole[SHORT_ID.start :].startswith(id)

    known = store.read(here, lambda ledger: [*lookup.ids_like(ledger, id), *deleted.ids(ledger)])
    archived = (path.stem for path in Layout(store.home, here).cold.glob("msg-*.json"))
    found = set(filter(is_meant, (*known, *archived)))
    if len(found) > 1:
        raise BadInput(f"More than one message has an id that starts with {id!r}. Give more of it.")
    if not found:
        raise NotFound(
            f"There is no message {id!r} on channel {here!r}. Check the id and --channel."
        )
    return found.pop()


def _copies(store: Store, id: str) -> dict[Path, Message]:
    """Mail to `all/all` has one in every channel."""
    return {
        path: message
        for layout in (Layout(store.home, channel) for channel in store.channel_names())
        for path in (layout.messages / f"{id}.json", layout.cold / f"{id}.json")
        if (message := message_file.load(str(path), id, layout.channel))
    }


def _forget(ledger: Ledger, message: Message) -> None:
    ledger.append(deleted.event(message), durable=True)
    ledger.layout.draft.unlink(missing_ok=True)  # A sender that was killed leaves its text there.
    ledger.discard_indexes()
