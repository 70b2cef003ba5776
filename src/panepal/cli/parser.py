"""Argument parsing that all commands share."""

import argparse
import importlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NoReturn

from panepal.cli.commands import COMMANDS, FIRST_DAY, GROUPS, Command
from panepal.errors import BadInput


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # argparse makes a formatter for each argument, and imports shutil to find it a width.
        options["formatter_class"] = partial(argparse.HelpFormatter, width=80)
        super().__init__(**options)

    def format_help(self) -> str:
        self.formatter_class = argparse.HelpFormatter
        return super().format_help()

    def error(self, message: str) -> NoReturn:
        raise BadInput(f"{message}. See '{self.prog} --help'.")

    def parse_command_line(self, words: Sequence[str]) -> argparse.Namespace:
        """Options may stand anywhere. A command that sets `passed_on` gets what follows `--`."""
        if "--" not in words:
            return self.parse_intermixed_args(words)
        if self.get_default("passed_on") is None:
            return self.parse_args(words)
        cut = words.index("--")
        args = self.parse_intermixed_args(words[:cut])
        args.passed_on = list(words[cut + 1 :])
        return args


def load(command: Command, function: str) -> Callable[..., Any]:
    module, _, name = command.module.partition(":")
    found: Callable[..., Any] = getattr(
        importlib.import_module(f"panepal.cli.{module}"), f"{function}_{name}" if name else function
    )
    return found


def add_command(parser: Parser, command: Command) -> Parser:
    parser.allow_abbrev = False
    load(command, "configure")(parser)
    parser.add_argument("--home", metavar="DIR", help="the store (default: ~/.panepal)")
    parser.add_argument("--channel", metavar="C", help="default: the project folder's name")
    parser.add_argument("--config", metavar="FILE", help="a letterbox.toml to honour")
    return parser


def add_as_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--as", dest="as_name", metavar="NAME", help="default: human")


def add_json_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def overview(*, whole: bool) -> str:
    lines = [
        "Give tasks to coding agents, have another review each one, and merge what passes.",
        "",
        "  panepal                         Ask what is to be done, or open this project's team.",
        "  panepal assign HARNESS TEXT     Give a task to a new agent, such as claude or codex.",
        "  panepal HARNESS… --task TEXT    Start agents that work on one job together.",
    ]
    for heading, names in (GROUPS if whole else FIRST_DAY).items():
        lines += ["", heading]
        lines += [f"  {name:<15}{COMMANDS[name].summary}" for name in names]
    lines += ["", "For the options, run 'panepal COMMAND --help' or 'panepal HARNESS --help'."]
    if not whole:
        lines.append(f"For all {len(COMMANDS)} commands, run 'panepal --help-all'.")
    return "\n".join(lines)
