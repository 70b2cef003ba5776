import argparse

from panepal.api.team import tasks
from panepal.cli.output import warn
from panepal.cli.tasks.reaching import add_task_argument, ask_tasks
from panepal.cli.team.paths import environ_for_host
from panepal.text import one_line


def configure(parser: argparse.ArgumentParser) -> None:
    add_task_argument(parser)
    how = parser.add_mutually_exclusive_group()
    how.add_argument("--squash", action="store_true", help="as one commit")
    how.add_argument("--pr", action="store_true", help="push, and open a pull request with gh")
    how.add_argument("--ask-agent", action="store_true", help="have the agent resolve a conflict")
    parser.add_argument(
        "-m", "--message", metavar="TEXT", help="for the commit; default: the task's text"
    )


def run(args: argparse.Namespace) -> None:
    environ = environ_for_host()
    if args.pr:
        print(one_line(ask_tasks(args, tasks.open_pull_request, args.task, environ, args.message)))
    elif args.ask_agent:
        warn(ask_tasks(args, tasks.hand_over_conflict, args.task, environ))
    else:
        warn(ask_tasks(args, tasks.merge, args.task, environ, args.squash, args.message))
