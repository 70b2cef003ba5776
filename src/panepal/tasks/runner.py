"""Feeds events to the task machine, stores each new state, and then carries out its effects."""

import asyncio
import logging
import os
from collections.abc import Awaitable, Callable, Collection, Coroutine, Mapping
from contextlib import AbstractContextManager, AsyncExitStack, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from panepal.agent_spec import AgentSpec
from panepal.agents.turns.model import Turn
from panepal.calls.callers import Caller, Role
from panepal.config import Settings
from panepal.config.consent import ConsentNeeded
from panepal.errors import BadInput, NotAllowed, NotFound, PanepalError, StorageError, TeamStopping
from panepal.git.command import Stopped
from panepal.harness import shared_services
from panepal.mail.model.deleted_text import DeletedText
from panepal.mail.model.types import Conflict
from panepal.processes import end_processes
from panepal.tasks import (
    checkpoints,
    comments,
    ending,
    events,
    handing_over,
    machine,
    model,
    ports,
    redacting,
    reviewers,
    starting,
    trash,
)
from panepal.tasks.board import LiveTask, TaskBoard
from panepal.tasks.change_watch import ChangeWatch
from panepal.tasks.effects import carry_out
from panepal.tasks.events import Effect, Event
from panepal.tasks.model import MergeOptions
from panepal.tasks.scratch import remove_unused
from panepal.tasks.status import TaskState
from panepal.tasks.work import Work

Report = Callable[[str], None]
_EMPTY_TRASH_EVERY = 3600

log = logging.getLogger(__name__)


class TaskRunner:
    def __init__(self, board: TaskBoard, settings: Settings) -> None:
        self.board = board
        self.watch = ChangeWatch(board)
        self._trash_bytes = settings.trash_gb * 10**9
        self.on_refresh: list[Callable[[], Awaitable[None]]] = []
        self._due = asyncio.Event()
        self._one_server = asyncio.Lock()
        self._one_order = asyncio.Lock()
        """Held while a new agent's name is chosen, so that two do not get the same."""
        self._background: set[asyncio.Task[None]] = set()
        self._note_settings(settings)

    @property
    def is_busy(self) -> bool:
        """Whether a task has work under way or due, even if the team has no agent just now."""
        return any(live.lock.locked() for live in self.board.tasks) or bool(self._due_tasks())

    async def open(self) -> None:
        """End what a killed host has left running, and finish each merge that had landed."""
        for live in list(self.board.tasks):
            if mark := live.attempt.job_mark:
                services = shared_services(self.board.address.home)
                left = await asyncio.to_thread(end_processes, mark, services)
                live.task = live.task.with_attempt(job_mark=mark if left else None)
            went_on = self.board.agents.has_run
            await (ports.adopt_server if went_on else ports.stop_server)(self.work(live))
            if live.attempt.is_open and not live.attempt.port:
                taken = [one.attempt.port for one in self.board.tasks]
                port = await asyncio.to_thread(ports.free_port, self.board.address, taken)
                live.task = live.task.with_attempt(port=port)
            if went_on and self._is_due(live):  # A check may be due, and nothing waits for that.
                live.background = self.run_in_background(self._go_on_with(live))
            elif self._is_due(live):
                await self._observe(live)
        self.run_in_background(self._follow_changes())
        self.run_in_background(self.watch.run())
        self.run_in_background(self.watch.follow_targets())
        self.run_in_background(self._empty_trash_regularly())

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
        await asyncio.gather(*(ports.stop_server(self.work(live)) for live in self.board.tasks))

    async def _go_on_with(self, live: LiveTask) -> None:
        """Repeat a check or a merge that the user asked the last host for, unless it had landed."""
        cut_off = live.attempt.stage
        await self._observe(live)
        live.background = None
        if not isinstance(cut_off, model.Detour) or live.attempt.stage != cut_off.then:
            return
        try:
            if isinstance(cut_off, model.Rechecking):
                await self.check(live, lambda text: None)
            elif isinstance(cut_off, model.Merging) and not cut_off.options.is_automatic:
                environ = self.board.agents.environ
                said = await self.land(
                    live.task.id, model.Merging, cut_off.options, environ, lambda text: None
                )
                await self.board.activity.post_note(f"{live.task.name}: {said}")
        except PanepalError as error:
            text = f"{live.task.name} was cut off when the host ended, and failed again: {error}"
            await self.board.tell_user(text, live.task)

    def team_changed(self) -> None:
        if self.board.tasks:
            self._due.set()
            self.watch.team_changed()

    def note_consent(self, settings: Settings) -> None:
        self._note_settings(settings)
        for live in self.board.tasks:
            task, _ = machine.step(live.task, events.Consented())
            if task != live.task:
                live.task = task
                self.board.changed()

    async def assign(self, caller: Caller, order: model.Order) -> list[LiveTask]:
        """A race gives several. If a single task is due and cannot start, nothing of it is left."""
        board = self.board
        check_before = board.chosen_check
        if order.check is None:
            return await self._assign(caller, order)
        if caller.role is not Role.PERSON:
            raise NotAllowed("Only the user can choose the check. Leave it out.")
        if not order.check.isprintable():
            raise BadInput("The check has a control character. Remove it.")
        # A task that is ready must not land unchecked in the meantime.
        board.chosen_check = order.check or check_before
        try:
            added = await self._assign(caller, order)
            board.chosen_check = order.check
        except BaseException:
            board.chosen_check = check_before
            raise
        finally:
            await board.save()
        return added

    async def _assign(self, caller: Caller, order: model.Order) -> list[LiveTask]:
        added: list[LiveTask] = []
        async with AsyncExitStack() as locks:
            async with self._one_order:
                try:
                    for one in starting.orders_in(order):
                        added.append(
                            self.board.add(await starting.new_task(self.board, caller, one))
                        )
                        await locks.enter_async_context(added[-1].lock)
                    await self.board.save()
                except BaseException:
                    for live in added:
                        await starting.undo(self.work(live))
                    raise
            if not self.board.agents.has_run:
                await self.start_waiting(but=added)
            for live in added:
                await self._start(self.work(live), is_rival=len(added) > 1)
        self.board.changed()
        for live in added:
            self.board.log(live, "assigned")
            if live.attempt.is_worker:
                await self.board.activity.note_action(caller, f"started {live.attempt.agent}")
        return added

    async def _start(self, work: Work, *, is_rival: bool) -> None:
        try:
            await self.advance(work, events.Observed(replace(work.facts, is_running=True)))
        except BaseException as error:
            # An agent that has started in the task's worktree may have changed something there.
            if not (is_rival or (work.attempt.owns_worktree and work.facts.agent)):
                await starting.undo(work)
            elif isinstance(error, Exception):
                await self.advance(work, events.Failed(_reason_of(error)))
            if not (is_rival and isinstance(error, PanepalError)):
                raise

    async def turn_ended(self, name: str, turn: Turn) -> None:
        for live in list(self.board.tasks):
            if live.attempt.agent == name and checkpoints.takes_checkpoints(live.task):
                await checkpoints.take(self.work(live), name, turn)

    async def rewind(self, live: LiveTask, given: str, environ: Mapping[str, str]) -> str:
        """Returns what has happened, and how to undo it."""
        work = self.work(live, environ)
        name = live.attempt.agent or ""
        await self.board.agents.finish_turns(name)
        await checkpoints.check_may_rewind(work)
        to, in_words = checkpoints.find(live.task, given)
        live.stop_check()
        with self.board.agents.holding_wakes(name):
            async with live.lock:
                present = await checkpoints.present_state(work)
                await self._command(work, events.Rewind(to, in_words, present, work.facts))
        return " ".join(work.said)

    async def hand_over(self, live: LiveTask, spec: AgentSpec) -> None:
        agents = self.board.agents
        work = self.work(live)
        await self.board.read_requests()
        handing_over.check_is_free_to_go(work)
        live.stop_check()
        async with self._one_order, live.lock:
            old = next((one for one in agents.records if one.name == live.attempt.agent), None)
            like = live.attempt.spec or old or AgentSpec("")
            is_unmade = live.attempt.spec is not None and live.attempt.spec.worktree
            spec = replace(spec, role=like.role, worktree=is_unmade)
            (name,) = await agents.names_for([spec], agents.environ)
            spec = replace(spec, name=name, folder=like.folder)
            await self._command(work, events.HandOver(spec, _new_key(), work.facts))

    async def replace_reviewer(self, live: LiveTask, name: str, spec: AgentSpec) -> str:
        """Returns the new one's name."""
        agents = self.board.agents
        async with self._one_order:
            (successor,) = await agents.names_for([spec], agents.environ)
            event = events.ReplaceReviewer(name, replace(spec, name=successor))
            await self.command(self.work(live), lambda: event)
        return successor

    async def refresh(self) -> None:
        """Ask the store and git now."""
        await self.board.read_requests()
        await self.watch.refresh()
        for refresh in self.on_refresh:
            await refresh()

    async def start_waiting(self, but: Collection[LiveTask] = ()) -> None:
        """A team whose last agent has ended may still have tasks that are due."""
        for live in [one for one in self.board.tasks if not one.attempt.has_begun]:
            if live not in but:
                await self._observe(live, may_start=True)

    async def start_missing(self, name: str) -> bool:
        """Start a task's agent that has failed to start, or was removed. False if it is neither."""
        agents = self.board.agents
        is_stopped = agents.records and not agents.running_names
        if not is_stopped and (live := self.board.reviewed_by(name)):
            if not isinstance(live.attempt.main_stage, model.AskingReviewer | model.Reviewing):
                raise Conflict(f"{name} runs only while it reviews {live.task.id}. Wait for that.")
            await self.command(self.work(live), events.Retry)
            return True
        live = self.board.of_agent(name)
        if is_stopped or name in agents.running_names or not (live and live.attempt.spec):
            return False
        attempt = live.attempt
        is_prepared = not live.attempt.spec.worktree
        is_due = is_prepared and not isinstance(attempt.main_stage, model.Leaving)
        if attempt.owns_worktree and attempt.kept_worktree and is_due:
            await agents.start([live.attempt.spec], agents.environ)
        elif not machine.can_retry(attempt):
            return False
        await self.retry(name)
        return True

    async def retry(self, name: str) -> None:
        """If the start of that agent's task has failed, take it up again."""
        live = self.board.of_agent(name)
        if live and machine.can_retry(live.attempt):
            await self.command(self.work(live), events.Retry)

    def has_settled(self, live: LiveTask) -> bool:
        """Whether it has ended, or waits for the user. With `--merge`, done is not yet that."""
        agents = self.board.agents
        state = self.board.view(live).state
        is_open = state in (TaskState.QUEUED, TaskState.WORKING)
        if is_open and not agents.has_run:
            raise NotFound(
                f"{live.task.name} is {state}, and its team is stopped. Run 'panepal resume'."
            )
        if state is TaskState.BLOCKED or is_open or not agents.has_run:
            return not is_open
        is_at_rest = not (live.lock.locked() or self._is_due(live))
        if state is not TaskState.DONE:
            return is_at_rest
        facts = self.board.facts(live)
        agent = facts.agent
        can_read = agent and not (agent.trouble or agent.was_cut_off or facts.is_paused)
        is_busy = (facts.has_users_mail and can_read) or (agent and agent.is_working)
        is_known = not live.task.options.merge or (live.change is not None and not is_busy)
        return is_at_rest and is_known and isinstance(live.attempt.stage, model.Ready)

    async def serve(self, live: LiveTask, environ: Mapping[str, str]) -> Path:
        """Returns the file with the server's output."""
        work = self.work(live, environ)
        async with self._one_server:
            await ports.start_server(work)
        return ports.log_of_server(work)

    async def stop_serving(self, live: LiveTask) -> None:
        async with self._one_server:
            await ports.stop_server(self.work(live))

    async def forget(self, id: str, deleted: DeletedText) -> list[str]:
        """Take a deleted message's text out. Returns a sentence for each remnant."""
        return await redacting.forget(self.board, id, deleted)

    async def check(self, live: LiveTask, report: Report) -> None:
        work = self.work(live, report=report)
        has_check = bool((await self.board.settings_for(live.attempt, work.environ)).check)
        await self.command(work, lambda: events.Check(has_check))

    async def set_comment(
        self, live: LiveTask, by: str, comment: model.Comment, test: str | None
    ) -> None:
        await comments.set_comment(self.work(live), by, comment, test)

    async def send_comments(self, live: LiveTask) -> None:
        """A reviewer's findings that are being proved go first."""
        if not isinstance(live.attempt.stage, model.Proving):
            live.stop_check()
        await self.command(self.work(live), lambda: events.SendComments(_new_key()))

    async def approve(self, live: LiveTask, tree: str | None) -> None:
        """As the user. Only a plan's approval has to wait for the task to be free."""
        work = self.work(live)
        if live.task.is_planning:
            await self.command(work, lambda: events.Approve(_new_key(), work.facts))
            return
        tree = tree or (await work.look()).change.tree
        await self.advance(work, events.Approve("", work.facts, tree=tree))
        is_in_review = isinstance(live.attempt.stage, model.Reviewing | model.Disputed)
        if is_in_review and not live.lock.locked():
            await self._observe(live)

    async def submit_review(self, live: LiveTask, by: str, *, approves: bool) -> None:
        """The tests may run for longer than a harness waits for a tool, so this does not wait."""
        work = self.work(live)
        await comments.take_tests_again(work, by)
        await work.look()
        async with live.lock:
            request = machine.check_is_reviewing(live.task, by).review_request
            event: Event = events.SendComments(_new_key(), by)
            if approves:
                event = events.Approve(_new_key(), work.facts, by)
            effects = await self._store_step(live, event)
            await reviewers.post_verdict(work, by, request)
            # The stage's own work follows when the task is next observed.
            await self._carry_out(work, tuple(e for e in effects if not isinstance(e, events.Run)))
        self.board.changed()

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
        await self.board.agents.finish_turns(live.attempt.agent or "")
        work = self.work(live, environ, report)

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
            await self.command(work, event)
        for rival in self.board.rivals_of(live) if live.attempt.has_ended else ():
            await self._observe(rival)
            work.said.append(ending.fate_of_rival(rival.task))
        # Whoever has merged it may look at once for those that were waiting.
        for other in [one for one in self.board.tasks if one.task.after == live.task.id]:
            if not other.attempt.has_begun:
                await self._observe(other)
        return " ".join(work.said)

    async def discard(self, live: LiveTask, environ: Mapping[str, str]) -> str:
        """Returns how to get the work back."""
        await self.board.read_requests()
        machine.check_may_discard(live.task)
        await self.board.agents.finish_turns(live.attempt.agent or "")
        work = self.work(live, environ)
        live.stop_check()
        live.stop_job()
        await self.command(work, events.Discard)
        return " ".join([f"Discarded {live.task.id}.", *work.said])

    async def cancel(self, live: LiveTask) -> tuple[str, ...]:
        """Returns who was told."""
        await self.board.read_requests()
        work = self.work(live)
        live.stop_check()
        await self.command(work, lambda: events.Cancel(work.facts))
        return tuple(dict.fromkeys(work.told))

    async def command(self, work: Work, make_event: Callable[[], Event]) -> None:
        """The event is made once the task is free, so that its facts are current."""
        async with work.live.lock:
            await self._command(work, make_event())

    async def _command(self, work: Work, event: Event) -> None:
        effects = await self._store_step(work.live, event)
        try:
            await self.advance(work, await self._carry_out(work, effects))
        except Exception as error:
            await self.advance(work, events.Failed(_reason_of(error)))
            raise
        finally:
            self.board.changed()

    async def _store_step(self, live: LiveTask, event: Event) -> tuple[Effect, ...]:
        before = live.task
        live.task, effects = machine.step(before, event)
        try:
            await self.board.save()
        except StorageError:
            live.task = before
            raise
        return effects

    async def _observe(self, live: LiveTask, *, may_start: bool = False) -> None:
        work = self.work(live)
        async with live.lock:
            facts = replace(work.facts, is_running=True) if may_start else work.facts
            event: Event = events.Observed(facts)
            # A failure either blocks the task, or leads to one more step that may fail too.
            while True:
                try:
                    with self._holding_wakes_to_land(live):
                        await self.advance(work, event)
                    break
                except TeamStopping:
                    break  # The next host runs the stage again.
                except Exception as error:
                    if not isinstance(error, PanepalError):
                        log.exception("A step of task %s failed", live.task.id)
                    is_held = machine.why_not_landing(live.task, work.facts) is not None
                    can_fix = self.board.view(live).agent_can_fix
                    event = events.Failed(_reason_of(error), can_fix, is_held)
            if work.said:
                work.said[0] = f"{live.task.name}: {work.said[0]}"
                await self.board.activity.post_note(" ".join(work.said))
        self.board.changed()

    def _holding_wakes_to_land(self, live: LiveTask) -> AbstractContextManager[None]:
        if live.task.options.merge and isinstance(live.attempt.main_stage, model.Ready):
            return self.board.agents.holding_wakes(live.attempt.agent or "")
        return nullcontext()

    async def advance(self, work: Work, event: Event | None) -> None:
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
            has_asked = isinstance(live.attempt.stage, model.Writing | model.Reviewing)
            if has_asked and live.task != before:
                await self.board.monitor.refresh_soon()
            event = await self._carry_out(work, effects)

    async def _carry_out(self, work: Work, to_do: tuple[Effect, ...]) -> Event | None:
        """Two stages also have work that reaches beyond their own task."""
        stage = work.attempt.stage
        result = await carry_out(work, to_do)
        if result and isinstance(stage, model.Landed):
            await self._end_those_on_the_branch(work, stage.move)
        if result and isinstance(stage, model.Closing):
            self._empty_trash()
        return result

    async def _end_those_on_the_branch(self, work: Work, move: model.Move) -> None:
        """Earlier tasks on an agent's own branch have landed with this one."""
        for other in self.board.others_on_the_branch(work.live):
            if other.attempt.request in move.also_lands:
                other.stop_check()
                of_other = self.work(other, work.environ)
                async with other.lock:
                    await self.advance(of_other, events.MergedByOther(move, of_other.facts))

    def _note_settings(self, settings: Settings) -> None:
        self.board.has_own_check = bool(settings.tasks.check)
        self.board.parallel = settings.tasks.parallel

    def _is_due(self, live: LiveTask, next_up: Collection[LiveTask] | None = None) -> bool:
        """Whether observing the task now would change it, or have an effect."""
        facts = self.board.facts(live, next_up)
        return machine.step(live.task, events.Observed(facts)) != (live.task, ())

    def _due_tasks(self) -> list[LiveTask]:
        next_up = self.board.next_up()
        free = (live for live in self.board.tasks if not live.lock.locked())
        return [live for live in free if self._is_due(live, next_up)]

    def _observe_in_background(self, live: LiveTask) -> None:
        if not live.background or live.background.done():
            live.background = self.run_in_background(self._observe(live))

    def work(
        self,
        live: LiveTask,
        environ: Mapping[str, str] | None = None,
        report: Report = lambda text: None,
    ) -> Work:
        environ = {**(environ or self.board.agents.environ), **live.task.variables}
        return Work(self.board, self.watch, live, environ, report)

    def run_in_background(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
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
                except PanepalError as error:
                    log.warning("The tasks' states are behind: %s", error)
            for live in self._due_tasks():
                self._observe_in_background(live)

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


def _new_key() -> str:
    return os.urandom(8).hex()


def _reason_of(error: Exception) -> str:
    if isinstance(error, ConsentNeeded):
        return model.NEEDS_CONSENT
    if isinstance(error, Stopped):
        return "its check was stopped."
    return str(error) if isinstance(error, PanepalError) else f"panepal failed with {error!r}"
