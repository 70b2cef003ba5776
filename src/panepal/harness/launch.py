"""Turns a harness and an agent's identity into a command line and an environment."""

import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from panepal.errors import BadInput
from panepal.harness.environment import pane_environment, variable_value
from panepal.harness.model import Harness
from panepal.harness.placeholders import Values, fill, fill_data, fill_words, to_json
from panepal.paths import write_private_file


@dataclass(frozen=True)
class LaunchRequest:
    home: Path
    channel: str
    name: str
    folder: Path
    state_folder: Path
    """Private to this agent; it outlives the host."""
    mcp_command: tuple[str, ...]
    briefing: str = ""
    extra_args: tuple[str, ...] = ()
    yolo: bool = False
    resume: bool = False
    environ: Mapping[str, str] = field(default_factory=lambda: dict(os.environ))


@dataclass(frozen=True)
class Launch:
    argv: tuple[str, ...]
    env: dict[str, str]

    def finish(self) -> None:
        """To be called once the program has ended."""


def locate(harness: Harness, environ: Mapping[str, str], folder: Path | None = None) -> str | None:
    """The program's absolute path. A relative one starts at `folder`."""
    program = harness.command[0]
    if program == "$SHELL":
        program = environ.get("SHELL") or "/bin/sh"
    program = os.path.expanduser(program)
    if folder and os.sep in program:
        program = str(folder / program)
    found = shutil.which(program, path=environ.get("PATH", os.defpath))
    return os.path.abspath(found) if found else None


def prepare_launch(harness: Harness, request: LaunchRequest) -> Launch:
    program = locate(harness, request.environ, request.folder)
    if program is None:
        fix = harness.install_hint or f"Install it, or correct `command` in {harness.path}."
        raise BadInput(f"Cannot start {harness.name}: {harness.command[0]!r} was not found. {fix}")
    values = _values(harness, request)
    recipe = harness.launch
    for name, content in recipe.files.items():
        filled = fill_data(content, values)
        text = filled if isinstance(filled, str) else to_json(filled)
        write_private_file(request.state_folder / name, os.fsencode(text))
    env = pane_environment(request.environ) | {
        "PANEPAL_HOME": str(request.home),
        "PANEPAL_CHANNEL": request.channel,
        "PANEPAL_NAME": request.name,
        "PWD": str(request.folder),
    }
    for name, content in recipe.env.items():
        env[name] = variable_value(name, fill_data(content, values), env.get(name))
    ours = (*recipe.args, *(recipe.yolo if request.yolo else ()))
    argv = (program, *harness.command[1:], *fill_words(ours, values))
    return Launch((*argv, *harness.args, *request.extra_args), env)


def _values(harness: Harness, request: LaunchRequest) -> Values:
    values: dict[str, str | tuple[str, ...]] = {
        "home": str(request.home),
        "channel": request.channel,
        "name": request.name,
        "folder": str(request.folder),
        "state_folder": str(request.state_folder),
        "state_url": request.state_folder.absolute().as_uri(),
        "mcp_command": tuple(request.mcp_command),
        "mcp_program": request.mcp_command[0],
        "mcp_args": tuple(request.mcp_command[1:]),
        "briefing": request.briefing,
    }
    values |= {f"env.{name}": value for name, value in request.environ.items()}
    return values | {"briefing": fill(harness.launch.briefing, values)}
