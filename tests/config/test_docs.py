"""The manual's examples load, and it names every action."""

import re
from pathlib import Path

from panepal.config import load_settings
from panepal.config.keys import ACTIONS
from panepal.config.play import assign_roles, load_play
from panepal.config.themes import load_theme

DOCS = Path(__file__).parents[2] / "docs"


def example(heading):
    section = (DOCS / "configuration.md").read_text().split(f"\n## {heading}\n")[1]
    return re.search(r"```toml\n(.*?)```", section, re.S)[1]


def settings_from(heading, home, project):
    (project / "panepal.toml").write_text(example(heading))
    return load_settings(home, project)


def test_the_examples_of_settings_load(home, project):
    keys = settings_from("Keys", home, project)
    assert (keys.prefix, keys.keys["pause"]) == ("ctrl+b", "ctrl+p")
    team = settings_from("A project's team", home, project).agents
    assert [(one.name, one.harness) for one in team] == [("writer", "claude"), (None, "codex")]
    changed = settings_from("Another command for a harness", home, project).harnesses
    assert changed["claude"].args == ("--model", "opus")


def test_the_examples_of_a_theme_and_a_play_load(home):
    for folder in ("themes", "plays"):
        (home / folder).mkdir(parents=True)
        (home / folder / "mine.toml").write_text(example(folder.title()))
    assert load_theme(home, "mine").palette.ansi[1] == 0xFF5F5F
    steps = assign_roles(load_play(home, "mine"), ["ada", "bob"]).steps
    assert [(one.to, one.wait_for) for one in steps] == [(["ada"], ["bob"]), (["human"], [])]


def test_every_action_is_in_the_manual():
    page = (DOCS / "window.md").read_text()
    assert [name for name in ACTIONS if f"`{name}`" not in page] == []
