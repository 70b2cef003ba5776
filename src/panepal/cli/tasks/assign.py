import argparse
from pathlib import Path

from panepal.cli.context import channel_of, home_of
from panepal.cli.mail.options import text_of
from panepal.cli.output import print_json
from panepal.cli.parser import add_json_option
from panepal.cli.team import launching
from panepal.cli.team.consent import ask_consent
from panepal.cli.team.paths import environ_for_host
from panepal.config import load_settings
from panepal.ipc.address import TeamAddress
from panepal.ipc.client import connect_or_start
from panepal.paths import project_root
from panepal.tasks.operations import tasks


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("agent", metavar="AGENT", help="a running agent, any, or [NAME=]HARNESS")
    parser.add_argument("text", nargs="+", metavar="TEXT", help="'-' reads stdin")
    parser.add_argument("--worktree", action="store_true", help="a fresh agent on a fresh branch")
    parser.add_argument(
        "--after", metavar="TASK", help="wait until that is done, or merged if it has a branch"
    )
    launching.add_trust_option(parser)
    add_json_option(parser)


def run(args: argparse.Namespace) -> None:
    home = home_of(args)
    project = project_root(Path.cwd())
    text = text_of(args.text)
    ask_consent(home, load_settings(home, project), trust=args.trust)
    options = {"project": str(project), "flags": {}, "aim": "choose"}
    environ = environ_for_host()
    with connect_or_start(TeamAddress(home, channel_of(args)), options, environ) as client:
        task = tasks.assign.ask(
            client, args.agent, text, environ, args.worktree, args.after, str(Path.cwd())
        )
    if args.json:
        print_json(task)
    else:
        print(task["id"])
