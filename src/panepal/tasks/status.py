"""What every interface is told of a task. It follows from the stage, and is not stored."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Literal

from panepal.agents.turns.model import asks_something
from panepal.git.changes import Change
from panepal.git.diffs import FileDiff
from panepal.mail.model.message import SHORT_ID, Message
from panepal.tasks import machine, model
from panepal.tasks.events import Facts
from panepal.tasks.model import Comment, Finding, HeldFile, SeenFile, Task, Verdict

_OUTPUT_IN_BRIEF = 200
_AT_BUDGET = "the team has reached its budget; to go on, run 'panepal unpause'"


class TaskState(StrEnum):
    QUEUED = "queued"
    WORKING = "working"
    BLOCKED = "blocked"
    DONE = "done"
    MERGED = "merged"
    DISCARDED = "discarded"
    CANCELLED = "cancelled"


StageName = Literal[
    "queued",
    "setup",
    "planning",
    "writing",
    "checking",
    "reviewing",
    "ready",
    "landing",
    "pull_request",
    "ended",
]


def stage_of(task: Task) -> StageName:
    attempt = task.attempt
    if attempt.has_ended:
        return "ended"
    if isinstance(attempt.stage, model.Merging | model.Proposing | model.Updating | model.Landed):
        return "landing"
    match attempt.main_stage:
        case model.Queued():
            return "queued"
        case model.Preparing() | model.Setup() | model.Launching():
            return "setup"
        case model.Checking():
            return "checking"
        case model.Retesting() | model.AskingReviewer() | model.Reviewing() | model.Proving():
            return "reviewing"
        case model.Disputed():
            return "reviewing"
        case model.Leaving() | model.TakingOver():
            return "setup"
        case model.Ready():
            return "pull_request" if attempt.pull_request else "ready"
    return "planning" if task.is_planning else "writing"


def state_of(task: Task, facts: Facts) -> tuple[TaskState, str | None]:
    """The state, and the reason for it if the user would ask."""
    attempt = task.attempt
    stage = attempt.stage
    if not (task.is_assigned or attempt.has_begun):
        return TaskState.QUEUED, None
    while isinstance(stage, model.Detour) and not isinstance(stage, model.Blocked):
        stage = stage.then
    request = facts.request
    trouble = machine.agent_trouble(attempt, facts) or machine.reviewer_trouble(task, facts)
    match stage:
        case model.Merged(is_check_waived=is_waived):
            return TaskState.MERGED, "merged without its check" if is_waived else None
        case model.Discarded():
            return TaskState.DISCARDED, None
        case model.Cancelled():
            return TaskState.CANCELLED, None
        case model.Blocked(reason=reason):
            return TaskState.BLOCKED, reason
        case model.Ready() if task.options.merge and (why := machine.why_not_landing(task, facts)):
            return TaskState.DONE, f"it waits for your merge, as {why}"
        case model.Ready() | model.Landed():
            return TaskState.DONE, attempt.pushed.note if attempt.pushed else None
        case model.Planned():
            return TaskState.BLOCKED, (
                f"its plan waits for you; read it with 'panepal log {task.id}', then approve it "
                "or comment"
            )
        case model.Disputed():
            return TaskState.BLOCKED, (
                f"it has not passed its review; read both sides with 'panepal log {task.id}'"
            )
        case model.Reviewing() if trouble:
            return TaskState.BLOCKED, trouble
        case model.AskingReviewer(reviewer=place) | model.Reviewing(reviewer=place):
            reviewing = f"{task.reviewer_names[place]} reviews it (round {attempt.review.round})"
            return TaskState.WORKING, reviewing if facts.has_agents else "the team is stopped"
        case model.Leaving() | model.TakingOver():
            return TaskState.WORKING, None if facts.has_agents else "the team is stopped"
        case model.Proving() | model.Retesting():
            return TaskState.WORKING, "the tests of its findings have not run yet"
        case _ if machine.is_answered(attempt, facts):
            if facts.is_over_budget and task.options.reviewers:
                return TaskState.BLOCKED, _AT_BUDGET
            if task.is_planning:
                return TaskState.WORKING, None
            if attempt.worktree and facts.has_check:
                return TaskState.WORKING, "its check has not run yet"
            if task.options.reviewers:
                return TaskState.WORKING, "its review has not begun"
            return TaskState.DONE, None
        case model.Writing(answered=None, still_open=None) if request and request.status in (
            "cancelled",
            "expired",
        ):
            return TaskState.CANCELLED, None
        case _ if trouble:
            return TaskState.BLOCKED, trouble
        case model.Writing() if request and request.status == "blocked":
            return TaskState.BLOCKED, f"{attempt.agent} says that it is blocked"
        case model.Writing(answered=None, still_open=None) if not (request and request.is_read):
            return TaskState.QUEUED, None if attempt.agent else "no agent has taken it yet"
        case model.Setup():
            return TaskState.QUEUED, "its setup has not ended"
        case model.Queued() if facts.is_over_budget:
            return TaskState.QUEUED, _AT_BUDGET
        case model.Queued() if facts.earlier == "done" and not facts.has_room:
            return TaskState.QUEUED, "it waits for its turn"
        case model.Queued() if task.after:
            return TaskState.QUEUED, f"after {task.after}"
        case model.Queued() | model.Preparing() | model.Launching() | model.Asking(answered=None):
            return TaskState.QUEUED, None
    return TaskState.WORKING, None if facts.has_agents else "the team is stopped"


def is_plain_answer(message: Message, task_id: str) -> bool:
    return (message.thread or "")[SHORT_ID] == task_id and not asks_something(message)


def finding_to_json(finding: Finding) -> dict[str, object]:
    comment = finding.comment
    return {
        "path": comment.path,
        "line": comment.line,
        "end_line": comment.end_line,
        "text": comment.text,
        "by": comment.by,
        "proof": finding.proof and finding.proof.value,
        "test": comment.test and comment.test.path,
        "test_change": finding.test_change,
        "answer": finding.answer,
        "open": finding.is_open,
    }


@dataclass(frozen=True)
class Overlap:
    task: str
    agent: str | None
    paths: tuple[str, ...]
    conflicts: tuple[str, ...] | None
    """The paths at which the two would conflict. None if that is not known."""


@dataclass(frozen=True)
class TaskView:
    id: str
    title: str
    state: TaskState
    agent: str | None
    is_assigned: bool = True
    """False for an agent's own worktree. `state` then means nothing."""
    detail: str | None = None
    """Why it is queued or blocked, or what is being done to it."""
    branch: str | None = None
    """Only work on a branch can be merged."""
    target: str | None = None
    folder: str | None = None
    owns_worktree: bool = False
    """Only such work can be discarded, and merging it ends its agent."""
    change: Change | None = None
    """None if that is not known, as outside a repository."""
    added: int | None = None
    removed: int | None = None
    """These follow from `change`, and stay when `in_brief` drops that."""
    behind: int = 0
    """How many commits of the target the branch lacks."""
    tip: str | None = None
    """The target's commit. None if it is gone, or the task has no branch or has ended."""
    overlaps: tuple[Overlap, ...] = ()
    conflicts: tuple[str, ...] = ()
    """The paths at which a merge has stopped, or would."""
    held: tuple[HeldFile, ...] = ()
    """The files that have held its merge."""
    can_be_stopped: bool = False
    """Whether a check, a merge or a push is under way."""
    output: str = ""
    """The end of what that has printed so far."""
    commit: str | None = None
    check: Verdict | None = None
    approval: Verdict | None = None
    comments: tuple[Comment, ...] = ()
    """Those of the user's that have not been sent."""
    seen_tree: str | None = None
    seen_files: frozenset[SeenFile] = frozenset()
    awaits_review: bool = False
    """Whether it is finished, and the user has not looked at this content."""
    awaited_request: str | None = None
    """Its request, until the answer to that has been checked."""
    pull_request: str | None = None
    stage: StageName = "writing"
    waits_for: Literal["plan", "dispute"] | None = None
    """What the user has to decide before it goes on."""
    plan: str | None = None
    reviewers: tuple[str, ...] = ()
    reviewer: str | None = None
    """The agent that is reviewing it now."""
    findings: tuple[Finding, ...] = ()
    breaks_with: tuple[str, ...] = ()
    """The open tasks together with which it fails the check."""
    message: str = ""
    """For its commit and its pull request."""
    is_about_to_start: bool = False
    race: str | None = None
    lands_by_itself: bool = False
    turns: int = 0
    """How many have a number that `diff --turn` and `rewind` take."""
    rewinds: int = 0
    can_undo_drop: bool = False
    at_limit: str | None = None
    """Its agent or reviewer, if that has stopped on a usage limit, and another could take over."""
    port: int | None = None
    past_agents: tuple[str, ...] = ()
    """Those that it has been handed over from."""
    address: str | None = None
    """That of its server, while that runs."""

    def __post_init__(self) -> None:
        if self.change:
            object.__setattr__(self, "added", self.change.added)
            object.__setattr__(self, "removed", self.change.removed)

    @property
    def agents(self) -> tuple[str | None, ...]:
        return self.agent, *self.reviewers

    @property
    def is_open(self) -> bool:
        return self.state not in (TaskState.MERGED, TaskState.DISCARDED, TaskState.CANCELLED)

    @property
    def is_gone(self) -> bool:
        """A cancelled task is not: its worktree stays, to be merged or discarded."""
        return self.state in (TaskState.MERGED, TaskState.DISCARDED)

    @property
    def shared_paths(self) -> list[str]:
        return sorted({path for one in self.overlaps for path in one.paths})

    @property
    def conflicting_paths(self) -> list[str]:
        """With its target, or with another task."""
        with_others = (path for one in self.overlaps for path in one.conflicts or ())
        return sorted({*self.conflicts, *with_others})

    def in_brief(self) -> "TaskView":
        """Without its files. The user's comments and marks stay, so that pages hear of them."""
        return replace(
            self,
            change=None,
            overlaps=(),
            conflicts=(),
            held=(),
            check=None,
            approval=None,
            plan=None,
            findings=(),
            message="",
            output=self.output[-_OUTPUT_IN_BRIEF:],
        )

    def has_seen(self, file: FileDiff) -> bool:
        """Whether the user has marked the file as seen, and it has not changed since."""
        return SeenFile(file.stat.path, file.version) in self.seen_files

    def is_stale(self, verdict: Verdict) -> bool:
        """A check also goes stale when the target moves, since something else would then land."""
        if self.change is None and self.is_gone:
            return False
        if self.change is None or verdict.tree != self.change.tree:
            return True
        is_check = verdict == self.check
        return is_check and self.tip not in (None, verdict.tip or self.change.base)

    @property
    def agent_can_fix(self) -> bool:
        """Whether a conflict, or a check that fails with the target, keeps it from landing."""
        check = self.check
        has_failed = check and check.tip and not (check.passed or self.is_stale(check))
        return bool(self.conflicts or has_failed)

    def to_json(self) -> dict[str, object]:
        return {
            "id": self.id,
            "title": self.title,
            "agent": self.agent,
            "state": self.state.value,
            "branch": self.branch,
            "folder": self.folder,
            "added": self.added or 0,
            "removed": self.removed or 0,
            "overlaps": self.shared_paths,
            "would_conflict": self.conflicting_paths,
            "detail": self.detail,
            "check": self._verdict(self.check),
            "approval": self._verdict(self.approval),
            "comments": len(self.comments),
            "pull_request": self.pull_request,
            "commit": self.commit,
            "stage": self.stage,
            "findings": [finding_to_json(finding) for finding in self.findings],
            "breaks_with": list(self.breaks_with),
            "port": self.port,
            "address": self.address,
            "race": self.race,
        }

    def to_overview_json(self) -> dict[str, object]:
        names = ("id", "title", "state", "agent", "branch", "added", "removed", "detail")
        return {name: getattr(self, name) for name in names} | {"last_output": self.output}

    def _verdict(self, verdict: Verdict | None) -> dict[str, object] | None:
        if verdict is None:
            return None
        return {
            "passed": verdict.passed,
            "stale": self.is_stale(verdict),
            "by": verdict.by,
            "output": verdict.output,
        }
