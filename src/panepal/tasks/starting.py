"""From an order to a task's request: who gets it, its worktree and its agent."""

import asyncio
import os
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from panepal.agent_spec import AgentSpec
from panepal.calls.callers import Caller, Role
from panepal.config import Settings
from panepal.errors import BadInput, NotAllowed, PanepalError
from panepal.git.command import Git
from panepal.mail.model.types import SendOptions, Upload
from panepal.mail.operations import task_mail
from panepal.mail.operations.local import LocalConnection
from panepal.mail.service import drafts
from panepal.mail.store import attachments
from panepal.names import ANY
from panepal.paths import write_private_file
from panepal.tasks import (
    events,
    github,
    handing_over,
    letters,
    machine,
    model,
    snapshots,
    worktrees,
)
from panepal.tasks.board import TaskBoard
from panepal.tasks.model import Attempt, Order, Task, Worktree
from panepal.tasks.ports import free_port
from panepal.tasks.work import Work
from panepal.text import counted

MOST_RIVALS = 9


async def new_task(board: TaskBoard, caller: Caller, order: Order) -> Task:
    """Refuses an order that cannot be carried out. It starts the team if that is needed."""
    agents = board.agents
    if not isinstance(board.mail, LocalConnection):
        raise BadInput("Tasks work only on the hub's own machine. Send a request instead.")
    _check_rights(board, caller, order)
    if order.id is not None and not re.fullmatch("[0-9a-f]{8}", order.id):
        raise BadInput("A task's id has eight hexadecimal digits. Leave it out to get one.")
    if any(live.task.id == order.id for live in board.tasks):
        raise BadInput(f"That task has been assigned already, as {order.id}. See 'panepal tasks'.")
    if caller.role is Role.PERSON:
        agents.environ = order.environ
    settings = board.consented_settings(agents.environ)
    order = replace(order, worktree=order.needs_worktree)
    if isinstance(order.agent, str) and ":" in order.agent:
        agent, _, own_model = order.agent.partition(":")
        order = replace(order, agent=agent, model=own_model.strip())
    if order.worktree and not order.reviewers and settings.tasks.review:
        order = replace(order, reviewers=(settings.tasks.review,))
    to = _name_of(order.agent)
    after = _earlier_task(board, order, to)
    if to == ANY and order.worktree:
        raise BadInput("A task in a worktree gets a fresh agent. Name a harness instead of 'any'.")
    if to == caller.name and not order.worktree:
        raise BadInput(f"{to!r} is your own name. Name a harness, or another agent.")
    queued = await _queued_for_worktree(board, order) if order.worktree else model.Queued()
    if order.merge and not order.reviewers:
        planned = Attempt(queued, worktree=Worktree("", target=queued.target))
        check = (await board.settings_for(planned, agents.environ)).check
        if not check or (order.check == "" and not board.has_own_check):
            raise BadInput(
                "--merge needs a check or a review. Add --review HARNESS, or add "
                'check = "…" under [tasks] in panepal.toml.'
            )
    text, issue = await _text_of(board, order)
    uploads = await asyncio.to_thread(_read_attachments, board, caller, order)
    drafts.draft(caller.name, text, SendOptions(attachments=uploads), remote=False)

    await _start_team_if_needed(board, to, settings)
    attempt = Attempt(queued, None if to == ANY else to)
    reviewers: list[AgentSpec] = []
    is_running = to in agents.running_names and not board.reviewed_by(to)
    if order.worktree or not (to == ANY or is_running):
        spec, *reviewers = await _new_agents(board, caller, order, settings)
        attempt = Attempt(queued, spec.name, spec, is_worker=caller.role is not Role.PERSON)
    elif order.model or order.args:
        raise BadInput(
            f"--model and arguments are for a new agent, and {to!r} is not one. Add --worktree, "
            "or name the agent as NAME=HARNESS."
        )
    taken = [live.attempt.port for live in board.tasks if live.attempt.is_open]
    attempt = replace(attempt, port=await asyncio.to_thread(free_port, board.address, taken))
    names = tuple(upload.name for upload in uploads)
    options = model.Options(
        order.plan, tuple(reviewers), order.merge, issue, names, order.play, order.race
    )
    task = Task(order.id or os.urandom(4).hex(), text, (attempt,), caller.name, after, options)
    for upload in uploads:
        path = _attachment_path(board, task, upload.name)
        await asyncio.to_thread(write_private_file, path, upload.content)
    return task


def _check_rights(board: TaskBoard, caller: Caller, order: Order) -> None:
    if caller.role is Role.PERSON:
        return
    if caller.name != board.lead or caller.channel != board.address.channel:
        raise NotAllowed(
            f"Only the user or the team's lead can assign tasks, and {caller.name!r} is not the "
            "lead. Send a request instead."
        )
    if order.merge:
        raise NotAllowed("Only the user can have a task merged. Leave out --merge.")
    if order.args or order.play or order.race:
        raise NotAllowed("A lead cannot give arguments, or start a play or a race. Leave that out.")


def _name_of(agent: str | AgentSpec) -> str:
    return agent.strip().removeprefix("@").lower() if isinstance(agent, str) else ""


async def _text_of(board: TaskBoard, order: Order) -> tuple[str, str | None]:
    """Also returns the address of the issue that it is from."""
    if order.issue is None:
        if not order.text.strip():
            raise BadInput("The task is empty. Add some text.")
        return order.text, None
    if order.text.strip():
        raise BadInput("--issue gives the task its text. Leave out yours, or send it afterwards.")
    issue = await asyncio.to_thread(github.read_issue, board.repository().git, order.issue)
    return f"{issue.title}\n\n{issue.body}".strip(), issue.url


def _read_attachments(board: TaskBoard, caller: Caller, order: Order) -> list[Upload]:
    attachments.check_count(len(order.attachments))
    only_in = None if caller.role is Role.PERSON else board.project
    return [attachments.upload_from(path, only_in) for path in order.attachments]


def _attachment_path(board: TaskBoard, task: Task, name: str) -> Path:
    """The file may change or go while the task is queued, so this is a copy."""
    address = board.address
    return snapshots.store_of(address.home, address.channel, task.id) / "attached" / name


def _earlier_task(board: TaskBoard, order: Order, to: str) -> str | None:
    if not order.after:
        return None
    task = board.find(order.after).task
    attempt = task.attempt
    if not task.is_assigned:
        raise BadInput(f"{order.after} has no task to wait for. See 'panepal tasks'.")
    if machine.as_earlier_task(attempt, None) == "dropped":
        raise BadInput(f"{task.name} was cancelled or discarded. Leave out --after.")
    if attempt.owns_worktree and attempt.agent == to and not (order.worktree or attempt.has_ended):
        raise BadInput(f"Merging {task.id} ends {to}. Add --worktree for a fresh agent.")
    return task.id


async def _start_team_if_needed(board: TaskBoard, to: str, settings: Settings) -> None:
    """A stopped team goes on, so that a new task replaces none of its agents."""
    agents = board.agents
    if agents.running_names:
        return
    saved = [record.name for record in agents.records]
    has_work = any(one.attempt.agent in saved and not one.attempt.has_ended for one in board.tasks)
    if saved and (to == ANY or to in saved or has_work):
        await agents.resume(agents.environ)
    elif to == ANY and not settings.agents:
        raise BadInput("No agent is running to take it. Name a harness instead of 'any'.")
    elif to == ANY or to in (spec.name for spec in settings.agents):
        await agents.start(settings.agents, agents.environ)


async def _queued_for_worktree(board: TaskBoard, order: Order) -> model.Queued:
    project = board.repository().git
    await asyncio.to_thread(worktrees.check_repository, project)
    target = order.target and order.target.removeprefix("refs/heads/")
    if target is not None:
        ref = f"refs/heads/{target}"
        if "\0" in ref or not await asyncio.to_thread(
            project.succeeds, "show-ref", "--verify", ref
        ):
            raise BadInput(
                f"--from {target}: there is no such branch here. See 'git branch', or make it "
                "with 'git branch NAME START'."
            )
    elif (target := await asyncio.to_thread(project.branch)) is None:
        raise BadInput(
            f"{project.folder} has a detached HEAD, so a task would have no branch to merge into. "
            "Switch to a branch, or add --from BRANCH."
        )
    if order.folder and Path(order.folder).is_relative_to(project.folder):
        return model.Queued(target, str(Path(order.folder).relative_to(project.folder)))
    return model.Queued(target)


async def _new_agents(
    board: TaskBoard, caller: Caller, order: Order, settings: Settings
) -> list[AgentSpec]:
    """The writer, and then its reviewers. All are checked now, however late they start."""
    writer = replace(_spec_for(board, caller, order.agent), worktree=order.worktree)
    writer = replace(writer, model=order.model or writer.model, args=order.args or writer.args)
    _check_model(order.model)
    specs = [writer, *(_reviewer_for(board, one) for one in order.reviewers)]
    for spec in specs if caller.role is not Role.PERSON else ():
        _check_may_start_worker(board, spec, settings)
    names = await board.agents.names_for(specs, board.agents.environ)
    return [replace(spec, name=name) for spec, name in zip(specs, names, strict=True)]


def _check_model(name: str | None) -> None:
    if name is not None and (not name or name.startswith("-") or not name.isprintable()):
        raise BadInput(f"{name!r:.60} is not a model's name. Correct it, or leave it out.")


def spec_from(text: str, model: str | None = None, args: tuple[str, ...] = ()) -> AgentSpec:
    """From `[NAME=]HARNESS[:MODEL]`."""
    agent, has_model, own_model = text.partition(":")
    name, has_name, harness = _name_of(agent).rpartition("=")
    model = own_model.strip() if has_model else model
    _check_model(model)
    return AgentSpec(harness, name if has_name else None, args=args, model=model)


def orders_in(order: Order) -> list[Order]:
    """One for each rival, if it names several agents."""
    if isinstance(order.agent, AgentSpec) or "," not in order.agent:
        return [order]
    agents = [agent for word in order.agent.split(",") if (agent := word.strip())]
    if not 2 <= len(agents) <= MOST_RIVALS:
        raise BadInput(f"A race needs 2 to {MOST_RIVALS} agents, as in: claude,codex")
    names = [name for agent in agents if (name := spec_from(agent).name)]
    if twice := [name for name in names if names.count(name) > 1]:
        raise BadInput(f"Two agents are named {twice[0]!r}. Give each its own name.")
    if order.args:
        raise BadInput("Arguments are for one harness, and a race has several. Leave them out.")
    race = os.urandom(4).hex()
    orders: list[Order] = []
    for number, agent in enumerate(agents, 1):
        # Each rival has reviewers of its own.
        suffix = f"-{number}=" if number > 1 else "="
        named = (
            one.replace("=", suffix, 1) if isinstance(one, str) else one for one in order.reviewers
        )
        id = None if orders else order.id
        orders.append(replace(order, agent=agent, reviewers=tuple(named), race=race, id=id))
    return orders


def _spec_for(board: TaskBoard, caller: Caller, agent: str | AgentSpec) -> AgentSpec:
    """For a running agent's name, it is another agent like that one."""
    if isinstance(agent, AgentSpec):
        return replace(agent, folder=None, worktree=False)
    word = _name_of(agent)
    name, _, harness = word.rpartition("=")
    for like in board.agents.records:
        is_of_a_task = word == like.harness and _is_started_by_a_task(board, word)
        if like.name == word and word in board.agents.running_names and not is_of_a_task:
            if caller.role is not Role.PERSON:
                return AgentSpec(like.harness)
            return AgentSpec(like.harness, None, like.role, args=tuple(like.args), model=like.model)
    return AgentSpec(harness, name if "=" in word else None)


def _reviewer_for(board: TaskBoard, agent: str | AgentSpec) -> AgentSpec:
    """A running agent lends only its harness, since its arguments may turn its prompts off."""
    if isinstance(agent, AgentSpec):
        spec = replace(agent, folder=None, worktree=False)
    else:
        spec = spec_from(agent)
        like = (one.harness for one in board.agents.records if one.name == spec.harness)
        spec = replace(spec, harness=next(like, spec.harness))
    check_takes_mail(board, spec)
    return spec


def check_takes_mail(board: TaskBoard, spec: AgentSpec) -> None:
    agents = board.agents
    if agents.harness(spec.harness, board.consented_settings(agents.environ)).for_person:
        raise BadInput(f"{spec.harness} is for you, and reads no mail. Name an agent's harness.")


def _is_started_by_a_task(board: TaskBoard, name: str) -> bool:
    """One task's --model must not reach the next, just because its agent has the harness's name."""
    live = board.of_agent(name, or_reviewer=True)
    return live is not None and live.attempt.holds_names


def _check_may_start_worker(board: TaskBoard, spec: AgentSpec, settings: Settings) -> None:
    harness = board.agents.harness(spec.harness, settings)
    skips_permissions = harness.skips_permissions((*harness.command, *harness.args))
    if not harness.wakeable or harness.for_person or skips_permissions:
        raise NotAllowed(
            f"A lead cannot start {harness.name!r}. Name a harness with permission prompts."
        )
    unfinished = 0
    for live in board.tasks:
        attempt = live.attempt
        facts = board.facts(live)
        stage = attempt.main_stage
        if isinstance(stage, model.Cancelled):
            # It counts while its worker runs, or cancelling would be a way round the limit.
            is_unfinished = facts.agent is not None and not stage.answered
        else:
            is_unfinished = not (attempt.has_ended or machine.is_answered(attempt, facts))
        if attempt.is_worker and is_unfinished:
            unfinished += 1
    if unfinished >= settings.tasks.workers:
        raise NotAllowed(
            f"Your workers have {counted(unfinished, 'unfinished task')}, which is the limit. "
            "End your turn, and assign this when one is done."
        )


async def prepare(work: Work, stage: model.Preparing) -> events.Prepared:
    board = work.board
    address = board.address
    task = work.task
    name = work.attempt.agent
    settings = board.consented_settings(work.environ).tasks
    project = work.repository.git
    # No agent's name has a dot, so this is never the folder of an agent's own worktree.
    folder = worktrees.folder_for(address.home, address.channel, f"{name}.{task.id}")
    branch = await asyncio.to_thread(
        worktrees.branch_name, project, address.channel, f"{name}-{task.id}"
    )
    start = await _merged_elsewhere(work, stage.target)
    if task.options.race:
        start = start or await asyncio.to_thread(project.commit_of, f"refs/heads/{stage.target}")
        of_rivals = (one.attempt.worktree for one in board.rivals_of(work.live))
        start = next((one.start for one in of_rivals if one and one.start), start)
    planned = Worktree(str(folder), branch, stage.target, start, ends_with_task=True)
    # It is stored first, so that one that is left half made can be discarded.
    await work.update(work.task.with_attempt(worktree=planned))
    worktree = await asyncio.to_thread(worktrees.make_worktree, project, planned, settings.copy)
    start_in = await asyncio.to_thread(worktrees.counterpart, project, folder, stage.subfolder)
    spec = replace(work.attempt.spec or AgentSpec(""), folder=str(start_in), worktree=False)
    return events.Prepared(worktree, spec, settings.setup)


async def _merged_elsewhere(work: Work, target: str | None) -> str | None:
    """The commit of the earlier task's pull request, if the user has not pulled that yet."""
    earlier = (live.attempt for live in work.board.tasks if live.task.id == work.task.after)
    attempt = next(earlier, None)
    if not (attempt and attempt.pull_request and attempt.target == target):
        return None
    stage = attempt.main_stage
    if not (isinstance(stage, model.Merged) and stage.commit):
        return None
    git = work.repository.git
    is_ahead = await asyncio.to_thread(git.is_ancestor, f"refs/heads/{target}", stage.commit)
    return stage.commit if is_ahead else None


async def launch(work: Work) -> None:
    """In the stage `Setup`, the pane runs that in the agent's place."""
    agents = work.board.agents
    attempt = work.attempt
    state = work.facts.agent
    await work.board.keep_rivals_apart(work.live)
    if state is None and attempt.spec:
        await agents.start([attempt.spec], agents.environ)
    elif state and state.setup and isinstance(attempt.stage, model.Launching):
        await agents.restart(attempt.agent or "", fresh=True)


async def send_request(work: Work, stage: model.Asking) -> events.Sent:
    """The first request has the task's id. Later ones continue its thread."""
    task = work.task
    board = work.board
    sender = stage.sender or task.owner
    text = stage.text
    uploads = []
    if stage.is_brief:
        text = await handing_over.brief(work, stage)
    elif text is None:
        sender, text = letters.first_request(task)
        paths = [_attachment_path(board, task, name) for name in task.options.attachments]
        uploads = [await asyncio.to_thread(attachments.upload_from, path, None) for path in paths]
        if not work.attempt.worktree:
            await find_worktree(work)
    to = task.attempt.agent or ANY
    request = await asyncio.to_thread(
        task_mail.send_task, board.mail, sender, to, text, task.id, stage.key, uploads
    )
    return events.Sent(request)


async def find_worktree(work: Work) -> None:
    """In an agent's own worktree the task has that branch, and elsewhere what changes from now."""
    board = work.board
    name = work.attempt.agent
    own = board.own_work_of(name)
    if own and (worktree := own.attempt.worktree) and worktree.branch:
        await work.update(work.task.with_attempt(worktree=worktree))
        return
    folders = (Path(record.folder) for record in board.agents.records if record.name == name)
    root = worktrees.repository_root(next(folders, board.project))
    known = work.attempt.worktree
    if root is None or (known and known.folder == str(root) and not known.branch):
        return
    with suppress(PanepalError):  # Without git, a task is still a request.
        git = await asyncio.to_thread(
            snapshots.with_store, Git(root, work.environ), work.live.store
        )
        start, unread = await asyncio.to_thread(snapshots.write_tree, git)
        shared = Worktree(str(root), start=start, not_its_own=snapshots.times_of(root, unread))
        await work.update(work.task.with_attempt(worktree=shared))


async def undo(work: Work) -> None:
    """Forget a task whose start has failed, and remove its worktree. Nobody has worked there."""
    work.board.tasks.remove(work.live)
    worktree = work.attempt.worktree
    with suppress(PanepalError):
        if worktree and worktree.ends_with_task:
            await asyncio.to_thread(
                worktrees.remove_worktree, work.repository.git, worktree.folder, worktree.branch
            )
    with suppress(PanepalError):
        await work.board.save()
