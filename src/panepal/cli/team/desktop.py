"""What a window needs from the user's own session: the editor and the clipboard."""

import os
import shlex
import shutil
import subprocess
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

from panepal.ipc.protocol import Control
from panepal.text import decode_lines

# For terminals that ignore OSC 52: a variable that shows the tool can work, and the tool.
_CLIPBOARDS = (
    ("HOME", ("pbcopy",)),
    ("WAYLAND_DISPLAY", ("wl-copy",)),
    ("DISPLAY", ("xclip", "-selection", "clipboard")),
    ("DISPLAY", ("xsel", "--input", "--clipboard")),
)


def edit(text: str) -> Control:
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    try:
        with tempfile.TemporaryDirectory(prefix="panepal-") as folder:
            file = Path(folder) / "message.md"
            file.write_text(text, "utf-8", "replace")
            if status := subprocess.run([*shlex.split(editor), str(file)]).returncode:
                return {
                    "not_edited": f"{editor} exited with status {status}; the draft is unchanged."
                }
            return {"edited": decode_lines(file.read_bytes(), "replace").rstrip("\n")}
    except (OSError, ValueError) as error:
        return {"not_edited": f"Cannot run {editor!r}: {error}. Set $EDITOR to your editor."}


def copy(text: str) -> None:
    if "SSH_CONNECTION" in os.environ:  # This machine's clipboard is not the user's.
        return
    for variable, tool in _CLIPBOARDS:
        if os.environ.get(variable) and shutil.which(tool[0]):
            threading.Thread(target=_pipe, args=(tool, text), daemon=True).start()
            return


def _pipe(tool: tuple[str, ...], text: str) -> None:
    with suppress(OSError):  # OSC 52 has been sent as well.
        quiet = subprocess.DEVNULL
        subprocess.run(tool, input=text.encode(errors="replace"), stdout=quiet, stderr=quiet)
