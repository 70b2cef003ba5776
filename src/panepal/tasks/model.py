"""A task, its attempts and their stages, as plain data. `machine` says how they change."""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, ClassVar

from msgspec import Struct

from panepal.agent_spec import AgentSpec
from panepal.git.changes import Change
from panepal.names import HUMAN
from panepal.text import one_line

NEEDS_CONSENT = "the project's commands have changed; run its check to see and allow them"


@dataclass(frozen=True)
class Order:
    """What `assign` is given."""

    agent: str
    """A running agent, `any`, or `[NAME=]HARNESS`."""
    text: str
    environ: dict[str, str]
    worktree: bool = False
    after: str | None = None
    folder: str | None = None
    """Where the caller is."""


@dataclass(frozen=True)
class Comment:
    path: str
    line: int
    text: str
    is_on_removed_line: bool = False
    """If so, `line` counts in the old file."""
    code: str = ""
    """The line as the user saw it, since the file may change before the agent reads this."""

    @property
    def place(self) -> tuple[str, int, bool]:
        return self.path, self.line, self.is_on_removed_line


@dataclass(frozen=True)
class Verdict:
    """An approval, or the result of a check."""

    tree: str
    """The exact content that it is about."""
    passed: bool
    by: str
    output: str = ""
    tip: str | None = None
    """The target's commit, if a check ran on the content merged with that."""
    fails_on_target: bool = False
    """Whether the check failed on that commit by itself, too."""


@dataclass(frozen=True)
class MergeOptions:
    squash: bool = False
    message: str | None = None
    seen_tree: str | None = None
    """The merge is refused if the content is no longer this."""
    no_check: bool = False
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    into: str | None = None
    """A new target."""


class Reason(StrEnum):
    SECRET = "looks like a secret"
    LARGE = "is over 5 MB"
    COPIED = "was copied in as an ignored file"
    REPOSITORY = "is a repository of its own"
    SUBMODULE = "is a submodule with uncommitted changes"
    UNPUSHED = "is a submodule at a commit that nobody else has, so push that first"


@dataclass(frozen=True)
class HeldFile:
    path: str
    reason: Reason
    is_committed: bool = False
    """If so, leaving it behind takes a squash, since the task's commits have it."""

    @property
    def may_be_included(self) -> bool:
        """A commit would hold none of the files in a nested repository or a submodule."""
        return self.reason not in (Reason.REPOSITORY, Reason.SUBMODULE)

    @property
    def may_be_excluded(self) -> bool:
        return self.reason is not Reason.UNPUSHED


@dataclass(frozen=True)
class Worktree:
    """Where an attempt works."""

    folder: str
    branch: str | None = None
    """None if the folder is shared with the user. Then there is nothing to merge."""
    target: str | None = None
    start: str | None = None
    """The commit that the work began from. In a shared folder it may be a tree."""
    ends_with_task: bool = False
    """Whether a merge or a discard ends its agent, and moves it to the trash."""
    last_fork: str | None = None
    """The newest commit of the target that the work was seen to have."""
    copied: tuple[str, ...] = ()
    """Ignored files from the project, which must never be committed."""
    not_its_own: dict[str, int] = field(default_factory=dict)
    """The time of each untracked file that a check wrote, or that was there before the task."""
    final_tree: str | None = None
    """A shared folder's content when the task was answered. Later changes are not the task's."""


@dataclass(frozen=True)
class Review:
    """What has been said about an attempt's content."""

    check: Verdict | None = None
    approval: Verdict | None = None
    comments: tuple[Comment, ...] = ()
    """Those that have not been sent."""
    seen_tree: str | None = None
    """The content that the user last looked at."""
    play_run: str | None = None
    """The play that is reviewing it."""


@dataclass(frozen=True)
class Obstacles:
    """What has stopped a merge. It is shown only while the content is still `tree`."""

    tree: str | None = None
    conflicts: tuple[str, ...] = ()
    held: tuple[HeldFile, ...] = ()


@dataclass(frozen=True)
class HandedConflicts:
    """The conflicts that the agent has been asked to resolve."""

    paths: tuple[str, ...] = ()
    needs_answer: bool = False
    """Whether one has no markers, so that only the agent can say that it is resolved."""


@dataclass(frozen=True)
class Move:
    """A fast-forward of the target."""

    target: str
    commit: str
    check: Verdict | None = None
    is_check_waived: bool = False
    left_behind: tuple[str, ...] = ()
    """The held files that the user has excluded."""
    also_lands: tuple[str, ...] = ()
    """The requests of other tasks on the branch that were answered when the content was taken."""


class _Stage(Struct, frozen=True, tag=True, tag_field="stage"):
    """Its name and fields are a stored format. One that follows `Writing` keeps the `request`."""

    doing: ClassVar[str | None] = None
    """What the user is told while the stage's work runs. No merge can begin meanwhile."""


class Queued(_Stage, frozen=True):
    """It waits for the task that comes before it, if there is one."""

    target: str | None = None
    subfolder: str = ""
    """Where in its worktree the agent is to start."""


class Preparing(_Stage, frozen=True):
    """Its worktree is being made."""

    target: str | None = None
    subfolder: str = ""


class Setup(_Stage, frozen=True):
    """The project's setup command runs in the agent's pane."""

    command: str


class Launching(_Stage, frozen=True):
    """Its agent is being started."""


class Asking(_Stage, frozen=True):
    """A request is being sent: the task itself, or else the follow-up that this holds."""

    sender: str | None = None
    text: str | None = None
    key: str | None = None
    """Makes the store take a follow-up once, however often it is sent."""
    comments: tuple[Comment, ...] = ()
    """Those that the text holds."""
    answered: str | None = None
    failed_checks: int = 0
    still_open: str | None = None
    on_failure: "Stage | None" = None


class Writing(_Stage, frozen=True):
    """The agent has a request to answer."""

    request: str
    answered: str | None = None
    """The last request that it has answered."""
    failed_checks: int = 0
    still_open: str | None = None
    """An earlier request that it had not answered when this one was sent."""
    reported: str | None = None
    """Why the agent cannot work, as the lead that owns the task was last told."""


class Checking(_Stage, frozen=True):
    """The request is answered, and the project's check is due."""

    request: str
    is_first_answer: bool = True
    failed_checks: int = 0


class Ready(_Stage, frozen=True):
    request: str | None = None
    """The last one. An agent's own work may have had none."""


class Landed(_Stage, frozen=True):
    """The target has moved, and the worktree has still to be put away."""

    doing = "it is being merged"
    move: Move
    open_request: str | None = None


class Merged(_Stage, frozen=True):
    commit: str | None
    change: Change | None = None
    is_check_waived: bool = False


class Discarded(_Stage, frozen=True):
    change: Change | None = None


class Cancelled(_Stage, frozen=True):
    """Its worktree stays. It can still be merged or discarded, and comments open it again."""

    answered: str | None = None
    was_sent: bool = True
    """Whether its agent had got it. Only then can it be opened again."""


class Detour(_Stage, frozen=True):
    """A stage that interrupts another."""

    then: "Stage"


class Blocked(Detour, frozen=True):
    reason: str


class Rechecking(Detour, frozen=True):
    """The user has asked for the check."""


class Merging(Detour, frozen=True):
    doing = "it is being merged"
    options: MergeOptions = MergeOptions()
    move: Move | None = None
    """It is stored just before the target moves, so that a crash can be told from a failure."""
    is_in_worktree: bool = False
    """Version 0.1 merged inside the worktree, and a crash could leave that on the target."""


class Proposing(Detour, frozen=True):
    """Its branch is being pushed, for a pull request."""

    doing = "it is being pushed"
    options: MergeOptions = MergeOptions()


class Updating(Detour, frozen=True):
    doing = "its target is being merged into it"
    options: MergeOptions = MergeOptions()


class Discarding(Detour, frozen=True):
    doing = "it is being discarded"


class Closing(Detour, frozen=True):
    """It has ended, and its requests have still to be cancelled."""

    open_request: str | None = None


Stage = (
    Queued
    | Preparing
    | Setup
    | Launching
    | Asking
    | Writing
    | Checking
    | Ready
    | Landed
    | Merged
    | Discarded
    | Cancelled
    | Blocked
    | Rechecking
    | Merging
    | Proposing
    | Updating
    | Discarding
    | Closing
)


def without_detours(stage: Stage) -> Stage:
    while isinstance(stage, Detour):
        stage = stage.then
    return stage


@dataclass(frozen=True)
class Attempt:
    """One agent's work on a task, in one worktree."""

    stage: Stage
    agent: str | None = None
    """None until someone has claimed a task for `any`."""
    spec: AgentSpec | None = None
    """How to start its agent, if the task has one of its own."""
    is_worker: bool = False
    """Whether a lead has started that agent."""
    worktree: Worktree | None = None
    """None before the work begins, and outside a repository."""
    review: Review = Review()
    obstacles: Obstacles = Obstacles()
    handed_conflicts: HandedConflicts = HandedConflicts()
    pull_request: str | None = None
    known_overlaps: tuple[str, ...] = ()
    """The other tasks whose overlap its agent has been told of."""
    job_mark: str | None = None
    """Identifies the processes of a check or a merge, should a host die and leave them."""

    @property
    def main_stage(self) -> Stage:
        return without_detours(self.stage)

    @property
    def request(self) -> str | None:
        """The newest request of an attempt that is under way."""
        return getattr(self.main_stage, "request", None)

    @property
    def has_begun(self) -> bool:
        """Whether it has got as far as sending its request."""
        return not isinstance(self.main_stage, Queued | Preparing | Setup | Launching)

    @property
    def has_ended(self) -> bool:
        return isinstance(self.main_stage, Merged | Discarded | Cancelled)

    @property
    def is_open(self) -> bool:
        """In a shared folder there is nothing to land, so its answer closes it too."""
        return not (self.has_ended or (self.worktree and self.worktree.final_tree))

    @property
    def kept_worktree(self) -> Worktree | None:
        """Its worktree, unless that has been merged or discarded."""
        return None if isinstance(self.main_stage, Merged | Discarded) else self.worktree

    @property
    def owns_worktree(self) -> bool:
        return self.worktree is not None and self.worktree.ends_with_task


@dataclass(frozen=True)
class Task:
    id: str
    """Also the short id of its first request."""
    text: str
    """Empty for an agent's own work, which nobody has assigned."""
    attempts: tuple[Attempt, ...]
    owner: str = HUMAN
    after: str | None = None
    """The task that must be done first."""

    @property
    def attempt(self) -> Attempt:
        """The current one."""
        return self.attempts[-1]

    @property
    def is_assigned(self) -> bool:
        return bool(self.text)

    @property
    def name(self) -> str:
        return f"Task {self.id}" if self.is_assigned else f"The work of {self.attempt.agent}"

    @property
    def title(self) -> str:
        first_line = one_line(self.text.strip().partition("\n")[0], 72)
        return first_line or f"Changes by {self.attempt.agent}"

    @property
    def commit_message(self) -> str:
        text = self.text.strip()
        if text in (self.title, ""):
            return self.title
        return f"{self.title}\n\n{text.removeprefix(self.title).strip()}".replace("\0", "")

    def with_attempt(self, **fields: Any) -> "Task":
        """Only the machine gives `stage`."""
        return replace(self, attempts=(*self.attempts[:-1], replace(self.attempt, **fields)))

    def with_review(self, **fields: Any) -> "Task":
        return self.with_attempt(review=replace(self.attempt.review, **fields))

    def with_worktree(self, **fields: Any) -> "Task":
        if worktree := self.attempt.worktree:
            return self.with_attempt(worktree=replace(worktree, **fields))
        return self
