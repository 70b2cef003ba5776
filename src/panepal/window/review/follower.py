"""Reads a task's diff, and reads it again whenever its content has changed."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from time import monotonic
from typing import NamedTuple

from panepal.errors import PanepalError
from panepal.git.diffs import Diff
from panepal.tasks.operations import attempts, review
from panepal.tasks.status import TaskView
from panepal.text import visible
from panepal.window.review.document import Document, document_of
from panepal.window.review.drawing import coloured, lexer_of
from panepal.window.services import Services

_LOOK_EVERY = 2.0
_SHARE_OF_TIME = 0.1
# The first screen is coloured off the event loop, where it would hold up the panes.
_ROWS_COLOURED_AHEAD = 80


class Reading(NamedTuple):
    tree: str
    is_partial: bool
    """Whether it has only what has changed since the user last looked."""
    unified: Document
    side_by_side: Document
    part: "Part | None" = None
    span: attempts.Span | None = None


class Part(NamedTuple):
    """One turn of the task, or how it differs from a rival."""

    turn: int | None = None
    against: str | None = None


class Follower:
    def __init__(self, services: Services, task: TaskView, may_look: Callable[[], bool]) -> None:
        self.task = task
        self.reading: Reading | None = None
        self.trouble: str | None = None
        self.since: str | None = None
        self.part: Part | None = None
        self._services = services
        self._may_look = may_look
        self._asked_for = self._wanted
        self._read_for: tuple[object, ...] | None = None
        self._due = asyncio.Event()

    def follow_team(self) -> None:
        tasks = self._services.team.snapshot.tasks
        self.task = next((one for one in tasks if one.id == self.task.id), self.task)
        if self._asked_for != self._wanted:
            self._asked_for = self._wanted
            self._due.set()

    async def run(self) -> None:
        """The host asks git only while the agent works, so this polls for edits by others."""
        while not self.task.is_gone:
            began = monotonic()
            try:
                if self._read_for != self._wanted:
                    await self._read()
                elif not self._due.is_set() and self._may_look():
                    finding = self._services.team.run(review.find_change, self.task.id)
                    await self._services.tasks.result_of(finding)
                self.trouble = None
            except PanepalError as error:
                self.trouble = str(error)
                self._read_for = None
            self._services.updates.now()
            self._due.clear()
            if self._read_for != self._wanted and not self.trouble:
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
        if part := self.part:
            wanted = self._wanted
            reading = team.run(attempts.read_span, self.task.id, part.turn, part.against)
            span, diff = await self._services.tasks.result_of(reading)
            self.reading = await asyncio.to_thread(_prepare, diff, None, part, span)
            self._read_for = wanted
            return
        diff = await self._services.tasks.result_of(team.run(review.read_diff, self.task.id, since))
        self.follow_team()
        base = self._wanted[0] if since else diff.base
        self.reading = await asyncio.to_thread(_prepare, diff, since)
        self._read_for = base, diff.tree, since


def _prepare(
    diff: Diff, since: str | None, part: Part | None = None, span: attempts.Span | None = None
) -> Reading:
    for file in diff.files:
        if file.lines:
            lexer_of(file.stat.path)
    unified = document_of(diff, side_by_side=False)
    paired = document_of(diff, side_by_side=True)
    for row in unified.rows[:_ROWS_COLOURED_AHEAD]:
        if line := row.line():
            coloured(
                visible(line.text.removesuffix("\r")), lexer_of(diff.files[row.file].stat.path)
            )
    return Reading(diff.tree, diff.base == since, unified, paired, part, span)
