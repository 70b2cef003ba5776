"""Turns a harness and an agent's identity into a command line, an environment and files."""

import glob
import json
import os
import re
import shutil
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from panepal.errors import BadInput
from panepal.harness.file import builtin_values
from panepal.harness.model import Harness, UnlessSet
from panepal.harness.resume import find_conversation, load_mark, new_mark
from panepal.paths import cannot_read, project_root, write_private_file

# These describe the terminal or the bridge that panepal itself was started in.
_OUTER_NAMES = frozenset(
    {"TMUX", "TMUX_PANE", "STY", "WINDOW", "TERMCAP", "COLUMNS", "LINES", "COLORFGBG"}
    | {"TERM_PROGRAM", "TERM_PROGRAM_VERSION", "TERM_SESSION_ID", "TERMINAL_EMULATOR"}
    | {"LC_TERMINAL", "LC_TERMINAL_VERSION", "VTE_VERSION", "WT_SESSION", "WT_PROFILE_ID"}
    | {"LETTERBOX_CHANNEL", "LETTERBOX_SENDER", "LETTERBOX_INSTANCE_ID"}
)
_OUTER_PREFIXES = ("ZELLIJ", "KITTY_", "ITERM_", "WEZTERM_", "GHOSTTY_", "ALACRITTY_", "KONSOLE_")
Values = Mapping[str, str | tuple[str, ...]]
_PLACEHOLDER = re.compile(r"(?<!\$)\{([a-z_]+|env\.\w+)(?:(:json)|\|((?:\{\w+\}|[^{}])*))?\}")
_COMMAND = re.compile(r"/(\w[\w-]*(?:[.:]\w[\w-]*)*)(?: |\Z)")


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
    model: str | None = None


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
        write_private_file(request.state_folder / name, _file_content(content, values))
    argv = [program, *_arguments(harness, request, values, resuming=resuming)]
    command_files = tuple(_glob(pattern, values) for pattern in harness.command_files)
    return Launch(argv, _environment(harness, request, values), command_files)


def _file_content(content: object, values: Values) -> bytes:
    if isinstance(content, Path):
        try:
            return content.read_bytes()
        except OSError as error:
            raise cannot_read(content, error) from error
    filled = fill_data(content, values)
    return os.fsencode(filled if isinstance(filled, str) else to_json(filled))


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
    if request.model and recipe.model_flags:
        for flag in recipe.model_flags:  # Some harnesses refuse a flag that is given twice.
            take_flag(flag, last)
        ours += [recipe.model_flags[0], request.model]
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


def join_flag(flag: str, ours: list[str], *users: list[str]) -> None:
    """Moves the user's value of a flag into ours, for a harness that takes only the last."""
    if flag not in ours[:-1]:
        return
    if values := [value for words in users for value in take_flag(flag, words)]:
        at = ours.index(flag) + 1
        ours[at] = f"{ours[at]}\n\n{values[-1]}"


def take_flag(flag: str, words: list[str]) -> list[str]:
    """Removes each `flag VALUE` and `flag=VALUE` before any `--`, and returns the values."""
    values = []
    at = 0
    while at < len(words) and words[at] != "--":
        if words[at].startswith(f"{flag}="):
            values.append(words.pop(at).partition("=")[2])
        elif words[at] == flag and at + 1 < len(words):
            values.append(words[at + 1])
            del words[at : at + 2]
        else:
            at += 1
    return values


def pane_environment(outer: Mapping[str, str], own_variables: Collection[str]) -> dict[str, str]:
    """A harness that finds one of its own variables set thinks that it is a child or a job."""
    dropped = _OUTER_NAMES.union(own_variables, builtin_values("child_variables"))
    kept = {
        name: value
        for name, value in outer.items()
        if name not in dropped and not name.startswith(_OUTER_PREFIXES)
    }
    return kept | {"TERM": "xterm-256color", "COLORTERM": "truecolor"}


def variable_value(name: str, ours: object, users: str | None) -> str:
    """A table or list is JSON, added to the JSON that the user has in that variable."""
    if isinstance(ours, str):
        return ours
    if not users or not isinstance(ours, dict | list):
        return to_json(ours)
    try:
        return to_json(_merged(json.loads(users), ours))
    except (ValueError, RecursionError) as error:
        raise BadInput(
            f"${name} is not plain JSON, so panepal cannot add its server to it: {error}. "
            "Fix it or unset it."
        ) from error


def _merged(users: object, ours: object) -> object:
    if isinstance(users, dict) and isinstance(ours, dict):
        return users | {key: _merged(users.get(key), value) for key, value in ours.items()}
    if isinstance(users, list) and isinstance(ours, list):
        return [*users, *ours]
    return ours


def fill(template: str, values: Values) -> str:
    """Fills `{name}` placeholders in one pass, so that a value is never itself expanded."""

    def value_of(found: re.Match[str]) -> str:
        value = values.get(found[1])
        if found[1].startswith("env."):
            value = value or fill(found[3] or "", values)
        if value is None:
            return found[0]
        return value if isinstance(value, str) and not found[2] else to_json(value)

    return _PLACEHOLDER.sub(value_of, template)


def fill_words(templates: Iterable[str], values: Values) -> list[str]:
    return [word for template in templates for word in _words(template, values)]


def fill_data(data: object, values: Values) -> object:
    if isinstance(data, dict):
        return {fill(key, values): fill_data(item, values) for key, item in data.items()}
    if isinstance(data, list):
        filled: list[object] = []
        for item in data:
            filled += _words(item, values) if isinstance(item, str) else [fill_data(item, values)]
        return filled
    return fill(data, values) if isinstance(data, str) else data


def to_json(data: object) -> str:
    # Without ASCII escapes, JSON texts and lists are valid TOML too.
    return json.dumps(data, ensure_ascii=False, default=str)


def _words(template: str, values: Values) -> tuple[str, ...]:
    """A word that is only a list's placeholder becomes that list's words."""
    whole = _PLACEHOLDER.fullmatch(template)
    value = values.get(whole[1]) if whole and not whole[2] else None
    return value if isinstance(value, tuple) else (fill(template, values),)


def is_own_command(line: str, command_files: Sequence[str]) -> bool:
    """`command_files` are glob patterns, in which only `{command}` is still to be filled."""
    found = _COMMAND.match(line)
    if found is None:
        return False
    path = found[1].replace(":", "/")
    return any(glob.glob(pattern.replace("{command}", path)) for pattern in command_files)
