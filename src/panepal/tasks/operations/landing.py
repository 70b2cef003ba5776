"""What landing needs beyond the merge of one task."""

from typing import Any

from panepal.calls.callers import Role
from panepal.ipc.operation import operation
from panepal.tasks.model import MergeOptions
from panepal.tasks.operations import TaskSession


@operation(Role.PERSON)
async def draft_message(session: TaskSession, task: str) -> dict[str, str]:
    """The task's `id`, the `message` that a merge would commit with, and the `project`."""
    board = session.tasks.board
    live = board.find(task)
    live.open_worktree(board.agents.environ)  # It refuses a task that has nothing to merge.
    found = live.task
    return {"id": found.id, "message": found.commit_message, "project": str(board.project)}


@operation(Role.PERSON | Role.AGENT)
async def refresh_pull_requests(session: TaskSession) -> None:
    """Ask GitHub, unless that has just been done. If it is slow, this does not wait for it."""
    for refresh in session.tasks.on_refresh:
        await refresh()


@operation(Role.PERSON)
async def ready_to_merge(session: TaskSession) -> list[str]:
    """The ids of the tasks that `merge_all` can take, oldest first."""
    from panepal.tasks import merging_all  # A command that only asks must start quickly.

    board = session.tasks.board
    await board.read_requests()
    # The merge looks at each task itself, so only those that seem unchanged are looked at here.
    with_files = [
        live for live in board.tasks if live.attempt.kept_worktree and live.attempt.is_open
    ]
    await session.tasks.watch.refresh(
        [one for one in with_files if not (one.change and one.change.files)]
    )
    return [live.task.id for live in merging_all.find_ready(board)]


@operation(Role.PERSON)
async def merge_all(
    session: TaskSession,
    tasks: list[str],
    environ: dict[str, str],
    options: MergeOptions,
    seen_trees: dict[str, str] | None = None,
) -> list[dict[str, Any]]:
    """Land those tasks as a batch. Each that conflicts or fails the check goes to its agent.

    One whose content is no longer that in `seen_trees`, by its id, is left out.
    Returns `task`, `has_landed` and `said` for each. `stop_merge` on any of them stops the batch.
    """
    from panepal.tasks import merging_all

    results = await merging_all.merge_all(
        session.tasks, tasks, options, environ, session.report, seen_trees or {}
    )
    return [vars(result) for result in results]
