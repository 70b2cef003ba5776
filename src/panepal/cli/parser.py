"""Argument parsing that all commands share."""

import argparse
import importlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NoReturn

from panepal.cli.commands import GROUPS, Command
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


def overview() -> str:
    lines = [
        "Coding agents side by side in one window, talking to each other and to you.",
        "",
        "  panepal                             Open this project's team, or the launcher.",
        "  panepal assign HARNESS TEXT         Give a task to a new agent.",
        "  panepal HARNESS… --task TEXT        Start agents. 'panepal harness list' names them.",
        "  panepal HARNESS --help",
        "  panepal COMMAND --help",
    ]
    for heading, commands in GROUPS.items():
        lines += ["", heading]
        lines += [f"  {name:<15}{command.summary}" for name, command in commands.items()]
    return "\n".join(lines)
