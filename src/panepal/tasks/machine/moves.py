"""What all of the machine's moves are made of."""

from msgspec import structs

from panepal.tasks.events import Effect, Facts, Log, Run, TellOwner
from panepal.tasks.machine.rules import WITHOUT_WORK, check_was_sent
from panepal.tasks.model import (
    Asking,
    Blocked,
    Cancelled,
    Stage,
    Task,
    Writing,
)

Step = tuple[Task, tuple[Effect, ...]]


def enter(task: Task, stage: Stage, *first: Effect) -> Step:
    work = () if isinstance(stage, WITHOUT_WORK) else (Run(stage),)
    return task.with_attempt(stage=stage), (*first, *work)


def block(task: Task, then: Stage, reason: str, *first: Effect) -> Step:
    told = TellOwner(f"Task {task.id} is blocked. See list_tasks.")
    return enter(task, Blocked(then, reason), *first, Log("blocked"), told)


def follow_up(task: Task, before: Stage, sender: str, text: str, key: str) -> Asking:
    check_was_sent(task)
    asking = Asking(sender, text, key, answered=task.attempt.request, on_failure=before)
    match task.attempt.main_stage:
        case Writing(request, answered):
            return structs.replace(asking, answered=answered, still_open=request)
        case Cancelled(answered):
            return structs.replace(asking, answered=answered)
    return asking


def freeze_shared_folder(task: Task, facts: Facts) -> Task:
    """With no branch, what changes in the folder from now on is not this task's."""
    worktree = task.attempt.worktree
    if worktree is None or worktree.branch or not task.is_assigned:
        return task
    return task.with_worktree(final_tree=facts.change.tree if facts.change else worktree.start)
