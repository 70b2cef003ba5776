"""What a running process holds on a channel: an agent's presence, and the loop guard."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from panepal import locks
from panepal.errors import PanepalError
from panepal.mail.model.types import Conflict
from panepal.mail.store import fifo, pid_files, upkeep
from panepal.mail.store.channels import Store
from panepal.mail.store.layout import Layout
from panepal.mail.store.queries import directory, reservations
from panepal.paths import write_private_file


@contextmanager
def present(store: Store, channel: str, name: str, kept: int | None = None) -> Iterator[int]:
    """Yields the lock. `kept` is that of an agent that has run on while its host was replaced."""
    with ExitStack() as held:
        with store.writing(channel) as ledger:
            layout = ledger.layout
            lock = layout.locks / f"{name}.lock"
            pid_file = layout.locks / f"{name}.pid"
            rival = pid_files.letterbox_pid(layout, name)
            descriptor = kept
            if kept is None and not rival:
                descriptor = locks.acquire(lock, locks.PROBE_SECONDS)
            if descriptor is None:
                raise Conflict(
                    f"{name!r} is already running on channel {channel!r} "
                    f"(pid {rival or pid_files.read_number(lock)}). Stop it, or use another name."
                )
            held.callback(fifo.notify_all, layout.bells)
            held.callback(locks.release, descriptor)
            pid_files.write_number(descriptor, os.getpid())
            write_private_file(pid_file, f"{os.getpid()}\n".encode())
            held.callback(pid_file.unlink, missing_ok=True)
            directory.join(ledger, name, {})
            if kept is None:
                upkeep.end_claims_of(ledger, name)
                reservations.end_live_ones_of(ledger, name)
        yield descriptor


def is_under_letterbox(layout: Layout, name: str) -> bool:
    """Whether letterbox started this process's harness, and so holds its presence."""
    if "LETTERBOX_INSTANCE_ID" not in os.environ:
        return False
    import psutil

    pid = pid_files.letterbox_pid(layout, name)
    return any(parent.pid == pid for parent in psutil.Process().parents())


@contextmanager
def guard(store: Store, channel: str, limit: int, kept: int | None = None) -> Iterator[int | None]:
    """Yields the lock. With the last host's as `kept`, its count and its pause go on."""
    descriptor = None
    with ExitStack() as held:
        if limit > 0:
            with store.writing(channel) as ledger:
                descriptor = kept or locks.acquire(ledger.layout.guard_lock, locks.PROBE_SECONDS)
                if descriptor is None:
                    raise Conflict(f"Another team is running on {channel!r}. Stop it first.")
                held.callback(_lift_pause, store, channel)
                held.callback(locks.release, descriptor)
                pid_files.write_number(descriptor, limit)
                if kept is None:
                    ledger.record({"op": "guard"})
        elif kept is not None:
            locks.release(kept)
        yield descriptor


def _lift_pause(store: Store, channel: str) -> None:
    # If the store cannot be written now, its next user lifts the pause instead.
    if store.has(channel):
        with suppress(PanepalError):
            store.read(channel, lambda _: None)
