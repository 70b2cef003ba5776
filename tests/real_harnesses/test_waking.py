"""Each harness is woken whenever that can do no harm, and stays the user's own."""

import json

import pytest

from tests.real_harnesses.fixture import write
from tests.real_harnesses.team import OWN_SERVER

pytestmark = [pytest.mark.real_harness, pytest.mark.timeout(600)]


def count_wakes(team):
    return sum(turn.text.count("panepal: mail from") for turn in team.model.requests[-1].turns)


@pytest.mark.shows("Safe wakes", "Your files unchanged")
@pytest.mark.parametrize("cols", [40, pytest.param(160, marks=pytest.mark.short)])
def test_a_wake_arrives_whenever_it_can_do_no_harm_and_never_else(team, harness, cols):
    name, last = harness.name, 2
    team.set_up(name)
    config = {path: (team.home / path).read_bytes() for path in harness.config_files}
    flags = ("--", *harness.asks_permission_with)
    team.open_window(name, "--solo", "--task", "count 1 of 99", *flags, cols=cols, rows=30)

    def send():
        nonlocal last
        team.run("send", f"count {last + 1} of 99")
        last += 2

    def is_held_until(hold, release):
        send()
        team.stays_held(name, hold)
        release()
        team.replies(name, last)

    def press(*keys):
        return lambda: team.run("keys", name, *keys)

    def clear_draft():
        assert team.box(name) == "fix the par"
        team.run("keys", name, *harness.clears_draft)

    # Mail that is there from the start, and mail for an idle pane.
    team.replies(name, last)
    assert team.status(name)["cols"] == cols
    send()
    team.replies(name, last)

    team.prompt(name, "take your time")
    is_held_until(f"{name} is busy", team.model.script.release.set)
    team.type(name, "fix the par")
    is_held_until(f"you have a draft in {name}", clear_draft)
    if harness.leaves_shell_mode:
        team.run("keys", name, "!")
        is_held_until(f"{name} is in shell mode", press(harness.leaves_shell_mode))
    if harness.permission_dialog:
        team.prompt(name, "create ../made.txt")
    else:
        team.submit(name, harness.model_menu)
    team.wait_status(name, state="dialog")
    is_held_until(f"{name} has a dialog open", press(*harness.refuses))
    assert not (team.project.parent / "made.txt").exists()

    too_early = harness.may_wake_too_early and "I have no tool" in team.model.requests[-1].raw
    assert count_wakes(team) == last // 2 + too_early
    assert [body for _, body in team.messages()] == [f"count {n + 1} of 99" for n in range(last)]
    team.run("stop")
    for path, before in config.items():
        harness.check_unchanged(team, path, before)
    assert list(team.project.iterdir()) == []


@pytest.mark.shows("Trust prompt")
def test_the_first_run_trust_prompt_stays_unanswered(team, harness, record_property):
    name = harness.name
    team.set_up(name, trusted=False)
    team.run(name, "--detach", "--task", "count 1 of 99")
    if not harness.asks_for_trust:
        record_property("Trust prompt", "it has none")
        team.replies(name, 2)
        return
    record_property("Trust prompt", "left to you")
    team.wait(name, lambda: "trust" in team.screen(name).lower(), "the trust prompt")
    team.stays_held(name, f"{name} has a dialog open")
    assert "trust" in team.screen(name).lower() and not team.model.requests
    assert json.loads(team.run("explain", name, "--json"))["tries"] == 0


@pytest.mark.shows("Your servers", "Only our tools approved")
def test_the_users_own_servers_and_instructions_stay_in_force(team, harness, record_property):
    name = harness.name
    team.set_up(name, servers={"own": OWN_SERVER} if harness.has_mcp else {})
    write(team.home / harness.instructions_file, "Always rhyme.\n")
    flags = ("--", *harness.asks_permission_with)
    team.run(name, "--detach", "--role", "counts sheep", "--task", "count 1 of 99", *flags)
    team.replies(name, 2)
    assert team.asked("Always rhyme.") and team.asked("Your role: counts sheep")
    if not (harness.has_mcp and harness.asks_before_mcp_tools):
        record_property("Only our tools approved", "it asks for none")
    if harness.asks_before_our_tools:
        assert team.approvals
        record_property("Only our tools approved", "it asks before ours too")
    if not harness.has_mcp:
        record_property("Your servers", "it has no MCP")
        return
    team.prompt(name, "call own ping")
    if harness.asks_before_mcp_tools:
        team.wait_status(name, state="dialog")
        assert not team.asked("ping was called")
        team.allow(name)
    team.wait(name, lambda: team.asked("ping was called"), "the user's own tool to be called")


@pytest.mark.shows("`--yolo`")
def test_yolo_skips_the_permission_prompt(team, harness, record_property):
    name, flags = harness.name, harness.harness.launch.yolo
    record_property("`--yolo`", f"`{' '.join(flags)}`" if flags else "it never asks")
    team.set_up(name)
    harness.agree_to_yolo(team)
    team.run(name, "--detach", *["--yolo"] * bool(flags), "--task", "count 1 of 99")
    team.replies(name, 2)
    team.prompt(name, "create ../made.txt")
    team.wait(name, (team.project.parent / "made.txt").exists, "the command to run")


@pytest.mark.shows("Safe wakes")
def test_mail_arrives_in_a_narrow_pane_after_each_common_command_and_mode(team, harness):
    name = harness.name
    team.set_up(name)
    flags = ("--", *harness.asks_permission_with)
    team.open_window(name, "--solo", *flags, cols=harness.narrowest, rows=30)

    def is_taken():
        return team.box(name) == "" or team.status(name)["state"] == "dialog"

    def take(step):
        before = team.screen(name)
        if step.startswith("/"):
            # While a command is being typed, some show a hint in the box, or another kind of box.
            team.run("keys", name, "--literal", step)
            team.wait(name, lambda: team.screen(name) != before, f"{step} to show")
            team.press_enter(name)
            team.wait(name, is_taken, f"{step} to be taken")
        else:
            team.run("keys", name, step)
            team.wait(name, lambda: team.screen(name) != before, f"{step} to show")

    def gets_mail(after):
        text = f"This first line is longer than the pane is wide, and follows {after}."
        id = team.run("send", text).strip()
        if after in harness.panels:
            team.wait_status(name, hold=f"{name} has a dialog open")
            team.run("keys", name, "Escape")
        team.wait(name, lambda: team.asked(id), f"mail after {after}")
        team.run("wait", "--agent", name)

    gets_mail("the start")
    for step in (*harness.modes, *harness.panels):
        take(step)
        gets_mail(step)
