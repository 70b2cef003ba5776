"""Turns a harness and an agent's identity into a command line and an environment."""

import glob
import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from panepal.errors import BadInput
from panepal.harness.arguments import join_flag, take_flag
from panepal.harness.conversation import find_conversation, load_mark, new_mark
from panepal.harness.environment import pane_environment, variable_value
from panepal.harness.model import Harness, UnlessSet
from panepal.harness.placeholders import Values, fill, fill_data, fill_words, to_json
from panepal.paths import project_root, write_private_file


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
    hook_command: str = "true"
    """The shell command that a harness's hooks run."""


@dataclass(frozen=True)
class Launch:
    argv: list[str]
    env: dict[str, str]
    command_files: tuple[str, ...] = ()


def locate(harness: Harness, environ: Mapping[str, str], folder: Path | None = None) -> str | None:
    """The program's absolute path. Relative paths, also those in PATH, start at `folder`."""
    program = harness.command[0]
    if program == "$SHELL":
        program = environ.get("SHELL") or "/bin/sh"
    program = os.path.expanduser(program)
    if folder and os.sep in program:
        program = str(folder / program)
    places = environ.get("PATH", os.defpath).split(os.pathsep)
    path = os.pathsep.join(os.path.join(folder or "", place) for place in places)
    found = shutil.which(program, path=path)
    return os.path.abspath(found) if found else None


def prepare_launch(harness: Harness, request: LaunchRequest) -> Launch:
    program = locate(harness, request.environ, request.folder)
    if program is None:
        fix = harness.install_hint or f"Install it, or correct `command` in {harness.path}."
        raise BadInput(f"Cannot start {harness.name}: {harness.command[0]!r} was not found. {fix}")
    recipe = harness.launch
    users = (*harness.args, *request.extra_args)
    values = _values(request)
    resuming, conversation = _conversation(harness, request, users, values)
    values = {**values, **conversation}
    values = {**values, "briefing": fill(recipe.briefing, values)}
    # These go first, as `[launch]` may have a file of the same name.
    for name in harness.turns.stale_files:
        (request.state_folder / name).unlink(missing_ok=True)
    for name, content in {**recipe.files, **harness.turns.launch.files}.items():
        filled = fill_data(content, values)
        text = filled if isinstance(filled, str) else to_json(filled)
        write_private_file(request.state_folder / name, os.fsencode(text))
    argv = [program, *_arguments(harness, request, values, resuming=resuming)]
    command_files = tuple(_glob(pattern, values) for pattern in harness.command_files)
    return Launch(argv, _environment(harness, request, values), command_files)


def _arguments(
    harness: Harness, request: LaunchRequest, values: Values, *, resuming: bool
) -> list[str]:
    recipe = harness.launch
    unless = harness.launch.unless_set
    first = list(harness.command[1:])
    last = [*harness.args, *request.extra_args]
    templates = (
        *(harness.resume.args if resuming else ()),
        *recipe.args,
        *(unless.otherwise if _is_set(unless, [*first, *last], values) else unless.args),
        *harness.turns.launch.args,
        *(flag for flag in recipe.yolo if request.yolo and flag not in last),
    )
    ours = fill_words(templates, values)
    for flag in recipe.joined_flags:
        join_flag(flag, ours, first, last)
    for flag, files in recipe.forbidden_flags.items():
        if any(glob.glob(_glob(pattern, values)) for pattern in files):
            take_flag(flag, ours)
    return [*first, *ours, *last]


def _values(request: LaunchRequest) -> Values:
    return {
        "home": str(request.home),
        "channel": request.channel,
        "name": request.name,
        "folder": str(request.folder),
        "project": str(project_root(request.folder)),
        "user_home": request.environ.get("HOME") or os.path.expanduser("~"),
        "state_folder": str(request.state_folder),
        "state_url": request.state_folder.absolute().as_uri(),
        "mcp_command": tuple(request.mcp_command),
        "mcp_program": request.mcp_command[0],
        "mcp_args": tuple(request.mcp_command[1:]),
        "briefing": request.briefing,
        "hook_command": request.hook_command,
        **{f"env.{name}": value for name, value in request.environ.items()},
    }


def _conversation(
    harness: Harness, request: LaunchRequest, users: tuple[str, ...], values: Values
) -> tuple[bool, Values]:
    """Whether to resume, and the values of `mark` and `conversation`."""
    recipe = harness.resume
    state = request.state_folder
    chosen_by_user = any(word.partition("=")[0] in recipe.unless_args for word in users)
    wanted = request.resume and not chosen_by_user
    if recipe.files is None or recipe.id is None:
        return wanted, {}
    if wanted and (mark := load_mark(state, request.folder)):
        found = find_conversation(state, mark, _glob(recipe.files, values), recipe.id)
        if found:
            return True, {"mark": mark.text, "conversation": found}
    return False, {"mark": new_mark(state, request.folder).text}


def _is_set(unless: UnlessSet, users: list[str], values: Values) -> bool:
    if any(unless.setting in word for word in users):
        return True
    for pattern in unless.files:
        for path in glob.iglob(_glob(pattern, values)):
            with suppress(OSError):
                if unless.setting.encode() in Path(path).read_bytes():
                    return True
    return False


def _glob(template: str, values: Values) -> str:
    return fill(template, {k: glob.escape(v) for k, v in values.items() if isinstance(v, str)})


def _environment(harness: Harness, request: LaunchRequest, values: Values) -> dict[str, str]:
    env = pane_environment(request.environ, harness.shared.variables + harness.child_variables) | {
        "PANEPAL_HOME": str(request.home),
        "PANEPAL_CHANNEL": request.channel,
        "PANEPAL_NAME": request.name,
        "PANEPAL_PROJECT": str(request.folder),
        "PWD": str(request.folder),
    }
    for name, content in (*harness.launch.env.items(), *harness.turns.launch.env.items()):
        env[name] = variable_value(name, fill_data(content, values), env.get(name))
    return env
