"""Feeds events to the task machine, stores each new state, and then carries out its effects."""

import asyncio
import logging
import os
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import replace
from typing import Any

from panepal.calls.callers import Caller
from panepal.config import Settings
from panepal.config.consent import ConsentNeeded
from panepal.errors import PanepalError, StorageError, TeamStopping
from panepal.git.command import Stopped
from panepal.harness import shared_services
from panepal.mail.model.deleted_text import DeletedText
from panepal.mail.model.types import Conflict
from panepal.processes import end_processes
from panepal.tasks import (
    checking,
    ending,
    events,
    landing,
    machine,
    model,
    redacting,
    starting,
    trash,
)
from panepal.tasks.board import LiveTask, TaskBoard
from panepal.tasks.change_watch import ChangeWatch
from panepal.tasks.events import Effect, Event
from panepal.tasks.model import MergeOptions
from panepal.tasks.play_review import PlayReviews
from panepal.tasks.scratch import remove_unused
from panepal.tasks.work import Work

Report = Callable[[str], None]
_EMPTY_TRASH_EVERY = 3600

log = logging.getLogger(__name__)


class TaskRunner:
    def __init__(self, board: TaskBoard, settings: Settings) -> None:
        self.board = board
        self.watch = ChangeWatch(board)
        self._trash_bytes = settings.trash_gb * 10**9
        self._play_reviews = PlayReviews(board, self.watch)
        self._due = asyncio.Event()
        self._one_order = asyncio.Lock()
        self._background: set[asyncio.Task[None]] = set()
        board.has_check = bool(settings.tasks.check)

    async def open(self) -> None:
        """End what a killed host has left running, and finish each merge that had landed."""
        for live in list(self.board.tasks):
            if mark := live.attempt.job_mark:
                services = shared_services(self.board.address.home)
                left = await asyncio.to_thread(end_processes, mark, services)
                live.task = live.task.with_attempt(job_mark=mark if left else None)
            if self._is_due(live):
                await self._observe(live)
        self._run_in_background(self._follow_changes())
        self._run_in_background(self.watch.run())
        self._run_in_background(self.watch.follow_targets())
        self._run_in_background(self._empty_trash_regularly())

    async def close(self) -> None:
        for each in self._background:
            each.cancel()
        busy = [live for live in self.board.tasks if live.job]
        for live in busy:
            live.stop_job()
        await asyncio.gather(*self._background, return_exceptions=True)
        # A merge that a command has asked for has ended when it frees the lock.
        for live in busy:
            async with live.lock:
                pass

    def team_changed(self) -> None:
        if self.board.tasks:
            self._due.set()
            self.watch.team_changed()

    def note_consent(self, settings: Settings) -> None:
        self.board.has_check = bool(settings.tasks.check)
        for live in self.board.tasks:
            task, _ = machine.step(live.task, events.Consented())
            if task != live.task:
                live.task = task
                self.board.changed()

    async def assign(self, caller: Caller, order: model.Order) -> LiveTask:
        """If the task is due and cannot start, nothing of it is left."""
        async with self._one_order:  # Two orders must not get the same name.
            live = self.board.add(await starting.new_task(self.board, caller, order))
        work = self._work(live)
        async with live.lock:
            try:
                await self.board.save()
                await self._advance(work, events.Observed(replace(work.facts, is_running=True)))
            except BaseException as error:
                # An agent that has started in the task's worktree may have changed something there.
                if not (live.attempt.owns_worktree and work.facts.agent):
                    await starting.undo(work)
                elif isinstance(error, Exception):
                    await self._advance(work, events.Failed(_reason_of(error)))
                raise
        self.board.log(live, "assigned")
        if live.attempt.is_worker:
            await self.board.activity.note_action(caller, f"started {live.attempt.agent}")
        return live

    async def refresh(self) -> None:
        """Ask the store and git now."""
        await self.board.read_requests()
        await self.watch.refresh()

    async def start_waiting(self) -> None:
        """A team whose last agent has ended may still have tasks that are due."""
        for live in [one for one in self.board.tasks if not one.attempt.has_begun]:
            await self._observe(live, may_start=True)

    async def start_missing(self, name: str) -> bool:
        """Start a task's agent that has failed to start, or was removed. False if it is neither."""
        agents = self.board.agents
        live = self.board.of_agent(name)
        is_stopped = agents.records and not agents.running_names
        if is_stopped or name in agents.running_names or not (live and live.attempt.spec):
            return False
        attempt = live.attempt
        is_prepared = not live.attempt.spec.worktree
        if attempt.owns_worktree and attempt.kept_worktree and is_prepared:
            await agents.start([live.attempt.spec], agents.environ)
        elif not machine.can_retry(attempt):
            return False
        await self.retry(name)
        return True

    async def retry(self, name: str) -> None:
        """If the start of that agent's task has failed, take it up again."""
        live = self.board.of_agent(name)
        if live and machine.can_retry(live.attempt):
            await self._command(self._work(live), events.Retry)

    async def forget(self, id: str, deleted: DeletedText) -> list[str]:
        """Take a deleted message's text out. Returns a sentence for each remnant."""
        return await redacting.forget(self.board, id, deleted)

    async def check(self, live: LiveTask, report: Report) -> None:
        await self._command(self._work(live, report=report), events.Check)

    async def send_comments(self, live: LiveTask) -> None:
        self._stop_check(live)
        await self._command(self._work(live), lambda: events.SendComments(os.urandom(8).hex()))

    async def land(
        self,
        name: str,
        kind: type[model.Merging | model.Proposing | model.Updating],
        options: MergeOptions,
        environ: Mapping[str, str],
        report: Report,
    ) -> str:
        """Returns what has happened, in words."""
        await self.board.read_requests()
        live = self.board.find(name)
        work = self._work(live, environ, report)

        def check_is_free() -> None:
            for one in (live, *self.board.others_on_the_branch(live)):
                if one.doing and (one is live or not one.is_checking):
                    raise Conflict(f"{one.task.name} is busy: {one.doing}. Try again afterwards.")

        def event() -> Event:
            check_is_free()
            return events.Land(kind, options, work.facts)

        check_is_free()
        # The agent's files are not its own for that time.
        with self.board.agents.holding_wakes(live.attempt.agent or ""):
            await self._command(work, event)
        # The team may have lost its last agent, and the host would then end before it got to these.
        for other in [one for one in self.board.tasks if one.task.after == live.task.id]:
            if not other.attempt.has_begun:
                await self._observe(other)
        return " ".join(work.said)

    async def discard(self, live: LiveTask, environ: Mapping[str, str]) -> str:
        """Returns how to get the work back."""
        await self.board.read_requests()
        machine.check_may_discard(live.task)
        work = self._work(live, environ)
        self._stop_check(live)
        live.stop_job()
        await self._command(work, events.Discard)
        return " ".join([f"Discarded {live.task.id}.", *work.said])

    async def cancel(self, live: LiveTask) -> tuple[str, ...]:
        """Returns who was told."""
        await self.board.read_requests()
        work = self._work(live)
        self._stop_check(live)
        await self._command(work, lambda: events.Cancel(work.facts))
        return tuple(dict.fromkeys(work.told))

    async def _command(self, work: Work, make_event: Callable[[], Event]) -> None:
        """The event is made once the task is free, so that its facts are current."""
        live = work.live
        async with live.lock:
            before = live.task
            live.task, effects = machine.step(before, make_event())
            try:
                await self.board.save()
            except StorageError:
                live.task = before
                raise
            try:
                await self._advance(work, await self._carry_out(work, effects))
            except Exception as error:
                await self._advance(work, events.Failed(_reason_of(error)))
                raise
            finally:
                self.board.changed()

    async def _observe(self, live: LiveTask, *, may_start: bool = False) -> None:
        work = self._work(live)
        async with live.lock:
            facts = replace(work.facts, is_running=True) if may_start else work.facts
            try:
                await self._advance(work, events.Observed(facts))
            except TeamStopping:
                pass  # The next host runs the stage again.
            except Exception as error:
                if not isinstance(error, PanepalError):
                    log.exception("A step of task %s failed", live.task.id)
                await self._advance(work, events.Failed(_reason_of(error)))
        self.board.changed()

    async def _advance(self, work: Work, event: Event | None) -> None:
        """Step until no effect answers."""
        live = work.live
        while event:
            before = live.task
            live.task, effects = machine.step(before, event)
            if live.task != before:
                try:
                    await self.board.save()
                except StorageError as error:
                    # What led here has happened, and the stage that is stored can be run again.
                    log.warning("The record of task %s is behind: %s", live.task.id, error)
                    work.said.append(f"The task's record is behind: {error}")
            if isinstance(live.attempt.stage, model.Writing) and live.task != before:
                await self.board.monitor.refresh_soon()
            event = await self._carry_out(work, effects)

    async def _carry_out(self, work: Work, effects: tuple[Effect, ...]) -> Event | None:
        for effect in effects:
            match effect:
                case events.Run(stage):
                    return await self._run(work, stage)
                case events.RecoverMerge(stage):
                    return await landing.recover(work, stage)
                case events.Log(name):
                    self.board.log(work.live, name)
                case _:
                    try:
                        await self._carry_out_side_effect(work, effect)
                    except PanepalError as error:
                        log.warning("Task %s could not do %s: %s", work.task.id, effect, error)
        return None

    async def _carry_out_side_effect(self, work: Work, effect: Effect) -> None:
        match effect:
            case events.FindWorktree():
                await starting.find_worktree(work)
            case events.MarkAnswersRead():
                await self.board.mark_answers_read(work.task)
            case events.TellOwner(text):
                await self.board.tell(work.task.owner, text)

    async def _run(self, work: Work, stage: model.Stage) -> Event | None:
        match stage:
            case model.Preparing():
                return await starting.prepare(work, stage)
            case model.Setup():
                await starting.launch(work)
                return None
            case model.Launching():
                await starting.launch(work)
            case model.Asking():
                return await starting.send_request(work, stage)
            case model.Checking():
                return await checking.check_answer(work)
            case model.Rechecking():
                return events.Checked(await checking.check(work), work.facts)
            case model.Merging():
                await landing.merge(work, stage.options)
            case model.Proposing():
                await landing.propose(work, stage.options)
            case model.Updating():
                return await landing.update(work, stage.options)
            case model.Landed(move):
                await ending.put_away(work, move)
                await self._end_those_on_the_branch(work, move)
            case model.Discarding():
                await ending.discard(work)
            case model.Closing():
                await ending.close(work, stage)
                self._empty_trash()
        return events.Done(work.facts)

    async def _end_those_on_the_branch(self, work: Work, move: model.Move) -> None:
        """Earlier tasks on an agent's own branch have landed with this one."""
        for other in self.board.others_on_the_branch(work.live):
            if other.attempt.request in move.also_lands:
                self._stop_check(other)
                of_other = self._work(other, work.environ)
                async with other.lock:
                    await self._advance(of_other, events.MergedByOther(move, of_other.facts))

    def _is_due(self, live: LiveTask) -> bool:
        """Whether observing the task now would change it, or have an effect."""
        return machine.step(live.task, events.Observed(self.board.facts(live))) != (live.task, ())

    def _stop_check(self, live: LiveTask) -> None:
        """The user has moved on, and should not wait for a check."""
        if live.is_checking and not (live.background and live.background.cancel()):
            live.stop_job()

    def _work(
        self,
        live: LiveTask,
        environ: Mapping[str, str] | None = None,
        report: Report = lambda text: None,
    ) -> Work:
        return Work(self.board, self.watch, live, environ or self.board.agents.environ, report)

    def _run_in_background(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        each = asyncio.create_task(work)
        self._background.add(each)
        each.add_done_callback(self._background.discard)
        return each

    async def _follow_changes(self) -> None:
        board = self.board
        read_at = -1
        while await self._due.wait():
            self._due.clear()
            if read_at != board.monitor.revision:
                read_at = board.monitor.revision
                try:
                    await board.read_requests()
                    await self._play_reviews.follow()
                except PanepalError as error:
                    log.warning("The tasks' states are behind: %s", error)
            for live in board.tasks:
                is_free = not live.lock.locked() and (not live.background or live.background.done())
                if is_free and self._is_due(live):
                    live.background = self._run_in_background(self._observe(live))

    def _empty_trash(self) -> None:
        """It goes on in a thread, which the host waits for before it exits."""
        home = self.board.address.home
        loop = asyncio.get_running_loop()
        loop.run_in_executor(None, trash.empty_old, home, self._trash_bytes)
        loop.run_in_executor(None, remove_unused, home)

    async def _empty_trash_regularly(self) -> None:
        while True:
            self._empty_trash()
            await asyncio.sleep(_EMPTY_TRASH_EVERY)


def _reason_of(error: Exception) -> str:
    if isinstance(error, ConsentNeeded):
        return model.NEEDS_CONSENT
    if isinstance(error, Stopped):
        return "its check was stopped."
    return str(error) if isinstance(error, PanepalError) else f"panepal failed with {error!r}"
