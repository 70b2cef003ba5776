"""What a lead and its workers may start, and what the lead is told."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from panepal.agent_spec import AgentSpec
from panepal.calls.callers import Caller, Role
from panepal.config import Settings
from panepal.errors import NotAllowed
from panepal.names import HUMAN
from panepal.team.tasks.states import why_agent_cannot
from panepal.team.tasks.task import Task

if TYPE_CHECKING:
    from panepal.team.tasks.board import Step, TaskBoard


def check_may_start_agents(board: "TaskBoard", caller: Caller) -> None:
    """For a start that does not go through `assign`, and so has none of its limits."""
    if caller.role is Role.PERSON or caller.channel != board.team.address.channel:
        return
    if caller.name == board.record.lead:
        raise NotAllowed("A lead starts workers only with assign_task. Use that.")
    if any(one.record.is_worker and one.record.agent == caller.name for one in board.tasks):
        raise NotAllowed("A worker starts no agents. Tell your lead what else is needed.")


@contextmanager
def choosing_lead(board: "TaskBoard", name: str | None, *, is_new_team: bool) -> Iterator[None]:
    """The lead must be known as its agent starts, and only counts if that succeeds."""
    before = board.record.lead
    board.record.lead = name or (None if is_new_team else before)
    try:
        yield
    except BaseException:
        board.record.lead = before
        raise
    if board.record.lead != before:
        board.run_in_background(board.save())


def check_may_start_worker(board: "TaskBoard", spec: AgentSpec, settings: Settings) -> None:
    harness = board.team.catalog.find(spec.harness, settings)
    if (
        not harness.wakeable
        or harness.for_person
        or harness.skips_permissions((*harness.command, *harness.args))
    ):
        raise NotAllowed(
            f"A lead cannot start {harness.name!r}. Name a harness with permission prompts."
        )
    # A cancelled task counts while its worker runs, or cancelling would be a way round the limit.
    at_work = [
        task
        for task in board.tasks
        if (record := task.record).is_worker and not task.is_answered
        if not record.ending or (record.ending == "cancelled" and record.agent in board.team.agents)
    ]
    if len(at_work) >= settings.tasks.workers:
        raise NotAllowed(
            f"The unfinished tasks of workers number {len(at_work)}, which is the limit. "
            "End your turn, and assign this when one is done."
        )


def due_step(board: "TaskBoard", task: Task) -> "Step | None":
    is_leads = task.record.owner != HUMAN
    has_news = is_leads and why_agent_cannot(board.team, task) != task.told_owner_of
    return _tell_of_agent if has_news else None


async def _tell_of_agent(board: "TaskBoard", task: Task) -> None:
    why = task.told_owner_of = why_agent_cannot(board.team, task)
    if why and task.record.request and not task.is_answered:
        await board.tell(task.record.owner, f"Task {task.record.id} is blocked: {why}.")
