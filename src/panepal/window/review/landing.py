"""Checking, merging, dropping from and discarding a task. These go on after the view closes."""

import asyncio
from collections.abc import Callable, Coroutine
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from textual.content import Content

from panepal.errors import PanepalError
from panepal.git.diffs import FileDiff
from panepal.tasks.model import MergeOptions
from panepal.tasks.operations import attempts, landing, review, tasks
from panepal.tasks.status import TaskView
from panepal.text import counted, one_line
from panepal.views import words
from panepal.window import task_labels as labels
from panepal.window.dialogs.base import Confirm
from panepal.window.dialogs.picker import LABEL_WIDTH, Choice, Picker
from panepal.window.dialogs.tasks import MergeDialog, MergeWay
from panepal.window.services import Services

_COMMAND_FOLLOWS = "run: "
_MOST_NAMED = 8


class Outcome(NamedTuple):
    text: str
    has_failed: bool = False

    @property
    def to_copy(self) -> str:
        """The command that it names, or else all of it."""
        return self.text.rpartition(_COMMAND_FOLLOWS)[2]


class Landing:
    def __init__(self, services: Services, announce: Callable[[str, Outcome], None]) -> None:
        self.outcomes: dict[str, Outcome] = {}
        self.under_way: dict[str, str] = {}
        """For each task that this window is waiting on, a description of the operation."""
        self._services = services
        self._run = services.team.run
        self._announce = announce
        self._dropping: asyncio.Task[object] | None = None

    def forget_stale_outcome(self, task: TaskView) -> None:
        """The last result of a task that is still open is soon out of date."""
        outcome = self.outcomes.get(task.id)
        if outcome and (outcome.has_failed or not task.is_gone):
            del self.outcomes[task.id]

    def check(self, task: TaskView) -> None:
        async def check() -> None:
            if verdict := (await self._run(review.check, task.id))["check"]:
                result = "passed" if verdict["passed"] else "failed"
                self._services.note.show(f"The check of “{task.title}” {result}.")

        self._start(task, "Running the check…", check)

    def rewind(self, task: TaskView, to: str) -> None:
        self._start(
            task, "Rewinding…", partial(self._run, attempts.rewind, task.id, to, self._environ)
        )

    def drop(self, task: TaskView, file: FileDiff, hunk: int | None) -> None:
        async def drop() -> None:
            path = file.stat.path
            name = await self._run(review.drop_from_change, task.id, path, file.version, hunk)
            self._services.note.show(f"Dropped {name}.")

        self._dropping = self._start(task, "Dropping…", drop) or self._dropping

    def undo_drop(self, task: TaskView) -> None:
        async def undo() -> None:
            self._services.note.show(f"Put back {await self._run(review.undo_drop, task.id)}.")

        if self._dropping and not self._dropping.done():  # The user has regretted it at once.
            self._dropping.add_done_callback(lambda _: self.undo_drop(task))
        else:
            self._start(task, "Putting it back…", undo)

    def toggle_server(self, task: TaskView) -> None:
        async def toggle() -> None:
            if task.address:
                await self._run(tasks.stop_server, task.id)
            else:
                await self._run(tasks.run_server, task.id, self._services.environ)

        self._start(
            task, "Stopping its server…" if task.address else "Starting its server…", toggle
        )

    def hand_over_conflict(self, task: TaskView) -> None:
        async def hand_over() -> None:
            said = await self._run(tasks.hand_over_conflict, task.id, self._environ, MergeOptions())
            self._services.note.show(said)

        self._start(task, "Asking the agent…", hand_over)

    def ask_to_merge(self, task: TaskView, tree: str, unseen: int) -> None:
        """`tree` is the content that is shown now. Nothing newer is merged.

        `unseen` counts the files without a mark, if the user marks files at all.
        """

        def ask(into: str | None) -> None:
            def merge(way: MergeWay, chosen: MergeOptions) -> None:
                options = replace(chosen, seen_tree=tree, into=into)
                is_push = way == "pull_request"
                operation = tasks.open_pull_request if is_push else tasks.merge
                work = partial(self._run, operation, task.id, self._environ, options)
                self._start(task, "Pushing…" if is_push else "Merging…", work)

            has_failed = task.check is not None and not task.check.passed
            question = _merge_question(task, into or task.target or "", unseen)
            self._services.dialogs.open(MergeDialog(question, task, has_failed, merge))

        def pick(branches: list[str]) -> Picker:
            choices = [Choice(one_line(name, LABEL_WIDTH), partial(ask, name)) for name in branches]
            return Picker("The target branch no longer exists. Merge into", choices)

        if task.tip:
            ask(None)
        else:
            self._services.dialogs.await_and_open(self._run(review.possible_targets), pick)

    def ask_to_merge_all(self) -> None:
        def ask(ids: list[str]) -> Confirm | None:
            ready = [task for task in self._services.team.snapshot.tasks if task.id in ids]
            if not ready:
                self._services.note.show("No task is ready to merge.")
                return None
            titles = [f"  {task.title}" for task in ready[:_MOST_NAMED]]
            if ready[_MOST_NAMED:]:
                titles.append(f"  and {len(ready) - _MOST_NAMED} more")
            question = "\n".join([f"Merge {counted(len(ready), 'task')}?\n", *titles])
            question += "\n\nOne that conflicts or fails the check goes back to its agent."
            trees = {task.id: task.change.tree for task in ready if task.change}
            return Confirm(
                question, "Merge", lambda: self._services.tasks.start(self._merge_all(ids, trees))
            )

        self._services.dialogs.await_and_open(self._run(landing.ready_to_merge), ask)

    async def _merge_all(self, ids: list[str], trees: dict[str, str]) -> None:
        ids = [id for id in ids if id not in self.under_way]
        self.under_way |= dict.fromkeys(ids, "Merging…")
        try:
            results = await self._run(landing.merge_all, ids, self._environ, MergeOptions(), trees)
        finally:
            for id in ids:
                del self.under_way[id]
        for result in results:
            self.outcomes[result["task"]] = Outcome(result["said"], not result["has_landed"])
        landed = sum(result["has_landed"] for result in results)
        if results:
            summary = Outcome(f"Merged {landed} of {counted(len(results), 'task')}.")
            self._announce(results[-1]["task"], summary)
        self._services.updates.now()

    def ask_to_discard(self, task: TaskView, is_still_wanted: Callable[[], bool]) -> None:
        def ask(now: dict[str, Any]) -> Confirm | None:
            if not is_still_wanted():  # git was slow, and the user may be typing in a pane.
                return None
            question = f"Discard “{task.title}”?"
            if task.owns_worktree:
                question += (
                    f"\n\nThis stops {task.agent} and moves its worktree to the trash "
                    f"(+{now['added']:,} −{now['removed']:,} lines). The work is kept in git, and "
                    "you will see the command that restores it."
                )
            work = partial(self._run, tasks.discard, task.id, self._services.environ)
            return Confirm(question, "Discard", partial(self._start, task, "Discarding…", work))

        self._services.dialogs.await_and_open(self._run(tasks.prepare_discard, task.id), ask)

    @property
    def _environ(self) -> dict[str, str]:
        """With GPG_TTY, gpg would ask for a passphrase on the terminal that the window has."""
        return {name: value for name, value in self._services.environ.items() if name != "GPG_TTY"}

    def _start(
        self, task: TaskView, doing: str, work: Callable[[], Coroutine[Any, Any, str | None]]
    ) -> asyncio.Task[object] | None:
        async def run() -> None:
            try:
                outcome = Outcome(await work() or "")
            except PanepalError as error:
                outcome = Outcome(str(error), has_failed=True)
            finally:
                del self.under_way[task.id]
            if outcome.text:
                self.outcomes[task.id] = outcome
                self._announce(task.id, outcome)
            self._services.updates.now()

        if task.id in self.under_way:
            self._services.note.show(
                f"Another operation is still running: {self.under_way[task.id]}"
            )
            return None
        self.under_way[task.id] = doing
        self.outcomes.pop(task.id, None)
        running = self._services.tasks.start(run())
        self._services.updates.now()
        return running


def _merge_question(task: TaskView, target: str, unseen: int) -> Content:
    known = map(labels.styled, words.merge_labels(task, unseen))
    facts = (
        labels.joined(labels.counts_label(task), *known),
        *map(labels.overlap_line, task.overlaps),
    )
    steps = "Uncommitted work is committed first."
    if task.owns_worktree:
        steps += f" Merging stops {task.agent} and moves its worktree to the trash."
    if task.race:
        steps += " Its rivals are discarded."
    return Content("\n").join(
        [
            Content.styled(f"Merge “{task.title}” into {one_line(target)}?\n", "bold"),
            *filter(None, facts),
            Content(f"\n{steps} A pull request pushes the branch."),
        ]
    )
