"""`teams/CHANNEL/tasks.json`: what is kept of the tasks, beside their requests and git."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

import msgspec

from panepal.agent_spec import AgentSpec
from panepal.errors import PanepalError
from panepal.git.changes import Change
from panepal.ipc.address import TeamAddress
from panepal.names import HUMAN
from panepal.tasks.model import HeldFile
from panepal.text import one_line

VERSION = 2
Ending = Literal["merged", "discarded", "cancelled"]


@dataclass(frozen=True)
class Comment:
    path: str
    line: int
    text: str
    is_on_removed_line: bool = False
    """Then `line` counts in the old file."""
    code: str = ""
    """The line as the person saw it, since the file may change before the agent reads this."""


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


@dataclass
class TaskRecord:
    id: str
    """Also the short id of its first request."""
    text: str
    """Empty for an agent's own work, which nobody has assigned."""
    owner: str = HUMAN
    agent: str | None = None
    """None until someone has claimed a task for `any`."""
    after: str | None = None
    to_start: AgentSpec | None = None
    started_as: AgentSpec | None = None
    """How its agent was started in its worktree, should that agent have to be brought back."""
    is_worker: bool = False
    """Whether a lead has started its agent."""
    folder: str | None = None
    """The root of the working folder, if that is in a repository."""
    subfolder: str = ""
    """Where in its worktree the agent starts."""
    owns_worktree: bool = False
    branch: str | None = None
    target: str | None = None
    base: str | None = None
    """What its work began from."""
    last_fork: str | None = None
    """The newest commit of the target that its work was seen to have."""
    setup: str | None = None
    """The command that has still to succeed before the agent starts."""
    request: str | None = None
    """The newest request. Comments, conflicts and failed checks each follow with another."""
    answered: str | None = None
    """The last request whose answer has been acted on."""
    final_tree: str | None = None
    """With no branch, the folder is shared, so its later changes are not this task's."""
    ending: Ending | None = None
    trouble: str | None = None
    final_change: Change | None = None
    """What it had changed when it was merged or discarded."""
    check: Verdict | None = None
    failed_checks: int = 0
    approval: Verdict | None = None
    play_run: str | None = None
    """The play that is reviewing it."""
    comments: list[Comment] = field(default_factory=list)
    seen_tree: str | None = None
    conflicts: list[str] = field(default_factory=list)
    conflict_tree: str | None = None
    """The content that had those conflicts."""
    handed_over: list[str] = field(default_factory=list)
    """The paths whose conflicts were left to the agent."""
    needs_answer: bool = False
    """Whether one of those has no markers, so that only the agent can say that it is resolved."""
    copied: list[str] = field(default_factory=list)
    """Ignored files from the project, which must never be committed."""
    not_its_own: dict[str, int] = field(default_factory=dict)
    """The time of each untracked file that its check has written, or that was there before it."""
    told_of: list[str] = field(default_factory=list)
    """The other tasks whose overlap its agent knows of."""
    held: list[HeldFile] = field(default_factory=list)
    """The files that have held its merge."""
    held_tree: str | None = None
    """The content that had those files."""
    left_behind: list[str] = field(default_factory=list)
    """Those that were excluded."""
    merging: str | None = None
    """The commit that the target is about to move to."""
    is_left_on_target: bool = False
    """Whether a merge of version 0.1 was cut short inside the worktree."""
    commit: str | None = None
    """What the target moved to."""
    check_was_waived: bool = False
    pull_request: str | None = None
    check_mark: str | None = None
    """Identifies the processes of a check or a merge, should a host die and leave them."""

    @property
    def has_folder(self) -> bool:
        return self.folder is not None and self.ending in (None, "cancelled")

    @property
    def title(self) -> str:
        return one_line(self.text.strip().partition("\n")[0], 72) or f"Changes by {self.agent}"

    @property
    def commit_message(self) -> str:
        text = self.text.strip()
        if text in (self.title, ""):
            return self.title
        return f"{self.title}\n\n{text.removeprefix(self.title).strip()}".replace("\0", "")


@dataclass
class BoardRecord:
    tasks: list[TaskRecord] = field(default_factory=list)
    lead: str | None = None

    def encode(self) -> bytes:
        return json.dumps({"version": VERSION, **asdict(self)}, indent=1).encode()


def board_path(address: TeamAddress) -> Path:
    return address.folder / "tasks.json"


def load_board(address: TeamAddress) -> BoardRecord:
    path = board_path(address)
    try:
        data = json.loads(path.read_bytes())
        if (version := data.pop("version")) not in (1, VERSION):
            raise PanepalError(f"{path} was written by a newer panepal. Upgrade panepal.")
        board: BoardRecord = msgspec.convert(data, BoardRecord)
        if version == 1:
            _migrate_from_version_1(board)
        return board
    except (FileNotFoundError, NotADirectoryError):
        return BoardRecord()
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise PanepalError(
            f"Cannot read the tasks in {path} ({error}). Move that file away; their branches stay."
        ) from error


def _migrate_from_version_1(board: BoardRecord) -> None:
    for task in board.tasks:
        # Each entry was a task's id, a blank and a path.
        task.told_of = list(dict.fromkeys(entry.partition(" ")[0] for entry in task.told_of))
        if task.merging == "":
            task.merging = None
            task.is_left_on_target = True
