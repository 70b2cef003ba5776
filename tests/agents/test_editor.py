"""The command that opens a line in the user's editor."""

from pathlib import Path

import pytest

from panepal.agents.operations.editor import editor_command
from panepal.errors import BadInput

FILE = Path("/my shop/{a}.py")


@pytest.mark.parametrize(
    ("editor", "words"),
    [
        ("", ["vi", "+7", f"{FILE}"]),
        ("code -w", ["code", "-w", "--goto", f"{FILE}:7"]),
        ("hx", ["hx", f"{FILE}:7"]),
        ("idea.sh", ["idea.sh", "--line", "7", f"{FILE}"]),
        ("emacsclient -a ''", ["emacsclient", "-a", "", "+7", f"{FILE}"]),
    ],
)
def test_each_editor_is_given_the_line_in_its_own_way(tmp_path, editor, words):
    (tmp_path / words[0]).touch(0o755)
    command = editor_command({"EDITOR": editor, "PATH": str(tmp_path)}, FILE, 7)
    assert command == [str(tmp_path / words[0]), *words[1:]]


@pytest.mark.parametrize(
    ("editor", "why"), [("missing -w", r"'missing' was not found. Set \$VISUAL"), ("'vi", "quote")]
)
def test_an_editor_that_cannot_run_is_named(editor, why):
    with pytest.raises(BadInput, match=why):
        editor_command({"VISUAL": editor, "EDITOR": "sh", "PATH": "/bin"}, FILE, 7)
