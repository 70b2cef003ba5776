import json
import re
import time

import pytest

from tests.real_harnesses.install import PINS
from tests.real_harnesses.team import OWN_SERVER
from tests.support.waiting import wait_for

pytestmark = [pytest.mark.real_harness, pytest.mark.timeout(600)]

CONFIG_FILES = {
    "claude": [".claude/settings.json"],
    "codex": [".codex/config.toml"],
    "gemini": [".gemini/settings.json", ".gemini/trustedFolders.json"],
    "opencode": [".config/opencode/opencode.json"],
    "vibe": [".vibe/config.toml", ".vibe/trusted_folders.toml"],
}
INSTRUCTIONS = {
    "claude": ".claude/CLAUDE.md",
    "codex": ".codex/AGENTS.md",
    "gemini": ".gemini/GEMINI.md",
    "opencode": ".config/opencode/AGENTS.md",
    "vibe": ".vibe/AGENTS.md",
}
# By default Claude Code lets a model decide. These tests are about the prompts that a person gets.
ASKS_PERMISSION = {"claude": ["--", "--permission-mode", "manual"]}
LEAVES_SHELL_MODE = {"gemini": "Escape", "opencode": "Escape"}


def stays_held(team, name, hold):
    """No condition can show that nothing happens, so this watches for longer than a wake takes."""
    team.wait_status(name, hold=hold)
    asked, end = len(team.model.requests), time.monotonic() + 2
    while time.monotonic() < end:
        assert team.status(name)["hold"] == hold, team.screen(name)
    assert (team.status(name)["unread"], len(team.model.requests)) == (1, asked)


def count_wakes(team):
    return sum(turn.text.count("panepal: mail from") for turn in team.model.requests[-1].turns)


def replies(team, name, count):
    team.wait_message(name, f"count {count} of 99")
    team.wait_status(name, state="ready", unread=0)


@pytest.mark.parametrize("cols", [40, 160])
@pytest.mark.parametrize("name", PINS)
def test_a_wake_arrives_whenever_it_can_do_no_harm_and_never_else(team, name, cols):
    team.set_up(name)
    config = {path: (team.home / path).read_bytes() for path in CONFIG_FILES[name]}
    flags = ASKS_PERMISSION.get(name, [])
    team.open_window(name, "--solo", "--task", "count 1 of 99", *flags, cols=cols, rows=30)

    # Mail that is there from the start, and mail for an idle pane.
    replies(team, name, 2)
    assert team.status(name)["cols"] == cols
    team.run("send", "count 3 of 99")
    replies(team, name, 4)

    team.prompt(name, "take your time")
    team.run("send", "count 5 of 99")
    stays_held(team, name, f"{name} is busy")
    team.model.script.release.set()
    replies(team, name, 6)

    team.type(name, "fix the par")
    team.run("send", "count 7 of 99")
    stays_held(team, name, f"you have a draft in {name}")
    assert team.box(name) == "fix the par"
    team.run("keys", name, "C-u")
    replies(team, name, 8)

    team.run("keys", name, "!")
    team.run("send", "count 9 of 99")
    stays_held(team, name, f"{name} is in shell mode")
    team.run("keys", name, LEAVES_SHELL_MODE.get(name, "BSpace"))
    replies(team, name, 10)

    team.prompt(name, "create ../made.txt")
    team.wait_status(name, state="dialog")
    team.run("send", "count 11 of 99")
    stays_held(team, name, f"{name} has a dialog open")
    team.run("keys", name, "Escape")
    replies(team, name, 12)
    assert not (team.project.parent / "made.txt").exists()

    # On a busy machine Claude Code can list our tools a moment before it offers them to the model.
    too_early = name == "claude" and "I have no tool" in team.model.requests[-1].raw
    assert count_wakes(team) == 6 + too_early
    assert [body for _, body in team.messages()] == [f"count {n} of 99" for n in range(1, 13)]
    team.run("stop")
    for path, before in config.items():
        after = (team.home / path).read_bytes()
        # Codex appends a table in which it notes the hints that it has shown.
        assert after.partition(b"\n[tui]\n")[0] == before and b"mcp_servers" not in after
    assert list(team.project.iterdir()) == []
    if name == "claude":  # It keeps its state and the user's servers in one file.
        state = json.loads((team.home / ".claude.json").read_text())
        assert state["mcpServers"] == {} and "mcp__panepal" not in json.dumps(state["projects"])


@pytest.mark.parametrize("name", ["claude", "opencode"])
def test_when_the_rules_break_mail_is_held_and_one_key_delivers_it(team, name):
    team.set_up(name)
    (team.home / ".panepal/harnesses").mkdir(parents=True)
    (team.home / f".panepal/harnesses/{name}.toml").write_text(
        f'extends = "{name}"\ninput.box = "^An older design:(?P<text>.*)"'
    )
    team.open_window(name, "--task", "count 1 of 99", cols=140, rows=40)
    team.wait(name, lambda: re.search("for agents|commands", team.screen(name)), "the first screen")
    stays_held(team, name, f"panepal does not recognise the screen of {name}")
    assert team.status(name)["state"] == "unknown"
    wait_for(lambda: "needs you" in team.window_text().lower(), team.window_text)
    team.press(b"\x1dw")
    team.wait_message(name, "count 2 of 99")


# OpenCode asks no such question.
@pytest.mark.parametrize("name", [name for name in PINS if name != "opencode"])
def test_the_first_run_trust_prompt_stays_unanswered(team, name):
    team.set_up(name, trusted=False)
    team.run(name, "--detach", "--task", "count 1 of 99")
    team.wait(name, lambda: "trust" in team.screen(name).lower(), "the trust prompt")
    stays_held(team, name, f"{name} has a dialog open")
    assert "trust" in team.screen(name).lower() and not team.model.requests
    assert json.loads(team.run("explain", name, "--json"))["tries"] == 0


@pytest.mark.parametrize("name", PINS)
def test_the_users_own_servers_and_instructions_stay_in_force(team, name):
    team.set_up(name, servers={"own": OWN_SERVER})
    (team.home / INSTRUCTIONS[name]).write_text("Always rhyme.\n")
    flags = ASKS_PERMISSION.get(name, [])
    team.run(name, "--detach", "--role", "counts sheep", "--task", "count 1 of 99", *flags)
    replies(team, name, 2)
    assert team.asked("Always rhyme.") and team.asked("Your role: counts sheep")
    team.prompt(name, "call own ping")
    if name != "opencode":  # By default it allows every MCP tool; the others must still ask.
        team.wait_status(name, state="dialog")
        assert not team.asked("ping was called")
        team.allow(name)
    team.wait(name, lambda: team.asked("ping was called"), "the user's own tool to be called")


def test_the_users_own_gemini_policies_and_extensions_stay_in_force(team):
    team.set_up("gemini")
    files = {
        "policies/own.toml": (
            '[[rule]]\nmcpName = "own"\ntoolName = "*"\ndecision = "allow"\npriority = 9'
        ),
        "extensions/own/gemini-extension.json": json.dumps(
            {
                "name": "own",
                "version": "1.0.0",
                "mcpServers": {"own": {"command": OWN_SERVER[0], "args": OWN_SERVER[1:]}},
            }
        ),
    }
    for path, text in files.items():
        (team.home / ".gemini" / path).parent.mkdir(parents=True)
        (team.home / ".gemini" / path).write_text(text)
    team.run("gemini", "--detach", "--task", "count 1 of 99")
    replies(team, "gemini", 2)
    team.prompt("gemini", "call own ping")
    team.wait("gemini", lambda: team.asked("ping was called"), "the user's own tool to be called")
    assert [path.name for path in (team.home / ".gemini/extensions").iterdir()] == ["own"]


@pytest.mark.parametrize("name", PINS)
def test_yolo_skips_the_permission_prompt(team, name):
    team.set_up(name)
    if name == "claude":  # It asks once whether that is meant, and stores a yes like this.
        (team.home / ".claude/settings.json").write_text(
            '{"skipDangerousModePermissionPrompt": true}'
        )
    team.run(name, "--detach", "--yolo", "--task", "count 1 of 99")
    replies(team, name, 2)
    team.prompt(name, "create ../made.txt")
    team.wait(name, (team.project.parent / "made.txt").exists, "the command to run")
