"""Archives or deletes old messages, and frees their disk space."""

import os
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from panepal import locks
from panepal.errors import PanepalError
from panepal.mail.store import attachments, compaction, folder_scan, journal, quota
from panepal.mail.store.channels import Store
from panepal.mail.store.ledger import Ledger
from panepal.mail.store.queries import prunable
from panepal.mail.store.queries.prunable import Pruned, PruneRule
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
    quota.count_again(home)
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
