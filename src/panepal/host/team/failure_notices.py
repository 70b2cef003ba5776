"""Tells the agents that wait on a failed agent, each of them once for each failure."""

import asyncio
from collections.abc import Iterable
from functools import partial

from panepal.api.mail import mailbox
from panepal.api.mail.connection import Connection
from panepal.api.mail.local import LocalConnection
from panepal.host.team.agent import RunningAgent
from panepal.host.work_queue import WorkQueue
from panepal.mail.model.addresses import is_address, is_agent
from panepal.mail.model.types import Overview, SendOptions
from panepal.turns.failures import Failure
from panepal.turns.model import TurnState, iso_time


class FailureNotices:
    def __init__(self, mail: Connection) -> None:
        self._mail, self._work = mail, WorkQueue()
        self._told: dict[str, set[str]] = {}

    def observe(self, agents: Iterable[RunningAgent], overview: Overview) -> None:
        """On a joined machine, panepal has no name of its own to write under."""
        for agent in agents if isinstance(self._mail, LocalConnection) else ():
            turn = agent.delivery.turn
            if turn and turn.state is TurnState.DONE:
                self._told.pop(agent.name, None)
            elif turn and turn.failure and agent.delivery.is_blocked:
                told = self._told.setdefault(agent.name, set())
                for asker in _askers(agent.name, overview) - told:
                    told.add(asker)
                    self._work.add(partial(self._tell, asker, agent.name, turn.failure))

    async def close(self) -> None:
        await self._work.finish()

    async def _tell(self, asker: str, name: str, failure: Failure) -> None:
        until = f", which lifts at {iso_time(round(failure.lifts_at))}" if failure.lifts_at else ""
        text = (
            f"{name} has stopped on {failure.title}{until}. Your mail to it is kept, but expect no "
            "answer until it goes on. Do not send it again."
        )
        await asyncio.to_thread(mailbox.send, self._mail, text, SendOptions(to=asker))


def _askers(name: str, overview: Overview) -> set[str]:
    senders = {request.message.sender for request in overview.requests if request.holder == name}
    return {sender for sender in senders if is_address(sender) and is_agent(sender)}
