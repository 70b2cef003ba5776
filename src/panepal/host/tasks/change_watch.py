"""Keeps each task's change and its overlaps current.

Nothing watches the files, which would take a watch on every folder of every worktree. git is asked
while an agent works, once more when it has stopped, and whenever somebody wants to know.
"""

import asyncio
import json
import logging
from collections import defaultdict
from itertools import combinations
from typing import TYPE_CHECKING

from panepal.errors import PanepalError
from panepal.git import changes
from panepal.git.changes import Change
from panepal.host.tasks.snapshot import Overlap
from panepal.host.tasks.task import Task

if TYPE_CHECKING:
    from panepal.host.tasks.board import TaskBoard

_LOOK_EVERY = 1.0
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
        self._conflicts: dict[tuple[Change, Change], tuple[str, ...] | None] = {}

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
            began, due, self._stale = loop.time(), self._stale, set()
            for task in filter(self._is_at_work, due):
                self._mark(task)
            await self.refresh([task for task in self._live() if task in due])
            await asyncio.sleep(max(_LOOK_EVERY, (loop.time() - began) / _SHARE_OF_TIME))

    async def refresh(self, tasks: list[Task] | None = None) -> None:
        """A folder that git cannot read shows as having no known change."""
        for task in self._live() if tasks is None else tasks:
            if task.record.merging is None:
                try:
                    await self.measure(task)
                except PanepalError:
                    task.change = None
        try:
            await self._compare()
        except PanepalError as error:
            log.warning("Overlaps between tasks are not known: %s", error)

    async def measure(self, task: Task) -> Change:
        async with self._one_look[task.record.id]:
            change, behind = await asyncio.to_thread(task.measure, task.git(self._board.environ))
            if (change, behind) != (task.change, task.behind) and task.record.merging is None:
                task.change, task.behind = change, behind
                self._board.team.changed()
        return change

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
            board, found, known = (
                self._board,
                defaultdict[Task, list[Overlap]](list),
                self._conflicts,
            )
            self._conflicts = {}
            for one, other in combinations(self._comparable(), 2):
                if not (one.change and other.change) or one.record.folder == other.record.folder:
                    continue
                if paths := tuple(sorted(one.change.paths & other.change.paths)):
                    key = one.change, other.change
                    conflicts = (
                        known[key]
                        if key in known
                        else await asyncio.to_thread(self._predict, one, other)
                    )
                    self._conflicts[key] = conflicts
                    found[one].append(
                        Overlap(other.record.id, other.record.agent, paths, conflicts)
                    )
                    found[other].append(Overlap(one.record.id, one.record.agent, paths, conflicts))
            for task in list(board.tasks):
                if task.overlaps != (overlaps := tuple(found[task])):
                    task.overlaps = overlaps
                    board.team.changed()
                for overlap in overlaps:
                    await self._tell_once(task, overlap)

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

    def _predict(self, *tasks: Task) -> tuple[str, ...] | None:
        gits = [task.git(self._board.environ) for task in tasks]
        commits = [
            changes.commit_tree(git, task.change.tree, "Compare")
            for git, task in zip(gits, tasks, strict=True)
            if task.change
        ]
        paths = changes.conflicts_between(gits[0], *commits) if len(commits) == len(tasks) else None
        return None if paths is None else tuple(paths)

    async def _tell_once(self, task: Task, overlap: Overlap) -> None:
        record = task.record
        new = [path for path in overlap.paths if f"{overlap.task} {path}" not in record.told_of]
        if not new:
            return
        record.told_of += [f"{overlap.task} {path}" for path in new]
        await self._board.save()
        outcome = {
            None: "",
            True: " They would conflict.",
            False: " They would merge cleanly so far.",
        }
        await self._board.tell(
            record.agent,
            f"{overlap.agent} is changing some of the same files as you, in another folder: "
            f"{json.dumps(new[:_MOST_PATHS_TOLD])}."
            f"{outcome[None if overlap.conflicts is None else bool(overlap.conflicts)]} "
            "Keep your edits there small. This needs no answer.",
            wake=not task.is_answered,
        )
