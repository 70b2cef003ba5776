"""The commands that hand work out: assign, tasks, run and reserve."""

import argparse
from pathlib import Path

import msgspec

from panepal.cli import context
from panepal.cli.context import channel_of, home_of
from panepal.cli.mail import options
from panepal.cli.mail.options import text_of
from panepal.cli.output import print_json, print_table, warn
from panepal.cli.parser import add_json_option
from panepal.cli.tasks.reaching import add_task_argument, ask_tasks
from panepal.cli.team import launching
from panepal.cli.team.lookup import (
    absolute,
    add_team_argument,
    ask_consent,
    environ_for_host,
    named_address,
)
from panepal.config import load_settings
from panepal.errors import BadInput
from panepal.ipc.address import TeamAddress
from panepal.ipc.client import connect_or_start
from panepal.mail.model.units import parse_duration
from panepal.mail.operations import reservations
from panepal.paths import project_root
from panepal.tasks.operations import tasks
from panepal.tasks.record import tasks_path
from panepal.tasks.status import TaskView
from panepal.text import path_list
from panepal.views import words


def configure_assign(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "agent",
        metavar="AGENT",
        help="a running agent, any, or [NAME=]HARNESS[:MODEL]; several, with commas, race",
    )
    parser.add_argument("text", nargs="*", metavar="TEXT", help="'-' reads stdin")
    parser.add_argument("--worktree", action="store_true", help="start a new agent on a new branch")
    parser.add_argument(
        "--after",
        metavar="TASK",
        help="wait until that task is done or, if it has a branch, merged",
    )
    parser.add_argument(
        "--review", metavar="[NAME=]HARNESS", action="append", help="have that agent review it"
    )
    parser.add_argument(
        "--merge", action="store_true", help="land it once its check and its review have passed"
    )
    parser.add_argument("--plan", action="store_true", help="approve a plan before work begins")
    parser.add_argument(
        "--from", dest="target", metavar="BRANCH", help="start from that branch, and land there"
    )
    parser.add_argument(
        "--issue", metavar="N", type=_issue_number, help="take the text from that GitHub issue"
    )
    parser.add_argument("--model", metavar="NAME", help="the new agent's model")
    parser.add_argument(
        "--attach", metavar="FILE", action="append", default=[], help="send this file with it"
    )
    launching.add_trust_option(parser)
    add_json_option(parser)
    parser.epilog = (
        "Arguments after -- go to the new agent's harness. "
        "--review, --merge, --from and --issue imply --worktree."
    )
    parser.set_defaults(passed_on=[])


def _issue_number(text: str) -> int:
    if number := options.count(text.removeprefix("#")):
        return number
    raise argparse.ArgumentTypeError("issues count from 1")


def run_assign(args: argparse.Namespace) -> None:
    home = home_of(args)
    project = project_root(Path.cwd())
    if not (args.text or args.issue):  # A text that starts with a dash has to follow `--`.
        args.text = args.passed_on
        args.passed_on = []
    if not (args.text or args.issue):
        raise BadInput("The task has no text. Give one, or - to read it from stdin, or --issue N.")
    if "" in (args.model, args.target):
        raise BadInput("--model and --from need a name. Give one, or leave the option out.")
    text = text_of(args.text)
    ask_consent(home, load_settings(home, project), trust=args.trust)
    environ = environ_for_host()
    with connect_or_start(
        TeamAddress(home, channel_of(args)), environ, project, "choose"
    ) as client:
        task = tasks.assign.ask(
            client,
            args.agent,
            text,
            environ,
            args.worktree,
            args.after,
            str(Path.cwd()),
            model=args.model,
            args=tuple(args.passed_on),
            attachments=tuple(map(absolute, args.attach)),
            target=args.target,
            issue=args.issue,
            plan=args.plan,
            reviewers=tuple(args.review or ()),
            merge=args.merge,
        )
    assigned = [task, *task.pop("rivals", [])]
    if args.json:
        print_json(assigned if assigned[1:] else task)
    else:
        print(*(one["id"] for one in assigned), sep="\n")


def configure_tasks(parser: argparse.ArgumentParser) -> None:
    add_team_argument(parser)
    add_json_option(parser)


def run_tasks(args: argparse.Namespace) -> None:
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
    notes = [task.race and f"race {task.race}", task.detail, task.pull_request, task.address]
    labels = (words.check_label, words.breakage_label, words.findings_label, words.approval_label)
    notes += [label.text for label_of in labels if (label := label_of(task))]
    if overlap := words.overlap_label(task):
        paths = task.conflicting_paths or task.shared_paths
        notes.append(f"{overlap.text} in {path_list(paths, most=3)}")
    summary = "; ".join(filter(None, notes))
    return [task.id, task.agent or "any", task.state, lines, task.title, summary]


def configure_run(parser: argparse.ArgumentParser) -> None:
    add_task_argument(parser)
    parser.add_argument("--stop", action="store_true", help="end it")
    launching.add_trust_option(parser)
    add_json_option(parser)


def run_run(args: argparse.Namespace) -> None:
    if args.stop:
        ask_tasks(args, tasks.stop_server, args.task)
        return
    home = home_of(args)
    ask_consent(home, load_settings(home, project_root(Path.cwd())), trust=args.trust)
    server = ask_tasks(args, tasks.run_server, args.task, environ_for_host())
    if args.json:
        print_json(server)
    else:
        print(server["address"])
        warn(f"Its output goes to {server['log']}.")


def configure_reserve(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "patterns",
        nargs="*",
        metavar="PATTERN",
        help="relative to the project's root; omit to list",
    )
    parser.add_argument("--release", action="store_true", help="release these, or all of yours")
    parser.add_argument("--ttl", metavar="DURATION", default="1h", help="default: 1h")
    options.add_common(parser)


def run_reserve(args: argparse.Namespace) -> None:
    mail = context.connect(args)
    if args.release:
        reservations.release_files(mail, args.patterns)
    elif args.patterns:
        for other in reservations.reserve(mail, args.patterns, parse_duration(args.ttl)):
            warn(f"{other.holder} has reserved {other.pattern} too. Check with them first.")
    held = reservations.reservations(mail)
    if args.json:
        print_json([one.to_json() for one in held])
    elif held:
        rows = [(one.pattern, one.holder, f"{one.until.astimezone():%a %H:%M}") for one in held]
        print_table(("PATTERN", "HOLDER", "UNTIL"), rows)
    else:
        warn("No files are reserved.")
