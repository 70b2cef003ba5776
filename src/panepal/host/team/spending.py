"""Adds up the agents' tokens and their estimated cost, and pauses the talk at the budget."""

import asyncio
from collections.abc import Callable

from panepal.api.callers import HOST
from panepal.api.mail import mailbox, moderation
from panepal.api.mail.connection import Connection
from panepal.harness.turn_events import TurnEvent
from panepal.host.ipc.address import TeamAddress
from panepal.host.team.channel_monitor import ChannelMonitor
from panepal.host.team.resume_notes import ResumeNotes
from panepal.host.turns import turn_log
from panepal.host.turns.prices import Prices
from panepal.host.work_queue import WorkQueue
from panepal.mail.model.types import SendOptions
from panepal.names import HUMAN
from panepal.turns.model import Usage

BUDGET_REACHED = "The team has reached its budget"


class Spending:
    def __init__(
        self,
        address: TeamAddress,
        mail: Connection,
        notes: ResumeNotes,
        monitor: ChannelMonitor,
        budget: float,
        on_change: Callable[[], None],
    ) -> None:
        self._address, self._notes, self._monitor = address, notes, monitor
        self._budget, self._on_change = budget, on_change
        self._mail, self._told_unpriced = mail, set[str]()
        self._prices, self._work = Prices(), WorkQueue()

    @property
    def total(self) -> Usage | None:
        """This includes the agents that have been removed."""
        return sum(self._notes.usage.values(), Usage()) if self._notes.usage else None

    def of(self, name: str) -> Usage | None:
        return self._notes.usage.get(name)

    def start_afresh(self) -> None:
        self._notes.usage, self._notes.paused_at_cost = {}, 0.0

    def add(
        self, name: str, started_at: float, reply: TurnEvent, earlier: TurnEvent | None
    ) -> None:
        """`earlier` is a record of the same reply that has been counted."""
        if reply.input_tokens or reply.output_tokens:
            self._work.add(lambda: self._add(name, started_at, reply, earlier))

    async def close(self) -> None:
        await self._work.finish()

    async def _add(
        self, name: str, started_at: float, reply: TurnEvent, earlier: TurnEvent | None
    ) -> None:
        usage = await self._prices.usage_of(reply)
        if earlier:
            usage -= await self._prices.usage_of(earlier)
        self._notes.usage[name] = self._notes.usage.get(name, Usage()) + usage
        path = turn_log.log_path(self._address, name)
        try:
            await self._pause_at_budget()
            await asyncio.to_thread(turn_log.append_usage, path, started_at, usage)
            if self._budget and usage.lacks_prices and name not in self._told_unpriced:
                self._told_unpriced.add(name)
                text = f"The budget does not count {name}: the price of its model is not known."
                await asyncio.to_thread(mailbox.send, self._mail, text, SendOptions(to=HUMAN))
        finally:
            self._on_change()

    async def _pause_at_budget(self) -> None:
        """Once the person has let the talk go on, it pauses again after as much more."""
        cost, pause = (self.total or Usage()).known_cost, self._monitor.overview.pause
        if not self._budget or cost < self._notes.paused_at_cost + self._budget:
            return
        if not (pause and pause.reason.startswith(BUDGET_REACHED)):
            reason = f"{BUDGET_REACHED} of ${self._budget:g}, with an estimated ${cost:.2f} spent."
            await self._monitor.run(moderation.pause, HOST, reason)
        self._notes.paused_at_cost = cost
