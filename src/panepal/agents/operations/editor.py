"""Opening a line of a file in the user's editor, which runs in a shell's pane."""

import os
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path

from panepal.agents.operations import AgentSession
from panepal.calls.callers import Role
from panepal.errors import BadInput
from panepal.ipc.operation import operation
from panepal.pane_mark import PANE_MARK
from panepal.text import one_line

_WAYS_TO_A_LINE = {
    ("--goto", "{file}:{line}"): ("code", "code-insiders", "codium", "cursor", "windsurf"),
    ("{file}:{line}",): ("subl", "zed", "zeditor", "hx", "helix"),
    ("--line", "{line}", "{file}"): ("idea", "pycharm", "webstorm", "goland", "kate", "mate"),
}
_USUAL_WAY = ("+{line}", "{file}")
# Without the pane's mark, an editor with a window of its own is not ended when the pane closes.
_RUN_AND_SHOW_FAILURE = (
    f'unset {PANE_MARK}; trap : INT; "$@" '
    r'|| { printf "\n%s exited with status %s. Press Enter." "$1" "$?"; read -r _; }'
)


@operation(Role.PERSON)
async def open_editor(
    session: AgentSession, folder: str, path: str, line: int, environ: dict[str, str]
) -> str:
    """Open a file of that folder at a line. Returns the pane, which closes with the editor."""
    file = Path(os.path.abspath(Path(folder, path)))
    if not (os.path.isfile(file) and file.resolve().is_relative_to(Path(folder).resolve())):
        raise BadInput(f"{one_line(path, 200)} is not a file in the task's folder. Choose another.")
    command = ["/bin/sh", "-c", _RUN_AND_SHOW_FAILURE, "sh", *editor_command(environ, file, line)]
    agents = session.agents
    name = agents.shells.open(Path(folder), agents.login.for_pane(environ), "editor", command)
    session.supervisor.changed()
    return name


def editor_command(environ: Mapping[str, str], file: Path, line: int) -> list[str]:
    variable = "VISUAL" if environ.get("VISUAL", "").strip() else "EDITOR"
    editor = environ.get(variable, "").strip() or "vi"
    try:
        name, *options = shlex.split(editor)
    except ValueError as error:
        raise BadInput(f"${variable} has a quote that is not closed. Correct it.") from error
    if not (program := shutil.which(os.path.expanduser(name), path=environ.get("PATH"))):
        raise BadInput(f"The editor {name!r} was not found. Set ${variable} to your editor.")
    known = (way for way, names in _WAYS_TO_A_LINE.items() if Path(name).stem in names)
    place = [word.format(file=file, line=max(line, 1)) for word in next(known, _USUAL_WAY)]
    return [os.path.abspath(program), *options, *place]
