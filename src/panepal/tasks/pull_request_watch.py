"""Follows each task's pull request: passes on its comments and failed CI, and sees it merged."""

import asyncio
import logging
import os
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from panepal.errors import PanepalError, TeamStopping
from panepal.tasks import events, feedback, github, landing, machine, pull_requests
from panepal.tasks.board import LiveTask
from panepal.tasks.feedback import Item, PullRequest
from panepal.tasks.model import Pushed
from panepal.tasks.runner import TaskRunner

T = TypeVar("T")

_FIRST_PAUSE = 5.0
_LONGEST_PAUSE = 300.0
_PAUSE_AFTER_RATE_LIMIT = 60.0
_FRESH_SECONDS = 3.0
_COMMAND_WAITS = 2.0
_LONGEST_FETCH = 120.0
_MOST_AT_ONCE = 3

log = logging.getLogger(__name__)


@dataclass
class _Schedule:
    seen: tuple[object, ...] = ()
    """What the task was at. After a push or an answer, news is likely soon."""
    pause: float = _FIRST_PAUSE
    due_at: float = 0
    begun_at: float = 0
    looked_at: float | None = None
    look: asyncio.Task[None] | None = None


class PullRequestWatch:
    def __init__(self, runner: TaskRunner) -> None:
        self._runner = runner
        self._board = runner.board
        self._schedules: dict[LiveTask, _Schedule] = {}
        self._due = asyncio.Event()
        self._few_calls = asyncio.Semaphore(_MOST_AT_ONCE)
        self._stopping = threading.Event()
        self._limited_until = 0.0

    def team_changed(self) -> None:
        known = self._schedules
        self._schedules = {
            live: known.get(live) or _Schedule() for live in self._board.tasks if _is_followed(live)
        }
        for live, schedule in self._schedules.items():
            attempt = live.attempt
            commit = attempt.pushed.commit if attempt.pushed else None
            seen = (commit, attempt.request, machine.takes_feedback(attempt), self._is_running)
            if seen != schedule.seen:
                schedule.seen = seen
                schedule.pause = _FIRST_PAUSE
                schedule.due_at = min(schedule.due_at, time.monotonic() + 1)
                self._due.set()

    async def run(self) -> None:
        try:
            while True:
                self._due.clear()
                pauses = []
                for live, schedule in self._schedules.items() if self._is_running else ():
                    pause = max(schedule.due_at, self._limited_until) - time.monotonic()
                    if pause > 0:
                        pauses.append(pause)
                    else:
                        self._begin_look(live, schedule)
                with suppress(TimeoutError):
                    async with asyncio.timeout(min(pauses, default=None)):
                        await self._due.wait()
        finally:
            self._stopping.set()

    async def look_now(self) -> None:
        """For a command. If GitHub is slow, the looks go on, and later commands do not wait."""
        self.team_changed()
        now = time.monotonic()
        looks = []
        for live, schedule in self._schedules.items():
            is_fresh = schedule.looked_at and now - schedule.looked_at < _FRESH_SECONDS
            is_slow = schedule.look and now - schedule.begun_at > _COMMAND_WAITS
            if not (is_fresh or is_slow or now < self._limited_until):
                looks.append(self._begin_look(live, schedule))
        if looks:
            await asyncio.wait(looks, timeout=_COMMAND_WAITS)

    @property
    def _is_running(self) -> bool:
        """A host that only serves a command looks when it is asked to, and sends no request."""
        return self._board.agents.has_run

    def _begin_look(self, live: LiveTask, schedule: _Schedule) -> asyncio.Task[None]:
        if schedule.look is None:
            schedule.begun_at = time.monotonic()
            schedule.look = self._runner.run_in_background(self._look_and_plan(live, schedule))
        return schedule.look

    async def _look_and_plan(self, live: LiveTask, schedule: _Schedule) -> None:
        growth = 1.5
        try:
            await self._look(live)
        except TeamStopping:
            pass
        except PanepalError as error:
            growth = 3
            if isinstance(error, github.RateLimited):
                pause = max(_PAUSE_AFTER_RATE_LIMIT, schedule.pause)
                self._limited_until = time.monotonic() + pause
            with suppress(PanepalError):
                await self._note(live, note=f"its pull request is not up to date: {error}")
        except Exception:
            log.exception("The pull request of task %s could not be read", live.task.id)
        finally:
            schedule.look = None
            schedule.looked_at = time.monotonic()
            schedule.due_at = schedule.looked_at + schedule.pause
            schedule.pause = min(schedule.pause * growth, _LONGEST_PAUSE)
            self._due.set()

    async def _look(self, live: LiveTask) -> None:
        address = live.attempt.pull_request or ""
        project = replace(self._board.repository().git, should_stop=self._stopping.is_set)
        api = github.Api(project, github.parse_address(address))
        found = await self._call(lambda: feedback.read_pull_request(api))
        if found.merged and found.merge_commit_sha:
            await self._end(live, api, found, found.merge_commit_sha)
            return
        if not (
            live.attempt.pushed and live.attempt.pushed.commit
        ):  # An earlier version has opened it.
            await self._note(live, commit=found.head.sha if found.head else "")
        if found.state != "open":
            await self._note(live, note=pull_requests.CLOSED)
            return
        if self._is_running and (pushed := live.attempt.pushed):
            items = await self._call(lambda: list(feedback.find_comments(api, pushed.handled)))
            await self._tell_user(live, address, [one for one in items if not one.is_for_agent])
            if machine.takes_feedback(live.attempt):
                await self._add_ci_and_ask(
                    live, api, pushed, [one for one in items if one.is_for_agent]
                )
        await self._note(live, note=None)

    async def _add_ci_and_ask(
        self, live: LiveTask, api: github.Api, pushed: Pushed, comments: Sequence[Item]
    ) -> None:
        failures = feedback.find_failures(api, pushed.commit, pushed.handled)
        try:
            found = await self._call(lambda: list(failures))
        except PanepalError as error:
            # A token may be allowed to read the comments, but not the checks.
            if not isinstance(error, github.Unavailable):
                await self._ask_agent(live, comments)
            raise
        await self._ask_agent(live, [*comments, *found])

    async def _tell_user(self, live: LiveTask, address: str, items: Sequence[Item]) -> None:
        if items := feedback.first_of(items):
            await self._board.tell_user(feedback.note_for_user(live.task.id, address, items))
            handled = live.attempt.pushed.handled if live.attempt.pushed else ()
            await self._note(live, handled=(*handled, *(item.key for item in items)))

    async def _ask_agent(self, live: LiveTask, items: Sequence[Item]) -> None:
        if (items := feedback.first_of(items)) and not live.lock.locked():
            text = feedback.request_for_agent(live.attempt.pull_request or "", items)
            keys = tuple(item.key for item in items)
            event = events.PullRequestFeedback(text, os.urandom(8).hex(), keys)
            await self._runner.command(self._runner.work(live), lambda: event)

    async def _end(self, live: LiveTask, api: github.Api, found: PullRequest, commit: str) -> None:
        deadline = time.monotonic() + _LONGEST_FETCH
        project = replace(
            api.project, should_stop=lambda: self._stopping.is_set() or time.monotonic() > deadline
        )
        base = found.base.ref if found.base else live.attempt.target or ""
        is_here = await self._call(
            lambda: pull_requests.fetch_merged(project, api.address, commit, base)
        )
        is_awaited = any(
            other.task.after == live.task.id and not other.attempt.has_ended
            for other in self._board.tasks
        )
        if not is_here and (is_awaited or not live.attempt.owns_worktree):
            raise PanepalError(
                f"it was merged, but {commit[:10]} cannot be fetched. Run 'git fetch'."
            )
        work = self._runner.work(live)
        if not _is_followed(live):
            return
        landing.check_no_other_task(work)
        agent = work.facts.agent
        if agent and agent.is_working and not live.attempt.owns_worktree:
            return  # Its branch is about to move, which must wait for the end of the turn.
        if live.is_checking:
            live.stop_job()
        await self._note(live, note=None)
        await self._runner.command(work, lambda: events.PullRequestMerged(commit, work.facts))
        await self._board.activity.post_note(
            " ".join([f"The pull request of task {live.task.id} was merged.", *work.said])
        )
        if self._is_running:
            await self._runner.start_waiting()

    async def _note(self, live: LiveTask, **fields: Any) -> None:
        pushed = live.attempt.pushed
        if _is_followed(live) and pushed != (now := replace(pushed or Pushed("", ""), **fields)):
            await self._board.update(live, live.task.with_attempt(pushed=now))

    async def _call(self, function: Callable[[], T]) -> T:
        async with self._few_calls:
            return await asyncio.to_thread(function)


def _is_followed(live: LiveTask) -> bool:
    return bool(live.attempt.pull_request and live.attempt.kept_worktree)
