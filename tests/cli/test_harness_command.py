"""Fitting a harness that panepal has never seen."""

import json
import sys
from pathlib import Path

import pytest

from panepal.harness import ScreenView, find_harness
from panepal.harness.recording import masked
from tests.real_harnesses.fixture import all_fixtures
from tests.support.command import panepal
from tests.support.screen import PREFIX
from tests.support.teams import assert_restored, shows

# It redraws its whole screen at each key, as the real ones do.
PROGRAM = r"""
import os, sys, tty
if "--version" in sys.argv:
    sys.exit(print("mycli 4.2"))
tty.setraw(0)
box, mode = "", "box"
while True:
    last = {"box": "> " + box, "busy": "esc to interrupt\r\n> "}
    last |= {"asks": "Allow? (y/n)", "shell": "! "}
    os.write(1, f"\x1b[H\x1b[2JIn {os.environ['HOME']}/work\r\n{last[mode]}".encode())
    key = os.read(0, 1).decode()
    if mode == "box" and key not in "!\r":
        box += key
    else:
        after = {"box": "shell" if key == "!" else "busy", "busy": "asks"}
        box, mode = "", after.get(mode, "box")
"""


@pytest.fixture
def mycli(home, tmp_path):
    program = tmp_path / "mycli"
    program.write_text(f"#!{sys.executable}\n{PROGRAM}")
    program.chmod(0o700)
    path = Path(panepal("harness", "new", "MyCli").stdout.strip())
    path.write_text(path.read_text().replace('["mycli"]', json.dumps([str(program)])))
    return path


def uncomment(path, start, end):
    text = path.read_text()
    part = text[text.index(start) : text.index(end)]
    lines = (line.removeprefix("# ") for line in part.split("\n"))
    path.write_text(text.replace(part, "\n".join(lines)))


def faults():
    found = json.loads(panepal("harness", "check", "mycli", "--json", check=False).stdout)
    return {one["screen"]: one["harmful"] for one in found if not one["ok"]}


def test_a_new_harness_is_recorded_checked_and_then_woken(home, start, mycli):
    user = start("harness", "record", "mycli")
    for keys, *texts in (
        ("", "1 of 5, empty box", "/work"),
        ("fix the parser", "2 of 5", "> fix the parser"),
        ("\r", "3 of 5", "esc to interrupt"),
        ("x", "4 of 5", "Allow?"),
        ("n!", "5 of 5", "\n!"),
    ):
        user.type(keys)
        user.sees(*texts)
        user.type(f"{PREFIX}s")
    assert user.exit_status() == 0
    assert_restored(user)
    user.sees("|Allow? (y/n)", "Read it before you share it")
    saved = (home / "harnesses/mycli.screens.json").read_text()
    assert json.loads(saved)["harness_version"] == "4.2"
    assert home.parent.name not in saved and "xxx/work" in saved

    printed = panepal("harness", "check", "mycli", check=False)
    assert (
        printed.returncode == 1 and "FAILED empty box: The file has no input.box" in printed.stdout
    )
    uncomment(mycli, "# [input]", "## A rule can")
    assert faults() == {"busy": True, "dialog": False, "shell mode": False}
    text = panepal("harness", "check", "mycli", check=False).stdout
    assert "No 'busy' rule matches" in text and "  2 |esc to interrupt\n    3>|>" in text
    uncomment(mycli, "# [[rules]]", "## The keys that end")
    assert panepal("harness", "check", "mycli").stdout.count("ok ") == 5

    panepal("mycli", "--detach", "--task", "Hello")
    shows("mycli", "esc to interrupt")


def test_a_recording_that_is_ended_early_keeps_what_was_saved_or_else_the_old_file(
    home, start, mycli
):
    user = start("harness", "record", "mycli")
    user.sees("/work")
    user.type(f"{PREFIX}s{PREFIX}n{PREFIX}q")
    assert user.exit_status() == 0
    again = start("harness", "record", "mycli")
    again.sees("/work")
    again.type(f"{PREFIX}q")
    assert again.exit_status() == 1
    assert faults() == {"empty box": False}
    assert "not checked: draft, busy" in panepal("harness", "check", "mycli", check=False).stderr


@pytest.mark.parametrize("name", all_fixtures())
def test_a_new_file_for_a_built_in_harness_changes_nothing_yet(home, name):
    panepal("harness", "new", name)
    assert find_harness(home, name).rules == all_fixtures()[name].harness.rules


def test_the_list_has_every_harness_and_names_a_broken_file(home, mycli):
    (home / "harnesses/broken.toml").write_text("command = 1")
    printed = panepal("harness", "list", "--json")
    listed = {one["name"]: one for one in json.loads(printed.stdout)}
    assert listed["mycli"]["program"].endswith("/mycli") and not listed["mycli"]["woken"]
    assert set(all_fixtures()) < set(listed) and "broken.toml" in printed.stderr


@pytest.mark.parametrize(
    ("words", "status", "fix"),
    [
        (["new", "mycli"], 2, "already exists"),
        (["new", "../x"], 2, "is not a valid name"),
        (["check"], 2, "Name a harness"),
        (["check", "mycli"], 3, "Run 'panepal harness record mycli'"),
        (["check", "mycli", "--file", __file__], 2, "is not a recording"),
        (["record", "mycli"], 2, "needs a terminal"),
        (["record", "mycly"], 2, "Did you mean 'mycli'"),
    ],
)
def test_bad_input_gets_its_cause_and_its_fix(mycli, words, status, fix):
    printed = panepal("harness", *words, check=False)
    assert (printed.returncode, printed.stderr.count("\n")) == (status, 1)
    assert fix in printed.stderr


def test_the_home_folders_name_is_masked_in_a_path_and_not_as_a_word():
    view = masked(ScreenView("pi is in /home/pi, …me/pi/shop and pi@host"), "/home/pi")
    assert view.text == "pi is in /xxxx/xx, …me/xx/shop and xx@host"
