"""What the effects of one task are carried out with, and how they run a job beside the loop."""

import asyncio
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TypeVar

from panepal.pane_mark import PaneOwner, new_mark
from panepal.tasks.board import LiveTask, TaskBoard
from panepal.tasks.change_watch import ChangeWatch
from panepal.tasks.events import Facts
from panepal.tasks.job import KEPT_OUTPUT, Job
from panepal.tasks.model import Attempt, Task
from panepal.tasks.snapshots import Look
from panepal.tasks.worktrees import Repository

T = TypeVar("T")


@dataclass
class Work:
    board: TaskBoard
    watch: ChangeWatch
    live: LiveTask
    environ: Mapping[str, str]
    report: Callable[[str], None]
    """Gets each step of a job as a line, and its commands' output."""
    said: list[str] = field(default_factory=list)
    """The sentences for whoever has asked for this."""
    told: list[str] = field(default_factory=list)
    """The agents that have been told that a request is cancelled."""

    @property
    def task(self) -> Task:
        return self.live.task

    @property
    def attempt(self) -> Attempt:
        return self.live.attempt

    @property
    def facts(self) -> Facts:
        return self.board.facts(self.live)

    @property
    def repository(self) -> Repository:
        return self.board.repository(self.environ)

    async def look(self) -> Look:
        return await self.watch.look_at(self.live)

    async def note_own_change(self) -> Look:
        """What panepal has written into the folder is no part of the agent's next turn."""
        look = await self.look()
        self.live.task = self.task.with_attempt(resting_tree=look.change.tree)
        return look

    async def update(self, task: Task) -> None:
        await self.board.update(self.live, task)

    def log(self, name: str) -> None:
        self.board.log(self.live, name)

    def new_mark(self) -> str:
        """The project's commands run the agent's code, so they have its rights, not the user's."""
        channel = self.board.address.channel
        return new_mark(PaneOwner("agent", channel, self.attempt.agent or "check"))

    @contextmanager
    def job(self) -> Iterator[Job]:
        loop = asyncio.get_running_loop()
        live = self.live
        address = self.board.address

        def on_step(step: str) -> None:
            loop.call_soon_threadsafe(self._show_step, step)

        def on_output(text: str) -> None:
            loop.call_soon_threadsafe(self._show_output, text)

        live.job = Job(address.home, self.new_mark(), on_step, on_output)
        self.board.changed()
        try:
            yield live.job
        finally:
            live.task = live.task.with_attempt(job_mark=None)
            live.job = None
            live.job_step = None
            live.output = ""
            self.board.changed()

    async def run(self, job: Job, function: Callable[[], T]) -> T:
        """If the caller is cancelled, the job is stopped, and has ended when this returns."""
        if self.attempt.job_mark != job.mark:
            await self.update(self.task.with_attempt(job_mark=job.mark))
        # The loop's own few threads would all be taken by merges that wait for their turn.
        thread = ThreadPoolExecutor(1)
        result = asyncio.wrap_future(thread.submit(function))
        try:
            return await asyncio.shield(result)
        except asyncio.CancelledError:
            job.stopping.set()
            await asyncio.gather(result, return_exceptions=True)
            raise
        finally:
            thread.shutdown(wait=False)

    def _show_step(self, step: str) -> None:
        live = self.live
        line_break = "\n" if live.output and not live.output.endswith("\n") else ""
        live.job_step = step
        live.output = ""
        self.report(f"{line_break}{step[0].upper()}{step[1:]}\n")
        self.board.changed()

    def _show_output(self, text: str) -> None:
        self.live.output = (self.live.output + text)[-KEPT_OUTPUT:]
        self.report(text)
        self.board.changed()
