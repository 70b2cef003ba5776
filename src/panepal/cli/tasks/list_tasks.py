import argparse

import msgspec

from panepal.cli.output import print_json, print_table, warn
from panepal.cli.parser import add_json_option
from panepal.cli.tasks.reaching import ask_tasks
from panepal.cli.team.lookup import add_team_argument, named_address
from panepal.tasks.operations import tasks
from panepal.tasks.record import tasks_path
from panepal.tasks.status import TaskView
from panepal.text import path_list
from panepal.views import words


def configure(parser: argparse.ArgumentParser) -> None:
    add_team_argument(parser)
    add_json_option(parser)


def run(args: argparse.Namespace) -> None:
    found: list[TaskView] = []
    if tasks_path(named_address(args)).exists():
        found = msgspec.convert(ask_tasks(args, tasks.task_views, True), list[TaskView])
    assigned = [task for task in found if task.is_assigned]
    if args.json:
        print_json([task.to_json() for task in assigned])
    elif assigned:
        print_table(("ID", "AGENT", "STATE", "LINES", "TITLE", "NOTES"), list(map(_row, assigned)))
    else:
        warn("There are no tasks. Start one with 'panepal assign'.")


def _row(task: TaskView) -> list[str]:
    lines = f"+{task.added} -{task.removed}" if task.added or task.removed else "-"
    notes = [task.detail, task.pull_request]
    notes += [one.text for one in (words.check_label(task), words.approval_label(task)) if one]
    if overlap := words.overlap_label(task):
        paths = task.conflicting_paths or task.shared_paths
        notes.append(f"{overlap.text} in {path_list(paths, most=3)}")
    summary = "; ".join(filter(None, notes))
    return [task.id, task.agent or "any", task.state, lines, task.title, summary]
