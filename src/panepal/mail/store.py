"""A home's channels, as far as one caller may reach them."""

import atexit
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from panepal.errors import NotFound, did_you_mean
from panepal.mail.discovery import discover
from panepal.mail.layout import Layout, channel_names
from panepal.mail.ledger import Ledger
from panepal.mail.upkeep import keep_up

_MOST_OPEN = 24
# One ledger a channel in each process, in the order of last use.
_ledgers: dict[tuple[Path, str], Ledger] = {}
_ledgers_mutex = threading.Lock()


@atexit.register
def _close_indexes() -> None:
    """SQLite empties its log when the last user closes it. Left open, the log only grows."""
    for ledger in list(_ledgers.values()):
        ledger.rest()


@dataclass(frozen=True)
class Store:
    home: Path
    reach: frozenset[str] | None = None

    def channel_names(self) -> list[str]:
        return [name for name in channel_names(self.home) if self.reaches(name)]

    def reaches(self, channel: str) -> bool:
        return self.reach is None or channel in self.reach

    def has(self, channel: str) -> bool:
        return self.reaches(channel) and (self.home / "channels" / channel).is_dir()

    def no_such_channel(self, channel: str, fix: str) -> NotFound:
        hint = did_you_mean(channel, self.channel_names())
        return NotFound(f"There is no channel {channel!r}.{hint} {fix}")

    def ledger(self, channel: str) -> Ledger:
        with _ledgers_mutex:
            key = self.home, channel
            ledger = _ledgers.pop(key) if key in _ledgers else Ledger(Layout(*key))
            _ledgers[key] = ledger
            if len(_ledgers) > _MOST_OPEN:
                list(_ledgers.values())[-_MOST_OPEN - 1].rest()
        return ledger

    @contextmanager
    def current(
        self,
        channel: str,
        hints: Collection[str] = (),
        progress: Callable[[int, int], None] | None = None,
    ) -> Iterator[Ledger]:
        """The channel's ledger, locked and up to date."""
        with self.ledger(channel).locked(progress) as ledger:
            discover(ledger, hints)
            keep_up(ledger)
            yield ledger

    @contextmanager
    def both(self, first: str, second: str) -> Iterator[tuple[Ledger, Ledger]]:
        with ExitStack() as stack:
            held = {
                name: stack.enter_context(self.current(name)) for name in sorted({first, second})
            }
            yield held[first], held[second]
