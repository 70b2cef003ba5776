"""A task at one moment, as immutable data."""

from dataclasses import dataclass
from enum import StrEnum

from panepal.git.changes import Change
from panepal.tasks.model import HeldFile
from panepal.tasks.record import Comment, Verdict


class TaskState(StrEnum):
    QUEUED = "queued"
    WORKING = "working"
    BLOCKED = "blocked"
    DONE = "done"
    MERGED = "merged"
    DISCARDED = "discarded"
    CANCELLED = "cancelled"


@dataclass(frozen=True)
class Overlap:
    task: str
    agent: str | None
    paths: tuple[str, ...]
    conflicts: tuple[str, ...] | None
    """The paths at which the two would conflict. None if that is not known."""


@dataclass(frozen=True)
class TaskSnapshot:
    id: str
    title: str
    state: TaskState
    agent: str | None
    is_assigned: bool = True
    """False for an agent's own worktree, or its work in a play. `state` then means nothing."""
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
    """Those that have not been sent."""
    seen_tree: str | None = None
    awaits_review: bool = False
    """Whether it is finished, and the person has not looked at this content."""
    awaited_request: str | None = None
    """Its request, until the answer to that has been checked."""
    pull_request: str | None = None

    @property
    def is_open(self) -> bool:
        return self.state not in (TaskState.MERGED, TaskState.DISCARDED, TaskState.CANCELLED)

    def is_stale(self, verdict: Verdict) -> bool:
        """A check also goes stale when the target moves, since something else would then land."""
        if self.change is None or verdict.tree != self.change.tree:
            return True
        is_check = verdict == self.check
        return is_check and self.tip not in (None, verdict.tip or self.change.base)

    @property
    def agent_can_mend(self) -> bool:
        """Whether a conflict, or a check that fails with the target, keeps it from landing."""
        check = self.check
        has_failed = check and check.tip and not (check.passed or self.is_stale(check))
        return bool(self.conflicts or has_failed)

    def to_json(self) -> dict[str, object]:
        change = self.change
        overlaps = self.overlaps
        return {
            "id": self.id,
            "title": self.title,
            "agent": self.agent,
            "state": self.state.value,
            "branch": self.branch,
            "folder": self.folder,
            "added": change.added if change else 0,
            "removed": change.removed if change else 0,
            "overlaps": sorted({path for one in overlaps for path in one.paths}),
            "would_conflict": sorted(
                {*self.conflicts, *(path for one in overlaps for path in one.conflicts or ())}
            ),
            "detail": self.detail,
            "check": self._verdict(self.check),
            "approval": self._verdict(self.approval),
            "comments": len(self.comments),
            "pull_request": self.pull_request,
            "commit": self.commit,
        }

    def _verdict(self, verdict: Verdict | None) -> dict[str, object] | None:
        if verdict is None:
            return None
        return {
            "passed": verdict.passed,
            "stale": self.is_stale(verdict),
            "by": verdict.by,
            "output": verdict.output,
        }
