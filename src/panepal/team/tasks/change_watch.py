"""Keeps each task's change and its overlaps current.

Nothing watches the files, which would take a watch on every folder of every worktree. git is asked
while an agent works, once more when it has stopped, when a target has moved, and whenever somebody
wants to know.
"""

import asyncio
import json
import logging
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING

from panepal.errors import PanepalError, StorageError
from panepal.git import changes
from panepal.tasks import snapshots
from panepal.tasks.own_commits import History
from panepal.tasks.snapshot import Overlap
from panepal.tasks.snapshots import Look
from panepal.team.tasks.task import Task

if TYPE_CHECKING:
    from panepal.team.tasks.board import TaskBoard

_LOOK_EVERY = 1.0
_TARGETS_EVERY = 2.0
_SHARE_OF_TIME = 0.2
_MOST_PATHS_TOLD = 20

log = logging.getLogger(__name__)


class ChangeWatch:
    def __init__(self, board: "TaskBoard") -> None:
        self._board = board
        self._stale: set[Task] = set()
        self._due = asyncio.Event()
        self._known: set[Task] = set()
        self._one_look: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._one_comparison = asyncio.Lock()
        self._conflicts: dict[tuple[str | None, str | None], tuple[str, ...] | None] = {}
        self._compared: list[tuple[Task, Look | None]] = []

    def team_changed(self) -> None:
        for task in self._live():
            if task not in self._known or self._is_at_work(task):
                self._known.add(task)
                self._mark(task)

    def pane_drew(self, name: str) -> None:
        """For a pane that has no turns, such as a shell."""
        for task in self._live():
            if task.record.agent == name:
                self._mark(task)

    def mark_all(self) -> None:
        for task in self._live():
            self._mark(task)

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        while await self._due.wait():
            self._due.clear()
            began = loop.time()
            due = self._stale
            self._stale = set()
            for task in filter(self._is_at_work, due):
                self._mark(task)
            await self.refresh([task for task in self._live() if task in due])
            await asyncio.sleep(max(_LOOK_EVERY, (loop.time() - began) / _SHARE_OF_TIME))

    async def follow_targets(self) -> None:
        """The user, or another team, may move a target at any time."""
        git_folder = None
        known = None
        while True:
            await asyncio.sleep(_TARGETS_EVERY)
            targets = sorted({task.record.target for task in self._live() if task.record.target})
            if targets and not git_folder:
                with suppress(PanepalError):
                    project = self._board.repository(self._board.environ).git
                    git_folder = await asyncio.to_thread(project.common_folder)
            if git_folder and known != (stamps := _ref_stamps(git_folder, targets)):
                known = stamps
                self.mark_all()

    async def refresh(self, tasks: list[Task] | None = None) -> None:
        """A folder that git cannot read shows as having no known change."""
        for task in self._live() if tasks is None else tasks:
            try:
                if task.is_checking or not task.doing:
                    await self.look_at(task)
            except PanepalError:
                if not task.doing:
                    task.look = None
        try:
            await self._compare()
        except PanepalError as error:
            log.warning("Overlaps between tasks are not known: %s", error)

    async def look_at(self, task: Task) -> Look:
        record = task.record
        async with self._one_look[record.id]:
            worktree = task.worktree(task.git(self._board.environ))
            look = await asyncio.to_thread(snapshots.look, worktree, task.look, record.final_tree)
            if look is task.look or not task.has_folder:
                return look
            task.look = look
            self._board.team.changed()
            if look.history and look.history.tip:
                await self._note_target(task, look.history)
            if not task.doing:
                kept = (look.commit, look.change.base, look.change.tree, record.seen_tree)
                await asyncio.to_thread(snapshots.drop_old_snapshots, worktree, filter(None, kept))
        return look

    async def _note_target(self, task: Task, history: History) -> None:
        record = task.record
        fork = record.last_fork if history.needs_replay else history.base
        if (history.target, fork) != (record.target, record.last_fork):
            record.target = history.target
            record.last_fork = fork
            with suppress(StorageError):  # A full disk must not keep the change from being read.
                await self._board.save()

    def _mark(self, task: Task) -> None:
        self._stale.add(task)
        self._due.set()

    def _live(self) -> list[Task]:
        return [
            task
            for task in self._board.tasks
            if task.has_folder
            and not task.record.to_start
            and not (task.record.final_tree and task.change)
        ]

    def _is_at_work(self, task: Task) -> bool:
        agent = self._board.team.agents.get(task.record.agent or "")
        return agent is not None and agent.delivery.has_turn_running

    async def _compare(self) -> None:
        async with self._one_comparison:
            board = self._board
            looks = [(task, task.look) for task in self._comparable()]
            if looks == self._compared:
                return
            found = await asyncio.to_thread(self._find_overlaps, looks)
            for task in list(board.tasks):
                if task.overlaps != (overlaps := tuple(found.get(task, ()))):
                    task.overlaps = overlaps
                    board.team.changed()
                await self._tell_once(task)
            self._compared = looks

    def _find_overlaps(
        self, looks: Sequence[tuple[Task, Look | None]]
    ) -> dict[Task, list[Overlap]]:
        known = self._conflicts
        self._conflicts = {}
        found = defaultdict(list)
        sides = [(task, look, look.change.paths) for task, look in looks if look]
        for (one, ours, our_paths), (other, theirs, their_paths) in combinations(sides, 2):
            if one.record.folder == other.record.folder or our_paths.isdisjoint(their_paths):
                continue
            paths = tuple(sorted(our_paths & their_paths))
            key = ours.commit, theirs.commit
            conflicts = known[key] if key in known else self._predict(one, other, *key)
            self._conflicts[key] = conflicts
            found[one].append(Overlap(other.record.id, other.record.agent, paths, conflicts))
            found[other].append(Overlap(one.record.id, one.record.agent, paths, conflicts))
        return found

    def _comparable(self) -> list[Task]:
        """An agent's own worktree stands back while a task of that agent covers it."""
        live = [task for task in self._live() if not (task.record.ending or task.record.final_tree)]
        covered = {task.record.folder for task in live if task.record.text}
        agents = self._board.team.agents
        return [
            task
            for task in live
            if task.record.text
            or (task.record.folder not in covered and task.record.agent in agents)
        ]

    def _predict(
        self, one: Task, other: Task, ours: str | None, theirs: str | None
    ) -> tuple[str, ...] | None:
        git = snapshots.with_store(one.git(self._board.environ), one.store, other.store)
        merged = changes.merge_tree(git, ours, theirs) if ours and theirs else None
        return merged.conflicts if merged else None

    async def _tell_once(self, task: Task) -> None:
        """Another task on files that the agent already knows to be shared is no news."""
        record = task.record
        new = [one for one in task.overlaps if one.task not in record.told_of]
        if not new:
            return
        known = {path for one in task.overlaps if one.task in record.told_of for path in one.paths}
        paths = sorted({path for one in new for path in one.paths} - known)
        record.told_of += [one.task for one in new]
        await self._board.save()
        if not paths:
            return
        names = ", ".join(one.agent or one.task for one in new)
        said = [
            f"{names} {'is' if len(new) == 1 else 'are'} changing some of the same files as you, "
            f"in another folder: {json.dumps(paths[:_MOST_PATHS_TOLD])}."
        ]
        if any(one.conflicts for one in new):
            said.append("They would conflict.")
        elif all(one.conflicts is not None for one in new):
            said.append("They would merge cleanly so far.")
        said.append("Keep your edits there small. This needs no answer.")
        await self._board.tell(record.agent, " ".join(said), wake=not task.is_answered)


def _ref_stamps(git_folder: Path, targets: Sequence[str]) -> list[tuple[int, int]]:
    stamps = []
    for name in ("packed-refs", "reftable/tables.list", *(f"refs/heads/{one}" for one in targets)):
        with suppress(OSError):
            facts = (git_folder / name).stat()
            stamps.append((facts.st_ino, facts.st_mtime_ns))
    return stamps
