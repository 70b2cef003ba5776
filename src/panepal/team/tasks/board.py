"""Keeps a team's tasks, and takes each step when it is due."""

import asyncio
import logging
import os
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from panepal.agent_spec import AgentSpec
from panepal.config import Settings
from panepal.config.consent import ConsentNeeded
from panepal.config.settings import TaskSettings
from panepal.errors import NotFound, PanepalError, did_you_mean
from panepal.folders import remove_folder
from panepal.git.command import Git, Stopped
from panepal.mail.model.deleted_text import MARK
from panepal.mail.model.message import SHORT_ID
from panepal.mail.model.types import RequestState, SendOptions
from panepal.mail.operations import mailbox, task_mail
from panepal.names import ANY, HUMAN
from panepal.paths import write_private_file
from panepal.tasks import scratch, trash
from panepal.tasks.job import Job
from panepal.tasks.project_check import settings_of_target
from panepal.tasks.record import TaskRecord, board_path, load_board
from panepal.tasks.repository import Repository
from panepal.tasks.snapshot import TaskSnapshot
from panepal.tasks.snapshots import store_of
from panepal.team.tasks import finishing, lead, old_mail, own_work, starting, states
from panepal.team.tasks.change_watch import ChangeWatch
from panepal.team.tasks.task import Task

if TYPE_CHECKING:
    from panepal.team.record import AgentRecord
    from panepal.team.team import Team

Step = Callable[["TaskBoard", Task], Awaitable[None]]
_MOST_ENDED_KEPT = 100
_EMPTY_TRASH_EVERY = 3600
_NEEDS_CONSENT = "the project's commands have changed; run its check to see them and agree"

log = logging.getLogger(__name__)


class TaskBoard:
    def __init__(self, team: "Team") -> None:
        self.team = team
        self.record = load_board(team.address)
        self.tasks: list[Task] = []
        for record in self.record.tasks:
            self.add(record)
        self.has_check = bool(team.settings.tasks.check)
        self.environ: Mapping[str, str] = os.environ
        """That of the person's last command, for the steps that nobody asks for."""
        self.watch = ChangeWatch(self)
        self._due = asyncio.Event()
        self._jobs: set[asyncio.Task[None]] = set()
        self._one_save = asyncio.Lock()

    def open(self) -> None:
        self.run_in_background(self._take_steps())
        self.run_in_background(self.watch.run())
        self.run_in_background(self.watch.follow_targets())
        self.run_in_background(self._empty_trash_regularly())

    async def close(self) -> None:
        for job in self._jobs:
            job.cancel()
        stopped = [task for task in self.tasks if task.job]
        for task in stopped:
            self.stop_job(task)
        await asyncio.gather(*self._jobs, return_exceptions=True)
        # A merge that a command has asked for is no job of ours, and ends when it frees the lock.
        for task in stopped:
            async with task.lock:
                pass

    def repository(self, environ: Mapping[str, str]) -> Repository:
        return Repository(self.team.address.home, Git(Path(self.team.record.project), environ))

    async def settings_for(self, target: str | None, environ: Mapping[str, str]) -> TaskSettings:
        """The user may be on a branch whose `panepal.toml` is not the target's."""
        settings = self.team.consented_settings(environ).tasks
        if target:
            own = await asyncio.to_thread(settings_of_target, self.repository(environ), target)
            settings = own or settings
        self.has_check = bool(settings.check)
        return settings

    def empty_trash(self) -> None:
        """It goes on in a thread, which the host waits for before it exits."""
        home = self.team.address.home
        loop = asyncio.get_running_loop()
        loop.run_in_executor(None, trash.empty_old, home, self.team.settings.trash_gb * 10**9)
        loop.run_in_executor(None, scratch.remove_unused, home)

    @contextmanager
    def doing(self, task: Task, words: str, job: Job | None = None) -> Iterator[None]:
        task.doing = words
        task.job = job
        self.team.changed()
        try:
            yield
        finally:
            task.doing = task.job = task.job_step = None
            task.output = ""
            self.team.changed()

    def stop_job(self, task: Task) -> None:
        if task.job:
            task.job.stopping.set()

    def team_changed(self) -> None:
        if self.tasks:
            self._due.set()
            self.watch.team_changed()

    def note_consented(self, settings: Settings) -> None:
        self.has_check = bool(settings.tasks.check)
        for task in [task for task in self.tasks if task.record.trouble == _NEEDS_CONSENT]:
            task.record.trouble = None
            self.team.changed()

    def find(self, name: str) -> Task:
        """By the start of its id, or by its agent."""
        name = name.strip().lower()
        if task := self.of_agent(name):
            return task
        by_id = [task for task in self.tasks if name and task.record.id.startswith(name)]
        if len(by_id) == 1:
            return by_id[0]
        known = [one for task in self.tasks for one in (task.record.id, task.record.agent) if one]
        hint = did_you_mean(name, known) or " See 'panepal tasks'."
        raise NotFound(f"There is no one task {name[:64]!r}, by its id or its agent.{hint}")

    def of_agent(self, name: str) -> Task | None:
        """Its newest open task, but a task with a worktree goes before later ones in that."""

        def rank(task: Task) -> tuple[bool, ...]:
            record = task.record
            is_live = task.has_folder and record.owns_worktree
            is_over = bool(record.ending or record.final_tree)
            return is_live, not is_over, task.has_folder, bool(record.text)

        own = [task for task in reversed(self.tasks) if task.record.agent == name]
        return max(own, key=rank, default=None)

    async def names_to_avoid(self, starting: Sequence[AgentSpec]) -> list[str]:
        """Those of other tasks' agents. A name that only has old mail may still be asked for."""
        with_mail = await old_mail.names_with_mail(self)
        resumed = [self.in_worktree(Path(spec.folder)) for spec in starting if spec.folder]
        promised = [
            task.record.agent
            for task in self.tasks
            if task.record.agent and (task.record.to_start or task.record.owns_worktree)
            if task.has_folder or not task.record.ending
            if task not in resumed and not any(task.record.to_start is spec for spec in starting)
        ]
        asked_for = {spec.name.lower() for spec in starting if spec.name}
        return promised + [name for name in with_mail if name not in asked_for]

    def setup_for(self, agent: "AgentRecord") -> str | None:
        task = self.in_worktree(Path(agent.folder))
        return task.record.setup if task and task.record.agent == agent.name else None

    def worktree_of(self, agent: "AgentRecord") -> Path | None:
        """The root of the task's worktree, or the agent's own, that it works in."""
        all_worktrees = self.team.address.home / "worktrees" / self.team.address.channel
        folder = Path(agent.folder)
        return next((one for one in (folder, *folder.parents) if one.parent == all_worktrees), None)

    def in_worktree(self, folder: Path) -> Task | None:
        """The task whose own worktree holds that folder."""
        owners = (task for task in self.tasks if task.has_folder and task.record.owns_worktree)
        return next((one for one in owners if folder.is_relative_to(one.record.folder or "")), None)

    def add(self, record: TaskRecord) -> Task:
        address = self.team.address
        self.tasks.append(Task(record, store_of(address.home, address.channel, record.id)))
        return self.tasks[-1]

    async def save(self) -> None:
        awaited = {task.record.after for task in self.tasks if not task.record.ending}
        ended = [
            task
            for task in self.tasks
            if (task.record.ending or task.record.final_tree)
            and not (task.has_folder and task.record.owns_worktree)
            and task.record.id not in awaited
        ]
        self.tasks = [task for task in self.tasks if task not in ended[:-_MOST_ENDED_KEPT]]
        kept = {task.record.id for task in self.tasks}
        dropped = [record.id for record in self.record.tasks if record.id not in kept]
        self.record.tasks = [task.record for task in self.tasks]
        self.team.changed()
        async with self._one_save:
            address = self.team.address
            await asyncio.to_thread(write_private_file, board_path(address), self.record.encode())
            for id in dropped:
                await asyncio.to_thread(remove_folder, store_of(address.home, address.channel, id))

    def note_event(self, task: Task, what: str) -> None:
        self.team.activity.record(f"task_{what}", task=task.record.id, name=task.record.agent)

    async def send_request(self, task: Task, sender: str, text: str) -> None:
        """The first request has the task's id. Later ones continue its thread."""
        record = task.record
        is_first = bool(record.text) and record.request is None
        record.request = await asyncio.to_thread(
            task_mail.send_task,
            self.team.mail,
            sender,
            record.agent or ANY,
            text,
            record.id,
            is_first,
        )
        task.request = record.trouble = record.final_tree = None
        await self.save()
        await self.team.monitor.refresh_soon()

    async def tell(self, name: str | None, text: str, *, wake: bool = True) -> None:
        """The person is told by "Needs you" instead."""
        if name and name != HUMAN:
            options = SendOptions(to=name, force=True, wake=wake)
            await asyncio.to_thread(mailbox.send, self.team.mail, text, options)

    async def block(self, task: Task, why: str) -> None:
        task.record.trouble = why
        await self.save()
        self.note_event(task, "blocked")
        await self.tell(task.record.owner, f"Task {task.record.id} is blocked. See list_tasks.")

    async def read_requests(self) -> None:
        asked = {task: task.record.request for task in self.tasks if not task.record.ending}
        deleted = await self._forget_deleted_texts()
        if ids := [id for id in asked.values() if id]:
            found = await asyncio.to_thread(task_mail.request_states, self.team.mail, ids)
            answered = {task.record.answered for task in asked}
            found |= dict.fromkeys(deleted - answered, RequestState("cancelled", None, False))
            before = [task.request for task in asked]
            for task, id in asked.items():
                task.request = found.get(id) if id and id == task.record.request else task.request
            if before != [task.request for task in asked]:
                self.team.changed()

    async def _forget_deleted_texts(self) -> set[str]:
        """A task's text is its first request's, and goes with that. Returns all deleted ids."""
        if not any(task.record.request for task in self.tasks):
            return set()
        deleted = set(await asyncio.to_thread(task_mail.deleted_ids, self.team.mail))
        short_ids = {id[SHORT_ID] for id in deleted}
        for record in [task.record for task in self.tasks if task.record.id in short_ids]:
            if record.text not in ("", MARK):
                record.text = MARK
                await self.save()
        return deleted

    def snapshots(self) -> tuple[TaskSnapshot, ...]:
        return tuple(map(self.snapshot, self.tasks))

    def snapshot(self, task: Task) -> TaskSnapshot:
        return states.snapshot_of(self.team, task)

    def run_in_background(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        job = asyncio.create_task(work)
        self._jobs.add(job)
        job.add_done_callback(self._jobs.discard)
        return job

    async def stop_check(self, task: Task) -> None:
        """The person has moved on, and should not wait for a check that began by itself."""
        if task.is_checking and task.step and task.step.cancel():
            task.record.answered = task.record.request  # Or the check would begin again.
            await asyncio.wait([task.step])
        elif task.is_checking:
            self.stop_job(task)

    async def take_step(self, task: Task) -> None:
        async with task.lock:
            if step := self._next_step(task):
                try:
                    await step(self, task)
                except ConsentNeeded:
                    await self._block_or_log(task, _NEEDS_CONSENT)
                except Stopped:
                    await self._block_or_log(task, "its check was stopped; run 'panepal check'")
                except PanepalError as error:
                    await self._block_or_log(task, str(error))
                except Exception as error:  # The step would otherwise be tried without end.
                    log.exception("A step of task %s failed", task.record.id)
                    await self._block_or_log(task, f"panepal failed with {error!r}")
        self.team.changed()

    async def _block_or_log(self, task: Task, why: str) -> None:
        try:
            await self.block(task, why)
        except PanepalError as error:
            log.warning("Task %s is blocked: %s %s", task.record.id, why, error)

    def _next_step(self, task: Task) -> Step | None:
        if task.record.ending or task.record.trouble == _NEEDS_CONSENT:
            return None
        steps = (part.due_step(self, task) for part in (lead, starting, finishing, own_work))
        return next(filter(None, steps), None)

    async def _empty_trash_regularly(self) -> None:
        while True:
            self.empty_trash()
            await asyncio.sleep(_EMPTY_TRASH_EVERY)

    async def _take_steps(self) -> None:
        """A host that only serves a command, for a team that is stopped, starts nothing."""
        read_at = -1
        while await self._due.wait():
            self._due.clear()
            if read_at != self.team.monitor.revision:
                read_at = self.team.monitor.revision
                try:
                    await self.read_requests()
                except PanepalError as error:
                    log.warning("The tasks' states are behind: %s", error)
            for task in self.tasks if self.team.has_run else ():
                is_free = not task.lock.locked() and (task.step is None or task.step.done())
                if is_free and self._next_step(task):
                    task.step = self.run_in_background(self.take_step(task))
