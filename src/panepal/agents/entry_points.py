"""What a harness runs to reach panepal: its hooks and its MCP server.

A harness keeps these commands for as long as it runs, which may be longer than panepal's
installation stays. So they lead through the team's folder, and each host points that at itself.
"""

import os
import shlex
import sys
from contextlib import suppress
from pathlib import Path

from panepal.ipc import hook_client
from panepal.ipc.address import TeamAddress
from panepal.ipc.installation import PYTHON
from panepal.paths import write_private_file, writing

_HOOK_SOURCE = Path(hook_client.__file__).read_bytes()


def hook_command(address: TeamAddress, name: str) -> str:
    """Whatever goes wrong, it is silent and succeeds: some harnesses block a step that fails."""
    folder = _folder(address)
    words = [folder / "python", "-I", "-S", folder / "hook.py"]
    words += [address.socket, address.keeper_socket, name]
    return f"exec 2>/dev/null; {shlex.join(map(str, words))}; exit 0"


def panepal_command(address: TeamAddress) -> tuple[str, ...]:
    return "/bin/sh", str(_folder(address) / "panepal.sh")


def point_at_this_installation(address: TeamAddress) -> None:
    folder = _folder(address)
    script = f'exec {shlex.join((*PYTHON, "panepal"))} "$@"\n'
    _update(folder / "panepal.sh", os.fsencode(script))
    _update(folder / "hook.py", _HOOK_SOURCE)
    # The hook needs no package, so it runs on the Python outside any virtual environment.
    python = os.path.realpath(sys.executable)
    if os.path.realpath(folder / "python") != python:
        draft = folder / ".python.tmp"
        with writing(draft):
            draft.unlink(missing_ok=True)
            draft.symlink_to(python)
            draft.replace(folder / "python")


def _folder(address: TeamAddress) -> Path:
    return address.folder / "installed"


def _update(path: Path, content: bytes) -> None:
    with suppress(OSError):
        if path.read_bytes() == content:
            return
    write_private_file(path, content)
