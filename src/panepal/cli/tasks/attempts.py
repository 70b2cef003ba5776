"""The commands for another try at a task: rewind, handoff and compare."""

import argparse
import shutil

import msgspec

from panepal.cli.output import print_json, warn
from panepal.cli.parser import add_json_option
from panepal.cli.tasks.reaching import add_task_argument, ask_tasks
from panepal.cli.team.lookup import environ_for_host
from panepal.tasks.operations import attempts
from panepal.text import one_line
from panepal.views import comparison

_WIDTH_OF_A_PIPE = 160


def configure_rewind(parser: argparse.ArgumentParser) -> None:
    add_task_argument(parser)
    parser.add_argument("turn", metavar="N", help="the last turn to keep, or 0 for the start")


def run_rewind(args: argparse.Namespace) -> None:
    print(one_line(ask_tasks(args, attempts.rewind, args.task, args.turn, environ_for_host())))


def configure_handoff(parser: argparse.ArgumentParser) -> None:
    add_task_argument(parser)
    parser.add_argument("agent", metavar="[NAME=]HARNESS")
    parser.add_argument("--model", metavar="NAME", help="the new agent's model")
    add_json_option(parser)
    parser.epilog = "Arguments after -- go to the new agent's harness."
    parser.set_defaults(passed_on=[])


def run_handoff(args: argparse.Namespace) -> None:
    given = args.task, args.agent, environ_for_host(), args.model, tuple(args.passed_on)
    task = ask_tasks(args, attempts.hand_over, *given)
    if args.json:
        print_json(task)
    else:
        warn(f"{task['successor']} has taken over, in task {task['id']}.")


def configure_compare(parser: argparse.ArgumentParser) -> None:
    add_task_argument(parser)
    parser.add_argument("--stat", action="store_true", help="leave the diffs out")
    add_json_option(parser)


def run_compare(args: argparse.Namespace) -> None:
    rivals = msgspec.convert(ask_tasks(args, attempts.compare, args.task), list[attempts.Rival])
    if args.json:
        print_json([comparison.to_json(rival) for rival in rivals])
        return
    width = shutil.get_terminal_size((_WIDTH_OF_A_PIPE, 0)).columns
    print(*comparison.figures(rivals, width), sep="\n")
    if not args.stat:
        print(*comparison.diffs(rivals, width), sep="\n")
