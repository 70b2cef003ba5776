import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from panepal.mail.store.replay import Replay
from panepal.mcp_server.tools import tools_for
from tests.support.command import PANEPAL

DOCS = Path(__file__).parents[3] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


@pytest.mark.parametrize(
    ("page", "least"), [("mail.md", 20), ("workspaces.md", 8), ("outside.md", 10)]
)
def test_every_example_of_a_page_prints_what_it_shows(tmp_path, page, least):
    text = "".join(blocks(page, "console"))
    examples = [each.partition("\n") for each in re.split(r"(?m)^\$ ", text)[1:]]
    assert len(examples) > least
    (tmp_path / "shop").mkdir()
    path = f"{Path(PANEPAL).parent}{os.pathsep}{os.environ['PATH']}"
    printed = subprocess.check_output(
        ["sh", "-c", "".join(f"{command}\necho '<end>'\n" for command, _, _ in examples)],
        cwd=tmp_path / "shop",
        env=os.environ | {"PATH": path, "COLUMNS": "80", "PYTHONUNBUFFERED": "1"},
        stderr=subprocess.STDOUT,
        text=True,
    )
    for (command, _, shown), output in zip(examples, printed.split("<end>\n")[:-1], strict=True):
        pattern = ".*".join(map(re.escape, shown.strip().split("…")))
        assert re.fullmatch(pattern, output.strip()), (command, output)


def test_the_example_of_the_python_api_prints_what_it_shows(tmp_path):
    (code,), (shown,) = blocks("python-api.md", "python"), blocks("python-api.md", "text")
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True) == shown


def test_every_tool_argument_and_journal_event_is_documented():
    rows = (DOCS / "mail.md").read_text().splitlines()
    for name, tool in tools_for(None).items():
        (row,) = (row for row in rows if row.startswith(f"| `{name}`"))
        assert [key for key in tool.parameters if f"`{key}`" not in row] == []
    store = (DOCS / "store.md").read_text()
    events = [name.removeprefix("on_") for name in vars(Replay) if name.startswith("on_")]
    assert [event for event in events if f"`{event}`" not in store] == []
