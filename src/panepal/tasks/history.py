"""The log: what is on record of each task, however long ago it ended."""

from collections.abc import Sequence
from typing import Any

from panepal.agents import turn_log
from panepal.agents.turns.model import Usage, iso_time
from panepal.errors import NotFound, did_you_mean
from panepal.ipc.address import TeamAddress
from panepal.tasks import model
from panepal.tasks.events import Facts
from panepal.tasks.model import Task, Verdict
from panepal.tasks.record import load_archive, load_tasks
from panepal.tasks.status import finding_to_json, state_of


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


def work_done(address: TeamAddress, task: Task) -> tuple[int, Usage | None]:
    """Its writer's turns, and what it and its reviewers have used. This blocks."""
    if task.started_at is None or task.attempt.agent is None:
        return 0, None
    paths = [turn_log.log_path(address, one) for one in (task.attempt.agent, *task.reviewer_names)]
    found = [turn_log.read_since(path, task.started_at) for path in paths]
    usages = [usage for _, usage in found if usage]
    return len(found[0][0]), sum(usages, Usage()) if usages else None


def to_json(task: Task) -> dict[str, Any]:
    attempt = task.attempt
    review = attempt.review
    stage = attempt.main_stage
    spec = attempt.spec
    summary = attempt.summary if attempt.has_ended else None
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
