"""One task in a running host: its record, and what the store and git last said of it."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from panepal.errors import BadInput
from panepal.git import changes
from panepal.git.changes import Change
from panepal.git.command import Git
from panepal.host.tasks.record import TaskRecord
from panepal.host.tasks.snapshot import Overlap
from panepal.mail.model.types import RequestState


@dataclass(eq=False)
class Task:
    record: TaskRecord
    request: RequestState | None = None
    change: Change | None = None
    behind: int = 0
    overlaps: tuple[Overlap, ...] = ()
    doing: str | None = None
    """What the host is doing to it just now, in words."""
    step: asyncio.Task[None] | None = None
    is_checking: bool = False
    told_owner_of: str | None = None
    """Why its agent cannot work, as a lead was last told."""
    offered: tuple[str, str] | None = None
    """In a review: the writer's last message, and the content at that time."""
    reviewed_at: int = -1
    """The revision of the channel up to which its review has been followed."""
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Held by whatever changes its record or its worktree."""

    @property
    def name(self) -> str:
        return f"Task {self.record.id}" if self.record.text else f"The work of {self.record.agent}"

    @property
    def is_answered(self) -> bool:
        record = self.record
        is_known = record.request is not None and record.request == record.answered
        return is_known or (self.request is not None and self.request.status == "answered")

    @property
    def has_folder(self) -> bool:
        return self.record.has_folder

    def freeze_shared_folder(self) -> None:
        """With no branch, what changes in its folder from now on is not this task's."""
        record = self.record
        if record.text and not record.branch:
            record.final_tree = self.change.tree if self.change else record.base

    def git(self, environ: Mapping[str, str]) -> Git:
        record = self.record
        if record.ending in ("merged", "discarded"):
            raise BadInput(f"{self.name} has been {record.ending}. See 'panepal tasks'.")
        if record.folder is None:
            why = "its folder is not a git repository" if record.request else "it has not begun"
            raise BadInput(f"{self.name} has no changes to show, as {why}.")
        if not Path(record.folder, ".git").exists():
            raise BadInput(
                f"{record.folder} is gone. Run 'panepal restart {record.agent}' to bring it back."
            )
        return Git(Path(record.folder), environ)

    def measure(self, git: Git) -> tuple[Change, int]:
        """The change, and how far its branch is behind. This blocks."""
        record = self.record
        fork = record.target and changes.fork_point(git, record.target)
        base = fork or record.base or git.run("rev-parse", "HEAD")
        tree = record.final_tree or changes.write_tree(git)
        known = self.change
        is_same = known is not None and (known.base, known.tree) == (base, tree)
        behind = changes.commits_behind(git, fork, record.target) if fork and record.target else 0
        return known if known and is_same else changes.change_between(git, base, tree), behind
