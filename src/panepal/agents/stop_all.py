"""Keeps interrupted agents from being woken before the user's next message."""

import asyncio
from collections import deque
from contextlib import ExitStack
from datetime import UTC, datetime

from panepal.agents.channel_monitor import ChannelMonitor
from panepal.agents.work_queue import WorkQueue
from panepal.calls.callers import PERSON
from panepal.mail.model.addresses import is_person
from panepal.mail.model.types import Pause
from panepal.mail.operations import moderation
from panepal.mail.store.message_file import new_id

_MESSAGE_FOLLOWS_WITHIN = 2.0
_REASON = "The user stopped the team. Their next message resumes delivery."
# The reason of a pause is stored, and this is how version 0.2 began it.
_EARLIER_REASON = "The person stopped the team."


class StopAll:
    def __init__(self, monitor: ChannelMonitor) -> None:
        self._monitor = monitor
        self._work = WorkQueue()
        self._holds: deque[tuple[str, ExitStack]] = deque()
        self._stopped_at = new_id(datetime.now(UTC))

    async def pause(self) -> None:
        """A pause that is on already stays as it is, and needs `unpause`."""
        if self._monitor.overview.pause is None or self._is_ours(self._monitor.overview.pause):
            self._stopped_at = new_id(datetime.now(UTC))
            await self._monitor.run(moderation.pause, PERSON, _REASON)

    def release_at_next_message(self, holds: ExitStack) -> None:
        """The message that follows an interrupt should not find another turn begun."""
        self._holds.append((new_id(datetime.now(UTC)), holds))
        asyncio.get_running_loop().call_later(_MESSAGE_FOLLOWS_WITHIN, holds.close)

    def observe(self) -> None:
        overview = self._monitor.overview
        waiting = (one for each in overview.to_wake.values() for one in each)
        # Ids begin with their time. Older mail comes back when the turn that had it is cut off.
        newest = max((one.id for one in waiting if is_person(one.sender)), default="")
        while self._holds and newest > self._holds[0][0]:
            self._holds.popleft()[1].close()
        if overview.pause and self._is_ours(overview.pause) and newest > self._stopped_at:
            self._stopped_at = new_id(datetime.now(UTC))
            self._work.add(self.lift)

    async def lift(self) -> None:
        if (pause := self._monitor.overview.pause) and self._is_ours(pause):
            await self._monitor.run(moderation.unpause, PERSON)

    @staticmethod
    def _is_ours(pause: Pause) -> bool:
        return pause.reason.startswith((_REASON, _EARLIER_REASON))
