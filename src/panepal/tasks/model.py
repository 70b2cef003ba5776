"""A task, its attempts and their stages, as plain data. `machine` says how they change."""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, ClassVar, Literal

from msgspec import Struct

from panepal.agent_spec import AgentSpec
from panepal.agents.turns.model import Usage
from panepal.git.changes import Change
from panepal.names import HUMAN
from panepal.text import one_line

NEEDS_CONSENT = "the project's commands have changed; run its check to see and allow them"
MOST_ROUNDS = 3


@dataclass(frozen=True)
class Order:
    """What `assign` is given."""

    agent: str | AgentSpec
    """A running agent, `any`, `[NAME=]HARNESS[:MODEL]`, or exactly the agent to start."""
    text: str
    environ: dict[str, str]
    worktree: bool = False
    after: str | None = None
    folder: str | None = None
    """Where the caller is."""
    model: str | None = None
    args: tuple[str, ...] = ()
    attachments: tuple[str, ...] = ()
    target: str | None = None
    issue: int | None = None
    plan: bool = False
    reviewers: tuple[str | AgentSpec, ...] = ()
    merge: bool = False
    play: str | None = None
    race: str | None = None
    id: str | None = None
    """For the task, or a race's first. A caller that may repeat itself chooses it."""
    check: str | None = None
    """If the task is taken, this becomes the check of all tasks whose project names none."""

    @property
    def needs_worktree(self) -> bool:
        implied_by = (self.target, self.issue, self.reviewers, self.merge, self.race)
        return self.worktree or any(implied_by)


@dataclass(frozen=True)
class Options:
    """What was asked for beside the task's text."""

    plan: bool = False
    reviewers: tuple[AgentSpec, ...] = ()
    """Each has to approve the same content, in this order."""
    merge: bool = False
    """Whether it lands by itself once it has passed every gate."""
    issue: str | None = None
    """The address of the issue that the text is from. Those are not the user's words."""
    attachments: tuple[str, ...] = ()
    """The names of the files that wait in the task's store for its first request."""
    play: str | None = None
    race: str | None = None
    """The tasks that share this are rivals. Each has the same text, and only one may land."""
    past_reviewers: tuple[AgentSpec, ...] = ()
    """Those that have hit a usage limit, and been replaced."""


@dataclass(frozen=True)
class Drop:
    """A hunk or a file that the user has taken out of the change."""

    name: str
    """What it is, in words."""
    tree: str
    """The content without it."""


@dataclass(frozen=True)
class Checkpoint:
    """An attempt's files and commits at the end of a turn, or just before a rewind."""

    tree: str | None
    """None if it could not be taken."""
    heads: tuple[str, ...] = ()
    """HEAD, and MERGE_HEAD while a merge is under way."""
    before: str | None = None
    """The content as the turn began."""
    agent: str | None = None
    turn: float = 0
    """When that began, which is also its id in the agent's turn log."""
    was_cut_off: bool = False
    message: str | None = None
    findings: "tuple[Finding, ...] | None" = None
    """Only for what a rewind has replaced."""
    drop: Drop | None = None
    """Only for what a drop has replaced, until that is undone."""


@dataclass(frozen=True)
class FileVersion:
    mode: str
    blob: str


@dataclass(frozen=True)
class AddedTest:
    """A test that comes with a comment. Its content is in the task's store."""

    path: str
    file: FileVersion
    replaces: FileVersion | None = None
    """The writer's version, if the test adds to a file that is there."""


@dataclass(frozen=True)
class Comment:
    path: str
    """Empty for a comment on a plan."""
    line: int
    text: str
    is_on_removed_line: bool = False
    """If so, `line` counts in the old file."""
    code: str = ""
    """The line as the user saw it, since the file may change before the agent reads this.

    A range has its first line and its last.
    """
    by: str = HUMAN
    test: AddedTest | None = None
    end_line: int | None = None
    """The last line of a range."""

    @property
    def numbers(self) -> str:
        return f"{self.line}-{self.end_line}" if self.end_line else str(self.line)

    @property
    def place(self) -> tuple[str, int, bool]:
        return self.path, self.line, self.is_on_removed_line


class Proof(StrEnum):
    """What panepal has seen a finding's test do. An agent's word never sets it."""

    NOT_REPRODUCED = "not_reproduced"
    REPRODUCED = "reproduced"
    FIXED = "fixed"


@dataclass(frozen=True)
class Finding:
    """A comment that has been sent."""

    comment: Comment
    round: int = 0
    proof: Proof | None = None
    output: str = ""
    """The end of what its test printed when it failed, or why it could not be run."""
    test_change: Literal["edited", "removed"] | None = None
    """What the writer has done to its test."""
    answer: str | None = None
    """The writer's last answer while it was open."""
    is_open: bool = True
    tree: str | None = None
    """The content that its test was last run on."""

    @property
    def proving_test(self) -> AddedTest | None:
        """Its test, if that has been seen to fail, and so has gone to the writer."""
        return self.comment.test if self.proof in (Proof.REPRODUCED, Proof.FIXED) else None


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
    is_flaky: bool = False
    """Whether the check has passed after failing on the same content."""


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
    is_automatic: bool = False
    """Whether this follows from `assign --merge`, so that nobody waits for the result."""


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
class SeenFile:
    """A file that the user has ticked off."""

    path: str
    version: str
    """That of its `FileDiff` at the time."""


@dataclass(frozen=True)
class Review:
    """What has been said about an attempt's content."""

    check: Verdict | None = None
    approval: Verdict | None = None
    comments: tuple[Comment, ...] = ()
    """Those that have not been sent."""
    seen_tree: str | None = None
    """The content that the user last looked at."""
    findings: tuple[Finding, ...] = ()
    round: int = 0
    rounds_left: int = MOST_ROUNDS
    """Before the user is asked. An approval, and the user's comments, begin the count again."""
    reviewed_tree: str | None = None
    """The content that the last round was about."""
    returned_tree: str | None = None
    """The content when the writer was last asked to fix something."""
    seen_files: tuple[SeenFile, ...] = ()

    @property
    def open_findings(self) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.findings if finding.is_open)

    @property
    def objects(self) -> list[str]:
        """What the task's store has to keep for it."""
        comments = (*self.comments, *(finding.comment for finding in self.findings))
        tests = [comment.test for comment in comments if comment.test]
        files = [one.blob for test in tests for one in (test.file, test.replaces) if one]
        trees = (self.seen_tree, self.reviewed_tree, self.check.tree if self.check else None)
        return [*filter(None, trees), *files]

    def comments_by(self, name: str) -> tuple[Comment, ...]:
        return tuple(comment for comment in self.comments if comment.by == name)


@dataclass(frozen=True)
class Reviewer:
    """An agent that has been started for one round of a review."""

    name: str
    has_submitted: bool = False


@dataclass(frozen=True)
class Pushed:
    """What a pull request has got of the work, and what has come back."""

    tree: str
    commit: str
    handled: tuple[str, ...] = ()
    """A key for each comment and failed run that has been passed on."""
    note: str | None = None


@dataclass(frozen=True)
class Summary:
    """What is noted for the log as an attempt ends."""

    ended_at: float
    harness: str | None = None
    turns: int = 0
    usage: Usage | None = None
    """That of its agent. A task's last attempt also has that of the reviewers."""
    seconds: float = 0
    """The time of its turns."""
    landed_tree: str | None = None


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
    is_on_remote: bool = False
    """Whether a pull request was merged, so that the user's own branch has not moved."""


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
    findings: tuple[Finding, ...] = ()
    """What the comments become once they are sent."""
    approves_plan: bool = False
    is_brief: bool = False
    """Whether it is for an agent that takes over. Its text is made from the record."""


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


class Planned(_Stage, frozen=True):
    """The agent has answered with a plan, which waits for the user."""

    request: str


class Checking(_Stage, frozen=True):
    """The request is answered, and the project's check is due."""

    request: str
    is_first_answer: bool = True
    failed_checks: int = 0


class Retesting(_Stage, frozen=True):
    """The tests of the findings are run on the writer's answer."""

    request: str
    has_passed: bool = True
    """False if the check fails, and the writer stands by its content."""


class AskingReviewer(_Stage, frozen=True):
    """A reviewer gets a worktree, a fresh conversation and its request."""

    request: str
    reviewer: int = 0
    """Its place among the task's reviewers."""
    reminds_of: str | None = None
    """If set, the reviewer has this content already, and is only asked for its verdict."""


class Reviewing(_Stage, frozen=True):
    request: str
    reviewer: int
    tree: str
    review_request: str
    was_reminded: bool = False


class Proving(_Stage, frozen=True):
    """The tests that come with comments are run, before those go to the writer."""

    request: str | None
    asking: Asking
    tree: str | None = None
    """The content that the comments are about, unless that is the present one."""


class Disputed(_Stage, frozen=True):
    """The review has ended with no agreement, and the user decides."""

    request: str


class Ready(_Stage, frozen=True):
    request: str | None = None
    """The last one. An agent's own work may have had none."""


class Leaving(_Stage, frozen=True):
    """The agent of the attempt before is being ended, and its mail passed on."""

    doing = "it is being handed over"
    request: str | None
    previous: str
    resumes: "Stage"


class TakingOver(_Stage, frozen=True):
    """The new agent is being started in the same worktree."""

    doing = "it is being handed over"
    request: str | None
    asking: Asking


class HandedOver(_Stage, frozen=True):
    """The task goes on in its next attempt."""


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


class Rewinding(Detour, frozen=True):
    """The present state is kept already, so this is finished after a crash."""

    doing = "it is being rewound"
    to: Checkpoint
    name: str
    """What `to` is, in words."""


class Discarding(Detour, frozen=True):
    doing = "it is being discarded"
    has_lost: bool = False
    """Whether a rival has landed."""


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
    | Planned
    | Checking
    | Retesting
    | AskingReviewer
    | Reviewing
    | Proving
    | Disputed
    | Ready
    | Leaving
    | TakingOver
    | HandedOver
    | Landed
    | Merged
    | Discarded
    | Cancelled
    | Blocked
    | Rechecking
    | Merging
    | Proposing
    | Updating
    | Rewinding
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
    server_mark: str | None = None
    """The same for what `run` has started."""
    port: int | None = None
    """The first of its ten."""
    plan: str | None = None
    is_plan_approved: bool = False
    message: str | None = None
    """The commit message that its agent has written."""
    has_asked: bool = False
    """Whether its agent's last answer was a question, and so may be unfinished."""
    reviewer: Reviewer | None = None
    """The one that may have a pane and a worktree now."""
    pushed: Pushed | None = None
    landing_tries: int = 0
    """How often `assign --merge` has checked it again, handed it back or pushed it."""
    summary: Summary | None = None
    started_at: float | None = None
    checkpoints: tuple[Checkpoint, ...] = ()
    """One for each of the task's turns, also those of earlier attempts."""
    rewinds: tuple[Checkpoint, ...] = ()
    """What each rewind has replaced."""
    resting_tree: str | None = None
    """The content, if panepal has changed it since the last turn."""
    trash: str | None = None
    """Where its worktree has gone."""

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
    def objects(self) -> list[str]:
        """What the task's store has to keep for it."""
        trees = [
            tree for one in (*self.checkpoints, *self.rewinds) for tree in (one.tree, one.before)
        ]
        trees += [one.drop.tree for one in self.rewinds if one.drop]
        trees += [self.resting_tree, getattr(self.main_stage, "tree", None)]
        return [*filter(None, trees), *self.review.objects]

    @property
    def holds_names(self) -> bool:
        """Whether the names of its own agent and its reviewers are reserved for it."""
        is_waiting = self.spec is not None and not self.has_begun
        return is_waiting or (self.owns_worktree and self.kept_worktree is not None)

    @property
    def target(self) -> str | None:
        return self.worktree.target if self.worktree else None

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
    options: Options = Options()

    @property
    def attempt(self) -> Attempt:
        """The current one."""
        return self.attempts[-1]

    @property
    def started_at(self) -> float | None:
        """The Unix time at which it left the queue."""
        return next((one.started_at for one in self.attempts if one.started_at), None)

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
        return self.attempt.message or self.title

    @property
    def is_planning(self) -> bool:
        return self.options.plan and not self.attempt.is_plan_approved

    @property
    def variables(self) -> dict[str, str]:
        """For its agents and its commands."""
        port = self.attempt.port
        return {"PANEPAL_TASK": self.id} | ({"PANEPAL_PORT": str(port)} if port else {})

    @property
    def reviewer_names(self) -> list[str]:
        return [spec.name or spec.harness for spec in self.options.reviewers]

    @property
    def past_reviewer_names(self) -> list[str]:
        return [spec.name or spec.harness for spec in self.options.past_reviewers]

    def with_attempt(self, **fields: Any) -> "Task":
        """Only the machine gives `stage`."""
        return replace(self, attempts=(*self.attempts[:-1], replace(self.attempt, **fields)))

    def with_review(self, **fields: Any) -> "Task":
        return self.with_attempt(review=replace(self.attempt.review, **fields))

    def with_worktree(self, **fields: Any) -> "Task":
        if worktree := self.attempt.worktree:
            return self.with_attempt(worktree=replace(worktree, **fields))
        return self
