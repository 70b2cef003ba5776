"""Takes a task through the merge queue or to a pull request, and says how that went."""

import asyncio
import json
import os
from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from panepal.config.settings import TaskSettings
from panepal.errors import BadInput, PanepalError
from panepal.git.command import Git, Stopped
from panepal.mail.model.types import Conflict
from panepal.names import PANEPAL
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
from panepal.tasks.board import LiveTask
from panepal.tasks.committing import Choices, FilesHeld, MergeConflict, TargetLost
from panepal.tasks.job import Job
from panepal.tasks.merge_queue import Checked, CheckFailed, Landed, Merge
from panepal.tasks.model import MergeOptions, Move, Obstacles, Verdict
from panepal.tasks.project_check import usual_check
from panepal.tasks.snapshots import Look, with_store
from panepal.tasks.work import Work
from panepal.tasks.worktrees import OpenWorktree, Repository
from panepal.text import one_line, path_list

_LOOKS_AT_ONCE = 3


class AgentCanFix(Conflict):
    """A conflict, or a check that fails only with the task."""

    def __init__(self, cause: str, fix: str) -> None:
        super().__init__(f"{cause} {fix}")
        self.cause = cause


class MergeStopped(PanepalError):
    pass


@dataclass(frozen=True)
class _Landing:
    repository: Repository
    worktree: OpenWorktree
    look: Look
    job: Job
    message: str


@dataclass(frozen=True)
class _Entry:
    """A task whose work is committed, and which waits for the merge queue."""

    work: Work
    landing: _Landing
    merge: Merge
    settings: TaskSettings
    also_lands: tuple[str, ...]


async def merge(work: Work, options: MergeOptions) -> None:
    for error in (await merge_batch([work], options)).values():
        raise error


async def merge_batch(works: Sequence[Work], options: MergeOptions) -> dict[LiveTask, PanepalError]:
    """Each task is in the stage `Merging`. Returns why each that has not landed was refused."""
    refusals = {}
    by_target = defaultdict(list)
    with ExitStack() as stack:
        jobs = [stack.enter_context(work.job()) for work in works]
        for job in jobs:
            job.stopping = jobs[0].stopping  # Stopping one task's merge stops the batch.
        few = asyncio.Semaphore(_LOOKS_AT_ONCE)

        async def begin(work: Work, job: Job) -> _Landing:
            async with few:
                stage = work.attempt.stage
                own = stage.options if isinstance(stage, model.Merging) else options
                return await _begin(work, job, replace(options, seen_tree=own.seen_tree))

        also_land = list(map(_answered_on_the_branch, works))
        landings = list(map(asyncio.ensure_future, map(begin, works, jobs)))
        await asyncio.gather(*landings, return_exceptions=True)
        # The commits are made in turn, since the user's hooks may share the stash.
        for work, landing, also_lands in zip(works, landings, also_land, strict=True):
            try:
                entry = await _enter_queue(
                    work, landing.result(), also_lands, options, is_alone=len(works) == 1
                )
                by_target[entry.merge.worktree.target].append(entry)
            except PanepalError as error:
                refusals[work.live] = _refusal(work, error)
        for entries in by_target.values():
            results = await _land(entries, options)
            for entry in entries:
                work = entry.work
                match results[entry.merge]:
                    case Landed() as landed:
                        await _say_landed(entry, landed, options)
                    case CheckFailed(checked=checked):
                        refusals[work.live] = await _check_failure(entry, checked)
                    case PanepalError() as failure:
                        refusals[work.live] = _refusal(work, failure)
    return refusals


async def _enter_queue(
    work: Work,
    landing: _Landing,
    also_lands: tuple[str, ...],
    options: MergeOptions,
    *,
    is_alone: bool,
) -> _Entry:
    landing.job.raise_if_stopped()
    settings = await work.board.settings_for(work.attempt, work.environ)
    check_no_other_task(work)
    _check_no_editor(work)
    step = "committing what is left" if is_alone else f"committing what is left of {work.task.id}"
    committed = await _commit(work, landing, options, step)
    needs_message = await _is_message_unused(landing, committed, options)
    wanted = Merge(landing.worktree, committed, landing.message, options.squash, needs_message)
    return _Entry(work, landing, wanted, settings, also_lands)


async def _land(
    entries: Sequence[_Entry], options: MergeOptions
) -> Mapping[Merge, Landed | PanepalError]:
    """They have the same target, and so the same settings."""
    loop = asyncio.get_running_loop()
    first = entries[0]
    command = first.settings.check
    is_waived = options.no_check and bool(command)
    settings = replace(first.settings, check=None) if is_waived else first.settings

    async def store(moving: Collection[Merge], landed: Landed) -> None:
        for entry in (one for one in entries if one.merge in moving):
            check = None
            if landed.checked:
                passed, output = landed.checked.outcome
                check = Verdict(entry.landing.look.change.tree, passed, command or "", output)
            left_behind = entry.merge.work.left_behind
            move = Move(
                landed.target, landed.commit, check, is_waived, left_behind, entry.also_lands
            )
            live = entry.work.live
            live.task, _ = machine.step(
                live.task, events.AboutToMove(move, bool(command), entry.work.facts)
            )
        await first.work.board.save()

    def before_moving(moving: Collection[Merge], landed: Landed) -> None:
        asyncio.run_coroutine_threadsafe(store(moving, landed), loop).result()

    def land() -> Mapping[Merge, Landed | PanepalError]:
        return merge_queue.land(first.landing.repository, merges, settings, job, before_moving)

    merges = [entry.merge for entry in entries]
    job = first.landing.job
    return await first.work.run(job, land)


async def _say_landed(entry: _Entry, landed: Landed, options: MergeOptions) -> None:
    landing = entry.landing
    said = entry.work.said
    said.append(f"Merged {landing.worktree.branch} into {landed.target}, at {landed.commit[:10]}.")
    if landing.job.stopping.is_set():
        said.append("It had landed before it could be stopped.")
    if not entry.settings.check:
        said += await asyncio.to_thread(_note_of_no_check, landing.repository)
    elif options.no_check:
        said.append("The check was skipped.")
    if entry.merge.work.must_squash and not options.squash:
        said.append("It was squashed, as its commits had a file that you excluded.")
    if entry.work.attempt.review.comments:
        said.append("Its comments were never sent.")


def _answered_on_the_branch(work: Work) -> tuple[str, ...]:
    """The requests of the other tasks whose work is on the same branch, and so lands too."""
    return tuple(
        other.attempt.request
        for other in work.board.others_on_the_branch(work.live)
        if other.task.is_assigned and other.attempt.request
        if machine.is_answered(other.attempt, work.board.facts(other))
    )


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
        before = work.attempt.pushed
        is_closed = before is not None and before.note == pull_requests.CLOSED
        known = None if is_closed else work.attempt.pull_request
        remote = await asyncio.to_thread(pull_requests.push_remote, project, branch, target)
        committed = await _commit(work, landing, options)
        if known and await _is_message_unused(landing, committed, options):
            raise BadInput(
                "Nothing was pushed, as all of it is committed, so no commit can take your "
                "message. Leave it out, and change the pull request with 'gh pr edit'."
            )

        def push() -> tuple[str, str, str | None]:
            message = landing.message
            landing.job.step(f"pushing to {remote.name}")
            head = pull_requests.push(
                landing.repository, landing.worktree, committed, remote, message
            )
            # A hook may have reformatted the files. One that was left behind is in no commit.
            tree = project.run("rev-parse", f"{head}^{{tree}}")
            return (
                landing.look.change.tree if committed.left_behind else tree,
                head,
                known or pull_requests.open_pull_request(project, remote, branch, target, message),
            )

        tree, head, address = await work.run(landing.job, push)
    handled = work.attempt.pushed.handled if work.attempt.pushed else ()
    pushed = model.Pushed(tree, head, handled) if address else None
    work.live.task = work.task.with_attempt(pull_request=address, pushed=pushed)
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
        change = (await work.note_own_change()).change
        reader = await asyncio.to_thread(with_store, worktree.git, worktree.store)
        marked = await asyncio.to_thread(held_files.with_new_markers, reader, change)
    unmarked = [path for path in paths if path not in marked]
    before = work.attempt.handed_conflicts
    conflicts = model.HandedConflicts(
        tuple(sorted({*before.paths, *paths})), before.needs_answer or bool(unmarked)
    )
    if paths:
        follow_up = PANEPAL, _conflict_request(worktree, paths, unmarked)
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
    work.said.append(_who_resolves(work))
    return events.Updated(conflicts, follow_up, os.urandom(8).hex())


def _who_resolves(work: Work) -> str:
    name = work.attempt.agent
    if not work.facts.has_agents:
        return f"{name} is not running, so the request to resolve it waits. Run 'panepal resume'."
    agent = work.facts.agent
    if trouble := agent.trouble if agent else f"{name} is not in the team":
        return (
            f"{trouble.rstrip('.')}, so the request to resolve it waits. "
            f"Run 'panepal restart {name}', or hand the task over."
        )
    return f"Asked {name} to resolve it. Merge again when it is done."


@asynccontextmanager
async def _landing(work: Work, options: MergeOptions) -> AsyncIterator[_Landing]:
    with work.job() as job:
        try:
            yield await _begin(work, job, options)
        except PanepalError as error:
            raise _refusal(work, error) from error


async def _begin(work: Work, job: Job, options: MergeOptions) -> _Landing:
    git = job.own(work.live.open_worktree(work.environ).git)
    look = await _look_for_landing(work, git, options)
    worktree = replace(work.live.open_worktree(work.environ), git=git)
    message = options.message or work.task.commit_message
    return _Landing(work.repository, worktree, look, job, message)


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


async def _commit(
    work: Work, landing: _Landing, options: MergeOptions, step: str = "committing what is left"
) -> committing.Committed:
    if not landing.look.change.files:
        raise BadInput(
            f"{work.task.name} has no changes to merge. Discard it, or ask its agent for some."
        )
    choices = _choices(work, options)

    def commit() -> committing.Committed:
        landing.job.step(step)
        return committing.commit_work(
            landing.repository, landing.worktree, landing.look, landing.message, choices
        )

    return await work.run(landing.job, commit)


async def _is_message_unused(
    landing: _Landing, committed: committing.Committed, options: MergeOptions
) -> bool:
    """A merge that was refused earlier may have made its commit with the same message."""
    if not options.message or committed.has_message:
        return False
    words = ("log", "-1", "--no-show-signature", "--format=%B", committed.head, "--")
    last = await asyncio.to_thread(landing.worktree.git.run, *words)
    return last.split() != options.message.split()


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
            return AgentCanFix(
                str(error),
                f"Your checkout is unchanged. To have {work.attempt.agent} resolve that, "
                f"run '{command} --ask-agent'.",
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
            return MergeStopped("Stopped. Nothing was merged.")
    return error


async def _check_failure(entry: _Entry, checked: Checked) -> Conflict:
    """This must not raise, since others of the batch may have landed."""
    work = entry.work
    landing = entry.landing
    command = entry.settings.check or ""
    output = checked.outcome.output
    worktree = machine.check_has_worktree(work.task)
    tree = landing.look.change.tree
    left = trash.Leftovers()
    with suppress(PanepalError):
        # A hook may have reformatted what it committed.
        tree = (await work.look()).change.tree
        git = work.live.open_worktree(work.environ).git
        left = await asyncio.to_thread(trash.leftovers_of, landing.repository, git, worktree.copied)
    verdict = Verdict(tree, False, command, output, checked.tip, checked.fails_on_target)
    work.live.task = work.task.with_review(check=verdict)
    work.log("check_failed")
    target = worktree.target
    said = [f"Nothing was merged, as the check fails on the result of merging into {target}."]
    if output:
        last_line = output.rpartition("\n")[2].rstrip(".")
        said.append(f"Its output ends: {one_line(last_line, 200)}.")
    if left.ignored:
        said.append(f"A clean checkout lacks the task's ignored files: {path_list(left.ignored)}.")
    if checked.fails_on_target:
        said.append(
            f"The check also fails on {target} without this task. Fix that first, or add "
            "what a clean checkout needs to 'setup' in panepal.toml, or merge with --no-check."
        )
        return Conflict(" ".join(said))
    fix = f"panepal merge {work.task.id} --ask-agent"
    return AgentCanFix(" ".join(said), f"To have {work.attempt.agent} fix it, run '{fix}'.")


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


def _check_no_editor(work: Work) -> None:
    """Its unsaved text would be lost, and its swap file would land."""
    worktree = work.attempt.worktree
    if worktree and work.board.agents.has_editor_in(Path(worktree.folder)):
        raise Conflict(f"Your editor is open in the folder of {work.task.id}. Close it first.")


def check_no_other_task(work: Work) -> None:
    name = work.attempt.agent
    for other in work.board.tasks if work.attempt.owns_worktree else ():
        attempt = other.attempt
        is_settled = attempt.has_ended or machine.is_answered(attempt, work.board.facts(other))
        if other is not work.live and attempt.agent == name and other.task.text and not is_settled:
            raise Conflict(
                f"Merging ends {name}, which still has task {other.task.id}. Finish or cancel that."
            )
