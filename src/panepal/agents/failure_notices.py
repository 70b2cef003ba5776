"""Tells the agents that wait on a failed agent, each of them once for each failure."""

import asyncio
from collections.abc import Iterable
from functools import partial

from panepal.agents.agent import RunningAgent
from panepal.agents.turns.failures import Failure
from panepal.agents.turns.model import TurnState, iso_time
from panepal.agents.work_queue import WorkQueue
from panepal.mail.model.addresses import is_address, is_agent
from panepal.mail.model.message import A2A_LABEL, Message
from panepal.mail.model.types import Overview, SendOptions
from panepal.mail.operations import mailbox
from panepal.mail.operations.connection import Connection
from panepal.mail.operations.local import LocalConnection


class FailureNotices:
    def __init__(self, mail: Connection) -> None:
        self._mail = mail
        self._work = WorkQueue()
        self._told: dict[str, set[str]] = {}
        self._failed: set[str] = set()

    def observe(self, agents: Iterable[RunningAgent], overview: Overview) -> None:
        """On a joined machine, panepal has no name of its own to write under."""
        self._failed &= {request.message.id for request in overview.requests}
        for agent in agents if isinstance(self._mail, LocalConnection) else ():
            turn = agent.delivery.turn
            held = [one.message for one in overview.requests if one.holder == agent.name]
            if turn and turn.state is TurnState.DONE:
                self._told.pop(agent.name, None)
            elif turn and turn.failure:
                stop = _describe(agent.name, turn.failure)
                if agent.delivery.is_blocked:
                    self._tell_askers(agent.name, held, stop)
                if agent.delivery.is_blocked or agent.ending:
                    self._fail_a2a_tasks(held, stop)

    async def close(self) -> None:
        await self._work.finish()

    def _tell_askers(self, name: str, requests: list[Message], stop: str) -> None:
        text = (
            f"{stop}. Your mail to it is kept, but expect no answer until it continues. "
            "Do not send it again."
        )
        told = self._told.setdefault(name, set())
        for asker in {one.sender for one in requests if not _is_a2a_task(one)} - told:
            if is_address(asker) and is_agent(asker):
                told.add(asker)
                options = SendOptions(to=asker)
                self._work.add(partial(asyncio.to_thread, mailbox.send, self._mail, text, options))

    def _fail_a2a_tasks(self, requests: list[Message], stop: str) -> None:
        """Their callers are programs, which would otherwise wait for good."""
        for id in {one.id for one in requests if _is_a2a_task(one)} - self._failed:
            self._failed.add(id)
            self._work.add(partial(asyncio.to_thread, mailbox.fail_request, self._mail, id, stop))


def _describe(name: str, failure: Failure) -> str:
    """The harness's own words are left out, since they may hold an account's details."""
    until = f", which lifts at {iso_time(round(failure.lifts_at))}" if failure.lifts_at else ""
    return f"{name} has stopped on {failure.title}{until}"


def _is_a2a_task(request: Message) -> bool:
    return request.remote and A2A_LABEL in request.labels
