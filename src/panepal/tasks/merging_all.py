"""Lands the ready tasks as one batch, and hands each that fails back to its agent."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace

from panepal.errors import PanepalError
from panepal.tasks import events, landing, machine, model
from panepal.tasks.board import LiveTask, TaskBoard
from panepal.tasks.model import MergeOptions
from panepal.tasks.runner import TaskRunner
from panepal.tasks.work import Work


@dataclass(frozen=True)
class Result:
    task: str
    has_landed: bool
    said: str


def find_ready(board: TaskBoard) -> list[LiveTask]:
    """Of several tasks on one branch, the newest lands the others, and so all must be ready."""
    by_branch = {}
    for live in filter(_is_ready, board.tasks):
        others = [one for one in board.others_on_the_branch(live) if one.task.is_assigned]
        # Choosing among rivals is the user's job.
        has_rival = any(not one.attempt.has_ended for one in board.rivals_of(live))
        if live.attempt.worktree and all(map(_is_ready, others)) and not has_rival:
            by_branch[live.attempt.worktree.branch] = live
    return list(by_branch.values())


async def merge_all(
    runner: TaskRunner,
    ids: Sequence[str],
    options: MergeOptions,
    environ: Mapping[str, str],
    report: Callable[[str], None],
    seen_trees: Mapping[str, str],
) -> list[Result]:
    board = runner.board
    await board.read_requests()
    works = [runner.work(live, environ, report) for live in dict.fromkeys(map(board.find, ids))]
    try:
        refusals = await _merge(runner, works, options, seen_trees)
    finally:
        # After an unforeseen error, each task is recovered as it would be after a crash.
        board.changed()
    if board.agents.has_run:
        await runner.start_waiting()
    is_stopped = any(isinstance(one, landing.MergeStopped) for one in refusals.values())
    results = []
    for work in works:
        said = " ".join(work.said)
        if refusal := refusals.get(work.live):
            said = str(refusal)
            if isinstance(refusal, landing.AgentCanFix) and not is_stopped:
                said = f"{refusal.cause} {await _hand_back(runner, work)}"
        # A refusal is worded for the merge of one task, and here others may have landed.
        said = said.replace("Nothing was merged", "It was not merged")
        results.append(Result(work.task.id, refusal is None, said))
    return results


async def _merge(
    runner: TaskRunner, works: Sequence[Work], options: MergeOptions, seen_trees: Mapping[str, str]
) -> dict[LiveTask, PanepalError]:
    board = runner.board
    refusals = {}
    batch = []
    async with AsyncExitStack() as stack:
        for work in works:
            live = work.live
            try:
                _check_is_free(board, live)
                await stack.enter_async_context(live.lock)
                _check_is_free(board, live)
                own = replace(options, seen_tree=seen_trees.get(live.task.id))
                live.task, _ = machine.step(live.task, events.Land(model.Merging, own, work.facts))
            except PanepalError as error:
                refusals[live] = error
            else:
                stack.enter_context(board.agents.holding_wakes(live.attempt.agent or ""))
                batch.append(work)
        await board.save()
        refusals |= await landing.merge_batch(batch, options)
        for work in batch:
            refusal = refusals.get(work.live)
            await runner.advance(
                work, events.Failed(str(refusal)) if refusal else events.Done(work.facts)
            )
    return refusals


async def _hand_back(runner: TaskRunner, work: Work) -> str:
    try:
        return await runner.land(
            work.task.id, model.Updating, MergeOptions(), work.environ, work.report
        )
    except PanepalError as error:
        return f"It could not be handed back: {error}"


def _check_is_free(board: TaskBoard, live: LiveTask) -> None:
    for one in (live, *board.others_on_the_branch(live)):
        if one.doing:
            raise PanepalError(f"{one.task.name} is busy: {one.doing}. Try again afterwards.")
    if not _is_ready(live):
        raise PanepalError(f"{live.task.name} is no longer ready. See 'panepal tasks'.")
    facts = board.facts(live)
    why = machine.objection_to(live.task, facts)
    if machine.needs_review(live.task, facts):
        why = why or "it has changed since it was approved"
    if why:
        raise PanepalError(
            f"It was left, as {why}. To land it, run 'panepal merge {live.task.id}'."
        )


def _is_ready(live: LiveTask) -> bool:
    attempt = live.attempt
    stage = attempt.stage
    while isinstance(stage, model.Detour) and not isinstance(stage, model.Blocked):
        stage = stage.then
    return bool(
        isinstance(stage, model.Ready)
        and live.task.is_assigned
        and attempt.worktree
        and attempt.worktree.branch
        and live.change
        and live.change.files
        and not (attempt.pull_request or attempt.review.open_findings)
    )
