"""The installation of panepal that this process runs from, and how it starts a host."""

import json
import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from panepal.ipc.address import HOST_MODULE, TeamAddress
from panepal.pane_mark import PANE_MARK

# Reading the package's metadata would slow every command. A test holds this to `pyproject.toml`.
RELEASE = "0.4.0"
# `-P` keeps a project's own modules from shadowing ours.
PYTHON = (sys.executable, "-P", "-m")
_OF_A_PANE = (PANE_MARK, "PANEPAL_NAME")


@dataclass(frozen=True)
class HostCommand:
    argv: list[str]
    environ: dict[str, str]


def host_command(
    address: TeamAddress, environ: Mapping[str, str], options: Mapping[str, object]
) -> HostCommand:
    team = {"home": str(address.home), "channel": address.channel}
    # A team that is started from a pane outlives that pane, and is not that agent.
    own = {name: value for name, value in environ.items() if name not in _OF_A_PANE}
    return HostCommand([*PYTHON, HOST_MODULE, json.dumps({**options, **team})], own)


def successor_command(
    address: TeamAddress, environ: Mapping[str, str], project: str
) -> HostCommand:
    """For the keeper to run. Such a host takes the lock and makes the socket by itself."""
    return host_command(address, environ, {"project": project, "aim": "resume", "flags": {}})


def is_newer_than(release: str) -> bool:
    return _numbers(RELEASE) > _numbers(release)


def is_replaced() -> bool:
    """Whether the package was upgraded, moved or deleted since this process loaded it."""
    return _identity() != _IDENTITY_AT_START


def _numbers(release: str) -> list[int]:
    return [int(part) for part in release.split(".") if part.isdecimal()]


def _identity() -> tuple[int, int] | None:
    with suppress(OSError):
        found = os.stat(__file__)
        return found.st_ino, found.st_mtime_ns
    return None


_IDENTITY_AT_START = _identity()
