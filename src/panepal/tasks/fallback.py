"""Moves a task to another harness when its writer or its reviewer hits a usage limit."""

import asyncio
import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from panepal.agent_spec import AgentSpec
from panepal.agents.turns.model import Turn, TurnState
from panepal.errors import PanepalError
from panepal.jsonfile import read_json, write_json
from panepal.tasks import model
from panepal.tasks.board import LiveTask
from panepal.tasks.runner import TaskRunner

_UNKNOWN_LIMIT_SECONDS = 3600

log = logging.getLogger(__name__)


def is_at_limit(home: Path, harness: str) -> bool:
    """Any team may have seen that. This blocks."""
    with suppress(PanepalError):
        until = read_json(_note_of_limit(home, harness), lambda note: float(note["until"]))
        return until is not None and until > time.time()
    return False


def _note_of_limit(home: Path, harness: str) -> Path:
    return home / "limits" / f"{harness}.json"


class Fallback:
    def __init__(self, runner: TaskRunner, harnesses: Sequence[str]) -> None:
        self._runner = runner
        self._board = runner.board
        self._harnesses = harnesses
        self._tried: set[tuple[str, str, float]] = set()
        """Each task and agent, with the turn at whose limit its task was to move."""
        self._successors: set[str] = set()

    async def note_turn(self, harness: str, turn: Turn) -> None:
        path = _note_of_limit(self._board.address.home, harness)
        with suppress(PanepalError, OSError):
            if turn.failure and turn.failure.kind == "limit":
                until = turn.failure.lifts_at or time.time() + _UNKNOWN_LIMIT_SECONDS
                await asyncio.to_thread(write_json, path, {"until": until})
            elif turn.state is TurnState.DONE:
                await asyncio.to_thread(path.unlink, missing_ok=True)

    def team_changed(self) -> None:
        """A pause, such as that at the budget, holds the move as it holds mail."""
        board = self._board
        if not self._harnesses or board.monitor.overview.pause:
            return
        for live in board.tasks:
            if (name := self._limited_agent(live)) and (state := board.agents.state(name)):
                key = live.task.id, name, state.turn_began
                if key not in self._tried:
                    self._tried.add(key)
                    self._runner.run_in_background(self._move(live, name))

    def _limited_agent(self, live: LiveTask) -> str | None:
        """An agent that the user has started is theirs to end."""
        name = None
        match live.attempt.stage:
            case model.Writing() if live.attempt.spec:
                name = live.attempt.agent
            case model.Reviewing(reviewer=place):
                name = live.task.reviewer_names[place]
        state = self._board.agents.state(name) if name else None
        if state is None:
            return None
        has_not_started = name in self._successors and state.trouble and not state.turn_began
        return name if state.is_at_limit or has_not_started else None

    async def _move(self, live: LiveTask, name: str) -> None:
        board = self._board
        task = live.task
        await board.agents.finish_turns(name)
        state = board.agents.state(name)
        why = "has hit a usage limit" if state and state.is_at_limit else "has failed to start"
        is_writer = name == live.attempt.agent
        options = task.options
        used = [one.spec for one in task.attempts if one.spec]
        if not is_writer:
            used = [
                *options.past_reviewers,
                *(one for one in options.reviewers if one.name == name),
            ]
        problems = []
        for harness in self._harnesses:
            try:
                if await self._is_spent(harness, used):
                    continue
                if self._limited_agent(live) != name:  # The user has dealt with it meanwhile.
                    break
                successor = await self._move_to(live, name, harness)
            except PanepalError as error:
                problems.append(str(error))
                continue
            part = "task" if is_writer else "the review of task"
            self._successors.add(successor)
            await self._tell(f"{name} {why}, so {successor} has {part} {task.id}.")
            return
        if problems:
            await self._tell(f"Task {task.id} could not be handed over: {' '.join(problems)}")

    async def _is_spent(self, harness: str, used: Sequence[AgentSpec]) -> bool:
        """No task goes back to a harness by itself, so it cannot go round in a circle."""
        board = self._board
        settings = board.consented_settings(board.agents.environ)
        name = board.agents.harness(harness, settings).name
        has_had_it = any(board.agents.harness(one.harness, settings).name == name for one in used)
        return has_had_it or await asyncio.to_thread(is_at_limit, board.address.home, name)

    async def _move_to(self, live: LiveTask, name: str, harness: str) -> str:
        if name != live.attempt.agent:
            return await self._runner.replace_reviewer(live, name, AgentSpec(harness))
        await self._runner.hand_over(live, AgentSpec(harness))
        return live.attempt.agent or ""

    async def _tell(self, text: str) -> None:
        try:
            await self._board.tell_user(text)
        except PanepalError as error:
            log.warning("The user was not told: %s %s", text, error)
