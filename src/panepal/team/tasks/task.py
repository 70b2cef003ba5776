"""One task in a running host: its record, and what the store and git last said of it."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from panepal.errors import BadInput
from panepal.git.changes import Change
from panepal.git.command import Git
from panepal.mail.model.types import RequestState
from panepal.tasks.job import Job
from panepal.tasks.record import TaskRecord
from panepal.tasks.snapshot import Overlap
from panepal.tasks.snapshots import Look, with_store
from panepal.tasks.worktrees import Worktree


@dataclass(eq=False)
class Task:
    record: TaskRecord
    store: Path
    """The folder for its snapshots."""
    request: RequestState | None = None
    look: Look | None = None
    overlaps: tuple[Overlap, ...] = ()
    doing: str | None = None
    """What the host is doing to it just now, in words."""
    step: asyncio.Task[None] | None = None
    job: Job | None = None
    """The check, merge or push that is under way."""
    job_step: str | None = None
    output: str = ""
    """The end of what that step has printed so far."""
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

    @property
    def change(self) -> Change | None:
        return self.look.change if self.look else self.record.final_change

    @property
    def behind(self) -> int:
        return self.look.history.behind if self.look and self.look.history else 0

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

    def worktree(self, git: Git) -> Worktree:
        record = self.record
        return Worktree(
            record.id,
            git,
            record.branch,
            record.target,
            record.base,
            self.store,
            record.last_fork,
            record.not_its_own,
        )

    async def reader(self, environ: Mapping[str, str]) -> Git:
        """A git that can read its snapshots."""
        return await asyncio.to_thread(with_store, self.git(environ), self.store)
