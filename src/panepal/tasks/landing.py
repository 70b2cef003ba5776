"""Takes a task through the merge queue or to a pull request, and says how that went."""

import asyncio
import json
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace

from panepal.errors import BadInput, PanepalError
from panepal.git.command import Git, Stopped
from panepal.mail.model.types import Conflict
from panepal.names import HUMAN, PANEPAL
from panepal.paths import make_private_folder
from panepal.tasks import (
    checkout,
    committing,
    events,
    held_files,
    letters,
    machine,
    merge_queue,
    model,
    pull_requests,
    trash,
)
from panepal.tasks.committing import Choices, FilesHeld, MergeConflict, TargetLost
from panepal.tasks.job import Job
from panepal.tasks.merge_queue import CheckFailed, Landed, Merge
from panepal.tasks.model import MergeOptions, Move, Obstacles, Verdict
from panepal.tasks.project_check import usual_check
from panepal.tasks.snapshots import Look, with_store
from panepal.tasks.work import Work
from panepal.tasks.worktrees import OpenWorktree, Repository
from panepal.text import one_line, path_list


@dataclass(frozen=True)
class _Landing:
    repository: Repository
    worktree: OpenWorktree
    look: Look
    job: Job
    message: str


async def merge(work: Work, options: MergeOptions) -> None:
    loop = asyncio.get_running_loop()
    also_lands = tuple(
        other.attempt.request
        for other in work.board.others_on_the_branch(work.live)
        if other.task.is_assigned and other.attempt.request
        if machine.is_answered(other.attempt, work.board.facts(other))
    )
    async with _landing(work, options) as landing:
        settings = await work.board.settings_for(work.attempt, work.environ)
        is_waived = options.no_check and bool(settings.check)
        _check_no_other_task(work)
        committed = await _commit(work, landing, options)
        wanted = Merge(
            landing.worktree,
            committed,
            landing.message,
            options.squash,
            replace(settings, check=None) if is_waived else settings,
        )

        async def store(landed: Landed) -> None:
            check = None
            if landed.checked:
                passed, output = landed.checked.outcome
                check = Verdict(landing.look.change.tree, passed, settings.check or "", output)
            move = Move(
                landed.target, landed.commit, check, is_waived, committed.left_behind, also_lands
            )
            task, _ = machine.step(work.task, events.AboutToMove(move, bool(settings.check)))
            await work.update(task)

        def before_moving(landed: Landed) -> None:
            asyncio.run_coroutine_threadsafe(store(landed), loop).result()

        def land() -> Landed:
            return merge_queue.land(landing.repository, wanted, landing.job, before_moving)

        try:
            landed = await work.run(landing.job, land)
        except CheckFailed as error:
            raise await _check_failure(work, landing, settings.check or "", error) from error
    said = work.said
    said.append(f"Merged {landing.worktree.branch} into {landed.target}, at {landed.commit[:10]}.")
    if landing.job.stopping.is_set():
        said.append("It had landed before it could be stopped.")
    if is_waived:
        said.append("The check was skipped.")
    elif not settings.check:
        said += await asyncio.to_thread(_note_of_no_check, landing.repository)
    if committed.must_squash and not options.squash:
        said.append("It was squashed, as its commits had a file that you excluded.")
    if work.attempt.review.comments:
        said.append("Its comments were never sent.")


async def recover(work: Work, stage: model.Merging) -> events.Event:
    repository = work.repository
    await asyncio.to_thread(checkout.wait_for_earlier_move, repository, lambda: False)
    if stage.move is None:
        worktree = work.live.open_worktree(work.environ)
        await asyncio.to_thread(trash.return_to_branch, repository, worktree)
    elif await asyncio.to_thread(
        repository.git.is_ancestor, stage.move.commit, f"refs/heads/{stage.move.target}"
    ):
        return events.Done(work.facts)
    return events.Failed("The merge was cut short.")


async def propose(work: Work, options: MergeOptions) -> None:
    """The task stays open, so that its agent can answer the review."""
    async with _landing(work, options) as landing:
        project = landing.job.own(landing.repository.git)
        branch = landing.worktree.branch or ""
        target = landing.worktree.target or ""
        known = work.attempt.pull_request
        remote = await asyncio.to_thread(pull_requests.push_remote, project, branch, target)
        committed = await _commit(work, landing, options)

        def push() -> str | None:
            message = landing.message
            landing.job.step(f"pushing to {remote.name}")
            pull_requests.push(landing.repository, landing.worktree, committed, remote, message)
            return known or pull_requests.open_pull_request(
                project, remote, branch, target, message
            )

        address = await work.run(landing.job, push)
    work.live.task = work.task.with_attempt(pull_request=address)
    fix = "That is not on GitHub, so open the pull request there."
    work.said.append(address or f"Pushed {branch} to {remote.name}. {fix}")


async def update(work: Work, options: MergeOptions) -> events.Updated:
    """Bring the target into the worktree, and ask the agent to fix what keeps it from landing."""
    async with _landing(work, options) as landing:
        worktree = landing.worktree
        check = work.attempt.review.check
        is_failing = check and not (check.passed or work.board.view(work.live).is_stale(check))
        choices = _choices(work, options)

        def bring_in_target() -> list[str]:
            landing.job.step(f"merging {worktree.target} into the worktree")
            return committing.bring_in_target(
                landing.repository, worktree, landing.look, landing.message, choices
            )

        paths = await work.run(landing.job, bring_in_target)
        change = (await work.look()).change
        reader = await asyncio.to_thread(with_store, worktree.git, worktree.store)
        marked = await asyncio.to_thread(held_files.with_new_markers, reader, change)
    unmarked = [path for path in paths if path not in marked]
    before = work.attempt.handed_conflicts
    conflicts = model.HandedConflicts(
        tuple(sorted({*before.paths, *paths})), before.needs_answer or bool(unmarked)
    )
    if paths:
        follow_up = HUMAN, _conflict_request(worktree, paths, unmarked)
    elif check and is_failing:
        # What a check prints must not have the user's authority.
        text = (
            f"{worktree.target} has now been merged into your folder. With it, the project's check "
            f"{json.dumps(check.by)} fails. {letters.request_to_fix(work.attempt, check)}"
        )
        follow_up = PANEPAL, text
    else:
        work.said.append(
            f"{worktree.target} was merged into {worktree.branch} with no conflict. "
            "Merge the task again."
        )
        return events.Updated(conflicts, None, "")
    work.said.append(f"Asked {work.attempt.agent} to resolve it. Merge again when it is done.")
    return events.Updated(conflicts, follow_up, os.urandom(8).hex())


@asynccontextmanager
async def _landing(work: Work, options: MergeOptions) -> AsyncIterator[_Landing]:
    with work.job() as job:
        try:
            git = job.own(work.live.open_worktree(work.environ).git)
            look = await _look_for_landing(work, git, options)
            worktree = replace(work.live.open_worktree(work.environ), git=git)
            message = options.message or work.task.commit_message
            yield _Landing(work.repository, worktree, look, job, message)
        except PanepalError as error:
            raise _refusal(work, error) from error


async def _look_for_landing(work: Work, git: Git, options: MergeOptions) -> Look:
    if (into := options.into) is not None:
        ref = f"refs/heads/{into}"
        is_branch = await asyncio.to_thread(git.succeeds, "show-ref", "--verify", ref)
        if not is_branch or into == machine.check_has_worktree(work.task).branch:
            raise BadInput(f"--into {into}: there is no branch to merge into. See 'git branch'.")
        work.live.task = work.task.with_worktree(target=into)
    look = await work.look()
    if look.history:
        committing.tip_of(look.history)
    if options.seen_tree and options.seen_tree != look.change.tree:
        raise Conflict(f"{work.task.name} has changed since you looked. Look again, then merge.")
    return look


async def _commit(work: Work, landing: _Landing, options: MergeOptions) -> committing.Committed:
    if not landing.look.change.files:
        raise BadInput(
            f"{work.task.name} has no changes to merge. Discard it, or ask its agent for some."
        )
    choices = _choices(work, options)

    def commit() -> committing.Committed:
        landing.job.step("committing what is left")
        return committing.commit_work(
            landing.repository, landing.worktree, landing.look, landing.message, choices
        )

    return await work.run(landing.job, commit)


def _choices(work: Work, options: MergeOptions) -> Choices:
    attempt = work.attempt
    has_replied = attempt.has_ended or machine.is_answered(attempt, work.facts)
    resolved = attempt.handed_conflicts.paths if has_replied else ()
    copied = machine.check_has_worktree(work.task).copied
    return Choices(options.include, options.exclude, copied, resolved)


def _refusal(work: Work, error: PanepalError) -> PanepalError:
    """Note what has stopped the merge, and name the command that gets past it."""
    live = work.live
    command = f"panepal merge {work.task.id}"
    tree = live.change.tree if live.change else None
    match error:
        case MergeConflict(paths=paths):
            live.task = live.task.with_attempt(obstacles=Obstacles(tree, conflicts=tuple(paths)))
            work.log("conflict")
            return Conflict(
                f"{error} Your checkout is unchanged. To have {work.attempt.agent} resolve that, "
                f"run '{command} --ask-agent'."
            )
        case FilesHeld(files=files):
            live.task = live.task.with_attempt(obstacles=Obstacles(tree, held=tuple(files)))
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
    work: Work, landing: _Landing, command: str, failure: CheckFailed
) -> Conflict:
    checked = failure.checked
    output = checked.outcome.output
    tree = (await work.look()).change.tree
    verdict = Verdict(tree, False, command, output, checked.tip, checked.fails_on_target)
    work.live.task = work.task.with_review(check=verdict)
    work.log("check_failed")
    worktree = machine.check_has_worktree(work.task)
    target = worktree.target
    said = [f"Nothing was merged, as the check fails on the result of merging into {target}."]
    if output:
        last_line = output.rpartition("\n")[2].rstrip(".")
        said.append(f"Its output ends: {one_line(last_line, 200)}.")
    git = work.live.open_worktree(work.environ).git
    left = await asyncio.to_thread(trash.leftovers_of, landing.repository, git, worktree.copied)
    if left.ignored:
        said.append(f"A clean checkout lacks the task's ignored files: {path_list(left.ignored)}.")
    if checked.fails_on_target:
        said.append(
            f"The check also fails on {target} without this task. Fix that first, or add "
            "what a clean checkout needs to 'setup' in panepal.toml, or merge with --no-check."
        )
    else:
        fix = f"panepal merge {work.task.id} --ask-agent"
        said.append(f"To have {work.attempt.agent} fix it, run '{fix}'.")
    return Conflict(" ".join(said))


def _conflict_request(worktree: OpenWorktree, paths: list[str], unmarked: list[str]) -> str:
    parts = [
        f"Your change conflicts with {worktree.target}, which has now been merged into your "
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


def _check_no_other_task(work: Work) -> None:
    name = work.attempt.agent
    for other in work.board.tasks if work.attempt.owns_worktree else ():
        attempt = other.attempt
        is_settled = attempt.has_ended or machine.is_answered(attempt, work.board.facts(other))
        if other is not work.live and attempt.agent == name and other.task.text and not is_settled:
            raise Conflict(
                f"Merging ends {name}, which still has task {other.task.id}. Finish or cancel that."
            )
