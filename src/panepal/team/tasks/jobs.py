"""Runs a check or a merge beside the event loop, and shows how it is getting on."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, TypeVar

from panepal.pane_mark import PaneOwner, new_mark
from panepal.tasks.job import KEPT_OUTPUT, Job
from panepal.team.tasks.task import Task

if TYPE_CHECKING:
    from panepal.team.tasks.board import TaskBoard

T = TypeVar("T")
Report = Callable[[str], None]
"""Gets each step as a line, and the commands' output."""


def new_job(board: "TaskBoard", task: Task, report: Report = lambda text: None) -> Job:
    """It runs the agent's code, so it has the agent's rights, and not the user's."""
    loop = asyncio.get_running_loop()
    address = board.team.address

    def show_step(step: str) -> None:
        is_in_mid_line = task.output and not task.output.endswith("\n")
        line_break = "\n" if is_in_mid_line else ""
        task.job_step = step
        task.output = ""
        report(f"{line_break}{step[0].upper()}{step[1:]}\n")
        board.team.changed()

    def show_output(text: str) -> None:
        task.output = (task.output + text)[-KEPT_OUTPUT:]
        report(text)
        board.team.changed()

    def on_step(step: str) -> None:
        loop.call_soon_threadsafe(show_step, step)

    def on_output(text: str) -> None:
        loop.call_soon_threadsafe(show_output, text)

    mark = new_mark(PaneOwner("agent", address.channel, task.record.agent or "check"))
    return Job(address.home, mark, on_step, on_output)


async def run_job(board: "TaskBoard", task: Task, job: Job, work: Callable[[], T]) -> T:
    """If the caller is cancelled, the job is stopped, and has ended when this returns."""
    # The loop's own few threads would all be taken by merges that wait for their turn.
    thread = ThreadPoolExecutor(1)
    try:
        task.record.check_mark = job.mark
        await board.save()
        result = asyncio.wrap_future(thread.submit(work))
        try:
            return await asyncio.shield(result)
        except asyncio.CancelledError:
            job.stopping.set()
            await asyncio.gather(result, return_exceptions=True)
            raise
    finally:
        thread.shutdown(wait=False)
        task.record.check_mark = None
