"""For the tests, in each harness's folder, of the flags, settings and services that users have."""

import re

import pytest

ON_THE_REAL_HARNESS = [pytest.mark.real_harness, pytest.mark.timeout(600)]


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new, 1))


def both_hold_and_it_resumes(team, name, *flags):
    """The user's own instructions must say "Be brief."."""
    team.run(name, "--detach", "--role", "counts sheep", "--task", "count 1 of 2", "--", *flags)
    team.wait_message(name, "count 2 of 2")
    assert team.asked("Be brief.") and team.asked("Your role: counts sheep")
    team.wait_status(name, state="ready")
    team.run("stop")
    team.run("resume", "--detach")
    team.run("send", "count 3 of 4")
    team.wait_message(name, "count 4 of 4")
    last = team.model.requests[-1].raw
    assert all(text in last for text in ("count 1 of 2", "Be brief.", "Your role: counts sheep"))


def is_woken_in_both_vim_modes(team, name, inserting):
    team.run(name, "--detach", "--task", "count 1 of 2")
    team.wait_message(name, "count 2 of 2")
    team.wait_status(name, state="ready")
    team.wait(name, lambda: re.search(inserting, team.screen(name)), "insert mode")
    team.run("keys", name, "Escape")
    team.wait(name, lambda: not re.search(inserting, team.screen(name)), "normal mode")
    team.run("send", "count 3 of 4")
    team.wait_message(name, "count 4 of 4")


def is_held_when_its_rules_break(team, name, first_screen):
    """One key then delivers the mail."""
    (team.home / ".panepal/harnesses").mkdir(parents=True)
    (team.home / f".panepal/harnesses/{name}.toml").write_text(
        f'extends = "{name}"\ninput.box = "^An older design:(?P<text>.*)"'
    )
    team.open_window(name, "--task", "count 1 of 99", cols=140, rows=40)
    team.wait(name, lambda: first_screen in team.screen(name), "the first screen")
    team.stays_held(name, f"panepal does not recognise the screen of {name}")
    assert team.status(name)["state"] == "unknown"
    team.wait(name, lambda: "needs you" in team.window_text().lower(), team.window_text)
    team.press(b"\x1dw")
    team.wait_message(name, "count 2 of 99")
