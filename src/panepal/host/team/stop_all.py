"""The pause that keeps a stopped team from waking itself. The person's next message lifts it."""

from datetime import UTC, datetime

from panepal.api.callers import PERSON
from panepal.api.mail import moderation
from panepal.host.team.channel_monitor import ChannelMonitor
from panepal.host.work_queue import WorkQueue
from panepal.mail.model.addresses import is_person
from panepal.mail.model.types import Pause
from panepal.mail.store.message_file import new_id

_REASON = "The person stopped the team. Their next message lets it go on."


class StopAll:
    def __init__(self, monitor: ChannelMonitor) -> None:
        self._monitor, self._work = monitor, WorkQueue()
        self._stopped_at = new_id(datetime.now(UTC))

    async def pause(self) -> None:
        """A pause that is on already stays as it is, and needs `unpause`."""
        if self._monitor.overview.pause is None or self._is_ours(self._monitor.overview.pause):
            self._stopped_at = new_id(datetime.now(UTC))
            await self._monitor.run(moderation.pause, PERSON, _REASON)

    def observe(self) -> None:
        overview, since = self._monitor.overview, self._stopped_at
        if not (overview.pause and self._is_ours(overview.pause)):
            return
        waiting = (one for each in overview.to_wake.values() for one in each)
        # Ids begin with their time. Older mail comes back when the turn that had it is cut off.
        if any(is_person(one.sender) and one.id > since for one in waiting):
            self._stopped_at = new_id(datetime.now(UTC))
            self._work.add(self.lift)

    async def lift(self) -> None:
        if (pause := self._monitor.overview.pause) and self._is_ours(pause):
            await self._monitor.run(moderation.unpause, PERSON)

    @staticmethod
    def _is_ours(pause: Pause) -> bool:
        return pause.reason.startswith(_REASON)
