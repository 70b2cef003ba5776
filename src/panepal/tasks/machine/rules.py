"""What can be said of a task as it stands, and which commands it refuses."""

from panepal.errors import BadInput, NotAllowed
from panepal.git.changes import Change
from panepal.mail.model.types import Conflict
from panepal.names import HUMAN
from panepal.tasks import events, model
from panepal.tasks.events import Facts
from panepal.tasks.model import (
    Attempt,
    Blocked,
    Cancelled,
    Checking,
    Discarded,
    Disputed,
    Leaving,
    Merged,
    Merging,
    Planned,
    Queued,
    Ready,
    Reviewing,
    Setup,
    Stage,
    TakingOver,
    Task,
    Updating,
    Writing,
)

WITHOUT_WORK = (
    *(Queued, Writing, Planned, Reviewing, Disputed, Ready),
    *(Blocked, Merged, Discarded, Cancelled),
)


def is_answered(attempt: Attempt, facts: Facts) -> bool:
    if isinstance(stage := attempt.main_stage, Writing):
        return facts.request is not None and facts.request.status == "answered"
    return attempt.request is not None or isinstance(stage, Ready)


def as_earlier_task(attempt: Attempt, change: Change | None) -> events.EarlierTask:
    """Work on a branch has to be merged first, or the next task would not have its code."""
    match attempt.main_stage:
        case Merged():
            return "done"
        case Cancelled() | Discarded():
            return "dropped"
    has_branch = attempt.worktree is not None and attempt.worktree.branch is not None
    awaits_merge = has_branch and (change is None or change.files)
    return "done" if isinstance(attempt.stage, Ready) and not awaits_merge else "open"


def can_retry(attempt: Attempt) -> bool:
    """Whether restarting its agent takes up what has failed. A check has a command of its own."""
    stage = attempt.stage
    if not isinstance(stage, Blocked):
        return False
    return not isinstance(stage.then, (Checking, *WITHOUT_WORK))


def takes_feedback(attempt: Attempt) -> bool:
    """What a pull request has brought waits while the task has other work."""
    return isinstance(attempt.stage, Ready | Disputed)


def reviewer_trouble(task: Task, facts: Facts) -> str | None:
    """Why the review stands still."""
    stage = task.attempt.stage
    if not (isinstance(stage, Reviewing) and facts.has_agents):
        return None
    name = task.reviewer_names[stage.reviewer]
    if facts.reviewer is None:
        trouble = f"its reviewer {name} is not in the team"
    elif facts.reviewer.trouble:
        trouble = f"its reviewer {facts.reviewer.trouble.rstrip('.')}"
    elif facts.reviewer.was_cut_off and not facts.reviewer.is_working:
        trouble = f"its reviewer {name} was interrupted"
    elif (stage.was_reminded or facts.reviewer.owes_an_answer) and reviewer_has_stopped(facts):
        trouble = f"its reviewer {name} has given no verdict"
    else:
        return None
    return f"{trouble}; run 'panepal restart {name}', or judge the change yourself"


def agent_trouble(attempt: Attempt, facts: Facts) -> str | None:
    """Why the agent that the attempt is waiting for cannot work."""
    is_waiting = isinstance(attempt.stage, Setup | Writing)
    if not (is_waiting and attempt.agent and facts.has_agents):
        return None
    if facts.agent:
        return facts.agent.trouble
    if attempt.owns_worktree:
        return f"{attempt.agent} is not in the team; run 'panepal restart {attempt.agent}'"
    return f"{attempt.agent} is not in the team"


def reviewer_has_stopped(facts: Facts) -> bool:
    if facts.reviewer is None or facts.reviewer.is_working:
        return False
    request = facts.review_request
    return facts.reviewer.owes_an_answer or (request is not None and request.status != "open")


def agent_at_limit(task: Task, facts: Facts) -> str | None:
    attempt = task.attempt
    if facts.reviewer and facts.reviewer.is_at_limit and attempt.reviewer:
        return attempt.reviewer.name
    return attempt.agent if facts.agent and facts.agent.is_at_limit and attempt.is_open else None


def needs_review(task: Task, facts: Facts) -> bool:
    change = facts.change
    approval = task.attempt.review.approval
    if not (task.options.reviewers and change and change.files):
        return False
    return approval is None or approval.tree != change.tree


def objection_to(task: Task, facts: Facts) -> str | None:
    """Why a ready task should land only if the user names it. Their approval answers for it."""
    attempt = task.attempt
    approval = attempt.review.approval
    if attempt.review.comments_by(HUMAN):
        return "you have comments that are not sent"
    tree = facts.change.tree if facts.change else None
    is_approved = approval is not None and (approval.by, approval.tree) == (HUMAN, tree)
    is_unfinished = attempt.checkpoints and attempt.checkpoints[-1].was_cut_off
    if not is_approved and (is_unfinished or (facts.agent and facts.agent.was_cut_off)):
        return f"the last turn of {attempt.agent} was cut off"
    if facts.has_users_mail:
        return f"{attempt.agent} has not read your message"
    if attempt.has_asked and not is_approved:
        return f"{attempt.agent} has asked you something"
    return None


def why_not_landing(task: Task, facts: Facts) -> str | None:
    """What keeps a ready task with `--merge` from landing by itself."""
    review = task.attempt.review
    if facts.change and not facts.change.files:
        return "it has no changes"
    if objection := objection_to(task, facts):
        return objection
    if facts.is_paused:
        return "delivery is paused"
    if changed := next((one for one in review.open_findings if one.test_change), None):
        return f"{task.attempt.agent} has {changed.test_change} a finding's test"
    if review.open_findings:
        return "a finding is open"
    if not (facts.has_check or review.approval):
        return "nothing has checked or reviewed it"
    if task.attempt.pull_request and review.check and not review.check.passed:
        return "its check has failed"
    return None


def open_request(attempt: Attempt, facts: Facts) -> str | None:
    return None if is_answered(attempt, facts) else attempt.request


def check_is_reviewing(task: Task, name: str) -> Reviewing:
    stage = task.attempt.main_stage
    if isinstance(stage, Reviewing) and task.reviewer_names[stage.reviewer] == name:
        return stage
    if name in task.reviewer_names:
        raise Conflict(f"This round of the review of {task.id} is over. End your turn.")
    raise NotAllowed(f"Only the user or its reviewer can judge task {task.id}. Send a message.")


def check_has_worktree(task: Task) -> model.Worktree:
    attempt = task.attempt
    _check_not_gone(task)
    if attempt.worktree is None:
        why = "its folder is not a git repository" if attempt.has_begun else "it has not begun"
        raise BadInput(f"{task.name} has no changes to show, as {why}.")
    return attempt.worktree


def check_was_sent(task: Task) -> None:
    stage = task.attempt.main_stage
    if isinstance(stage, Leaving | TakingOver):
        raise Conflict(f"{task.name} has no agent yet. Run 'panepal restart {task.attempt.agent}'.")
    may_reopen = isinstance(stage, Cancelled) and stage.was_sent
    if not (task.attempt.request or may_reopen or isinstance(stage, Ready)):
        raise Conflict(f"{task.name} has not been sent to an agent, so nothing can follow it up.")


def check_may_land(task: Task, kind: type[Stage], facts: Facts) -> None:
    attempt = task.attempt
    name = attempt.agent
    if facts.agent and facts.agent.is_working:
        raise Conflict(f"{name} is still working. Wait for it, or run 'panepal interrupt {name}'.")
    worktree = check_has_worktree(task)
    if worktree.branch is None:
        raise BadInput(
            f"{task.name} has no branch: its changes are in {worktree.folder}. Commit them there."
        )
    if facts.rival and kind is Merging:
        raise Conflict(f"A rival of {task.id} is landing, and only one can. See 'panepal tasks'.")
    if task.is_planning and kind is Updating:
        raise Conflict(f"{task.name} is still being planned. Approve its plan first.")
    if kind is Updating:
        check_was_sent(task)
        return
    if attempt.handed_conflicts.needs_answer and open_request(attempt, facts):
        raise Conflict(f"{name} has not said that the conflict is resolved. Wait for that.")


def check_may_rewind(task: Task, facts: Facts) -> None:
    worktree = check_has_worktree(task)
    name = task.attempt.agent
    if worktree.branch is None:
        raise BadInput(
            f"{task.name} is in {worktree.folder}, and panepal changes nothing there. Only a task "
            "with a worktree can be rewound."
        )
    if facts.agent and facts.agent.is_working:
        raise Conflict(f"{name} is still working. Wait for it, or run 'panepal interrupt {name}'.")


def check_may_hand_over(task: Task) -> None:
    attempt = task.attempt
    _check_not_gone(task)
    if not (task.is_assigned and attempt.is_open):
        raise BadInput(f"{task.name} is not an open task. Assign a new one.")
    if attempt.agent is None:
        raise BadInput(f"No agent has taken {task.id} yet. Cancel it, and assign it again.")
    if attempt.worktree and attempt.worktree.branch and not attempt.owns_worktree:
        raise BadInput(
            f"{task.name} is in the worktree of {attempt.agent}, which goes with that agent. "
            "Merge it, and assign the rest."
        )


def check_may_discard(task: Task) -> None:
    _check_not_gone(task)
    if (worktree := task.attempt.worktree) and not worktree.ends_with_task:
        raise BadInput(
            f"{task.name} has no worktree of its own, and panepal deletes nothing in "
            f"{worktree.folder}. To stop it, run 'panepal cancel {task.id}'."
        )


def _check_not_gone(task: Task) -> None:
    stage = task.attempt.main_stage
    if isinstance(stage, Merged | Discarded):
        ending = type(stage).__name__.lower()
        raise BadInput(f"{task.name} has been {ending}. See 'panepal tasks'.")
