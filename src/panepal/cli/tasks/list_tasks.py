import argparse
from typing import Any

from panepal.cli.output import print_json, print_table, warn
from panepal.cli.parser import add_json_option
from panepal.cli.tasks.reaching import ask_tasks
from panepal.cli.team.lookup import add_team_argument, named_address
from panepal.tasks.record import board_path
from panepal.team.operations import tasks


def configure(parser: argparse.ArgumentParser) -> None:
    add_team_argument(parser)
    add_json_option(parser)


def run(args: argparse.Namespace) -> None:
    found = ask_tasks(args, tasks.list_tasks) if board_path(named_address(args)).exists() else []
    if args.json:
        print_json(found)
    elif found:
        print_table(("ID", "AGENT", "STATE", "LINES", "TITLE", "NOTES"), list(map(_row, found)))
    else:
        warn("There are no tasks. Start one with 'panepal assign'.")


def _row(task: dict[str, Any]) -> list[str]:
    lines = f"+{task['added']} -{task['removed']}" if task["added"] or task["removed"] else "-"
    notes = [task["detail"], task["pull_request"]]
    if check := task["check"]:
        notes.append(
            f"check {'passed' if check['passed'] else 'failed'}{' (stale)' * check['stale']}"
        )
    if approval := task["approval"]:
        notes.append(f"approved by {approval['by']}{' (stale)' * approval['stale']}")
    if paths := task["would_conflict"] or task["overlaps"]:
        how = "would conflict" if task["would_conflict"] else "overlaps"
        notes.append(f"{how} in {', '.join(paths[:3])}{', …' * (len(paths) > 3)}")
    return [
        task["id"],
        task["agent"] or "any",
        task["state"],
        lines,
        task["title"],
        "; ".join(filter(None, notes)),
    ]
