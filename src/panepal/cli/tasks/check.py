import argparse

from panepal.api.team import review
from panepal.cli.output import print_json, warn
from panepal.cli.parser import add_json_option
from panepal.cli.tasks.reaching import add_task_argument, ask_tasks
from panepal.text import visible


def configure(parser: argparse.ArgumentParser) -> None:
    add_task_argument(parser)
    add_json_option(parser)


def run(args: argparse.Namespace) -> int:
    check = ask_tasks(args, review.check, args.task)["check"]
    if args.json:
        print_json(check)
    else:
        print(visible(check["output"]))
        warn(f"The check has {'passed' if check['passed'] else 'failed'}.")
    return 0 if check["passed"] else 1
