"""Tells a process's listeners when a channel changes. They all share one watch.

Our own writers notify a FIFO. watchfiles sees other programs' files, and where it or the FIFO
cannot be had, the watch polls.
"""

import asyncio
import logging
import os
import threading
import time
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from panepal.errors import PanepalError
from panepal.mail.store import journal, upkeep
from panepal.mail.store.channels import Store
from panepal.mail.store.fifo import Fifo
from panepal.mail.store.layout import Layout
from panepal.mail.store.ledger import Ledger
from panepal.mail.store.queries import unread_mail
from panepal.names import ANY

_POLL_SECONDS = 0.2
_TIMED_SECONDS = 0.5
# Some network file systems accept a watch and then report nothing.
_SAFETY_SECONDS = 4.0
# watchfiles wakes once a step even when nothing happens.
_STEP_MS = 100
_NO = ("", "false", "disable", "disabled")

_watches: dict[tuple[Path, str], "_Watch"] = {}
_mutex = threading.Lock()

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Listener:
    tell: Callable[[str | None], None]
    mail_for: str | None


async def changes(
    store: Store, channel: str, stop: asyncio.Event, mail_for: str | None
) -> AsyncGenerator[str | None, None]:
    loop = asyncio.get_running_loop()
    changed = asyncio.Event()
    trouble: str | None = None

    def tell(error: str | None) -> None:
        nonlocal trouble
        trouble = error
        with suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(changed.set)

    key = (store.home, channel)
    listener = _Listener(tell, mail_for)
    seen = _Seen()
    if key not in _watches:
        seen, _ = await asyncio.to_thread(store.read, channel, _see)
    with _mutex:
        if key not in _watches:
            _watches[key] = _Watch(store, channel, seen)
        watch = _watches[key]
        watch.listeners.add(listener)
    stopping = asyncio.create_task(stop.wait())
    stopping.add_done_callback(lambda _: changed.set())
    try:
        while not stop.is_set():
            changed.clear()
            yield trouble
            await changed.wait()
    finally:
        stopping.cancel()
        with _mutex:
            watch.listeners.discard(listener)
            if not watch.listeners:
                _watches.pop(key).stop()


class _Seen(NamedTuple):
    """What listeners have been told of. A look that finds anything else tells them again."""

    offset: int = -1
    held_back: Mapping[str, set[int]] | None = None


def _see(ledger: Ledger) -> tuple[_Seen, bool]:
    """Also returns whether time alone may bring a change."""
    seen = _Seen(ledger.state.offset, unread_mail.all_held_back(ledger))
    return seen, upkeep.is_waiting_on_time(ledger)


class _Watch:
    def __init__(self, store: Store, channel: str, seen: _Seen) -> None:
        self.listeners: set[_Listener] = set()
        self._store = store
        self._channel = channel
        self._layout = Layout(store.home, channel)
        self._fifo = Fifo(self._layout.bells)
        self._seen = seen
        self._stopped = False
        self._was_paused: bool | None = None
        self._last_error = ""
        self._has_events = not is_polling_forced()
        threading.Thread(target=self._listen, name="mail-bell", daemon=True).start()
        if self._has_events:
            # Not a daemon: the interpreter must not end while watchfiles' own code is running.
            threading.Thread(target=self._watch_files, name="mail-files", daemon=False).start()

    def stop(self) -> None:
        """Call with the mutex held."""
        self._stopped = True
        self._fifo.wake()

    def is_set(self) -> bool:
        """What watchfiles asks of a stop event."""
        return self._stopped or not threading.main_thread().is_alive()

    def _listen(self) -> None:
        is_timed = True
        while not self._stopped:
            seconds = _TIMED_SECONDS if is_timed else _SAFETY_SECONDS
            if not (self._has_events and self._fifo.is_named):
                seconds = _POLL_SECONDS
            try:
                if self._fifo.wait(seconds):
                    # The next quiet moment shows whether anything is timed.
                    is_timed = True
                    self._seen = self._seen._replace(offset=journal.size(self._layout.journal))
                    self._tell(self._listeners_with_news())
                else:
                    is_timed = self._poll()
            except Exception as error:  # Whatever it is, mail must go on being noticed.
                self._report(error)
                is_timed = True
                time.sleep(_POLL_SECONDS)
        with _mutex:
            self._fifo.close()

    def _poll(self) -> bool:
        """Look for changes that no writer announced. Returns whether time alone may bring one."""
        with _mutex:
            was_cut_off = self._fifo.reopen_if_deleted()
        seen = _Seen()
        is_timed = True
        if self._store.has(self._channel):
            seen, is_timed = self._store.read(self._channel, _see)
        if was_cut_off or self._last_error or seen != self._seen:
            self._seen = seen
            self._last_error = ""
            self._tell(list(self.listeners))
        return is_timed

    def _report(self, error: Exception) -> None:
        text = str(error) or type(error).__name__
        if text != self._last_error and not isinstance(error, PanepalError):
            log.error(
                "Watching the channel %r failed. Trying again.", self._channel, exc_info=error
            )
        self._last_error = text
        for listener in list(self.listeners):
            listener.tell(text)

    def _listeners_with_news(self) -> list[_Listener]:
        """One query here spares each of many waiting agents a query of its own."""
        listeners = list(self.listeners)
        if not any(listener.mail_for for listener in listeners):
            return listeners
        names, is_paused = self._store.read(
            self._channel,
            lambda ledger: (unread_mail.names_with_mail(ledger), ledger.pause is not None),
        )
        was_paused = self._was_paused
        self._was_paused = is_paused
        if ANY in names or is_paused != was_paused:
            return listeners
        return [each for each in listeners if each.mail_for is None or each.mail_for in names]

    def _tell(self, listeners: list[_Listener]) -> None:
        for listener in listeners:
            listener.tell(None)

    def _watch_files(self) -> None:
        try:
            while not self.is_set():
                self._watch_folder()
        except Exception as error:  # Polling needs nothing of what has failed here.
            if not isinstance(error, OSError | RuntimeError):
                self._report(error)
            self._has_events = False
            with _mutex:
                if not self._stopped:
                    self._fifo.wake()

    def _watch_folder(self) -> None:
        """Returns when the folder has been replaced, since a watch follows the old one."""
        import watchfiles

        folder = self._layout.messages
        is_first = True
        inode = folder.stat().st_ino
        for found in watchfiles.watch(
            folder,
            watch_filter=None,
            debounce=_STEP_MS,
            step=_STEP_MS,
            stop_event=self,
            rust_timeout=_STEP_MS * 5,
            yield_on_timeout=True,
            force_polling=False,
            recursive=False,
        ):
            hints = {os.path.basename(path) for _, path in found}
            if folder.stat().st_ino != inode or self._channel in hints:
                return
            # The first look covers what came while the watch was being set up.
            if found or is_first:
                with suppress(PanepalError):  # The other thread hits the same error and reports it.
                    self._store.read(self._channel, lambda _: None, hints=hints)
            is_first = False


def is_polling_forced() -> bool:
    return os.environ.get("WATCHFILES_FORCE_POLLING", "").lower() not in _NO
