"""Shell completion, through argcomplete."""

import argparse
import os
import shlex
from collections.abc import Callable
from typing import Any

from panepal.cli import context
from panepal.cli.commands import COMMANDS, START
from panepal.cli.parser import Parser, add_command
from panepal.errors import PanepalError
from panepal.names import ALL, ANY, HUMAN

_SHELLS = ("bash", "zsh", "fish")
_COMMON_OPTIONS = ("--home", "--channel", "--as", "--config")
_PATHS = ("DIR", "FILE", "PATH")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=_SHELLS)
    parser.epilog = (
        'For bash or zsh, put eval "$(panepal completion bash)" in its rc file. '
        "For fish, put 'panepal completion fish | source' in config.fish."
    )


def run(args: argparse.Namespace) -> None:
    from argcomplete.shell_integration import shellcode

    print(shellcode(["panepal"], shell=args.shell))


def complete() -> None:
    """Answer the shell's request, and exit. Only the command being typed is imported."""
    import argcomplete

    parser = Parser(prog="panepal")
    word = _finished_command_word()
    if word in COMMANDS:
        _add_common_options(parser)
        commands = parser.add_subparsers()
        _attach_completers(add_command(commands.add_parser(word), COMMANDS[word]))
    else:
        _attach_completers(add_command(parser, START), with_commands=word is None)
    argcomplete.autocomplete(parser, always_complete_options=False)


def _finished_command_word() -> str | None:
    line = os.environ.get("COMP_LINE", "")[: int(os.environ.get("COMP_POINT", "0"))]
    words = _words(line)[1 : None if line.endswith(" ") else -1]
    while words and words[0].partition("=")[0] in _COMMON_OPTIONS:
        words = words[1 if "=" in words[0] else 2 :]
    return words[0] if words else None


def _words(line: str) -> list[str]:
    try:
        return shlex.split(line)
    except ValueError:  # A quote is still open.
        return line.split()


def _add_common_options(parser: argparse.ArgumentParser) -> None:
    for option in _COMMON_OPTIONS:
        parser.add_argument(option, dest=f"before{option}", help=argparse.SUPPRESS)


def _attach_completers(parser: argparse.ArgumentParser, with_commands: bool = False) -> None:
    for action in parser._actions:
        completer: Callable[..., Any] | None = None
        if action.dest == "channel" or action.metavar == "CHANNEL":
            completer = _from_store(_channels)
        elif action.metavar == "ADDRESS" or action.dest == "address":
            completer = _from_store(_addresses)
        elif action.dest in ("as_name", "name", "names", "agent", "solo"):
            completer = _from_store(_names)
        elif action.metavar == "HARNESS":
            completer = _from_store(_harnesses)
        elif action.metavar == "AGENT":
            completer = _from_store(
                lambda args: [*(COMMANDS if with_commands else ()), *_harnesses(args)]
            )
        elif action.choices is None and action.metavar not in _PATHS:
            completer = _from_store(lambda args: [])
        if completer and action.nargs != 0:
            action.completer = completer  # type: ignore[attr-defined]


def _from_store(choices: Callable[[argparse.Namespace], list[str]]) -> Callable[..., list[str]]:
    def completer(**_: object) -> list[str]:
        typed = Parser(add_help=False, allow_abbrev=False)
        typed.add_argument("--home", nargs="?")
        typed.add_argument("--channel", nargs="?")
        try:
            return choices(typed.parse_known_args(_words(os.environ["COMP_LINE"]))[0])
        except PanepalError:
            return []  # The command itself says what is wrong, once it is run.

    return completer


def _harnesses(args: argparse.Namespace) -> list[str]:
    from panepal.harness import load_harnesses

    return list(load_harnesses(context.home_of(args)))


def _channels(args: argparse.Namespace) -> list[str]:
    from panepal.mail.store.layout import channel_names

    return channel_names(context.home_of(args))


def _names(args: argparse.Namespace) -> list[str]:
    from panepal.mail.operations import directory

    mail = context.connect(args, claim=False)
    return list(directory.members(mail)) if mail.exists() else []


def _addresses(args: argparse.Namespace) -> list[str]:
    from panepal.mail.operations import directory

    mail = context.connect(args, claim=False)
    agents = [agent.address.removeprefix(f"{mail.channel}/") for agent in directory.agents(mail)]
    others = [name for name in _channels(args) if name != mail.channel]
    groups = [f"{name}/{group}" for name in others for group in (ALL, ANY)]
    return [*agents, HUMAN, ALL, ANY, *groups]
