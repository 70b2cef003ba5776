"""What state a task is in. That follows from its request and its agent, and is not stored."""

from typing import TYPE_CHECKING

from panepal.tasks.snapshot import TaskSnapshot, TaskState
from panepal.team.tasks.task import Task

if TYPE_CHECKING:
    from panepal.team.team import Team


def snapshot_of(team: "Team", task: Task) -> TaskSnapshot:
    record = task.record
    (state, detail) = state_of(team, task)
    is_finished = state is TaskState.DONE and (record.text or record.approval)
    is_unseen = task.change and task.change.files and task.change.tree != record.seen_tree
    is_settled = record.ending or record.trouble or record.request == record.answered
    look = task.look
    conflicts = look.conflicts if look else ()
    if look and look.change.tree == record.conflict_tree and not conflicts:
        conflicts = tuple(record.conflicts)
    is_landing = task.job_step and not task.is_checking
    return TaskSnapshot(
        id=record.id,
        title=record.title,
        state=state,
        agent=record.agent,
        is_assigned=bool(record.text),
        detail=f"{task.doing}: {task.job_step}" if is_landing else task.doing or detail,
        branch=record.branch,
        target=record.target,
        folder=record.folder,
        owns_worktree=record.owns_worktree,
        change=task.change,
        behind=task.behind,
        overlaps=task.overlaps,
        tip=look.history.tip if look and look.history else None,
        conflicts=conflicts,
        held=tuple(record.held) if look and look.change.tree == record.held_tree else (),
        can_be_stopped=task.job is not None,
        output=task.output,
        commit=record.commit,
        check=record.check,
        approval=record.approval,
        comments=tuple(record.comments),
        seen_tree=record.seen_tree,
        awaits_review=bool(
            is_finished and is_unseen and not task.doing and record.request == record.answered
        ),
        awaited_request=None if is_settled else record.request,
        pull_request=record.pull_request,
    )


def state_of(team: "Team", task: Task) -> tuple[TaskState, str | None]:
    record = task.record
    request = task.request
    if record.ending:
        waived = "merged without its check" if record.check_was_waived else None
        return TaskState(record.ending), waived
    if record.trouble:
        return TaskState.BLOCKED, record.trouble
    is_unchecked = task.is_answered and record.answered != record.request
    if is_unchecked and task.has_folder and team.tasks.has_check:
        return TaskState.WORKING, "its check has not run yet"
    if task.is_answered or not (record.text or record.request):
        return TaskState.DONE, None
    if request and request.status in ("cancelled", "expired"):
        return TaskState.CANCELLED, None
    if why := why_agent_cannot(team, task):
        return TaskState.BLOCKED, why
    if request and request.status == "blocked":
        return TaskState.BLOCKED, f"{record.agent} says that it is blocked"
    if (request and request.is_read) or record.answered:
        return TaskState.WORKING, None if team.agents else "the team is stopped"
    if record.setup:
        return TaskState.QUEUED, "its setup has not ended"
    is_waiting = record.after and not record.request
    return TaskState.QUEUED, f"after {record.after}" if is_waiting else None


def why_agent_cannot(team: "Team", task: Task) -> str | None:
    name = task.record.agent
    if name is None or task.record.to_start or not team.agents or task.doing:
        return None
    if (agent := team.agents.get(name)) is None:
        way_back = f"; run 'panepal restart {name}'" if task.record.started_as else ""
        return f"{name} is not in the team{way_back}"
    if agent.ending and not agent.is_setup:
        return f"{name} {agent.ending}"
    turn = agent.delivery.turn
    failure = turn.failure if turn and agent.delivery.is_blocked else None
    return f"{name} has stopped on {failure.summary}" if failure else None
