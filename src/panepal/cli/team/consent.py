"""Asks the user, in their terminal, to agree to the commands in a project's files."""

import sys
from collections.abc import Sequence
from pathlib import Path

from panepal.cli.team.lookup import own_caller
from panepal.config import Settings
from panepal.config.consent import awaiting_consent, give_consent, require_consent
from panepal.errors import BadInput, NotAllowed
from panepal.text import one_line


def ask_consent(home: Path, settings: Settings, *, trust: bool) -> None:
    awaiting = awaiting_consent(home, settings)
    if (trust or awaiting) and not (caller := own_caller(home)).may_grant:
        raise NotAllowed(
            "Only the user can allow a project's commands, and this comes from the agent "
            f"{caller.name!r}. {'Drop --trust, or ask' if trust else 'Ask'} them to do it."
        )
    for file, commands in awaiting.items():
        if trust or (sys.stdin.isatty() and _agrees(file, commands)):
            give_consent(home, file, commands)
    require_consent(home, settings)


def _agrees(file: Path, commands: Sequence[str]) -> bool:
    lines = [f"{file} asks to run:", *(f"  {command}" for command in commands)]
    print(*map(one_line, lines), "Allow it? [y/N] ", sep="\n", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise BadInput(f"Nothing was started. Allow those commands, or remove them from {file}.")
    return True
