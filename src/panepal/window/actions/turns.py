"""Interrupting turns and continuing them. Each takes a while, so a note says how it went."""

from panepal.agents.operations import turns
from panepal.config.keys import Action
from panepal.window.panes.stage import Stage
from panepal.window.services import Services
from panepal.window.status_bar import keys_for
from panepal.window.turn_control import interrupt_report


class TurnActions:
    def __init__(self, services: Services, stage: Stage) -> None:
        self._team = services.team
        self._note = services.note
        self._tasks = services.tasks
        self._stage = stage

    def interrupt(self) -> None:
        if frame := self._stage.current:
            self._note.show(f"Interrupting {frame.agent.name}…")
            self._tasks.start(self._interrupt(frame.agent.name))

    def interrupt_all(self) -> None:
        self._note.show("Interrupting everyone…")
        self._tasks.start(self._interrupt_all())

    def continue_work(self) -> None:
        if name := self._stage.agent_to_continue:
            self._tasks.start(self._continue_work(name))

    async def _interrupt(self, name: str) -> None:
        outcomes = await self._team.run(turns.interrupt, [name])
        self._note.show(interrupt_report(outcomes) or f"{name} has no turn running.")

    async def _interrupt_all(self) -> None:
        outcomes = await self._team.run(turns.interrupt_all)
        report = interrupt_report(outcomes) or "No turn was running."
        self._note.show(f"{report} The talk is paused.")

    async def _continue_work(self, name: str) -> None:
        await self._team.run(turns.continue_work, name)
        team = self._team.snapshot
        when = f" once the talk goes on: {keys_for(team, Action.PAUSE)}" if team.mail.pause else "."
        self._note.show(f"{name} will continue{when}")
