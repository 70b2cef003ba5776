"""Adds up the agents' tokens and their estimated cost, and pauses the talk at the budget."""

import asyncio
import json
from collections.abc import Callable

from panepal.agents import turn_log
from panepal.agents.channel_monitor import ChannelMonitor
from panepal.agents.prices import UNNAMED_MODEL, Prices, Rates, priced
from panepal.agents.record import BUDGET_REACHED, AgentsRecord
from panepal.agents.turns.model import Usage
from panepal.agents.work_queue import WorkQueue
from panepal.calls.callers import HOST
from panepal.config.settings import USER_FILE, Settings
from panepal.harness.turn_events import TurnEvent
from panepal.ipc.address import TeamAddress
from panepal.mail.model.types import SendOptions
from panepal.mail.operations import mailbox, moderation
from panepal.names import HUMAN


class Spending:
    def __init__(
        self,
        address: TeamAddress,
        record: AgentsRecord,
        monitor: ChannelMonitor,
        settings: Settings,
        on_change: Callable[[], None],
    ) -> None:
        self._address = address
        self._record = record
        self._monitor = monitor
        self._budget = settings.budget
        self._on_change = on_change
        self._mail = monitor.mail
        self._unpriced_models: set[str] = set()
        self._prices = Prices(settings.prices)
        self._work = WorkQueue()

    @property
    def total(self) -> Usage | None:
        """This includes the agents that have been removed."""
        return sum(self._record.usage.values(), Usage()) if self._record.usage else None

    def of(self, name: str) -> Usage | None:
        return self._record.usage.get(name)

    def start_afresh(self) -> None:
        self._record.usage = {}
        self._record.paused_at_cost = 0.0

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
        model = reply.model or UNNAMED_MODEL
        rates = await self._prices.rates_for(model)
        usage = priced(reply, rates)
        if earlier:
            usage -= priced(earlier, rates)
        self._record.usage[name] = self._record.usage.get(name, Usage()) + usage
        path = turn_log.log_path(self._address, name)
        try:
            await self._pause_at_budget()
            await asyncio.to_thread(turn_log.append_usage, path, started_at, usage)
            if self._budget and usage.lacks_prices and model not in self._unpriced_models:
                self._unpriced_models.add(model)
                text = self._unpriced_notice(name, model, rates)
                await asyncio.to_thread(mailbox.send, self._mail, text, SendOptions(to=HUMAN))
        finally:
            self._on_change()

    def _unpriced_notice(self, name: str, model: str, rates: Rates) -> str:
        if not rates.by_kind:
            counting = "does not count it"
        else:
            counting = f"counts it at the highest known prices of {rates.assumed_from}"
        return (
            f"The price of {name}'s model is not known, so the budget {counting}. To set the real "
            f"price, add [prices.{json.dumps(model[:200])}] with input and output, in dollars per "
            f"million tokens, to {self._address.home / USER_FILE}. Then run 'panepal reload'."
        )

    async def _pause_at_budget(self) -> None:
        """Once the user has let the talk go on, it pauses again after as much more."""
        total = self.total or Usage()
        cost = total.budget_cost
        pause = self._monitor.overview.pause
        if not self._budget or cost < self._record.paused_at_cost + self._budget:
            return
        if not (pause and pause.reason.startswith(BUDGET_REACHED)):
            reason = f"{BUDGET_REACHED} of ${self._budget:g}, with an estimated ${cost:.2f} spent."
            if total.assumed_cost:
                reason += f" Of that, ${total.assumed_cost:.2f} is for models with no known price."
            await self._monitor.run(moderation.pause, HOST, reason)
        self._record.paused_at_cost = cost
