"""Tells the user's own slash commands from a harness's built-in ones, and from paths."""

import glob
import re
from collections.abc import Sequence

_COMMAND = re.compile(r"/(\w[\w-]*(?:[.:]\w[\w-]*)*)(?: |\Z)")


def is_own_command(line: str, command_files: Sequence[str]) -> bool:
    """`command_files` are glob patterns, in which only `{command}` is still to be filled."""
    found = _COMMAND.match(line)
    if found is None:
        return False
    path = found[1].replace(":", "/")
    return any(glob.glob(pattern.replace("{command}", path)) for pattern in command_files)
