"""How each harness and model has done, with the counts that each figure rests on."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median

from panepal.tasks import history, model
from panepal.tasks.model import Task

_Key = tuple[str, str | None]


@dataclass
class _Tally:
    tasks: int = 0
    merged: int = 0
    handed_over: int = 0
    races: int = 0
    wins: int = 0
    reviewed: int = 0
    reproduced_findings: int = 0
    reviews: int = 0
    findings_proved: int = 0
    seconds: list[float] = field(default_factory=list)
    costs: list[float] = field(default_factory=list)


def by_harness(tasks: Sequence[Task]) -> list[dict[str, object]]:
    """A task counts for the agent that had it last. Only ended ones that had begun count."""
    tallies: defaultdict[_Key, _Tally] = defaultdict(_Tally)
    decided = {task.options.race for task in tasks if _is_merged(task)} - {None}
    for task in tasks:
        totals = history.totals(task)
        if not (totals and totals.harness and task.started_at):
            continue
        attempt = task.attempt
        proved = [one.comment.by for one in attempt.review.findings if one.proving_test]
        tally = tallies[totals.harness, attempt.spec.model if attempt.spec else None]
        tally.tasks += 1
        tally.merged += _is_merged(task)
        tally.races += task.options.race in decided
        tally.wins += task.options.race in decided and _is_merged(task)
        review = attempt.review
        judges = {one.comment.by for one in review.findings}
        judges.update(review.approval.by.split(" and ") if review.approval else ())
        reviewers = (*task.options.reviewers, *task.options.past_reviewers)
        with_verdict = [spec for spec in reviewers if spec.name in judges]
        tally.reviewed += bool(with_verdict)
        tally.reproduced_findings += len(proved)
        # One that was cut short, or shared with another agent, says nothing of a whole task.
        if len(task.attempts) == 1 and _is_merged(task):
            tally.seconds.append(totals.seconds)
            if totals.usage and totals.usage.cost_usd is not None:
                tally.costs.append(totals.usage.cost_usd)
        for old in task.attempts[:-1]:
            if old.summary and old.summary.harness:
                tallies[old.summary.harness, old.spec.model if old.spec else None].handed_over += 1
        for spec in with_verdict:
            tallies[spec.harness, spec.model].reviews += 1
            tallies[spec.harness, spec.model].findings_proved += proved.count(spec.name or "")
    return [_row(key, tallies[key]) for key in sorted(tallies, key=lambda k: (k[0], k[1] or ""))]


def _is_merged(task: Task) -> bool:
    return isinstance(task.attempt.main_stage, model.Merged)


def _row(key: _Key, tally: _Tally) -> dict[str, object]:
    counts = {name: value for name, value in vars(tally).items() if isinstance(value, int)}
    return {
        "harness": key[0],
        "model": key[1],
        **counts,
        "median_seconds": round(median(tally.seconds), 1) if tally.seconds else None,
        "timed_tasks": len(tally.seconds),
        "median_cost_usd": round(median(tally.costs), 6) if tally.costs else None,
        "priced_tasks": len(tally.costs),
    }
