"""The log: what is on record of each task, however long ago it ended."""

import asyncio
import re
import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, NamedTuple

from panepal.agents import turn_log
from panepal.agents.turns.model import Turn, Usage, iso_time
from panepal.agents.wake.notice import task_prompt
from panepal.errors import NotFound, did_you_mean
from panepal.ipc.address import TeamAddress
from panepal.mail.model.message import Message
from panepal.mail.model.types import MailFilter
from panepal.mail.operations import history as mail_history
from panepal.mail.operations.connection import Connection
from panepal.names import HUMAN
from panepal.tasks import model
from panepal.tasks.events import Facts
from panepal.tasks.letters import first_request as first_request_of
from panepal.tasks.model import Attempt, Summary, Task, Verdict
from panepal.tasks.record import load_archive, load_tasks
from panepal.tasks.status import finding_to_json, state_of

_MOST_MESSAGES = 50
_NOTICE = re.compile(r"\bpanepal: ")


def all_tasks(address: TeamAddress) -> list[Task]:
    """The one that ended last comes first, after those that are open."""
    tasks = {task.id: task for task in (*load_archive(address), *load_tasks(address).tasks)}

    def ended_at(task: Task) -> tuple[bool, float]:
        summary = task.attempt.summary
        return not task.attempt.has_ended, summary.ended_at if summary else 0

    return sorted((task for task in tasks.values() if task.is_assigned), key=ended_at)[::-1]


def find(tasks: Sequence[Task], name: str) -> Task:
    """By the start of its id, or as its agent's newest."""
    name = name.strip().lower()
    if own := [task for task in tasks if task.attempt.agent == name]:
        return own[0]
    matches = [task for task in tasks if name and task.id.startswith(name)]
    if len(matches) == 1:
        return matches[0]
    if matches:
        ids = ", ".join(task.id for task in matches)
        raise NotFound(f"{name!r} matches {len(matches)} tasks: {ids}. Give more of the id.")
    hint = did_you_mean(name, [task.id for task in tasks]) or " See 'panepal log'."
    raise NotFound(f"No task has the id or the agent {name[:64]!r}.{hint}")


def sum_up(
    address: TeamAddress,
    attempt: Attempt,
    reviewers: Sequence[str] = (),
    first: float | None = None,
) -> Summary:
    """The turns of its agent, and what that, and these reviewers since `first`, have used.

    This blocks."""
    since = attempt.started_at
    if since is None or attempt.agent is None:
        return Summary(time.time())
    starts = {attempt.agent: since} | dict.fromkeys(reviewers, first or since)
    found = [turn_log.read_since(turn_log.log_path(address, one), at) for one, at in starts.items()]
    turns = found[0][0]
    usage = _total([usage for _, usage in found])
    seconds = sum(turn.since - turn.started_at for turn in turns)
    return Summary(time.time(), turns=len(turns), usage=usage, seconds=seconds)


async def sum_up_last(address: TeamAddress, task: Task) -> Summary:
    """Its reviewers may have worked during an earlier attempt too."""
    attempt = task.attempt
    reviewers = [*task.reviewer_names, *task.past_reviewer_names]
    return await asyncio.to_thread(sum_up, address, attempt, reviewers, task.started_at)


def totals(task: Task, last: Summary | None = None) -> Summary | None:
    """Of all its attempts. `last` stands in for the summary of one that has not ended."""
    last = last or (task.attempt.summary if task.attempt.has_ended else None)
    if last is None:
        return None
    parts = [*(one.summary for one in task.attempts[:-1] if one.summary), last]
    return replace(
        last,
        turns=sum(part.turns for part in parts),
        usage=_total([part.usage for part in parts]),
        seconds=sum(part.seconds for part in parts),
    )


def _total(usages: Sequence[Usage | None]) -> Usage | None:
    known = [usage for usage in usages if usage]
    return sum(known, Usage()) if known else None


class Said(NamedTuple):
    at: float
    agent: str
    """The one that it was said to, or by."""
    text: str
    is_from_user: bool


def conversation(address: TeamAddress, mail: Connection, task: Task) -> list[Said]:
    """What the user and the task's writers have said since its first request. This blocks.

    Some of that is mail, and some was typed or answered in a pane.
    """
    said: list[Said] = []
    first_request = first_request_of(task)[1]
    for attempt in task.attempts:
        if not (attempt.agent and attempt.started_at):
            continue
        name = attempt.agent
        until = attempt.summary.ended_at if attempt.summary else time.time()
        found = []
        for message in _mail_of(mail, name, attempt.started_at, until):
            if message.sender in (HUMAN, name):
                at = message.timestamp.timestamp()
                found.append(Said(at, name, message.body, message.sender == HUMAN))
        for turn in turn_log.read_since(turn_log.log_path(address, name), attempt.started_at)[0]:
            if turn.started_at < until and (prompt := _typed_by_user(turn, first_request)):
                found.append(Said(turn.started_at, name, prompt, True))
            if turn.started_at < until and turn.answer:
                found.append(Said(turn.since, name, turn.answer, False))
        said += {one.text: one for one in found if one.text != first_request}.values()
    return sorted(said)


def prompt_and_answer(
    address: TeamAddress, mail: Connection, task: Task, number: int
) -> tuple[str, str]:
    """A notice says nothing, so the mail that it was about stands for it. This blocks."""
    *earlier, checkpoint = task.attempt.checkpoints[:number]
    name = checkpoint.agent or ""
    logged = turn_log.read_since(turn_log.log_path(address, name), task.started_at or 0)[0]
    turn = next((one for one in logged if one.started_at == checkpoint.turn), None)
    since = earlier[-1].turn if earlier else task.started_at or 0
    messages = _mail_of(mail, name, since, turn.since if turn else checkpoint.turn)
    began = datetime.fromtimestamp(checkpoint.turn, UTC)
    asked = [one.body for one in messages if one.sender != name and one.timestamp <= began]
    sent = [one.body for one in messages if one.sender == name and one.timestamp >= began]
    prompt = (turn and _typed_by_user(turn, first_request_of(task)[1])) or "\n\n".join(asked)
    answer = turn and (turn.answer or (turn.failure and f"Stopped on {turn.failure}"))
    return prompt, answer or (sent[-1] if sent else "")


def _mail_of(mail: Connection, name: str, since: float, until: float) -> list[Message]:
    first, last = (datetime.fromtimestamp(moment, UTC) for moment in (since, until))
    only = MailFilter(agent=name, since=first, until=last)
    return [entry.message for entry in mail_history.page(mail, _MOST_MESSAGES, only=only)]


def _typed_by_user(turn: Turn, first_request: str) -> str | None:
    """panepal itself types notices, and the start of a task."""
    prompt = (turn.prompt or "").strip()
    is_ours = _NOTICE.search(prompt) or prompt == (task_prompt(first_request) or "").strip()
    return None if is_ours else prompt


def to_json(task: Task) -> dict[str, Any]:
    attempt = task.attempt
    review = attempt.review
    stage = attempt.main_stage
    spec = attempt.spec
    summary = totals(task)
    merged = stage if isinstance(stage, model.Merged) else None
    check = _verdict(review.check)
    approval = _verdict(review.approval)
    if check and summary and summary.landed_tree:
        check["tree"] = summary.landed_tree
    return {
        "id": task.id,
        "title": task.title,
        "state": state_of(task, Facts())[0].value if attempt.has_ended else None,
        "agent": attempt.agent,
        "harness": summary.harness if summary else spec and spec.harness,
        "model": spec and spec.model,
        "reviewers": [{"name": one.name, "harness": one.harness} for one in task.options.reviewers],
        "earlier_agents": [one.agent for one in task.attempts[:-1]],
        "race": task.options.race,
        "started_at": iso_time(task.started_at),
        "ended_at": iso_time(summary.ended_at if summary else None),
        "commit": merged and merged.commit,
        "pull_request": attempt.pull_request,
        "check": check,
        "check_waived": bool(merged and merged.is_check_waived),
        "approval": approval and approval | {"stale": _is_approval_stale(task)},
        "findings": [finding_to_json(finding) for finding in review.findings],
        "turns": summary and summary.turns,
        "usage": summary and summary.usage and summary.usage.to_json(),
    }


def _is_approval_stale(task: Task) -> bool:
    """Whether other content was merged or discarded than that which was approved."""
    stage = task.attempt.main_stage
    change = stage.change if isinstance(stage, model.Merged | model.Discarded) else None
    approval = task.attempt.review.approval
    return bool(approval and change and approval.tree != change.tree)


def _verdict(verdict: Verdict | None) -> dict[str, object] | None:
    if verdict is None:
        return None
    return {
        "passed": verdict.passed,
        "by": verdict.by,
        "tree": verdict.tree,
        "output": verdict.output,
    }
