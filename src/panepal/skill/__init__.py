"""The skill file, which teaches an agent outside a pane how to use mail."""

from importlib.resources import files


def skill_text() -> str:
    return (files(__name__) / "SKILL.md").read_text("utf-8")
