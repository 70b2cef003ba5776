"""Prunes old mail, deletes one message permanently, and frees the disk space of both."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from panepal import locks
from panepal.errors import BadInput, NotFound, PanepalError
from panepal.mail.model.addresses import workspace_of
from panepal.mail.model.deleted_text import DeletedText
from panepal.mail.model.message import SHORT_ID, Message
from panepal.mail.model.types import Conflict, Deleted, Traces
from panepal.mail.service import cancelling, sending
from panepal.mail.store import (
    attachments,
    compaction,
    folder_scan,
    journal,
    message_file,
    workspaces,
)
from panepal.mail.store.channels import Store
from panepal.mail.store.layout import Layout, attachment_path
from panepal.mail.store.ledger import Ledger
from panepal.mail.store.queries import lookup, prunable
from panepal.mail.store.queries.prunable import Pruned, PruneRule
from panepal.mail.store.redaction import redact_lines
from panepal.names import HUMAN
from panepal.paths import make_private_folder

# A writer waits only some seconds for the lock.
_MOST_UNDER_ONE_LOCK = 1000


def prune(store: Store, channel: str, rule: PruneRule, *, act: bool, delete: bool) -> Pruned:
    if not act:
        return store.read(channel, lambda ledger: prunable.select(ledger, rule))
    pruned = _prune_channel(store, channel, rule, delete=delete)
    return replace(pruned, freed_bytes=free_space(store.home))


def _prune_channel(store: Store, channel: str, rule: PruneRule, *, delete: bool) -> Pruned:
    """This leaves the attachments, which all channels share. Call `free_space` afterwards."""
    picked = store.read(channel, lambda ledger: prunable.select(ledger, rule))
    gone = list[str]()
    senders = set[str]()
    newest = 0.0
    for start in range(0, len(picked.ids), _MOST_UNDER_ONE_LOCK):
        with store.writing(channel) as ledger:
            rows = prunable.still_prunable(ledger, picked.ids[start:][:_MOST_UNDER_ONE_LOCK], rule)
            _remove(ledger, [row.id for row in rows], delete)
        gone += [row.id for row in rows]
        senders |= {row.sender.partition("/")[0] for row in rows if "/" in row.sender}
        newest = max([newest, *(row.at for row in rows)])
        time.sleep(locks.TURN_SECONDS)
    forget_before = rule.before.timestamp() if rule.before else newest
    must_forget_words = delete and bool(gone)
    _compact(store, channel, forget_before, must_forget_words)
    for other in senders.intersection(store.channel_names()) - {channel}:
        _compact(store, other, 0, must_forget_words)
    return Pruned(gone, picked.spared)


def delete_old_mail(home: Path, days: int) -> tuple[int, list[PanepalError]]:
    """Delete old, read mail on every channel. One that fails does not stop the rest."""
    rule = PruneRule(datetime.now(UTC) - timedelta(days), whole_exchanges=True)
    store = Store(home)
    count = 0
    errors = []
    for channel in store.channel_names():
        try:
            count += len(_prune_channel(store, channel, rule, delete=True).ids)
            store.read(channel, lambda _: None)  # This rebuilds its index.
        except PanepalError as error:
            errors.append(error)
    try:
        free_space(home)
    except PanepalError as error:
        errors.append(error)
    return count, errors


def free_space(home: Path) -> int:
    """Returns the bytes of the attachments that were freed."""
    freed = attachments.free_unused(home)
    workspaces.forget_usage(home)
    return freed


def _remove(ledger: Ledger, ids: list[str], delete: bool) -> None:
    layout = ledger.layout
    is_alone = folder_scan.stamp(layout.messages) == ledger.state.folder_stamp
    for id in ids:
        if delete:
            Path(layout.message(id)).unlink(missing_ok=True)
        else:
            os.replace(layout.message(id), make_private_folder(layout.cold) / f"{id}.json")
    # A file that came back after a power cut would be unread, as its receipts are about to go.
    journal.sync_folder(layout.messages)
    if is_alone:  # Or the whole folder would be listed again for each part of the work.
        ledger.state.folder_stamp = folder_scan.stamp(layout.messages)
        ledger.state.may_miss_files = True
    ledger.record(*folder_scan.events("gone", ids))


def _compact(store: Store, channel: str, forget_before: float, must_forget_words: bool) -> None:
    has_discarded_indexes = False
    try:
        has_discarded_indexes = compaction.compact(store, channel, forget_before)
    finally:
        if must_forget_words and not has_discarded_indexes:
            with store.writing(channel) as ledger:
                ledger.discard_indexes()


_SHORT = re.compile(r"[0-9a-f]{8,32}")
_TEXTS_OF_EVENTS = ("text",)


def traces(store: Store, here: str, id: str) -> Traces:
    """A message that is deleted already has no texts."""
    id = _whole_id(store, here, id)
    copies = list(_copies(store, id).values())
    texts = {text for copy in copies for text in (copy.subject, copy.body) if text}
    senders = {copy.sender.partition("/")[0] for copy in copies if "/" in copy.sender}
    involved = {here, *(copy.channel for copy in copies), *senders}
    return Traces(id, sorted(texts), [one for one in store.channel_names() if one in involved])


def delete(store: Store, here: str, id: str) -> Deleted:
    """If this is killed, calling it again finishes the work."""
    found = traces(store, here, id)
    id = found.id
    message = next(iter(_copies(store, id).values()), None)
    if message is None:
        free_space(store.home)
        return Deleted(id)
    if message.is_request:
        with suppress(Conflict, NotFound):  # It is closed already, or archived.
            cancelling.cancel(store, here, id, HUMAN)
    sent_to = workspace_of(message.recipient or "")
    is_taken_back = sent_to is not None and _take_back(store, message, sent_to)
    text = DeletedText(found.texts)
    _remove_copies(store, id, found.channels, text)
    kept = [one for one in message.attachments if attachment_path(store.home, one.sha256).exists()]
    result = Deleted(
        id,
        kept_attachments=tuple(one.name for one in kept),
        other_workspace=workspace_of(message.sender) or sent_to,
        quoted_in=tuple(_quotes(store, found.channels, text)),
    )
    if not is_taken_back:
        return result
    notice = f"Its copy in workspace {sent_to!r} was deleted too, but quotes of it there were not."
    return replace(result, other_workspace=None, kept_elsewhere=(notice,))


def _take_back(store: Store, message: Message, workspace: str) -> bool:
    """Delete only that copy: the sender must not edit or search the other workspace's files."""
    other = sending.connected_store(store, workspace)
    if other is None:
        return False
    ours = workspaces.of_home(store.home).name
    copies = _copies(other, message.id).values()
    if any(workspace_of(copy.sender) != ours for copy in copies):
        return False
    _remove_copies(other, message.id, sorted({copy.channel for copy in copies}), None)
    return True


def _remove_copies(store: Store, id: str, channels: list[str], text: DeletedText | None) -> None:
    with ExitStack() as held:
        ledgers = [held.enter_context(store.writing(channel)) for channel in channels]
        copies = _copies(store, id)  # It may have been pruned since.
        # The files go last, since they are what a second call finds its work by.
        if message := next(iter(copies.values()), None):
            for ledger in ledgers:
                if text:
                    redact_lines(ledger.layout.journal, text, _TEXTS_OF_EVENTS)
                _forget(ledger, message)
        for path in copies:
            path.unlink(missing_ok=True)
            journal.sync_folder(path.parent)
    free_space(store.home)


def _quotes(store: Store, channels: list[str], text: DeletedText) -> Iterator[str]:
    for channel in channels:
        layout = Layout(store.home, channel)
        for path in sorted([*layout.messages.glob("msg-*.json"), *layout.cold.glob("msg-*.json")]):
            message = message_file.load(str(path), path.stem, channel)
            if message and (text.is_in(message.body) or text.is_in(message.subject or "")):
                yield f"{channel}/{message.short_id}"


def _whole_id(store: Store, here: str, id: str) -> str:
    """Require the whole short id, so that a typo cannot delete another message."""
    id = id.strip().removesuffix(".json")
    if not (message_file.ID.fullmatch(id) or _SHORT.fullmatch(id := id.lower())):
        raise BadInput(
            f"{id[:70]!r} is not a message id. Use the full id, or all 8 digits of the short one."
        )

    def is_meant(whole: str) -> bool:
        return whole == id or whole[SHORT_ID.start :].startswith(id)

    known = store.read(
        here, lambda ledger: [*lookup.ids_like(ledger, id), *lookup.deleted_ids(ledger)]
    )
    archived = (path.stem for path in Layout(store.home, here).cold.glob("msg-*.json"))
    found = set(filter(is_meant, (*known, *archived)))
    if len(found) > 1:
        raise BadInput(f"{id!r} matches more than one message. Use the full id.")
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
    ledger.append(lookup.deletion_event(message), durable=True)
    ledger.layout.draft.unlink(missing_ok=True)  # A sender that was killed leaves its text there.
    ledger.discard_indexes()
