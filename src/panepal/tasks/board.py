"""A team's tasks in a running host: what is stored of each, and what was last seen of it."""

import asyncio
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from panepal.agents.activity import ActivityLog
from panepal.agents.channel_monitor import ChannelMonitor
from panepal.agents.interface import AgentControl
from panepal.agents.record import BUDGET_REACHED, AgentsRecord
from panepal.calls.callers import PERSON
from panepal.config import Settings
from panepal.config.settings import TaskSettings
from panepal.errors import BadInput, NotFound, did_you_mean
from panepal.git.changes import Change
from panepal.git.command import Git
from panepal.ipc.address import TeamAddress
from panepal.mail.model.deleted_text import MARK
from panepal.mail.model.message import SHORT_ID
from panepal.mail.model.types import RequestState, SendOptions
from panepal.mail.operations import mailbox, task_mail
from panepal.names import HUMAN
from panepal.paths import remove_folder
from panepal.tasks import machine, model
from panepal.tasks.events import EarlierTask, Facts
from panepal.tasks.job import Job
from panepal.tasks.model import Attempt, Task
from panepal.tasks.project_check import settings_of_target
from panepal.tasks.record import TasksRecord, archive_task, load_tasks, save_tasks
from panepal.tasks.snapshots import Look, store_of
from panepal.tasks.status import Overlap, TaskState, TaskView, is_plain_answer, stage_of, state_of
from panepal.tasks.worktrees import OpenWorktree, Repository, folder_for

_MOST_ENDED_KEPT = 100
_DECISIONS: dict[type, Literal["plan", "dispute"]] = {
    model.Planned: "plan",
    model.Disputed: "dispute",
}


@dataclass(eq=False)
class LiveTask:
    task: Task
    store: Path
    """The folder for its snapshots."""
    look: Look | None = None
    overlaps: tuple[Overlap, ...] = ()
    breaks_with: tuple[str, ...] = ()
    server: asyncio.Task[int] | None = None
    """It ends with the command that `run` has started."""
    job: Job | None = None
    """The check, merge or push that is under way."""
    job_step: str | None = None
    output: str = ""
    """The end of what that step has printed so far."""
    background: asyncio.Task[None] | None = None
    """The effects that are running though nobody has asked for them."""
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Held while its effects run."""

    @property
    def attempt(self) -> Attempt:
        return self.task.attempt

    @property
    def change(self) -> Change | None:
        if isinstance(stage := self.attempt.main_stage, model.Merged | model.Discarded):
            return stage.change
        return self.look.change if self.look else None

    @property
    def behind(self) -> int:
        return self.look.history.behind if self.look and self.look.history else 0

    @property
    def is_checking(self) -> bool:
        return self.job is not None and self.attempt.stage.doing is None

    @property
    def is_serving(self) -> bool:
        """A command that succeeds at once may have left its server in the background."""
        server = self.server
        return server is not None and (not server.done() or server.result() == 0)

    @property
    def doing(self) -> str | None:
        if not self.is_checking:
            return self.attempt.stage.doing
        if isinstance(self.attempt.stage, model.Proving | model.Retesting):
            return "the tests of its findings are running"
        if isinstance(self.attempt.stage, model.AskingReviewer):
            return "its reviewer is starting"
        return "its check is running"

    def races_with(self, other: "LiveTask") -> bool:
        race = self.task.options.race
        return race is not None and other is not self and other.task.options.race == race

    def stop_check(self) -> None:
        """The user has moved on, and should neither wait for a check nor be outrun by `--merge`."""
        stage = self.attempt.stage
        if isinstance(stage, model.Merging | model.Proposing) and stage.options.is_automatic:
            self.stop_job()
        if self.is_checking and not (self.background and self.background.cancel()):
            self.stop_job()

    def stop_job(self) -> None:
        if self.job:
            self.job.stopping.set()

    def open_worktree(
        self, environ: Mapping[str, str], *, may_be_gone: bool = False
    ) -> OpenWorktree:
        worktree = machine.check_has_worktree(self.task)
        folder = Path(worktree.folder)
        if not (may_be_gone or (folder / ".git").exists()):
            raise BadInput(
                f"{folder} is gone. Run 'panepal restart {self.attempt.agent}' to bring it back."
            )
        return OpenWorktree(
            self.task.id,
            Git(folder, environ),
            worktree.branch,
            worktree.target,
            worktree.start,
            self.store,
            worktree.last_fork,
            worktree.not_its_own,
        )


class TaskBoard:
    def __init__(
        self,
        address: TeamAddress,
        team_record: AgentsRecord,
        agents: AgentControl,
        monitor: ChannelMonitor,
        activity: ActivityLog,
        consented_settings: Callable[[Mapping[str, str]], Settings],
        on_change: Callable[[], None],
    ) -> None:
        self.address = address
        self.agents = agents
        self.monitor = monitor
        self.activity = activity
        self.mail = monitor.mail
        self.consented_settings = consented_settings
        self.changed = on_change
        self.has_own_check = False
        """Whether the project's file names a check."""
        self.parallel = TaskSettings.parallel
        self.tasks: list[LiveTask] = []
        self._team_record = team_record
        self._requests: dict[str, RequestState] = {}
        self._one_save = asyncio.Lock()
        saved = load_tasks(address)
        self.lead = saved.lead
        self.chosen_check = saved.check
        self._saved_ids = {task.id for task in saved.tasks}
        for task in saved.tasks:
            self.add(task)

    @property
    def project(self) -> Path:
        return Path(self._team_record.project)

    @property
    def has_check(self) -> bool:
        return self.has_own_check or bool(self.chosen_check)

    @property
    def of_play(self) -> LiveTask | None:
        """The newest task that a play has assigned."""
        return next((live for live in reversed(self.tasks) if live.task.options.play), None)

    @property
    def play_status(self) -> str | None:
        if (live := self.of_play) is None:
            return None
        task = self.view(live)
        if task.state in (TaskState.DONE, TaskState.MERGED):
            progress = "done"
        elif task.state in (TaskState.QUEUED, TaskState.WORKING):
            progress = f"{task.stage}, waiting for {task.reviewer or task.agent}"
        else:
            progress = f"stopped, as {task.detail or f'its task was {task.state}'}"
        return f"{live.task.options.play}: {progress}"

    def repository(self, environ: Mapping[str, str] | None = None) -> Repository:
        return Repository(self.address.home, Git(self.project, environ or self.agents.environ))

    async def settings_for(self, attempt: Attempt, environ: Mapping[str, str]) -> TaskSettings:
        """The user may be on a branch whose `panepal.toml` is not the target's."""
        settings = self.consented_settings(environ).tasks
        if attempt.worktree and (target := attempt.worktree.target):
            own = await asyncio.to_thread(settings_of_target, self.repository(environ), target)
            settings = own or settings
        self.has_own_check = bool(settings.check)
        return replace(settings, check=settings.check or self.chosen_check or None)

    def add(self, task: Task) -> LiveTask:
        live = LiveTask(task, store_of(self.address.home, self.address.channel, task.id))
        self.tasks.append(live)
        return live

    def find(self, name: str) -> LiveTask:
        """By the start of its id, or by its agent."""
        name = name.strip().lower()
        if live := self.of_agent(name, or_reviewer=True):
            return live
        matches = [live for live in self.tasks if name and live.task.id.startswith(name)]
        if len(matches) == 1:
            return matches[0]
        if matches:
            ids = ", ".join(live.task.id for live in matches)
            raise NotFound(f"{name!r} matches {len(matches)} tasks: {ids}. Give more of the id.")
        known = [one for live in self.tasks for one in (live.task.id, live.attempt.agent) if one]
        hint = did_you_mean(name, known) or " See 'panepal tasks'."
        raise NotFound(f"No task has the id or the agent {name[:64]!r}.{hint}")

    def of_agent(self, name: str, *, or_reviewer: bool = False) -> LiveTask | None:
        """Its newest open task, but a task with a worktree goes before later ones in that."""

        def rank(live: LiveTask) -> tuple[bool, ...]:
            attempt = live.attempt
            has_files = attempt.kept_worktree is not None
            owns_files = has_files and attempt.owns_worktree
            return owns_files, attempt.is_open, has_files, live.task.is_assigned

        if or_reviewer and (reviewed := self.reviewed_by(name)):
            return reviewed
        own = [live for live in reversed(self.tasks) if live.attempt.agent == name]
        return max(own, key=rank, default=None)

    def reviewed_by(self, name: str) -> LiveTask | None:
        """A reviewer's name is reserved for its task."""
        reviewed = (live for live in self.tasks if name in live.task.reviewer_names)
        return next((live for live in reviewed if live.attempt.holds_names), None)

    def rivals_of(self, live: LiveTask) -> list[LiveTask]:
        return [one for one in self.tasks if one.races_with(live)] if live.task.options.race else []

    def names_in_race(self, live: LiveTask) -> list[str]:
        """Its reviewers are among them, so that they do not learn who wrote what."""
        racing = [one for one in (live, *self.rivals_of(live)) if not one.attempt.has_ended]
        names = (name for one in racing for name in (one.attempt.agent, *one.task.reviewer_names))
        return sorted(filter(None, names)) if racing[1:] else []

    async def keep_rivals_apart(self, live: LiveTask) -> None:
        if race := live.task.options.race:
            await asyncio.to_thread(task_mail.set_race, self.mail, race, self.names_in_race(live))

    def reviewers_folder(self, task: Task, name: str) -> Path:
        return folder_for(self.address.home, self.address.channel, f"{name}.{task.id}")

    def own_work_of(self, name: str | None) -> LiveTask | None:
        """That agent's own worktree."""
        unassigned = (live for live in self.tasks if not live.task.is_assigned)
        return next((live for live in unassigned if live.attempt.agent == name), None)

    def others_on_the_branch(self, live: LiveTask) -> list[LiveTask]:
        """An agent's own worktree may hold the work of several tasks."""
        branch = live.attempt.worktree.branch if live.attempt.worktree else None
        return [
            other
            for other in self.tasks
            if branch and other is not live and not other.attempt.has_ended
            if other.attempt.worktree and other.attempt.worktree.branch == branch
        ]

    async def update(self, live: LiveTask, task: Task) -> None:
        live.task = task
        await self.save()

    async def save(self) -> None:
        self.changed()
        async with self._one_save:
            for live in self._old_tasks():
                if live.task.is_assigned:
                    await asyncio.to_thread(archive_task, self.address, live.task)
                self.tasks = [other for other in self.tasks if other is not live]
            record = TasksRecord([live.task for live in self.tasks], self.lead, self.chosen_check)
            await asyncio.to_thread(save_tasks, self.address, record)
            ids = {task.id for task in record.tasks}
            for id in self._saved_ids - ids:
                store = store_of(self.address.home, self.address.channel, id)
                await asyncio.to_thread(remove_folder, store)
            self._saved_ids = ids

    def _old_tasks(self) -> list[LiveTask]:
        still_open = [live for live in self.tasks if not live.attempt.has_ended]
        awaited = {live.task.after for live in still_open}
        awaited |= {one.task.id for live in still_open for one in self.rivals_of(live)}
        ended = [
            live
            for live in self.tasks
            if not (live.attempt.is_open or live.task.id in awaited)
            if not (live.attempt.kept_worktree and live.attempt.owns_worktree)
        ]
        return ended[:-_MOST_ENDED_KEPT]

    async def read_requests(self) -> None:
        if not any(live.attempt.has_begun for live in self.tasks):
            return
        stages = [live.attempt.main_stage for live in self.tasks]
        ids = [stage.request for stage in stages if isinstance(stage, model.Writing)]
        ids += [stage.review_request for stage in stages if isinstance(stage, model.Reviewing)]
        deleted = await asyncio.to_thread(task_mail.deleted_ids, self.mail)
        found = await asyncio.to_thread(task_mail.request_states, self.mail, ids) if ids else {}
        for id in set(deleted).intersection(ids):
            found[id] = RequestState("cancelled", None, False)
        if found != self._requests:
            self._requests = found
            self.changed()
        # A task's text is its first request's, and goes with that.
        short_ids = {id[SHORT_ID] for id in deleted}
        for live in list(self.tasks):
            if live.task.id in short_ids and live.task.text not in ("", MARK):
                await self.update(live, replace(live.task, text=MARK))

    def log(self, live: LiveTask, name: str) -> None:
        self.activity.record(f"task_{name}", task=live.task.id, name=live.attempt.agent)

    async def tell(self, name: str | None, text: str, *, wake: bool = True) -> None:
        """The user is told by "Needs you" instead."""
        if name and name != HUMAN:
            options = SendOptions(to=name, force=True, wake=wake)
            await asyncio.to_thread(mailbox.send, self.mail, text, options)

    async def tell_user(self, text: str, task: Task | None = None) -> None:
        """In a task's thread, it counts as read once the user has acted on that task."""
        options = SendOptions(to=HUMAN, thread=task.id if task else None)
        await asyncio.to_thread(mailbox.send, self.mail, text, options)

    async def mark_answers_read(self, task: Task) -> None:
        unread = self.monitor.overview.for_human
        if ids := [message.id for message in unread if is_plain_answer(message, task.id)]:
            await self.monitor.run(mailbox.mark_read, PERSON, ids)

    def facts(self, live: LiveTask, next_up: Collection[LiveTask] | None = None) -> Facts:
        """A caller that goes through all tasks finds `next_up` once."""
        attempt = live.attempt
        stage = attempt.main_stage
        pause = self.monitor.overview.pause
        waiting = self.monitor.overview.to_wake.get(attempt.agent or "", ())
        has_room = True
        if isinstance(stage, model.Queued) and attempt.spec:
            has_room = live in (self.next_up() if next_up is None else next_up)
        review_request = stage.review_request if isinstance(stage, model.Reviewing) else ""
        return Facts(
            is_running=self.agents.has_run,
            has_agents=bool(self.agents.running_names),
            agent=self.agents.state(attempt.agent or ""),
            request=self._requests.get(attempt.request or ""),
            earlier=self._state_of_earlier(live.task),
            change=live.change,
            has_check=self.has_check,
            has_room=has_room,
            is_paused=pause is not None,
            has_users_mail=any(one.sender == HUMAN for one in waiting),
            is_over_budget=bool(attempt.spec and pause and pause.reason.startswith(BUDGET_REACHED)),
            rival=self._state_of_rivals(live),
            reviewer=self.agents.state(attempt.reviewer.name) if attempt.reviewer else None,
            review_request=self._requests.get(review_request),
        )

    def next_up(self) -> list[LiveTask]:
        """The queued tasks that `parallel` has room for. Only those with a new agent count."""
        own = [live for live in self.tasks if live.attempt.spec and not live.attempt.has_ended]
        queued = [live for live in own if isinstance(live.attempt.main_stage, model.Queued)]
        if not queued:
            return []
        states = (state_of(live.task, self.facts(live))[0] for live in own if live not in queued)
        working = sum(state in (TaskState.QUEUED, TaskState.WORKING) for state in states)
        due = [live for live in queued if self._state_of_earlier(live.task) == "done"]
        return due[: max(self.parallel - working, 0)]

    def _state_of_rivals(self, live: LiveTask) -> Literal["landing", "landed"] | None:
        rivals = [one.attempt for one in self.rivals_of(live)]
        if any(isinstance(one.main_stage, model.Landed | model.Merged) for one in rivals):
            return "landed"
        return "landing" if any(isinstance(one.stage, model.Merging) for one in rivals) else None

    def _state_of_earlier(self, task: Task) -> EarlierTask:
        """Waiting for one of a race's tasks is waiting for whichever wins."""
        found = task.after and next((one for one in self.tasks if one.task.id == task.after), None)
        if not found:
            return "done"
        earlier = (found, *self.rivals_of(found))
        states = {machine.as_earlier_task(one.attempt, one.change) for one in earlier}
        return "open" if "open" in states else "done" if "done" in states else "dropped"

    def views(self) -> tuple[TaskView, ...]:
        next_up = self.next_up()
        return tuple(self.view(live, next_up) for live in self.tasks)

    def view(self, live: LiveTask, next_up: Collection[LiveTask] | None = None) -> TaskView:
        task = live.task
        attempt = task.attempt
        worktree = attempt.worktree
        review = attempt.review
        look = live.look
        change = live.change
        stage = attempt.main_stage
        facts = self.facts(live, next_up)
        state, detail = state_of(task, facts)
        if live.doing:
            has_step = live.job_step and not live.is_checking
            detail = f"{live.doing}: {live.job_step}" if has_step else live.doing
        is_current = look is not None and look.change.tree == attempt.obstacles.tree
        obstacles = attempt.obstacles if is_current else model.Obstacles()
        is_finished = isinstance(attempt.stage, model.Ready) and (task.text or review.approval)
        if task.options.merge and not (attempt.pull_request or detail):
            is_finished = False
        is_unseen = change and change.files and change.tree != review.seen_tree
        is_awaited = not (
            isinstance(stage, model.Ready) or isinstance(attempt.stage, model.Blocked)
        )
        return TaskView(
            id=task.id,
            title=task.title,
            state=state,
            agent=attempt.agent,
            is_assigned=task.is_assigned,
            detail=detail,
            branch=worktree.branch if worktree else None,
            target=worktree.target if worktree else None,
            folder=worktree.folder if worktree else None,
            owns_worktree=attempt.owns_worktree,
            change=change,
            behind=live.behind,
            overlaps=live.overlaps,
            tip=look.history.tip if look and look.history else None,
            conflicts=(look.conflicts if look else ()) or obstacles.conflicts,
            held=obstacles.held,
            can_be_stopped=live.job is not None,
            output=live.output,
            commit=stage.commit if isinstance(stage, model.Merged) else None,
            check=review.check,
            approval=review.approval,
            comments=review.comments_by(HUMAN),
            seen_tree=review.seen_tree,
            seen_files=frozenset(review.seen_files),
            awaits_review=bool(is_finished and is_unseen),
            awaited_request=attempt.request if is_awaited else None,
            pull_request=attempt.pull_request,
            stage=stage_of(task),
            waits_for=_DECISIONS.get(type(attempt.stage)),
            plan=attempt.plan,
            reviewers=tuple(task.reviewer_names),
            reviewer=attempt.reviewer.name if attempt.reviewer else None,
            findings=review.findings,
            breaks_with=live.breaks_with,
            message=task.commit_message,
            is_about_to_start=bool(
                facts.is_running and state is TaskState.QUEUED and not (attempt.has_begun or detail)
            ),
            race=task.options.race,
            lands_by_itself=task.options.merge,
            turns=len(attempt.checkpoints),
            rewinds=len(attempt.rewinds),
            can_undo_drop=any(one.drop for one in attempt.rewinds),
            at_limit=machine.agent_at_limit(task, facts),
            port=attempt.port,
            past_agents=tuple(one.agent for one in task.attempts[:-1] if one.agent),
            address=f"http://localhost:{attempt.port}" if live.is_serving else None,
        )
