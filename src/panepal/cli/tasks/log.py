"""The command `log`. It reads the stored tasks, and needs no host."""

import argparse
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from panepal.cli.output import print_json, print_table, warn
from panepal.cli.parser import add_json_option
from panepal.cli.team.lookup import named_address
from panepal.errors import BadInput, PanepalError
from panepal.ipc.address import TeamAddress
from panepal.tasks import history, letters
from panepal.tasks.model import Proof, Task
from panepal.tasks.statistics import by_harness
from panepal.tasks.status import stage_of
from panepal.team.record import load_record
from panepal.text import counted, visible
from panepal.times import duration, minute_at


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("task", nargs="?", metavar="TASK", help="a task's id, or its agent's name")
    parser.add_argument("--by", choices=["harness"], help="how each harness and model has done")
    add_json_option(parser)


def run(args: argparse.Namespace) -> None:
    if args.by:
        if args.task is not None:
            raise BadInput("--by is about all tasks. Leave out the task.")
        _print_by_harness(args)
        return
    tasks = history.all_tasks(named_address(args))
    ended = [task for task in tasks if task.attempt.has_ended]
    if args.task is not None:
        task = history.find(tasks, args.task)
        if args.json:
            texts = {"text": task.text, "plan": task.attempt.plan, "message": task.commit_message}
            print_json(history.to_json(task) | texts)
        else:
            print(visible("\n\n".join(_whole_record(task))))
    elif args.json:
        print_json([history.to_json(task) for task in ended])
    elif ended:
        headings = ("ID", "ENDED", "STATE", "AGENT", "REVIEW", "TIME", "COST", "COMMIT", "TITLE")
        print_table(headings, list(map(_row, ended)))
    else:
        warn("No task has ended yet. See 'panepal tasks'.")


def _row(task: Task) -> list[str]:
    facts = history.to_json(task)
    summary = history.totals(task)
    cost = summary.usage.cost_usd if summary and summary.usage else None
    cells = [
        task.id,
        minute_at(summary.ended_at) if summary else None,
        facts["state"],
        task.attempt.agent,
        _review(task),
        _duration(task),
        None if cost is None else f"~${cost:.2f}",
        facts["commit"] and facts["commit"][:10],
        task.title,
    ]
    return [cell or "-" for cell in cells]


def _whole_record(task: Task) -> Iterator[str]:
    attempt = task.attempt
    facts = history.to_json(task)
    summary = history.totals(task)
    writer = ", ".join(filter(None, (facts["harness"], facts["model"])))
    reviewers = (f"{one.name} ({one.harness})" for one in task.options.reviewers)
    rows = {
        "Task": task.id,
        "State": facts["state"] or stage_of(task),
        "Writer": f"{attempt.agent} ({writer})" if writer else attempt.agent,
        "Taken from": ", ".join(filter(None, facts["earlier_agents"])),
        "Race": task.options.race,
        "Reviewer": ", ".join(reviewers),
        "Review": _review(task),
        "Check": "skipped" if facts["check_waived"] else _check(facts["check"]),
        "Commit": facts["commit"] and f"{facts['commit']} on {attempt.target}",
        "Pull request": attempt.pull_request,
        "Issue": task.options.issue,
        "Started": minute_at(task.started_at) if task.started_at else None,
        "Ended": minute_at(summary.ended_at) if summary else None,
        "Took": _duration(task) if summary else None,
        "Turns": summary and str(summary.turns),
        "Used": summary and summary.usage and str(summary.usage),
    }
    yield "\n".join(f"{name + ':':<14}{value}" for name, value in rows.items() if value)
    yield task.text.strip()
    if attempt.plan:
        yield f"Plan:\n\n{attempt.plan}"
    if attempt.review.findings:
        yield f"Findings:\n\n{letters.both_sides(attempt.review.findings, attempt.agent)}"
    if attempt.message:
        yield f"Commit message:\n\n{attempt.message}"


def _review(task: Task) -> str:
    findings = task.attempt.review.findings
    parts = []
    if approval := history.to_json(task)["approval"]:
        parts.append(
            f"approved by {approval['by']}{' before a change' if approval['stale'] else ''}"
        )
    if findings:
        fixed = sum(finding.proof is Proof.FIXED for finding in findings)
        parts.append(counted(len(findings), "finding") + (f", {fixed} fixed" if fixed else ""))
    return "; ".join(parts)


def _check(check: dict[str, str] | None) -> str | None:
    if check is None:
        return None
    return (
        f"{check['by']!r} {'passed' if check['passed'] else 'failed'} on the tree {check['tree']}"
    )


def _duration(task: Task) -> str | None:
    summary = history.totals(task)
    if not (summary and task.started_at):
        return None
    return duration(summary.ended_at - task.started_at)


def _print_by_harness(args: argparse.Namespace) -> None:
    """All teams that have worked in this project count."""
    address = named_address(args)
    own = load_record(address)
    addresses = {address.channel: address}
    for folder in address.folder.parent.glob("*/") if own else ():
        other = TeamAddress(address.home, folder.name)
        with suppress(PanepalError):
            if (record := load_record(other)) and own and record.project == own.project:
                addresses[other.channel] = other
    rows = by_harness([task for one in addresses.values() for task in history.all_tasks(one)])
    if args.json:
        print_json(rows)
    elif rows:
        headings = ("HARNESS", "MODEL", "MERGED", "WINS", "REPRODUCED", "FOUND", "TIME", "COST")
        print_table(headings, list(map(_row_of_harness, rows)))
    else:
        warn("No task has ended yet. See 'panepal tasks'.")


def _row_of_harness(row: dict[str, Any]) -> list[str]:
    seconds = row["median_seconds"]
    cost = row["median_cost_usd"]
    cells = [
        row["harness"],
        row["model"],
        row["tasks"] and f"{row['merged']} of {counted(row['tasks'], 'task')}",
        row["races"] and f"{row['wins']} of {counted(row['races'], 'race')}",
        row["reviewed"] and f"{row['reproduced_findings']} in {row['reviewed']} reviewed",
        row["reviews"] and f"{row['findings_proved']} in {counted(row['reviews'], 'review')}",
        seconds is not None and f"{duration(seconds)} (of {row['timed_tasks']})",
        cost is not None and f"~${cost:.2f} (of {row['priced_tasks']})",
    ]
    return [cell or "-" for cell in cells]
