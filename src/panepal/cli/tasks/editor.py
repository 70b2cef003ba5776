"""Lets the user edit a commit's message, in the editor that git would use."""

import signal
import subprocess
import tempfile
from pathlib import Path

from panepal.errors import BadInput
from panepal.text import decode_lines

# A message may have Markdown headings, so a `#` alone cannot mark a comment.
_SCISSORS = "# ------------------------ >8 ------------------------"
_HELP = "# This line, and all below it, is ignored. An empty message stops the merge."


def edit_message(message: str, checkout: Path) -> str:
    asked = ["git", "-C", str(checkout), "var", "GIT_EDITOR"]
    found = subprocess.run(asked, capture_output=True, text=True, check=False)
    if not (editor := found.stdout.strip()):
        raise BadInput("git has no editor to use here. Set $EDITOR, or give the message with -m.")
    with tempfile.TemporaryDirectory(prefix="panepal-") as folder:
        file = Path(folder, "COMMIT_EDITMSG")
        file.write_text(f"{message}\n\n{_SCISSORS}\n{_HELP}\n", "utf-8", "replace")
        # Ctrl+C is the editor's while it runs.
        before = signal.signal(signal.SIGINT, lambda *_: None)
        try:
            done = subprocess.run(["sh", "-c", f'{editor} "$@"', editor, file], check=False)
        finally:
            signal.signal(signal.SIGINT, before)
        if done.returncode or not file.is_file():
            raise BadInput(
                f"Nothing was merged, as the editor {editor!r} failed. Set core.editor, or give "
                "the message with -m."
            )
        edited = decode_lines(file.read_bytes(), "replace")
    edited = edited.partition(_SCISSORS)[0].replace(_HELP, "").replace("\0", "").strip()
    if not edited:
        raise BadInput("Nothing was merged, as the message is empty. Write one to merge.")
    return edited
