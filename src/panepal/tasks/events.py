"""What the task machine is told, and what it asks to have done."""

from dataclasses import dataclass
from typing import Literal

from panepal.agent_spec import AgentSpec
from panepal.agents.interface import AgentState
from panepal.git.changes import Change
from panepal.mail.model.types import RequestState
from panepal.names import HUMAN
from panepal.tasks.model import (
    Checkpoint,
    Finding,
    HandedConflicts,
    MergeOptions,
    Merging,
    Move,
    Proposing,
    Stage,
    Updating,
    Verdict,
    Worktree,
)

EarlierTask = Literal["done", "open", "dropped"]


@dataclass(frozen=True)
class Facts:
    """The world around one task, as the runner last saw it."""

    is_running: bool = True
    """False in a host that only serves a command, and so must start nothing."""
    has_agents: bool = True
    agent: AgentState | None = None
    request: RequestState | None = None
    """The state of the attempt's newest request."""
    earlier: EarlierTask = "done"
    change: Change | None = None
    has_check: bool = False
    has_room: bool = True
    """Whether `parallel` lets it leave the queue."""
    is_paused: bool = False
    is_over_budget: bool = False
    has_users_mail: bool = False
    """Whether its agent has a message from the user that it has not read."""
    rival: Literal["landing", "landed"] | None = None
    reviewer: AgentState | None = None
    review_request: RequestState | None = None


@dataclass(frozen=True)
class Observed:
    """Sent after every change, but never while an effect of the task is running.

    So a stage that has work to do when this arrives was cut short by a stop or a crash.
    """

    facts: Facts


# These are the commands of the user or a lead. The machine refuses one by raising an error.


@dataclass(frozen=True)
class Retry:
    """Try a start that has failed again."""


@dataclass(frozen=True)
class Consented:
    pass


@dataclass(frozen=True)
class SendComments:
    key: str
    by: str = HUMAN


@dataclass(frozen=True)
class Approve:
    key: str
    facts: Facts
    by: str = HUMAN
    tree: str | None = None
    """The content that the user approves. A reviewer approves what it was given."""


@dataclass(frozen=True)
class Check:
    has_check: bool = True
    """With none, a task that was blocked at its check just goes on."""


@dataclass(frozen=True)
class Land:
    kind: type[Merging | Proposing | Updating]
    options: MergeOptions
    facts: Facts


@dataclass(frozen=True)
class Rewind:
    to: Checkpoint
    name: str
    present: Checkpoint
    facts: Facts


@dataclass(frozen=True)
class HandOver:
    spec: AgentSpec
    key: str
    facts: Facts


@dataclass(frozen=True)
class ReplaceReviewer:
    name: str
    spec: AgentSpec


@dataclass(frozen=True)
class Discard:
    pass


@dataclass(frozen=True)
class Cancel:
    facts: Facts


@dataclass(frozen=True)
class MergedByOther:
    """Another task on the same branch has landed, and has taken this one's commits with it."""

    move: Move
    facts: Facts


@dataclass(frozen=True)
class PullRequestFeedback:
    text: str
    key: str
    handled: tuple[str, ...]


@dataclass(frozen=True)
class PullRequestMerged:
    commit: str
    facts: Facts


# These are the results of `Run`.


@dataclass(frozen=True)
class Done:
    facts: Facts


@dataclass(frozen=True)
class Failed:
    reason: str
    agent_can_fix: bool = False
    """Whether a conflict, or a check that fails with the target, has stopped a merge."""
    is_held: bool = False
    """Whether `--merge` has a reason to wait, which has come up since it began."""


@dataclass(frozen=True)
class Prepared:
    worktree: Worktree
    spec: AgentSpec
    setup: str | None


@dataclass(frozen=True)
class Sent:
    request: str


@dataclass(frozen=True)
class Checked:
    verdict: Verdict | None
    """None if there is nothing to check, or the same content has already passed."""
    facts: Facts


@dataclass(frozen=True)
class ReviewerAsked:
    request: str
    tree: str


@dataclass(frozen=True)
class Tested:
    """The findings, marked with what their tests have done."""

    findings: tuple[Finding, ...]
    facts: Facts


@dataclass(frozen=True)
class Rewound:
    findings: tuple[Finding, ...]


@dataclass(frozen=True)
class AboutToMove:
    """Sent in the middle of a merge. The target moves only if the machine accepts it."""

    move: Move
    has_check: bool
    facts: Facts = Facts()


@dataclass(frozen=True)
class Updated:
    conflicts: HandedConflicts
    follow_up: tuple[str, str] | None
    """The sender and the text of a request, if the agent has something to fix."""
    key: str


Event = (
    Observed
    | Retry
    | Consented
    | SendComments
    | Approve
    | Check
    | Land
    | Rewind
    | HandOver
    | ReplaceReviewer
    | Discard
    | Cancel
    | MergedByOther
    | PullRequestFeedback
    | PullRequestMerged
    | Done
    | Failed
    | Prepared
    | Sent
    | Checked
    | ReviewerAsked
    | Tested
    | Rewound
    | AboutToMove
    | Updated
)


@dataclass(frozen=True)
class Run:
    """Do the stage's own work, and answer with its result. It is safe to do that twice."""

    stage: Stage


@dataclass(frozen=True)
class RecoverMerge:
    """Answer with `Done` if the target has the commit of a merge that was cut short."""

    stage: Merging


@dataclass(frozen=True)
class FindWorktree:
    """Note where the agent works, for a task that has not started that agent."""


@dataclass(frozen=True)
class DismissReviewer:
    """End it and remove its worktree, and then clear `Attempt.reviewer`."""


@dataclass(frozen=True)
class MarkAnswersRead:
    """The work has been sent back, so the agent's word that it is done needs nobody."""


@dataclass(frozen=True)
class TellOwner:
    text: str


@dataclass(frozen=True)
class TellUser:
    text: str


@dataclass(frozen=True)
class Log:
    """Put `task_NAME` into the channel's event stream."""

    name: str


Effect = (
    Run
    | RecoverMerge
    | FindWorktree
    | DismissReviewer
    | MarkAnswersRead
    | TellOwner
    | TellUser
    | Log
)
