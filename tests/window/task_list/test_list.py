"""The list beside one large pane."""

import os

import pytest

from panepal.tasks.operations import tasks
from panepal.team.record import load_record
from tests.support.screen import PREFIX, click_at, mouse
from tests.support.waiting import until
from tests.support.window import WindowClient, make_team, run_action, start_agents

ESCAPE, UP, DOWN, RIGHT, LEFT = "\x1b[27u", "\x1b[A", "\x1b[B", "\x1b[C", "\x1b[D"


@pytest.fixture
async def three(team, attach, probes):
    await start_agents(team, "ada=probe", "bob=probe", "cy=probe")
    for name in team.agents:
        probes.print(name, f"\r\nin {name}'s pane")
    window = await attach(size=(120, 30))
    await window.sees("Working", "in ada's pane")
    return window


def size_of(team, name):
    return team.agents[name].terminal.cols, team.agents[name].terminal.rows


async def test_a_third_agent_brings_the_list_and_its_leaving_takes_it_away(window, team):
    await start_agents(team, "cy=probe")
    await window.sees("Working", "New task")
    await window.until(lambda: {size_of(team, one) for one in team.agents} == {(98, 37)}, "sizes")
    await team.agents.remove("cy")
    await window.sees("1 ada", "2 bob", "Conversation")
    assert "Working" not in window.screen.text


async def test_moving_shows_each_pane_and_only_enter_gives_it_the_keys(three, probes):
    sizes = probes.sizes("bob")
    three.command("Gj")
    await three.sees("in bob's pane")
    three.type(f"{DOWN}\ra{PREFIX}{UP}b{PREFIX}{LEFT}k{ESCAPE}c")
    await three.until(lambda: probes.typed("ada") == b"c", "the last key")
    assert (probes.typed("bob"), probes.typed("cy")) == (b"b", b"a")
    assert probes.sizes("bob") == sizes


async def test_the_list_is_filtered_until_escape(three, probes):
    three.command("G/nobody")
    await three.sees("Nothing matches.", "Nothing is chosen.")
    three.type("\x15CY")
    await three.sees("in cy's pane")
    assert "bob" not in three.screen.text
    three.type("\rx")
    await three.until(lambda: probes.typed("cy") == b"x", "the key")
    await three.sees("New task")
    await three.click("clear")
    await three.sees("● bob")


async def test_a_pinned_pane_stays_while_the_other_changes(three, team, probes):
    three.command("Gjpj")
    await three.sees("in bob's pane", "in cy's pane", "pinned")
    three.type("kk")
    await three.sees("in bob's pane", "in ada's pane")
    await three.until(lambda: size_of(team, "cy") == (80, 20), "the size of a hidden pane")
    await three.click("in bob's pane")
    three.type("x")
    await three.until(lambda: probes.typed("bob") == b"x", "the key")
    await three.click("Unpin")
    await three.no_longer_sees("in ada's pane")


async def test_twenty_are_reached_with_the_mouse_at_80_by_24_and_keep_their_room(team, attach):
    await start_agents(team, *(f"agent-{number}=probe" for number in range(1, 21)))
    window = await attach(size=(80, 24))
    window.app.stage.use_layout("columns")
    await window.click("↓ 11 more")
    await window.sees("↑ 6 more")
    window.type(mouse(5, 5, 65) * 10)
    await window.click("● agent-20")
    await window.sees("┏━ 20 agent-20")
    sizes = [(80, 21)] * 19 + [(46, 21)]
    await window.until(lambda: [size_of(team, name) for name in team.agents] == sizes, "the sizes")


async def test_a_task_with_no_pane_takes_no_key_and_no_action_to_another(shop, attach, probes):
    await shop.assign("ada", "First", {"a.py": "a\n"})
    await start_agents(shop.team, "bob=probe")
    await tasks.assign(shop.session, "cy=probe", "Second", dict(os.environ), True, "ada")
    window = await attach()
    await window.click("○ Second")
    await window.sees("after “First”", "It has no pane.")
    window.type(f"zz{PREFIX}x{ESCAPE}ok")
    await window.until(lambda: probes.typed("ada") == b"ok", "the keys after leaving")
    assert list(shop.team.agents) == ["ada", "bob"]


async def test_an_agent_that_comes_back_under_its_name_does_not_take_the_keys(three, team, probes):
    three.command("2")
    await three.sees("┏━ 2 bob")
    await team.agents.remove("bob")
    await three.sees("┏━ 1 ada")
    await start_agents(team, "bob=probe")
    await three.sees("● bob")
    three.type("x")
    await three.until(lambda: probes.typed("ada") == b"x", "the key")


async def test_keys_for_a_pane_that_has_closed_reach_no_other(three, team, probes):
    three.command("2half a ")
    await three.until(lambda: probes.typed("bob") == b"half a ", "the keys")
    await team.agents.remove("bob")
    await three.sees("bob has ended while you were typing")
    three.type(f"sentence\r{ESCAPE}next")
    await three.until(lambda: probes.typed("ada") == b"next", "only the keys after Esc")


async def test_a_change_that_was_opened_from_the_list_leads_back_there(shop, attach, probes):
    for name in ("ada", "bob", "cy"):
        await shop.assign(name, f"Add {name}", {f"{name}.py": f"by {name}\n"})
    window = await attach()
    window.command("Gjg")
    await window.sees("+ by bob")
    window.type(f"{ESCAPE}jg")
    await window.sees("+ by cy")
    assert probes.typed("bob") == b""


async def test_a_dialog_moves_its_line_up_with_its_question(team, attach, probes):
    await start_agents(team, "ada=probe", "bob=probe", "cy=agent")
    window = await attach(size=(200, 30))
    await window.sees("Ready")
    probes.print("cy", "\r\nDelete [b]all? (y/n)\x1b]7501;state=blocked\a")
    await window.sees("Needs you", "dialog <1m · Delete [b]all?")
    window.type(click_at(5, 1) + "y")
    await window.until(lambda: probes.typed("cy") == b"y", "the answer")


async def test_the_sidebar_takes_the_lists_place_only_for_a_message(three, team, probes):
    sizes = probes.sizes("ada")
    three.command("m@bob hello\r")
    await three.sees("human → bob")
    three.type(ESCAPE)
    await three.sees("Working")
    assert probes.sizes("ada") == sizes


async def test_a_shell_opens_in_the_tasks_folder_and_is_renamed_and_resumed(
    shop, attach, home, project
):
    team = shop.team
    reviewer = await shop.until_review({"only-here.txt": "x\n"})
    window = await attach(environ={"SHELL": "/bin/sh"})
    window.command("2")
    await window.sees(f"┏━ 2 {reviewer.caller.name}")
    await run_action(window, "shell", "mouse")
    await window.sees("Shells", "in Fix")
    (shell,) = team.agents.shells.panes.values()
    assert shell.record.folder == shop.task("ada").folder
    window.command(",[b]tests\r")
    await window.sees("┏━ 3 [b]tests", "$ [b]tests")
    window.command(f"1{PREFIX},Rounding\r")
    await window.sees("┏━ 1 Rounding (ada)")

    await team.close()
    again = make_team(home, project, load_record(team.address))
    await again.open()
    await again.agents.resume(os.environ | {"SHELL": "/bin/sh"})
    window = await WindowClient.attach(again)
    try:
        await window.sees("$ [b]tests", "Rounding (ada)")
        await window.click("$ [b]tests")
        window.type("exit\r")
        await until(lambda: not again.record.shells, "the shell to be forgotten")
    finally:
        await window.close()
        await again.close()
