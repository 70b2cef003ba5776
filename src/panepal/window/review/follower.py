"""Reads a task's diff and its last answer, and reads them again whenever they have changed."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from time import monotonic
from typing import NamedTuple

from panepal.errors import PanepalError
from panepal.tasks.operations import attempts, review
from panepal.tasks.status import TaskView
from panepal.window.review.sections import Section, sections_of
from panepal.window.services import Services

_LOOK_EVERY = 2.0
_SHARE_OF_TIME = 0.1


class Reading(NamedTuple):
    tree: str
    is_partial: bool
    """Whether it has only what has changed since the user last looked."""
    sections: Sequence[Section]
    part: "Part | None" = None
    span: attempts.Span | None = None

    @property
    def is_whole(self) -> bool:
        return not (self.is_partial or self.part)


class Part(NamedTuple):
    """One turn of the task, or how it differs from a rival."""

    turn: int | None = None
    against: str | None = None


class Follower:
    def __init__(self, services: Services, task: TaskView, may_look: Callable[[], bool]) -> None:
        self.task = task
        self.reading: Reading | None = None
        self.exchange: review.Exchange | None = None
        self.trouble: str | None = None
        self.last_look = task.seen_tree
        """The content that the user had seen before this view opened."""
        self.since: str | None = None
        self.part: Part | None = None
        self._services = services
        self._may_look = may_look
        self._asked_for = self._wanted
        self.read_for: tuple[object, ...] | None = None
        self._due = asyncio.Event()

    def go_on_from(self, earlier: "Follower") -> None:
        """Its first step is then to look for edits."""
        self.read_for = earlier.read_for
        self.reading = earlier.reading
        self.exchange = earlier.exchange
        self.last_look = earlier.last_look
        self.since = earlier.since
        self._asked_for = self._wanted

    def follow_team(self) -> None:
        tasks = self._services.team.snapshot.tasks
        before = self.task
        self.task = next((one for one in tasks if one.id == before.id), before)
        has_moved_on = (before.stage, before.turns) != (self.task.stage, self.task.turns)
        if has_moved_on or self._asked_for != self._wanted:
            self._asked_for = self._wanted
            self._due.set()

    async def run(self) -> None:
        """The host asks git only while the agent works, so this polls for edits by others."""
        while not self.task.is_gone:
            began = monotonic()
            try:
                if not self.exchange or self._due.is_set() or self._may_look():
                    asking = self._services.team.run(review.read_exchange, self.task.id)
                    self.exchange = await self._services.tasks.result_of(asking)
                if self.read_for != self._wanted:
                    await self._read()
                elif not self._due.is_set() and self._may_look():
                    finding = self._services.team.run(review.find_change, self.task.id)
                    await self._services.tasks.result_of(finding)
                self.trouble = None
            except PanepalError as error:
                self.trouble = str(error)
                self.read_for = None
            self._services.updates.now()
            self._due.clear()
            if self.read_for != self._wanted and not self.trouble:
                await asyncio.sleep(monotonic() - began)
                continue
            with suppress(TimeoutError):
                rest = max(_LOOK_EVERY, (monotonic() - began) / _SHARE_OF_TIME)
                await asyncio.wait_for(self._due.wait(), rest)

    @property
    def _wanted(self) -> tuple[object, ...]:
        change = self.task.change
        if self.part:
            tasks = self._services.team.snapshot.tasks
            sides = (one for one in tasks if one.id in (self.task.id, self.part.against))
            return self.part, self.part.against and [
                one.change and one.change.tree for one in sides
            ]
        return (change.base, change.tree, self.since) if change else (None, None, self.since)

    async def _read(self) -> None:
        since = self.since
        team = self._services.team
        earlier = self.reading.sections if self.reading else ()
        if part := self.part:
            wanted = self._wanted
            reading = team.run(attempts.read_span, self.task.id, part.turn, part.against)
            span, diff = await self._services.tasks.result_of(reading)
            sections = await asyncio.to_thread(sections_of, diff.files, earlier)
            self.reading = Reading(diff.tree, False, sections, part, span)
            self.read_for = wanted
            return
        diff = await self._services.tasks.result_of(team.run(review.read_diff, self.task.id, since))
        self.follow_team()
        base = self._wanted[0] if since else diff.base
        sections = await asyncio.to_thread(sections_of, diff.files, earlier)
        self.reading = Reading(diff.tree, diff.base == since, sections)
        self.read_for = base, diff.tree, since
