"""Assigning tasks and landing them. A task is named by the start of its id, or by its agent."""

from typing import Any

from panepal.calls.callers import Role
from panepal.errors import NotAllowed, NotFound
from panepal.tasks.model import MergeOptions
from panepal.team.operations.session import TeamSession, operation
from panepal.team.operations.waiting import wait_for


@operation(Role.PERSON | Role.AGENT)
async def assign(
    session: TeamSession,
    agent: str,
    text: str,
    environ: dict[str, str],
    worktree: bool = False,
    after: str | None = None,
    folder: str | None = None,
) -> dict[str, Any]:
    """As the person or the lead, give a task to an agent, `any`, or a new `[NAME=]HARNESS`."""
    from panepal.team.tasks import assigning

    board = session.team.tasks
    task = await assigning.assign(
        board, session.caller, agent, text, worktree, after, environ, folder
    )
    if task.record.is_worker:
        await session.team.activity.note_action(session.caller, f"started {task.record.agent}")
    return board.snapshot(task).to_json()


@operation(Role.PERSON | Role.AGENT)
async def list_tasks(session: TeamSession) -> list[dict[str, Any]]:
    """The tasks, oldest first, as the store and git have them now."""
    board = session.team.tasks
    await board.read_requests()
    await board.watch.refresh()
    return [task.to_json() for task in board.snapshots() if task.is_assigned]


@operation(Role.PERSON | Role.AGENT)
async def wait_for_task(session: TeamSession, task: str, seconds: float) -> dict[str, Any] | None:
    """Wait until a task is done and checked, blocked or ended. None if the time runs out first."""
    board = session.team.tasks
    found = board.find(task)
    await board.read_requests()

    def has_settled() -> bool:
        state = board.snapshot(found).state
        record = found.record
        if state == "done":
            return not session.team.agents or (
                record.answered == record.request and not found.lock.locked()
            )
        if state in ("queued", "working") and not session.team.has_run:
            raise NotFound(
                f"{found.name} is {state}, and its team is stopped. Run 'panepal resume'."
            )
        return state not in ("queued", "working")

    return (
        board.snapshot(found).to_json()
        if await wait_for(session.team, has_settled, seconds)
        else None
    )


@operation(Role.PERSON | Role.AGENT)
async def cancel_task(session: TeamSession, task: str) -> tuple[str, ...]:
    """Close a task, as the person or the lead that assigned it. Returns those who were told."""
    from panepal.team.tasks import ending

    board = session.team.tasks
    caller = session.caller
    found = board.find(task)
    if caller.role is not Role.PERSON and caller.name != found.record.owner:
        raise NotAllowed(
            f"{found.name} is not yours to cancel. Answer it, or say that you are blocked."
        )
    await board.read_requests()
    return await ending.cancel(board, found)


@operation(Role.PERSON)
async def merge(
    session: TeamSession, task: str, environ: dict[str, str], options: MergeOptions
) -> str:
    """Commit what is left, check the merged result, and land it. Returns what happened.

    After a refusal, the task's snapshot has the conflicts, the held files or the failed check.
    """
    from panepal.team.tasks import landing

    board = session.team.tasks
    await board.read_requests()
    return await landing.merge(board, board.find(task), environ, options, session.report)


@operation(Role.PERSON)
async def open_pull_request(
    session: TeamSession, task: str, environ: dict[str, str], options: MergeOptions
) -> str:
    """Commit what is left, push the branch, and have `gh` propose it. Returns the address."""
    from panepal.team.tasks import landing

    board = session.team.tasks
    await board.read_requests()
    return await landing.propose(board, board.find(task), environ, options, session.report)


@operation(Role.PERSON)
async def hand_over_conflict(
    session: TeamSession, task: str, environ: dict[str, str], options: MergeOptions
) -> str:
    """Merge the target into the worktree, and ask the agent to fix a conflict or a failed check."""
    from panepal.team.tasks import landing

    board = session.team.tasks
    await board.read_requests()
    return await landing.hand_over(board, board.find(task), environ, options, session.report)


@operation(Role.PERSON)
async def stop_merge(session: TeamSession, task: str) -> None:
    """Stop a task's merge, push or check. Whoever has asked for that is told how it ended."""
    board = session.team.tasks
    board.stop_job(board.find(task))


@operation(Role.PERSON)
async def prepare_discard(session: TeamSession, task: str) -> dict[str, Any]:
    """Refuse as `discard` would. Returns the task as it is now, to ask the person about."""
    from panepal.team.tasks import ending

    board = session.team.tasks
    ending.check_may_discard(found := board.find(task))
    await board.watch.refresh([found] if found.has_folder else [])
    return board.snapshot(found).to_json()


@operation(Role.PERSON)
async def discard(session: TeamSession, task: str, environ: dict[str, str]) -> str:
    """End a task's agent and put its worktree in the trash. Returns how to get the work back."""
    from panepal.team.tasks import ending

    await session.team.tasks.read_requests()
    return await ending.discard(session.team.tasks, session.team.tasks.find(task), environ)
