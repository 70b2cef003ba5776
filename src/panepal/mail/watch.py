"""Tells a process's listeners when a channel changes. They all share one watch.

Our own writers ring a bell. watchfiles sees other programs' files, and where it or the bell
cannot be had, the watch polls.
"""

import asyncio
import os
import selectors
import threading
from collections.abc import AsyncGenerator, Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from panepal.errors import PanepalError
from panepal.mail import journal, upkeep
from panepal.mail.bells import Bell
from panepal.mail.store import Store
from panepal.names import ANY

_POLL_SECONDS = 0.2
_TIMED_SECONDS = 0.5
# Some network file systems accept a watch and then report nothing.
_SAFETY_SECONDS = 5.0
# watchfiles wakes once a step even when nothing happens.
_STEP_MS = 100
_NO = ("", "false", "disable", "disabled")

_watches: dict[tuple[Path, str], "_Watch"] = {}
_mutex = threading.Lock()


@dataclass(frozen=True)
class _Listener:
    tell: Callable[[], None]
    mail_for: str | None


async def changes(
    store: Store, channel: str, stop: asyncio.Event, mail_for: str | None
) -> AsyncGenerator[None, None]:
    loop = asyncio.get_running_loop()
    changed = asyncio.Event()

    def tell() -> None:
        with suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(changed.set)

    key, listener = (store.home, channel), _Listener(tell, mail_for)
    if key not in _watches:
        await asyncio.to_thread(_look, store, channel)
    with _mutex:
        watch = _watches[key] = _watches.get(key) or _Watch(store, channel)
        watch.listeners.add(listener)
    stopping = asyncio.create_task(stop.wait())
    stopping.add_done_callback(lambda _: changed.set())
    try:
        while not stop.is_set():
            changed.clear()
            yield
            await changed.wait()
    finally:
        stopping.cancel()
        with _mutex:
            watch.listeners.discard(listener)
            if not watch.listeners:
                _watches.pop(key).stop()


def _look(store: Store, channel: str, hints: frozenset[str] = frozenset()) -> bool:
    """Bring the channel up to date, which rings if there is news. True if time may bring more."""
    with store.current(channel, hints) as ledger:
        return upkeep.is_waiting_on_time(ledger)


class _Watch:
    def __init__(self, store: Store, channel: str) -> None:
        self.listeners: set[_Listener] = set()
        self._store = store
        self._channel = channel
        self._layout = store.ledger(channel).layout
        self._bell = Bell(self._layout.bells)
        self._stopped = False
        self._was_paused: bool | None = None
        self._has_events = os.environ.get("WATCHFILES_FORCE_POLLING", "").lower() in _NO
        threading.Thread(target=self._listen, name="mail-bell", daemon=True).start()
        if self._has_events:
            # Not a daemon: the interpreter must not end while watchfiles' own code is running.
            threading.Thread(target=self._watch_files, name="mail-files", daemon=False).start()

    def stop(self) -> None:
        """Call with the mutex held."""
        self._stopped = True
        self._bell.ring()

    def is_set(self) -> bool:
        """What watchfiles asks of a stop event."""
        return self._stopped or not threading.main_thread().is_alive()

    def _listen(self) -> None:
        seen, is_timed = None, True
        with selectors.DefaultSelector() as selector:
            selector.register(self._bell, selectors.EVENT_READ)
            while not self._stopped:
                patience = _TIMED_SECONDS if is_timed else _SAFETY_SECONDS
                if not (self._has_events and self._bell.is_heard):
                    patience = _POLL_SECONDS
                is_news = bool(selector.select(patience))
                self._bell.silence()
                # After a ring, the next quiet moment shows whether anything is timed.
                is_timed = is_news or self._look(frozenset())
                if not self._bell.is_heard:
                    size = journal.size(self._layout.journal)
                    is_news, seen = is_news or size != seen, size
                if is_news:
                    self._tell(self._concerned())
        with _mutex:
            self._bell.close()

    def _look(self, hints: frozenset[str]) -> bool:
        try:
            return self._store.has(self._channel) and _look(self._store, self._channel, hints)
        except PanepalError:
            # Each listener meets the fault in its own next call, and reports it.
            self._tell(list(self.listeners))
            return False

    def _concerned(self) -> list[_Listener]:
        """One query here spares each of many waiting agents a query of its own."""
        listeners = list(self.listeners)
        if not any(listener.mail_for for listener in listeners):
            return listeners
        try:
            with self._store.current(self._channel) as ledger:
                names = {name for (name,) in ledger.rows("SELECT name FROM tally WHERE unread")}
                is_paused = ledger.pause is not None
        except PanepalError:
            return listeners
        was_paused, self._was_paused = self._was_paused, is_paused
        if ANY in names or is_paused != was_paused:
            return listeners
        return [each for each in listeners if each.mail_for is None or each.mail_for in names]

    def _tell(self, listeners: list[_Listener]) -> None:
        for listener in listeners:
            listener.tell()

    def _watch_files(self) -> None:
        import watchfiles

        is_first = True
        try:
            for found in watchfiles.watch(
                self._layout.messages,
                watch_filter=None,
                debounce=_STEP_MS,
                step=_STEP_MS,
                stop_event=self,
                rust_timeout=_STEP_MS * 5,
                yield_on_timeout=True,
                force_polling=False,
                recursive=False,
            ):
                # The first look covers what came while the watch was being set up.
                if found or is_first:
                    self._look(frozenset(os.path.basename(path) for _, path in found))
                is_first = False
        except (OSError, RuntimeError):
            self._has_events = False
            with _mutex:
                if not self._stopped:
                    self._bell.ring()
