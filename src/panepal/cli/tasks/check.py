import argparse
from pathlib import Path

from panepal.cli.context import home_of
from panepal.cli.output import print_json, warn
from panepal.cli.parser import add_json_option
from panepal.cli.tasks.reaching import add_task_argument, follow_until_done
from panepal.cli.team import launching
from panepal.cli.team.consent import ask_consent
from panepal.config import load_settings
from panepal.paths import project_root
from panepal.tasks.operations import review
from panepal.text import visible


def configure(parser: argparse.ArgumentParser) -> None:
    add_task_argument(parser)
    launching.add_trust_option(parser)
    add_json_option(parser)


def run(args: argparse.Namespace) -> int:
    home = home_of(args)
    ask_consent(home, load_settings(home, project_root(Path.cwd())), trust=args.trust)
    check = follow_until_done(args, None, review.check, args.task)["check"]
    if args.json:
        print_json(check)
    else:
        print(visible(check["output"]))
        warn(f"The check has {'passed' if check['passed'] else 'failed'}.")
    return 0 if check["passed"] else 1
