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

from panepal.errors import PanepalError, StorageError
from panepal.git import changes
from panepal.tasks import machine, snapshots
from panepal.tasks.board import LiveTask, TaskBoard
from panepal.tasks.model import Preparing, Queued, Worktree
from panepal.tasks.own_commits import History
from panepal.tasks.snapshots import Look
from panepal.tasks.status import Overlap

_LOOK_EVERY = 1.0
_TARGETS_EVERY = 2.0
_SHARE_OF_TIME = 0.2
_MOST_PATHS_TOLD = 20

log = logging.getLogger(__name__)


class ChangeWatch:
    def __init__(self, board: TaskBoard) -> None:
        self._board = board
        self._stale: set[LiveTask] = set()
        self._due = asyncio.Event()
        self._known: set[LiveTask] = set()
        self._one_look: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._one_comparison = asyncio.Lock()
        self._conflicts: dict[tuple[str | None, str | None], tuple[str, ...] | None] = {}
        self._compared: list[tuple[LiveTask, Look | None]] = []

    def team_changed(self) -> None:
        for live in self._watched():
            if live not in self._known or self._is_at_work(live):
                self._known.add(live)
                self._mark(live)

    def pane_drew(self, name: str) -> None:
        """For a pane that has no turns, such as a shell."""
        for live in self._watched():
            if live.attempt.agent == name:
                self._mark(live)

    def mark_all(self) -> None:
        for live in self._watched():
            self._mark(live)

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        while await self._due.wait():
            self._due.clear()
            began = loop.time()
            due = self._stale
            self._stale = set()
            for live in filter(self._is_at_work, due):
                self._mark(live)
            await self.refresh([live for live in self._watched() if live in due])
            await asyncio.sleep(max(_LOOK_EVERY, (loop.time() - began) / _SHARE_OF_TIME))

    async def follow_targets(self) -> None:
        """The user, or another team, may move a target at any time."""
        git_folder = None
        known = None
        while True:
            await asyncio.sleep(_TARGETS_EVERY)
            targets = sorted({_worktree_of(live).target or "" for live in self._watched()} - {""})
            if targets and not git_folder:
                with suppress(PanepalError):
                    project = self._board.repository().git
                    git_folder = await asyncio.to_thread(project.common_folder)
            if git_folder and known != (stamps := _ref_stamps(git_folder, targets)):
                known = stamps
                self.mark_all()

    async def refresh(self, tasks: list[LiveTask] | None = None) -> None:
        """A folder that git cannot read shows as having no known change."""
        for live in self._watched() if tasks is None else tasks:
            try:
                if live.is_checking or not live.doing:
                    await self.look_at(live)
            except PanepalError:
                if not live.doing:
                    live.look = None
        try:
            await self._compare()
        except PanepalError as error:
            log.warning("Overlaps between tasks are not known: %s", error)

    async def look_at(self, live: LiveTask) -> Look:
        async with self._one_look[live.task.id]:
            worktree = live.open_worktree(self._board.agents.environ)
            final_tree = _worktree_of(live).final_tree
            look = await asyncio.to_thread(snapshots.look, worktree, live.look, final_tree)
            if look is live.look or not live.attempt.kept_worktree:
                return look
            live.look = look
            self._board.changed()
            if look.history and look.history.tip:
                await self._note_target(live, look.history)
            if not live.doing:
                kept = [look.commit, look.change.base, look.change.tree, *live.attempt.objects]
                await asyncio.to_thread(snapshots.drop_old_snapshots, worktree, filter(None, kept))
        return look

    async def _note_target(self, live: LiveTask, history: History) -> None:
        fork = _worktree_of(live).last_fork if history.needs_replay else history.base
        task = live.task.with_worktree(target=history.target, last_fork=fork)
        if task != live.task:
            with suppress(StorageError):  # A full disk must not keep the change from being read.
                await self._board.update(live, task)

    def _mark(self, live: LiveTask) -> None:
        self._stale.add(live)
        self._due.set()

    def _watched(self) -> list[LiveTask]:
        return [
            live
            for live in self._board.tasks
            if (worktree := live.attempt.kept_worktree)
            and not isinstance(live.attempt.main_stage, Queued | Preparing)
            and not (worktree.final_tree and live.change)
        ]

    def _is_at_work(self, live: LiveTask) -> bool:
        agent = self._board.agents.state(live.attempt.agent or "")
        return agent is not None and agent.is_working

    async def _compare(self) -> None:
        async with self._one_comparison:
            board = self._board
            looks = [(live, live.look) for live in self._comparable()]
            if looks == self._compared:
                return
            found = await asyncio.to_thread(self._find_overlaps, looks)
            for live in list(board.tasks):
                if live.overlaps != (overlaps := tuple(found.get(live, ()))):
                    live.overlaps = overlaps
                    board.changed()
                await self._tell_once(live)
            self._compared = looks

    def _find_overlaps(
        self, looks: Sequence[tuple[LiveTask, Look | None]]
    ) -> dict[LiveTask, list[Overlap]]:
        known = self._conflicts
        self._conflicts = {}
        found = defaultdict(list)
        sides = [(live, look, look.change.paths) for live, look in looks if look]
        for (one, ours, our_paths), (other, theirs, their_paths) in combinations(sides, 2):
            is_same_folder = _worktree_of(one).folder == _worktree_of(other).folder
            if is_same_folder or one.races_with(other) or our_paths.isdisjoint(their_paths):
                continue
            paths = tuple(sorted(our_paths & their_paths))
            key = ours.commit, theirs.commit
            conflicts = known[key] if key in known else self._predict(one, other, *key)
            self._conflicts[key] = conflicts
            found[one].append(Overlap(other.task.id, other.attempt.agent, paths, conflicts))
            found[other].append(Overlap(one.task.id, one.attempt.agent, paths, conflicts))
        return found

    def _comparable(self) -> list[LiveTask]:
        """An agent's own worktree stands back while a task of that agent covers it."""
        tasks = [live for live in self._watched() if live.attempt.is_open]
        covered = {_worktree_of(live).folder for live in tasks if live.task.is_assigned}
        running = self._board.agents.running_names
        return [
            live
            for live in tasks
            if live.task.is_assigned
            or (_worktree_of(live).folder not in covered and live.attempt.agent in running)
        ]

    def _predict(
        self, one: LiveTask, other: LiveTask, ours: str | None, theirs: str | None
    ) -> tuple[str, ...] | None:
        git = one.open_worktree(self._board.agents.environ).git
        git = snapshots.with_store(git, one.store, other.store)
        merged = changes.merge_tree(git, ours, theirs) if ours and theirs else None
        return merged.conflicts if merged else None

    async def _tell_once(self, live: LiveTask) -> None:
        """Another task on files that the agent already knows to be shared is no news."""
        told_of = live.attempt.known_overlaps
        new = [one for one in live.overlaps if one.task not in told_of]
        if not new:
            return
        known = {path for one in live.overlaps if one.task in told_of for path in one.paths}
        paths = sorted({path for one in new for path in one.paths} - known)
        told_of += tuple(one.task for one in new)
        await self._board.update(live, live.task.with_attempt(known_overlaps=told_of))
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
        is_answered = machine.is_answered(live.attempt, self._board.facts(live))
        await self._board.tell(live.attempt.agent, " ".join(said), wake=not is_answered)


def _worktree_of(live: LiveTask) -> Worktree:
    return live.attempt.worktree or Worktree("")


def _ref_stamps(git_folder: Path, targets: Sequence[str]) -> list[tuple[int, int]]:
    stamps = []
    for name in ("packed-refs", "reftable/tables.list", *(f"refs/heads/{one}" for one in targets)):
        with suppress(OSError):
            facts = (git_folder / name).stat()
            stamps.append((facts.st_ino, facts.st_mtime_ns))
    return stamps
