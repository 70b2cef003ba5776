"""Assigning tasks, and landing or dropping them."""

from typing import Any

from panepal.calls.callers import Role
from panepal.errors import NotAllowed
from panepal.ipc.operation import operation
from panepal.tasks import machine, model
from panepal.tasks.model import MergeOptions, Order
from panepal.tasks.operations import TaskSession
from panepal.tasks.status import TaskView


@operation(Role.PERSON | Role.AGENT)
async def assign(
    session: TaskSession,
    agent: str,
    text: str,
    environ: dict[str, str],
    worktree: bool = False,
    after: str | None = None,
    folder: str | None = None,
    model: str | None = None,
    args: tuple[str, ...] = (),
    attachments: tuple[str, ...] = (),
    target: str | None = None,
    issue: int | None = None,
    plan: bool = False,
    reviewers: tuple[str, ...] = (),
    merge: bool = False,
    id: str | None = None,
    check: str | None = None,
) -> dict[str, Any]:
    """As the user or the lead, give a task to an agent, `any`, or a new `[NAME=]HARNESS[:MODEL]`.

    Several, with commas, race. The task that is returned then has the others as `rivals`.
    """
    order = Order(
        agent,
        text,
        environ,
        worktree,
        after,
        folder,
        model=model,
        args=args,
        attachments=attachments,
        target=target,
        issue=issue,
        plan=plan,
        reviewers=reviewers,
        merge=merge,
        id=id,
        check=check,
    )
    added = await session.tasks.assign(session.caller, order)
    first, *rivals = (session.tasks.board.view(live).to_json() for live in added)
    return first | {"rivals": rivals} if rivals else first


@operation(Role.PERSON | Role.AGENT)
async def list_tasks(session: TaskSession) -> list[dict[str, Any]]:
    """The tasks, oldest first, as the store and git have them now."""
    await session.tasks.refresh()
    return [task.to_json() for task in session.tasks.board.views() if task.is_assigned]


@operation(Role.PERSON | Role.AGENT)
async def task_views(session: TaskSession, refresh: bool) -> tuple[TaskView, ...]:
    """All tasks, oldest first, with the agents' own work. With `refresh`, git is asked first."""
    if refresh:
        await session.tasks.refresh()
    return session.tasks.board.views()


@operation(Role.PERSON | Role.AGENT)
async def wait_for_task(session: TaskSession, task: str, seconds: float) -> dict[str, Any] | None:
    """Wait until a task is done and checked, blocked or ended. None if the time runs out first."""
    board = session.tasks.board
    live = board.find(task)
    await board.read_requests()
    if await session.changes.wait_for(lambda: session.tasks.has_settled(live), seconds):
        return board.view(live).to_json()
    return None


@operation(Role.PERSON)
async def run_server(session: TaskSession, task: str, environ: dict[str, str]) -> dict[str, Any]:
    """Start the project's `run` command in a task's folder. Returns its `address` and `log`."""
    live = session.tasks.board.find(task)
    log = await session.tasks.serve(live, environ)
    return {"address": f"http://localhost:{live.attempt.port}", "log": str(log)}


@operation(Role.PERSON)
async def stop_server(session: TaskSession, task: str) -> None:
    """End what `run_server` has started."""
    await session.tasks.stop_serving(session.tasks.board.find(task))


@operation(Role.PERSON | Role.AGENT)
async def cancel_task(session: TaskSession, task: str) -> tuple[str, ...]:
    """Close a task, as the user or the lead that assigned it. Returns those who were told."""
    caller = session.caller
    live = session.tasks.board.find(task)
    if caller.role is not Role.PERSON and caller.name != live.task.owner:
        raise NotAllowed(
            f"{live.task.name} is not yours to cancel. Answer it, or say that you are blocked."
        )
    return await session.tasks.cancel(live)


@operation(Role.PERSON)
async def merge(
    session: TaskSession, task: str, environ: dict[str, str], options: MergeOptions
) -> str:
    """Commit what is left, check the merged result, and land it. Returns what happened.

    After a refusal, the task's view has the conflicts, the held files or the failed check.
    """
    return await session.tasks.land(task, model.Merging, options, environ, session.report)


@operation(Role.PERSON)
async def open_pull_request(
    session: TaskSession, task: str, environ: dict[str, str], options: MergeOptions
) -> str:
    """Commit what is left, push the branch, and have `gh` propose it. Returns the address."""
    return await session.tasks.land(task, model.Proposing, options, environ, session.report)


@operation(Role.PERSON)
async def hand_over_conflict(
    session: TaskSession, task: str, environ: dict[str, str], options: MergeOptions
) -> str:
    """Merge the target into the worktree, and ask the agent to fix a conflict or a failed check."""
    return await session.tasks.land(task, model.Updating, options, environ, session.report)


@operation(Role.PERSON)
async def stop_merge(session: TaskSession, task: str) -> None:
    """Stop a task's merge, push or check. Whoever has asked for that is told how it ended."""
    session.tasks.board.find(task).stop_job()


@operation(Role.PERSON)
async def prepare_discard(session: TaskSession, task: str) -> dict[str, Any]:
    """Refuse as `discard` would. Returns the task as it is now, to ask the user about."""
    live = session.tasks.board.find(task)
    machine.check_may_discard(live.task)
    await session.tasks.watch.refresh([live] if live.attempt.worktree else [])
    return session.tasks.board.view(live).to_json()


@operation(Role.PERSON)
async def discard(session: TaskSession, task: str, environ: dict[str, str]) -> str:
    """End a task's agent and put its worktree in the trash. Returns how to get the work back."""
    return await session.tasks.discard(session.tasks.board.find(task), environ)
