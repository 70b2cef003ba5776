"""Takes a task through the merge queue or to a pull request, and says how that went."""

import asyncio
import json
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass, replace

from panepal.errors import BadInput, PanepalError
from panepal.git.command import Git, Stopped
from panepal.harness import shared_services
from panepal.mail.model.types import Conflict
from panepal.names import HUMAN, PANEPAL
from panepal.paths import make_private_folder
from panepal.processes import end_processes
from panepal.tasks import checkout, committing, held_files, merge_queue, pull_requests, trash
from panepal.tasks.committing import Choices, FilesHeld, MergeConflict, TargetLost, Work, path_list
from panepal.tasks.job import Job
from panepal.tasks.merge_queue import CheckFailed, Landed, Merge
from panepal.tasks.model import MergeOptions
from panepal.tasks.project_check import usual_check
from panepal.tasks.record import Verdict
from panepal.tasks.repository import Repository
from panepal.tasks.snapshots import Look, with_store
from panepal.tasks.worktrees import Worktree
from panepal.team.tasks import ending, finishing
from panepal.team.tasks.board import TaskBoard
from panepal.team.tasks.jobs import Report, new_job, run_job
from panepal.team.tasks.task import Task
from panepal.text import one_line


@dataclass(frozen=True)
class _Landing:
    repository: Repository
    worktree: Worktree
    look: Look
    job: Job


async def merge(
    board: TaskBoard, task: Task, environ: Mapping[str, str], options: MergeOptions, report: Report
) -> str:
    """Returns what has happened, in words."""
    record = task.record
    loop = asyncio.get_running_loop()
    async with _landing(board, task, environ, "it is being merged", options, report) as landing:
        settings = await board.settings_for(record.target, environ)
        _check_no_other_task(board, task)
        work = await _commit(board, task, landing, options)
        wanted = Merge(
            landing.worktree,
            work,
            options.message or record.commit_message,
            options.squash,
            replace(settings, check=None) if options.no_check else settings,
        )

        async def store(landed: Landed) -> None:
            record.merging = landed.commit
            record.target = landed.target
            record.left_behind = list(work.left_behind)
            record.check_was_waived = options.no_check and bool(settings.check)
            await board.save()

        def before_moving(landed: Landed) -> None:
            asyncio.run_coroutine_threadsafe(store(landed), loop).result()

        def land() -> Landed:
            return merge_queue.land(landing.repository, wanted, landing.job, before_moving)

        try:
            landed = await run_job(board, task, landing.job, land)
        except PanepalError as error:
            record.merging = None
            record.check_was_waived = False
            if isinstance(error, CheckFailed):
                raise await _check_failure(board, task, landing, settings.check, error) from error
            raise
        said = [f"Merged {record.branch} into {landed.target}, at {landed.commit[:10]}."]
        if landing.job.stopping.is_set():
            said.append("It had landed before it could be stopped.")
        if record.check_was_waived:
            said.append("The check was skipped.")
        elif not settings.check:
            said += await asyncio.to_thread(_note_of_no_check, landing.repository)
        if work.must_squash and not options.squash:
            said.append("It was squashed, as its commits had a file that you excluded.")
        if record.comments:
            said.append("Its comments were never sent.")
        if landed.checked:
            output = landed.checked.outcome.output
            record.check = Verdict(landing.look.change.tree, True, settings.check or "", output)
        elif record.check_was_waived and record.check and record.check.passed:
            record.check = None
        said += await ending.finish_merge(board, task, environ)
    await _start_those_that_waited(board)
    return " ".join(said)


async def propose(
    board: TaskBoard, task: Task, environ: Mapping[str, str], options: MergeOptions, report: Report
) -> str:
    """The task stays open, so that its agent can answer the review. Returns the address."""
    record = task.record
    message = options.message or record.commit_message
    async with _landing(board, task, environ, "it is being pushed", options, report) as landing:
        project = landing.job.own(landing.repository.git)
        branch = record.branch or ""
        target = record.target or ""
        remote = await asyncio.to_thread(pull_requests.push_remote, project, branch, target)
        work = await _commit(board, task, landing, options)

        def push() -> str | None:
            landing.job.step(f"pushing to {remote.name}")
            pull_requests.push(landing.repository, landing.worktree, work, remote, message)
            return record.pull_request or pull_requests.open_pull_request(
                project, remote, branch, target, message
            )

        record.pull_request = await run_job(board, task, landing.job, push)
        await board.save()
    return record.pull_request or (
        f"Pushed {branch} to {remote.name}. That is not on GitHub, so open the pull request there."
    )


async def hand_over(
    board: TaskBoard, task: Task, environ: Mapping[str, str], options: MergeOptions, report: Report
) -> str:
    """Bring the target into the worktree, and ask the agent to mend what keeps it from landing."""
    record = task.record
    doing = "its target is being merged into it"
    async with _landing(board, task, environ, doing, options, report) as landing:
        check = record.check
        is_failing = check and not (check.passed or board.snapshot(task).is_stale(check))
        failure = check if is_failing else None
        choices = _choices(task, options)

        def bring_in_target() -> list[str]:
            landing.job.step(f"merging {record.target} into the worktree")
            return committing.bring_in_target(
                landing.repository, landing.worktree, landing.look, record.commit_message, choices
            )

        paths = await run_job(board, task, landing.job, bring_in_target)
        record.conflicts = []
        record.handed_over = list({*record.handed_over, *paths})
        look = await board.watch.look_at(task)
        if paths:
            reader = await asyncio.to_thread(with_store, landing.worktree.git, task.store)
            marked = await asyncio.to_thread(held_files.with_new_markers, reader, look.change)
            unmarked = [path for path in paths if path not in marked]
            record.needs_answer |= bool(unmarked)
            await board.send_request(task, HUMAN, _conflict_request(task, paths, unmarked))
        elif failure:
            record.failed_checks = 0
            await board.send_request(
                task,
                PANEPAL,  # What a check prints must not have the user's authority.
                f"{record.target} has now been merged into your folder. With it, the project's "
                f"check {json.dumps(failure.by)} fails. {finishing.request_to_fix(task, failure)}",
            )
        else:
            await board.save()
            return (
                f"{record.target} was merged into {record.branch} with no conflict. "
                "Merge the task again."
            )
    return f"{record.agent} has been asked to resolve it. Merge again when it is done."


async def recover(board: TaskBoard) -> None:
    """End what a killed host has left running, and finish each merge that had landed."""
    home = board.team.address.home
    repository = board.repository(board.environ)
    for task in list(board.tasks):
        record = task.record
        if mark := record.check_mark:
            left = await asyncio.to_thread(end_processes, mark, shared_services(home))
            record.check_mark = mark if left else None
        if record.merging is None and not record.is_left_on_target:
            continue
        with suppress(PanepalError):
            await asyncio.to_thread(checkout.wait_for_earlier_move, repository, lambda: False)
            span = (record.merging or "", f"refs/heads/{record.target}")
            if record.is_left_on_target:
                worktree = task.worktree(task.git(board.environ))
                await asyncio.to_thread(trash.return_to_branch, repository, worktree)
            elif await asyncio.to_thread(repository.git.is_ancestor, *span):
                await ending.finish_merge(board, task, board.environ)
                continue
        record.merging = None
        record.is_left_on_target = record.check_was_waived = False
        await board.save()


@asynccontextmanager
async def _landing(
    board: TaskBoard,
    task: Task,
    environ: Mapping[str, str],
    doing: str,
    options: MergeOptions,
    report: Report,
) -> AsyncIterator[_Landing]:
    """The agent gets no wake meanwhile, since its files are not its own for that time."""
    record = task.record
    if task.doing:
        raise Conflict(f"{task.name} is busy: {task.doing}. Try again when that has ended.")
    async with task.lock:
        name = record.agent or ""
        if (agent := board.team.agents.get(name)) and agent.delivery.has_turn_running:
            raise Conflict(
                f"{name} is still at work. Wait for it, or run 'panepal interrupt {name}'."
            )
        job = new_job(board, task, report)
        holding_wakes = agent.delivery.holding_wakes() if agent else nullcontext()
        with board.doing(task, doing, job), holding_wakes:
            try:
                git = job.own(task.git(environ))
                look = await _look_for_landing(board, task, git, options)
                yield _Landing(board.repository(environ), task.worktree(git), look, job)
            except PanepalError as error:
                refusal = _refusal(board, task, error)
                with suppress(PanepalError):
                    await board.save()
                raise refusal from error


async def _look_for_landing(board: TaskBoard, task: Task, git: Git, options: MergeOptions) -> Look:
    record = task.record
    if record.branch is None:
        raise BadInput(
            f"{task.name} has no branch: its changes are in {record.folder}. Commit them there."
        )
    if (into := options.into) is not None:
        is_branch = await asyncio.to_thread(
            git.succeeds, "show-ref", "--verify", f"refs/heads/{into}"
        )
        if into == record.branch or not is_branch:
            raise BadInput(f"--into {into}: that is no branch to merge into. See 'git branch'.")
        record.target = into
    look = await board.watch.look_at(task)
    if look.history:
        committing.tip_of(look.history)
    if options.seen_tree and options.seen_tree != look.change.tree:
        raise Conflict(f"{task.name} has changed since you looked. Look again, then merge.")
    return look


async def _commit(board: TaskBoard, task: Task, landing: _Landing, options: MergeOptions) -> Work:
    record = task.record
    if record.needs_answer and not (task.is_answered or record.ending):
        raise Conflict(f"{record.agent} has not said that the conflict is resolved. Wait for that.")
    if not landing.look.change.files:
        raise BadInput(
            f"{task.name} has no changes to merge. Discard it, or ask its agent for some."
        )
    message = options.message or record.commit_message
    choices = _choices(task, options)

    def commit() -> Work:
        landing.job.step("committing what is left")
        return committing.commit_work(
            landing.repository, landing.worktree, landing.look, message, choices
        )

    return await run_job(board, task, landing.job, commit)


def _choices(task: Task, options: MergeOptions) -> Choices:
    record = task.record
    resolved = record.handed_over if task.is_answered or record.ending else ()
    return Choices(options.include, options.exclude, record.copied, resolved)


def _refusal(board: TaskBoard, task: Task, error: PanepalError) -> PanepalError:
    """Note what has stopped the merge, and name the command that gets past it."""
    record = task.record
    command = f"panepal merge {record.id}"
    match error:
        case MergeConflict(paths=paths):
            record.conflicts = paths
            record.conflict_tree = task.change.tree if task.change else None
            board.note_event(task, "conflict")
            return Conflict(
                f"{error} Your checkout is as it was. To have {record.agent} resolve that, run "
                f"'{command} --ask-agent'."
            )
        case FilesHeld(files=files):
            record.held = files
            record.held_tree = task.change.tree if task.change else None
            ways = []
            if any(file.may_be_included for file in files):
                ways.append("--include PATH to land one")
            if any(file.may_be_excluded for file in files):
                ways.append("--exclude PATH to leave one behind")
            return BadInput(f"Nothing was merged: {error}. Add {', or '.join(ways)}.")
        case TargetLost():
            return BadInput(f"{error} Name another with '{command} --into BRANCH'.")
        case Stopped():
            return PanepalError("Stopped. Nothing was merged.")
    return error


async def _check_failure(
    board: TaskBoard, task: Task, landing: _Landing, command: str | None, failure: CheckFailed
) -> Conflict:
    record = task.record
    checked = failure.checked
    tree = (await board.watch.look_at(task)).change.tree
    output = checked.outcome.output
    record.check = Verdict(tree, False, command or "", output, checked.tip, checked.fails_on_target)
    board.note_event(task, "check_failed")
    said = [
        f"Nothing was merged, as the check fails on the result of merging into {record.target}."
    ]
    if output:
        last_line = output.rpartition("\n")[2].rstrip(".")
        said.append(f"Its output ends: {one_line(last_line, 200)}.")
    left = await asyncio.to_thread(
        trash.leftovers_of, landing.repository, task.git(board.environ), record.copied
    )
    if left.ignored:
        said.append(f"A clean checkout lacks the task's ignored files: {path_list(left.ignored)}.")
    if checked.fails_on_target:
        said.append(
            f"The check also fails on {record.target} without this task. Fix that first, or add "
            "what a clean checkout needs to 'setup' in panepal.toml, or merge with --no-check."
        )
    else:
        said.append(f"To have {record.agent} fix it, run 'panepal merge {record.id} --ask-agent'.")
    return Conflict(" ".join(said))


def _conflict_request(task: Task, paths: list[str], unmarked: list[str]) -> str:
    parts = [
        f"Your change conflicts with {task.record.target}, which has now been merged into your "
        f"folder. Resolve the conflicts in {json.dumps(paths[:50])}, keeping what both sides "
        "meant, and remove every conflict marker."
    ]
    if unmarked:
        parts.append(
            "These have no markers, as they are binary or one side has deleted them, so decide "
            f"what each is to hold: {json.dumps(unmarked[:50])}."
        )
    return " ".join([*parts, "You need not commit. Then answer this request."])


def _note_of_no_check(repository: Repository) -> list[str]:
    """It is said once for each repository."""
    told = repository.folder / "told-of-no-check"
    if told.exists():
        return []
    with suppress(OSError, PanepalError):
        (make_private_folder(told.parent) / told.name).touch()
    command = json.dumps(usual_check(repository.git.folder) or "…", ensure_ascii=False)
    return [
        f"Nothing was checked. To check every merge, add check = {command} under [tasks] in "
        "panepal.toml."
    ]


def _check_no_other_task(board: TaskBoard, task: Task) -> None:
    for other in board.tasks if task.record.owns_worktree else ():
        record = other.record
        is_open = record.text and not (record.ending or other.is_answered)
        if other is not task and is_open and record.agent == task.record.agent:
            raise Conflict(
                f"Merging ends {record.agent}, which still has {record.id}. Finish or cancel that."
            )


async def _start_those_that_waited(board: TaskBoard) -> None:
    """The team may have lost its last agent, and its host would then end before it got to them."""
    if board.team.has_run and not board.team.stopping.is_set():
        for task in [task for task in board.tasks if task.record.after and not task.record.request]:
            await board.take_step(task)
