"""An operation is declared once, and the docs print who may call it."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import panepal
from panepal.calls.callers import Role
from panepal.cli.host_process import OPERATIONS
from panepal.mail import operations as mail
from tests.hub.rig import RunningHub
from tests.support.command import panepal as run

SOURCE = Path(panepal.__file__).parent
DOCS = Path(__file__).parents[2] / "docs"
WORDS = {Role.PERSON: "user", Role.AGENT: "agent", Role.TOKEN: "token", Role.HOST: "panepal"}


def test_the_docs_say_who_may_call_each_operation():
    expected = {}
    for kind, operations in (("Mail", mail.operations()), ("Team", OPERATIONS)):
        for name, each in operations.items():
            who = ", ".join(word for role, word in WORDS.items() if role in each.callers)
            expected.setdefault((kind, who), set()).add(name)
    rows = re.findall(
        r"(?m)^\| (Mail|Team) \| (.*?) \| (.*) \|$", (DOCS / "callers.md").read_text()
    )
    assert {
        (kind, who): set(re.findall(r"`(\w+)`", names)) for kind, who, names in rows
    } == expected


def test_the_documented_new_operation_works_locally_through_a_hub_and_as_a_tool(
    home, tmp_path, monkeypatch
):
    (example,) = re.findall(r"(?s)```python\n(.*?)```", (DOCS / "contributing.md").read_text())
    copy = shutil.copytree(SOURCE, tmp_path / "source/panepal")
    (copy / "mail/operations/example.py").write_text(example)
    monkeypatch.setenv("PYTHONPATH", str(copy.parent))
    call = """
import sys, pathlib
from panepal.mail.operations.example import count_from
from panepal.opening import ChannelSelection
print(count_from(ChannelSelection(pathlib.Path(sys.argv[1]), "shop").connect(print), "ada"))
"""
    with RunningHub(tmp_path / "hub") as hub:
        for _ in range(2):
            hub.channel("shop").send("ada", "Hello")
        run("join", hub.url, hub.invite("shop/far"))
        for place in (hub.home, home):
            assert subprocess.check_output([sys.executable, "-c", call, place], text=True) == "2\n"
        token = hub.token("shop/ci")
        assert hub.tool(token, "count_messages", sender="ada") == {"result": 2}
        assert "Did you mean 'sender'" in hub.tool(token, "count_messages", sendr="ada")


def test_all_sql_is_in_the_store():
    sql = re.compile(r"\bSELECT .*\bFROM\b|ledger\.rows\(|\.execute\(")
    found = (path for path in SOURCE.rglob("*.py") if sql.search(path.read_text()))
    assert {path.parent for path in found} == {SOURCE / "mail/store", SOURCE / "mail/store/queries"}


@pytest.mark.parametrize(
    ("lines", "also_slow"),
    [
        (["send Hello", "inbox", "read", "hook"], {"msgspec", "webencodings", "asyncio"}),
        (["tail", "events", "wait --timeout 0.05", "attach", "status"], set()),
    ],
)
def test_a_quick_command_imports_nothing_that_is_slow(project, lines, also_slow):
    code = f"""
import json, sys
from panepal.cli.main import run
for line in {lines}:
    run(line.split())
print(json.dumps(list(sys.modules)))
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    imported = set(json.loads(done.stdout.splitlines()[-1]))
    assert "sqlite3" in imported and "--help" not in done.stderr
    assert not imported & {"textual", "mcp", "pydantic", "pyte", "rich", "jinja2", *also_slow}
