import json
import os
from contextlib import suppress

import pytest
from ptyprocess import PtyProcess

from tests.support.command import PANEPAL, panepal


@pytest.fixture(autouse=True)
def programs(tmp_path, monkeypatch):
    """Only pretend harnesses are on the PATH."""
    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("SHELL", "/bin/sh")
    monkeypatch.chdir(tmp_path)

    def add(name, script):
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "bin" / name).chmod(0o755)

    return add


def doctor(**env):
    result = panepal("doctor", "--json", check=False, env=env)
    findings = json.loads(result.stdout)
    assert all(one["fix"] for one in findings if one["level"] != "ok")
    assert result.returncode == any(one["level"] == "fault" for one in findings)
    return {one["check"]: (one["level"], f"{one['detail']} {one['fix']}") for one in findings}


def has(finding, level, words):
    return finding[0] == level and words in finding[1]


def test_a_sound_set_up_has_no_fault_and_the_doctor_leaves_nothing_behind(home, programs):
    programs("claude", "echo '2.1.358 (Claude Code)'")
    programs("codex", "echo codex-cli 9.0.0")
    found = doctor()
    assert {found[check][0] for check in ("config", "store", "file watching", "host")} == {"ok"}
    assert has(found["MCP"], "ok", "12 tools")
    assert has(found["claude"], "ok", "2.1.358")
    assert has(found["codex"], "note", "tested with 0.177.3")
    assert has(found["gemini"], "note", "npm install -g @google/gemini-cli")
    assert list(home.iterdir()) == []


def test_each_fault_is_named_and_hides_no_other(home, programs):
    for path, text in {
        "config.toml": 'theem = "dark"',
        "themes/mine.toml": "[",
        "harnesses/typo.toml": 'comand = ["x"]',
        "harnesses/gone.toml": 'command = ["nowhere"]',
    }.items():
        (home / path).parent.mkdir(parents=True, exist_ok=True)
        (home / path).write_text(text)
    home.chmod(0o755)
    programs("gemini", "echo 'needs Node 20' >&2; exit 1")
    programs("opencode", "echo 1.19.5")
    found = doctor(OPENCODE_CONFIG_CONTENT="{", WATCHFILES_FORCE_POLLING="1")
    assert has(found["config"], "fault", "Did you mean 'theme'")
    assert has(found["theme"], "fault", "mine.toml")
    assert has(found["typo"], "fault", "Did you mean 'command'")
    assert has(found["gone"], "fault", "'nowhere' was not found")
    assert has(found["gemini"], "fault", "needs Node 20")
    assert has(found["opencode"], "fault", "OPENCODE_CONFIG_CONTENT")
    assert has(found["store"], "note", "chmod 700")
    assert has(found["file watching"], "note", "polls")
    assert found["MCP"][0] == "ok"


def test_a_store_that_cannot_be_written_is_a_fault(tmp_path):
    (tmp_path / "file").touch()
    found = doctor(PANEPAL_HOME=str(tmp_path / "file" / "home"))
    assert has(found["store"], "fault", "Move it away")


def test_a_server_that_does_not_start_is_a_fault(home, monkeypatch):
    from panepal.cli.doctor import checks

    monkeypatch.setattr(checks, "PYTHON", ("/bin/sh", "-c", "exit 1"))
    *_, handshake = checks.check_mail(home, lambda: "work")
    assert (handshake.check, handshake.level) == ("MCP", "fault")


def test_a_projects_command_is_never_run(tmp_path, programs):
    programs("theirs", f": > {tmp_path}/ran")
    (tmp_path / "panepal.toml").write_text('harness.claude.command = ["theirs"]')
    assert has(doctor()["claude"], "ok", "theirs")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("term", "size", "expected"),
    [
        ("xterm-256color", (30, 100), ["ok     terminal       100×30"]),
        ("dumb", (10, 40), ["Fix: Use an xterm-compatible", "Fix: Make it at least 80×24"]),
    ],
)
def test_the_terminal_is_checked(term, size, expected):
    env = os.environ | {"TERM": term, "COLORTERM": "truecolor", "LC_ALL": "C.UTF-8"}
    process = PtyProcess.spawn([PANEPAL, "doctor"], env=env, dimensions=size)
    output = b""
    with suppress(EOFError):
        while True:
            output += process.read()
    assert all(line in output.decode() for line in expected), output.decode()
    assert process.wait() == (term == "dumb")
