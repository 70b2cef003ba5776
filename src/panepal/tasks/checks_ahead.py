"""Checks ready tasks as they would land, alone and together, before anybody asks for a merge.

One check runs at a time in a repository. It holds no task's lock, and gives way to the user's
commands. The scratch checkout notes each tree that passes, which is how a merge gains from it.
"""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import combinations
from typing import NamedTuple

from panepal.config.settings import TaskSettings
from panepal.errors import PanepalError
from panepal.git.command import Stopped
from panepal.locks import try_lock
from panepal.pane_mark import PaneOwner, new_mark
from panepal.tasks import merge_queue, model
from panepal.tasks.board import LiveTask
from panepal.tasks.job import LONGEST_SECONDS, Job, Outcome
from panepal.tasks.runner import TaskRunner
from panepal.tasks.scratch import open_scratch
from panepal.tasks.trials import Content, Group, Trial, Trials
from panepal.tasks.work import Work

_WATCH_EVERY = 0.05
_RETRY_SECONDS = 1.0
# Nothing says when the settings have been edited.
_READ_SETTINGS_EVERY = 30.0
_SPARE_SECONDS = 2.0

log = logging.getLogger(__name__)


class _Ready(NamedTuple):
    live: LiveTask
    content: Content
    target: str
    tip: str
    is_idle: bool
    """False while its agent works, or a command acts on it."""


@dataclass
class _Target:
    trials: Trials = field(default_factory=Trials)
    tip: str | None = None
    settings: TaskSettings | None = None
    pairs: Sequence[Group] = ()
    shown: set[Content] = field(default_factory=set)
    """Those whose own result has been put on their task."""
    hung_with: Sequence[Content] = ()
    """The ready tasks when a check last ran out of time. No other begins until they change."""

    def use(self, tip: str | None, settings: TaskSettings | None) -> None:
        if (tip, settings) != (self.tip, self.settings):
            self.tip = tip
            self.settings = settings
            self.trials.start_again()
            self.pairs = ()
            self.shown.clear()
            self.hung_with = ()


class ChecksAhead:
    def __init__(self, runner: TaskRunner) -> None:
        self._runner = runner
        self._board = runner.board
        self._ready: list[_Ready] = []
        self._targets: defaultdict[str, _Target] = defaultdict(_Target)
        self._due = asyncio.Event()
        self._had_check = False
        self._checking_since: dict[LiveTask, float] = {}
        self._usual_seconds = 0.0

    def team_changed(self) -> None:
        self._time_checks()
        ready = self._find_ready()
        if (ready, self._board.has_check) != (self._ready, self._had_check):
            self._ready = ready
            self._had_check = self._board.has_check
            self._show_pairs()
            self._due.set()

    async def run(self) -> None:
        while True:
            self._due.clear()
            for target in dict.fromkeys(one.target for one in self._ready):
                try:
                    await self._take_step(target)
                except PanepalError as error:  # The user may not have agreed to the commands.
                    log.debug("Nothing is checked ahead for %s: %s", target, error)
                except Exception:
                    log.exception("A check ahead for %s failed", target)
            with suppress(TimeoutError):
                async with asyncio.timeout(_READ_SETTINGS_EVERY if self._ready else None):
                    await self._due.wait()

    def _find_ready(self) -> list[_Ready]:
        """Of several tasks on one branch, the newest stands for all."""
        by_branch = {}
        for live in self._board.tasks if self._board.agents.has_run else ():
            attempt = live.attempt
            look = live.look
            is_ready = isinstance(attempt.main_stage, model.Ready) and live.task.is_assigned
            if not (is_ready and attempt.worktree and look and look.commit and look.history):
                continue
            target = look.history.target
            tip = look.history.tip
            if not (target and tip) or look.conflicts or look.change.only_named:
                continue
            check = attempt.review.check
            if check and not (check.passed or self._board.view(live).is_stale(check)):
                continue
            agent = self._board.agents.state(attempt.agent or "")
            is_idle = isinstance(attempt.stage, model.Ready) and not (agent and agent.is_working)
            content = Content(live.task.id, look.change.tree)
            by_branch[attempt.worktree.branch] = _Ready(live, content, target, tip, is_idle)
        return list(by_branch.values())

    async def _take_step(self, name: str) -> None:
        """Run the next check for that target, if one is due."""
        target = self._targets[name]
        if not (lives := [one.live for one in self._ready if one.target == name]):
            return
        work = self._runner.work(lives[0])
        settings = await self._board.settings_for(work.attempt, work.environ)
        tip = None
        if settings.check:
            tip = await asyncio.to_thread(work.repository.git.commit_of, f"refs/heads/{name}")
        target.use(tip, settings)
        if tip and (outdated := [one.live for one in self._of(name) if one.tip != tip]):
            await self._runner.watch.refresh(outdated)
        await self._show_results(name)
        idle = {one.content: one for one in self._of(name) if one.is_idle and one.tip == tip}
        if not idle or list(idle) == target.hung_with:
            return
        if trial := target.trials.next(list(idle), _never_together(list(idle.values()))):
            members = [idle[content] for content in trial.group]
            began = time.monotonic()
            try:
                outcome = await self._run_trial(name, trial, members, work, settings)
            except Stopped:
                await asyncio.sleep(_RETRY_SECONDS)
            else:
                target.trials.record(trial, outcome)
                seconds = time.monotonic() - began
                if seconds >= LONGEST_SECONDS:
                    target.hung_with = list(idle)
                elif outcome and outcome.passed:
                    self._usual_seconds = max(self._usual_seconds, seconds)
            self._due.set()

    async def _run_trial(
        self, name: str, trial: Trial, members: Sequence[_Ready], work: Work, settings: TaskSettings
    ) -> Outcome | None:
        """None if the tasks cannot be merged."""
        if members:
            work = self._runner.work(members[0].live)
        tip = self._targets[name].tip or ""
        repository = work.repository
        address = self._board.address
        # It runs the agents' code, so it has an agent's rights.
        owner = PaneOwner("agent", address.channel, work.attempt.agent or "check")
        job = Job(address.home, new_mark(owner))
        lives = [one.live for one in members] or [work.live]
        first, *others = [live.open_worktree(work.environ).git.folder for live in lives]
        stores = [live.store for live in lives]
        snapshots = [one.live.look.commit or "" for one in members if one.live.look]

        def run() -> Outcome | None:
            with try_lock(merge_queue.lock_of_checks_ahead(repository)) as is_free:
                if not is_free or merge_queue.is_merging(repository):
                    raise Stopped("It is not its turn.")
                with open_scratch(repository, settings, job, first, stores, others) as scratch:
                    commit = merge_queue.build_trial(scratch, name, tip, snapshots)
                    return scratch.check(commit, again=trial.is_control)

        if self._merging():
            raise Stopped("It is not its turn.")
        await asyncio.to_thread(lambda: repository.common_folder)  # It is asked of git only once.
        # A check that takes much longer than usual may be hanging, and is not worth a merge's wait.
        overdue_at = time.monotonic() + 2 * self._usual_seconds + _SPARE_SECONDS
        running = asyncio.create_task(asyncio.to_thread(run))
        try:
            while not (await asyncio.wait([running], timeout=_WATCH_EVERY))[0]:
                if merging := self._merging():
                    is_in_time = time.monotonic() < overdue_at and not trial.is_control
                    may_go_on = is_in_time and _is_needed_by(merging, members)
                else:
                    may_go_on = all(one in self._ready for one in members)
                    may_go_on = may_go_on and not merge_queue.is_merging(repository)
                if not (may_go_on and any(one.tip == tip for one in self._of(name))):
                    break
        finally:
            was_stopped = not running.done()
            job.stopping.set()
            await asyncio.gather(asyncio.shield(running), return_exceptions=True)
        try:
            return running.result()
        except PanepalError as error:
            if was_stopped or isinstance(error, Stopped):
                raise Stopped("It has given way.") from error
            log.info("Tasks cannot be checked ahead on %s: %s", name, error)
            return None

    async def _show_results(self, name: str) -> None:
        board = self._board
        target = self._targets[name]
        target.pairs = target.trials.broken_pairs()
        if self._show_pairs():
            board.changed()
        for content in [one.content for one in self._of(name)]:
            one = next((one for one in self._ready if one.content == content), None)
            alone = target.trials.alone(content)
            if not (one and one.is_idle and one.tip == target.tip and alone and target.settings):
                continue
            live = one.live
            last = live.attempt.review.check
            passed, output = alone.outcome
            is_news = not (passed and last and not board.view(live).is_stale(last))
            if is_news and content not in target.shown:
                command = target.settings.check or ""
                verdict = model.Verdict(
                    content.tree, passed, command, output, one.tip, alone.fails_on_target
                )
                target.shown.add(content)
                await board.update(live, live.task.with_review(check=verdict))
                if not passed:
                    board.log(live, "check_failed")

    def _show_pairs(self) -> bool:
        """Returns whether that has changed anything."""
        partners = defaultdict(list)
        for name, target in self._targets.items():
            current = {one.content for one in self._of(name) if one.tip == target.tip}
            for first, second in filter(current.issuperset, target.pairs):
                partners[first.task].append(second.task)
                partners[second.task].append(first.task)
        has_changed = False
        for live in self._board.tasks:
            if live.breaks_with != (ids := tuple(sorted(partners[live.task.id]))):
                live.breaks_with = ids
                has_changed = True
        return has_changed

    def _time_checks(self) -> None:
        """The tasks' own checks show how long one takes, before any has run here."""
        now = time.monotonic()
        before = self._checking_since
        self._checking_since = {
            live: before.get(live, now) for live in self._board.tasks if live.is_checking
        }
        for live in before.keys() - self._checking_since.keys():
            self._usual_seconds = now - before[live]

    def _of(self, target: str) -> list[_Ready]:
        return [one for one in self._ready if one.target == target]

    def _merging(self) -> list[LiveTask]:
        return [one for one in self._board.tasks if isinstance(one.attempt.stage, model.Merging)]


def _is_needed_by(merging: Sequence[LiveTask], members: Sequence[_Ready]) -> bool:
    """Whether the merge would otherwise have to run the same check from its start."""
    trees = {one.live: one.content.tree for one in members}
    for live in merging:
        stage = live.attempt.stage
        if not (live.change and trees.pop(live, None) == live.change.tree):
            return False
        if isinstance(stage, model.Merging) and (stage.options.no_check or stage.options.exclude):
            return False
    return not trees


def _never_together(ready: Sequence[_Ready]) -> set[Group]:
    """The pairs that git cannot merge, and rivals."""
    contents = {one.content.task: one.content for one in ready}
    conflicts = {
        (one.content, contents[overlap.task])
        for one in ready
        for overlap in one.live.overlaps
        if overlap.conflicts and overlap.task in contents
    }
    pairs = combinations(ready, 2)
    return conflicts | {(a.content, b.content) for a, b in pairs if a.live.races_with(b.live)}
