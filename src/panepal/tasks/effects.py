"""Carries out what the task machine asks for: each stage's work, and the side effects."""

import asyncio
import logging
import time
from contextlib import suppress
from dataclasses import replace

from panepal.errors import PanepalError
from panepal.tasks import (
    checking,
    checkpoints,
    ending,
    events,
    handing_over,
    history,
    landing,
    model,
    ports,
    proofs,
    reviewers,
    starting,
)
from panepal.tasks.events import Effect, Event
from panepal.tasks.work import Work

log = logging.getLogger(__name__)


async def carry_out(work: Work, effects: tuple[Effect, ...]) -> Event | None:
    for effect in effects:
        match effect:
            case events.Run(stage):
                return await _run(work, stage)
            case events.RecoverMerge(stage):
                return await landing.recover(work, stage)
            case events.Log(name):
                work.board.log(work.live, name)
            case _:
                try:
                    await _carry_out_side_effect(work, effect)
                except PanepalError as error:
                    log.warning("Task %s could not do %s: %s", work.task.id, effect, error)
    return None


async def _carry_out_side_effect(work: Work, effect: Effect) -> None:
    match effect:
        case events.FindWorktree():
            await starting.find_worktree(work)
        case events.DismissReviewer():
            await reviewers.dismiss(work)
        case events.TellUser(text):
            await work.board.tell_user(text, work.task)
        case events.MarkAnswersRead():
            await work.board.mark_answers_read(work.task)
        case events.TellOwner(text):
            await work.board.tell(work.task.owner, text)


async def _run(work: Work, stage: model.Stage) -> Event | None:
    first_stages = model.Preparing | model.Launching | model.Asking | model.TakingOver
    if isinstance(stage, first_stages) and work.attempt.started_at is None:
        work.live.task = work.task.with_attempt(started_at=time.time())
    if isinstance(stage, model.Landed | model.Discarding | model.Closing):
        await _end_helpers(work)
    match stage:
        case model.Preparing():
            return await starting.prepare(work, stage)
        case model.Setup():
            await starting.launch(work)
            return None
        case model.Launching() | model.TakingOver():
            await starting.launch(work)
        case model.Leaving():
            await handing_over.leave(work, stage)
        case model.Rewinding():
            return await checkpoints.rewind(work, stage)
        case model.Asking():
            return await starting.send_request(work, stage)
        case model.Checking():
            return await checking.check_answer(work)
        case model.Retesting():
            return await proofs.retest(work)
        case model.AskingReviewer():
            return await reviewers.ask(work, stage)
        case model.Proving():
            return await proofs.prove(work, stage)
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
        case model.Discarding(has_lost=has_lost):
            if has_lost:
                work.said.append("It was discarded, as a rival has landed.")
            await ending.discard(work)
        case model.Closing():
            await _sum_up(work)
            await ending.close(work, stage)
            await _end_race(work)
    return events.Done(work.facts)


async def _end_helpers(work: Work) -> None:
    """Its reviewer and its server. The task ends even if they cannot be cleared away."""
    try:
        await ports.stop_server(work)
        await reviewers.dismiss(work)
    except PanepalError as error:
        work.said.append(f"Its reviewer's folder may be left: {error}")


async def _end_race(work: Work) -> None:
    """A rival that has lost is discarded as soon as it is free."""
    with suppress(PanepalError):
        await work.board.keep_rivals_apart(work.live)
    if isinstance(work.attempt.main_stage, model.Merged):
        for rival in work.board.rivals_of(work.live):
            rival.stop_check()


async def _sum_up(work: Work) -> None:
    attempt = work.attempt
    stage = attempt.main_stage
    summary = model.Summary(time.time())
    records = (one for one in work.board.agents.records if one.name == attempt.agent)
    agent = attempt.spec or next(records, None)
    with suppress(PanepalError):
        summary = await history.sum_up_last(work.board.address, work.task)
        is_checked = attempt.review.check and attempt.review.check.passed
        if isinstance(stage, model.Merged) and is_checked and not attempt.pull_request:
            git = work.repository.git
            tree = await asyncio.to_thread(git.find, "rev-parse", f"{stage.commit}^{{tree}}")
            summary = replace(summary, landed_tree=tree)
    summary = replace(summary, harness=agent.harness if agent else None)
    work.live.task = work.task.with_attempt(summary=summary)
