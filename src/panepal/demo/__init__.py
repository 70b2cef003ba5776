"""Two scripted agents that need no account: real programs, in real panes, on the real server."""

from dataclasses import replace
from pathlib import Path

from panepal.harness import Harness, load_harness_file
from panepal.ipc.installation import PYTHON

CHANNEL = "demo"
HARNESS = "scripted"
AGENTS = ("ada", "bob")
TASK = "Write a `slugify(title)` function."


def scripted_harness() -> Harness:
    harness = load_harness_file(Path(__file__).with_name(f"{HARNESS}.toml"))
    return replace(harness, command=(*PYTHON, "panepal.demo.agent"))
