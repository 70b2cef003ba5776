"""The entry point. It imports only the chosen command, so that each one starts quickly."""

import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from panepal.cli.commands import COMMANDS, START
from panepal.cli.encoding import restart_in_utf8_if_ascii
from panepal.cli.output import warn
from panepal.cli.parser import Parser, add_command, load, overview
from panepal.errors import PanepalError

_COMMON_OPTIONS = ("--workspace", "--home", "--channel", "--as", "--config")


def main() -> NoReturn:
    restart_in_utf8_if_ascii()
    # Collecting garbage during imports and at the exit is an eighth of a short command's time.
    gc.set_threshold(20_000)
    if "_ARGCOMPLETE" in os.environ:
        from panepal.cli.completion import complete

        complete()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # The locale may not have every character.
    status = run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)


def run(words: Sequence[str]) -> int:
    """Run a command line, report its error if it has one, and return the exit status."""
    try:
        status = dispatch(words)
        sys.stdout.flush()
    except PanepalError as error:
        warn(str(error))
        return error.exit_status
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        # The reader of a pipeline has left; keep Python from flushing into the pipe again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    return status


def dispatch(words: Sequence[str]) -> int:
    position = _command_position(words)
    first = words[position] if position < len(words) else ""
    if first in ("-h", "--help", "help", "--help-all"):
        print(overview(whole=first == "--help-all"))
        return 0
    if first in ("-V", "--version"):
        from panepal.ipc.installation import RELEASE

        print(f"panepal {RELEASE}")
        return 0
    if first in COMMANDS:
        command = COMMANDS[first]
        program = f"panepal {first}"
        words = [*words[:position], *words[position + 1 :]]
    else:
        command = START
        program = "panepal"
    parser = add_command(Parser(prog=program, description=command.summary), command)
    args = parser.parse_command_line(words)
    if args.config:
        os.environ["LETTERBOX_CONFIG"] = os.path.abspath(os.path.expanduser(args.config))
    status: int | None = load(command, "run")(args)
    return status or 0


def _command_position(words: Sequence[str]) -> int:
    """The common options may stand before the command as well as after it."""
    position = 0
    while position < len(words) and words[position].partition("=")[0] in _COMMON_OPTIONS:
        position += 1 if "=" in words[position] else 2
    return position
