"""`v1-config/` has every key of the files that users edit, as of the first release."""

from pathlib import Path

from panepal.config import HarnessOverride, load_settings
from panepal.config.play import Step, load_play
from panepal.config.themes import load_theme
from panepal.harness import find_harness

HOME = Path(__file__).with_name("v1-config") / "home"
PROJECT = HOME.with_name("project")


def scalars(settings):
    names = ("prefix", "theme", "layout", "alert", "scrollback", "loop_guard")
    return [getattr(settings, name) for name in names]


def test_the_settings_mean_what_they_meant():
    settings = load_settings(HOME, PROJECT, environ={})
    assert scalars(settings) == ["ctrl+b", "own", "rows", "both", 500, 12]
    assert (settings.keys["zoom"], settings.keys["write"]) == ("Z", "i")
    assert settings.harnesses == {
        "codex": HarnessOverride(("my-codex",), ("--quiet",), "Mail from {sender}"),
        "claude": HarnessOverride(("npx", "claude"), ("--model", "opus"), "Mail on {channel}"),
    }
    (agent,) = settings.agents
    assert (agent.name, agent.harness, agent.role) == ("writer", "claude", "Write.")
    assert (agent.folder, agent.args, agent.worktree) == (f"{PROJECT}/web", ("--verbose",), True)


def test_the_variables_still_override_the_files():
    given = {"PREFIX": "f2", "THEME": "ember", "LAYOUT": "tabs", "ALERT": "off"}
    given |= {"SCROLLBACK": "7", "LOOP_GUARD": "8"}
    environ = {f"PANEPAL_{name}": value for name, value in given.items()}
    settings = load_settings(HOME, PROJECT, environ=environ)
    assert scalars(settings) == ["f2", "ember", "tabs", "off", 7, 8]


def test_the_play_and_the_theme_mean_what_they_meant():
    play = load_play(HOME, "own")
    assert play.roles == {"lead": "You lead {crew}.", "crew": "You follow {lead}."}
    assert play.steps[1] == Step("round 2 of 2", ["lead"], "Go.", ["crew"], "DONE", sealed=True)
    colors = load_theme(HOME, "own").colors
    assert (colors["error"], colors["bright_white"]) == ("#ff0000", "#000025")


def test_the_harnesses_mean_what_they_meant():
    own = find_harness(HOME, "own-alias")
    assert (own.name, own.title, own.args, own.tested_version) == (
        "own",
        "Own",
        ("--users",),
        "1.2",
    )
    assert (own.box.placeholder.pattern, own.box.enter_delay) == ("Type here", 0.05)
    assert [rule.state for rule in own.rules] == ["busy", "dialog"]
    extended = find_harness(HOME, "extended")
    assert (extended.title, extended.command) == ("Claude Code", ("my-claude",))
