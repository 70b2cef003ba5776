"""Archives or deletes old messages."""

import os
from pathlib import Path

from panepal.mail.model.pruning import Pruned, PruneRule
from panepal.mail.store import folder_scan
from panepal.mail.store.channels import Store
from panepal.mail.store.ledger import Ledger
from panepal.mail.store.queries import prunable
from panepal.paths import make_private_folder


def prune(store: Store, channel: str, rule: PruneRule, *, act: bool, delete: bool) -> Pruned:
    if not act:
        return store.read(channel, lambda ledger: prunable.select(ledger, rule))
    with store.writing(channel) as ledger:
        pruned = prunable.select(ledger, rule)
        if pruned.ids:
            _remove(ledger, pruned.ids, delete)
    return pruned


def _remove(ledger: Ledger, ids: list[str], delete: bool) -> None:
    layout = ledger.layout
    for id in ids:
        if delete:
            Path(layout.message(id)).unlink(missing_ok=True)
        else:
            os.replace(layout.message(id), make_private_folder(layout.cold) / f"{id}.json")
    ledger.record(*folder_scan.events("gone", ids))
    if delete:  # Or the deleted messages' words would stay in this index, and in older versions'.
        ledger.discard_index()
        for path in layout.index.parent.glob(f"{layout.channel}.v*.sqlite*"):
            path.unlink(missing_ok=True)
