"""What the sidebar folds away, and the story of one task."""

import pytest

from panepal.calls.callers import Caller, Role
from panepal.tasks.operations import tasks
from panepal.team.view_state import ViewState
from tests.support.screen import PREFIX
from tests.support.window import start_agents

ESCAPE = "\x1b[27u"


async def test_a_routine_notice_is_one_line_until_it_is_clicked(window, team):
    await team.tasks.board.tell("bob", "First line.\n\nThe details.", wake=False)
    await team.supervisor.activity.note_action(Caller(Role.AGENT, "ada"), "restarted bob")
    await team.supervisor.activity.post_note("It failed.\nSee the log.")
    await window.sees("· to bob: First line.", "· ada restarted bob.", "▎ See the log.")
    rows = [(await window.place_of(text))[1] for text in ("to bob: First", "ada restarted")]
    assert rows[1] == rows[0] + 1
    await window.click("to bob: First")
    await window.sees("panepal → bob", "█ The details.")


async def test_a_folded_notice_still_says_that_it_is_held(team, attach):
    await start_agents(team, "ada=agent")
    window = await attach(size=(200, 30))
    window.type("a draft")
    await window.sees("> a draft")
    await team.tasks.board.tell("ada", "Others edit this file too.")
    await window.sees("· to ada: Others edit", "‖ waiting: you have a draft in ada")


async def test_a_task_stands_once_and_its_failed_check_is_not_folded(shop, attach):
    shop.set_check("echo two tests failed; false")
    await shop.assign("ada", "Round up", {"a.py": "a\n"})
    window = await attach(size=(200, 60))
    await window.sees("human → ada", "▎ Round up", "· Round up ━")
    assert window.screen.text.count("Round up") == 2
    shop.answer("ada", "Done.")
    await window.sees("panepal → ada", "two tests failed")
    assert "Open requests" not in window.screen.text


async def test_it_follows_the_chosen_task_and_a_message_goes_to_its_agent(shop, attach):
    channel = shop.team.channel
    await shop.assign("ada", "An earlier one", {})
    channel.send("ada", "From the first ada", to="human", wake=False)
    await tasks.discard(shop.session, "ada", dict(shop.team.agents.environ))
    for name in ("ada", "bob"):
        await shop.assign(name, f"Task of {name}", {})
        channel.send(name, f"Said by {name}", to="human")
    window = await attach(size=(200, 50))
    await window.sees("Said by bob", "From the first ada")
    await window.click("one task")
    await window.no_longer_sees("▎ Said by bob")
    await window.sees("▎ Said by ada")
    assert "From the first ada" not in window.screen.text
    window.type(f"{PREFIX}2{PREFIX}mGo on\r{ESCAPE}")
    await window.sees("▎ Said by bob", "▎ Go on")
    assert "▎ Said by ada" not in window.screen.text
    assert shop.mail_to("bob")[-1].body == "Go on"
    window.command("cT")
    await window.sees("From the first ada", "Said by bob")


@pytest.mark.parametrize("width", [80, 200])
async def test_a_window_opens_on_a_story_that_has_code(shop, attach, width):
    await shop.assign("ada", "Run this:\n\n```sh\nmake test\n```", {})
    await start_agents(shop.team, "bob=probe", "cy=probe")
    shop.team.record.view = ViewState(follows_task=True)
    window = await attach(size=(width, 30))
    window.command("c")
    await window.sees("│ make test")


async def test_a_draft_for_a_task_that_has_ended_goes_to_no_other(shop, attach):
    for name in ("ada", "bob"):
        await shop.assign(name, f"Task of {name}", {})
    window = await attach(size=(200, 50))
    await window.sees("human → bob")
    await window.click("one task")
    await window.sees("To ada")
    window.command("mOnly for ada")
    await window.until(lambda: shop.team.record.draft == "Only for ada", "the draft")
    await tasks.discard(shop.session, "ada", dict(shop.team.agents.environ))
    await window.sees("Task of bob  ", "To ada")
    window.type("\r")
    await window.sees("ada has left the team")


async def test_writing_to_one_agent_leaves_the_question_of_another(window, team):
    for name in ("ada", "bob"):
        team.channel.send(name, f"Is it so, asks {name}?", to="human")
    await window.sees("2 need you")
    window.command("m@ada Yes\r")
    await window.sees("1 needs you", "bob: Is it so")
