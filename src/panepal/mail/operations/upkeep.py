"""Prunes and deletes mail, on request or in the background for `retention_days`."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from panepal.calls.callers import Role
from panepal.errors import PanepalError
from panepal.mail.model.types import Deleted, Traces
from panepal.mail.operations.connection import operation
from panepal.mail.operations.local import LocalConnection
from panepal.mail.service import cleanup, sending
from panepal.mail.store import workspaces
from panepal.mail.store.queries.prunable import Pruned, PruneRule
from panepal.text import counted


@operation(Role.ANYONE)
def check_writable(mail: LocalConnection) -> None:
    """Fail now if a send would fail for lack of space or permission."""
    with mail.writing() as ledger:
        sending.check_writable(ledger.layout)


@operation(Role.LOCAL)
def prune(mail: LocalConnection, rule: PruneRule, act: bool, delete: bool = False) -> Pruned:
    """Archive or delete old messages. Without `act`, only say which."""
    return cleanup.prune(mail.store, mail.channel, rule, act=act, delete=delete)


@operation(Role.PERSON)
def prepare_delete(mail: LocalConnection, id: str) -> Traces:
    """What the teams must forget before that message is deleted."""
    return cleanup.traces(mail.store, mail.channel, id)


@operation(Role.PERSON)
def delete(mail: LocalConnection, id: str) -> Deleted:
    """Remove one message for good. Its key then says so, and does not send it again."""
    return cleanup.delete(mail.store, mail.channel, id)


_READ_SETTING_SECONDS = 60
# Each pruning rebuilds the channel's index, so it runs no more often than this.
_PRUNE_SECONDS = 86400

log = logging.getLogger(__name__)


@contextmanager
def pruning_in_background(home: Path) -> Iterator[None]:
    """Prunes at the start, when the setting changes, and then once a day. This never blocks."""
    stop = threading.Event()
    # Pruning is safe to kill, so the process need not wait for it.
    threading.Thread(target=_keep_pruning, args=(home, stop), name="retention", daemon=True).start()
    try:
        yield
    finally:
        stop.set()


def retention_days(home: Path) -> int:
    from panepal.config.settings import load_settings  # Most users of this package need no config.

    return load_settings(home, home, environ={}).retention_days


def prune_old_mail(home: Path, days: int) -> bool:
    """Prune this home and, on a hub, every workspace. Returns whether all of it succeeded."""
    own = workspaces.of_home(home)
    is_done = True
    for workspace in workspaces.every(home) if own.root == home else [own]:
        count, errors = cleanup.delete_old_mail(workspace.home, days)
        if count:
            log.info("Deleted %s in workspace %r.", counted(count, "old message"), workspace.name)
        for error in errors:
            log.warning("Cannot prune old mail: %s", error)
            is_done = False
    return is_done


def _keep_pruning(home: Path, stop: threading.Event) -> None:
    applied_days = 0
    due_at = 0.0
    last_error = ""
    while not stop.is_set():
        try:
            days = retention_days(home)
            if days and (days != applied_days or time.time() >= due_at):
                gap = _PRUNE_SECONDS if prune_old_mail(home, days) else _PRUNE_SECONDS / 24
                due_at = time.time() + gap
            applied_days = days
            last_error = ""
        except PanepalError as error:
            if str(error) != last_error:
                last_error = str(error)
                log.warning("Cannot prune old mail: %s", error)
        stop.wait(_READ_SETTING_SECONDS)
