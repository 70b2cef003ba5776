import time

import pytest

from tests.browser.person import Person, expect
from tests.hub.web.rig import RunningConsole
from tests.real_harnesses.conftest import team  # noqa: F401
from tests.support.command import panepal
from tests.support.hooked_team import bodies
from tests.support.repository import git
from tests.support.teams import shows, status
from tests.support.waiting import wait_for

pytestmark = pytest.mark.browser
HIDE_CURSOR = "\x1b[?25l"


@pytest.mark.parametrize("size", ["phone"])
@pytest.mark.webkit
def test_an_agents_question_is_answered_and_its_turn_watched_and_interrupted(shop, person):
    ada = shop.ada
    panepal("ada", "--detach")
    ada.wait(state="ready")
    panepal("keys", "ada", "Paint it", "Enter")
    ada.next("started")
    ada.finish("The wall is ready.\nWhich colour?")
    expect(person.card("Which colour?")).to_contain_text("The wall is ready.")
    person.write("Teal", person.card("Which colour?"))
    assert bodies(ada.next("started")["output"]) == ["Teal"]
    person.sees("Nothing needs you")

    person.follow("Agents")
    expect(person.card("ada")).to_contain_text("busy")
    person.follow("ada")
    screen = person.page.get_by_label("The screen of ada")
    panepal("keys", "ada", "<b>typed</b>")
    expect(screen).to_have_text("you> <b>typed</b>")
    person.press("Interrupt")
    person.sees("Interrupted ada.")
    assert ada.status["turn"]["state"] == "interrupted"


def test_a_dialog_that_takes_anothers_place_ignores_a_hasty_tap(browser, console, shop, probes):
    panepal("one=agent", "two=agent", "--detach")
    for name in ("one", "two"):
        shows(name, ">")
        probes.print(name, f"{HIDE_CURSOR}\r\nMay {name} go on?\r\n1. Yes\r\n2. No")
        probes.report(name, "blocked")
        wait_for(lambda name=name: f"{name} has a dialog open" in status()["needs_you"], name)
    with Person(browser, "desktop", console) as person:
        page = person.page
        first, second = (
            person.card(f"May {name} go on?").get_by_role("button", name="1 Yes")
            for name in ("one", "two")
        )
        expect(second).to_be_enabled()
        page.clock.install(time=(now := time.time()))
        page.clock.pause_at(now + 60)
        first.click()
        wait_for(lambda: probes.typed("one") == b"1", "the key")
        probes.report("one", "idle")
        expect(first).to_be_hidden()
        expect(second).to_be_disabled()
        page.clock.resume()
        second.click()
        wait_for(lambda: probes.typed("two") == b"1", "the key")


@pytest.mark.webkit
def test_a_task_is_read_commented_on_approved_and_merged(shop, person):
    id = shop.done(shop.ada, "Add the rate", {"rate.py": "RATE = 19\n", "notes.md": "New\n"})
    person.follow("Review")
    shop.wait(id, state="done")
    person.press("Comment on line 1", person.main.locator(".file", has_text="rate.py"))
    person.page.get_by_role("textbox", name="Comment").fill("Use a fraction")
    person.press("Keep comment")
    person.press("Comment on removed line 1")
    person.page.get_by_role("textbox", name="Comment").fill("Keep this")
    person.press("Keep comment")
    person.sees("2 comments not sent yet")
    person.press("Send to ada")
    (request,) = shop.work(shop.ada, {"rate.py": "RATE = 0.19\n"})
    assert "rate.py:1\n> RATE = 19\nUse a fraction" in request
    assert "notes.md:1 (a line that you removed)\n> Notes\nKeep this" in request

    person.sees("The work has changed since you opened it.")
    expect(person.main.locator(".line", has_text="RATE = 19")).to_be_visible()
    expect(person.page.get_by_role("button", name="Merge")).to_be_hidden()
    panepal("wait", "--task", id)
    person.follow("Show it")
    expect(person.main.locator(".line", has_text="RATE = 0.19")).to_be_visible()
    person.press("Approve")
    person.sees("approved by you")
    person.press("Merge into main")
    person.sees("What it changed")
    assert git(shop.folder, "show", "HEAD:rate.py") == "RATE = 0.19"


@pytest.mark.parametrize("size", ["phone"])
def test_the_real_claude_codes_permission_prompt_is_answered(browser, size, team):  # noqa: F811
    team.set_up("claude")
    # By default Claude Code lets a model decide, and shows no prompt.
    team.run("claude", "--detach", "--", "--permission-mode", "manual")
    home, made = team.home / ".panepal", team.project.parent / "made.txt"
    with (
        RunningConsole(home, "web", "--control", env=team.env) as console,
        Person(browser, size, console) as person,
    ):
        team.prompt("claude", "create ../made.txt")
        card = person.card("Do you want to proceed?")
        expect(card).to_contain_text("touch ../made.txt")
        assert not made.exists()
        person.press("1 Yes", card)
        team.wait("claude", made.exists, "the file")
        expect(card).to_be_hidden()
        expect(person.card("Done.")).to_be_visible()


@pytest.mark.webkit
def test_a_card_shows_all_of_a_dialog_that_has_scrolled_out_of_its_pane(shop, probes, person):
    panepal("agent", "--detach")
    shows("agent", ">")
    command = ["rm -rf START", *(f"  part {number}" for number in range(60)), "", "  END"]
    rows = ["Earlier talk", "─" * 40, *command, "Proceed?", "1. Yes", "2. No"]
    probes.print("agent", HIDE_CURSOR + "\r\n".join(rows))
    probes.report("agent", "blocked")
    card = person.card("Proceed?")
    expect(card.get_by_role("button", name="1 Yes")).to_be_enabled()
    expect(card).to_contain_text("rm -rf START")
    expect(card).not_to_contain_text("Earlier talk")
    assert card.locator(".screen").evaluate("box => box.scrollHeight <= box.clientHeight")


@pytest.mark.parametrize("size", ["phone"])
def test_a_card_offers_the_dialogs_own_key_for_its_hidden_lines(shop, probes, person):
    panepal("agent", "--detach")
    shows("agent", ">")
    probes.print(
        "agent", HIDE_CURSOR + "\r\n".join(['$ echo "12 lines hidden"', "1. Yes", "2. No"])
    )
    probes.report("agent", "blocked")
    card = person.card("12 lines hidden")
    expect(card.get_by_role("button", name="1 Yes")).to_be_enabled()
    probes.print("agent", "\r\n  [… 68 lines] ^a view all")
    expect(card.locator(".choices")).to_have_count(0)
    person.press("View all", card)
    wait_for(lambda: probes.typed("agent") == b"\x01", "the key")


@pytest.fixture
def at_claudes_console(browser, team):  # noqa: F811
    team.set_up("claude")
    team.run("claude", "--detach", "--", "--permission-mode", "manual")
    with (
        RunningConsole(team.home / ".panepal", "web", "--control", env=team.env) as console,
        Person(browser, "phone", console) as person,
    ):
        yield person


def test_no_choice_is_offered_while_claude_code_has_a_text_field_open(at_claudes_console, team):  # noqa: F811
    person = at_claudes_console
    team.prompt("claude", "create ../made.txt")
    card = person.card("Do you want to proceed?")
    expect(card.get_by_role("button", name="4 No")).to_be_enabled()
    person.press("Tab", card)
    expect(card).to_contain_text("tell Claude what to do next")
    expect(card.get_by_role("button", name="Down")).to_be_enabled()
    expect(card.locator(".choices")).to_have_count(0)
    person.press("Down", card)
    person.press("4 No", card)
    expect(card).to_be_hidden()
    assert not (team.project.parent / "made.txt").exists()


def test_yes_is_not_offered_while_claude_code_hides_a_commands_start(at_claudes_console, team):  # noqa: F811
    person = at_claudes_console
    team.wait_status("claude", state="ready")
    parts = ",".join(f"{number:040}" for number in range(36))
    team.run("keys", "claude", "--literal", f"\x1b[200~create ../START,{parts}\x1b[201~")
    team.wait("claude", lambda: team.box("claude"), "the prompt")
    team.run("keys", "claude", "Enter")
    card = person.card("Dialog")
    expect(card).to_contain_text("a part of it is hidden")
    expect(card.locator(".choices")).to_have_count(0)
    expect(card).not_to_contain_text("touch ../START")
    person.press("PgUp", card)
    expect(card).to_contain_text("touch ../START")
    person.press("PgDn", card)
    expect(card).to_contain_text("Do you want to proceed?")


@pytest.mark.parametrize("size", ["phone"])
@pytest.mark.webkit
def test_each_question_of_an_agent_has_its_own_answer_and_draft(shop, person):
    ada = shop.ada
    panepal("ada", "--detach")
    ada.wait(state="ready")
    panepal("keys", "ada", "Paint it", "Enter")
    ada.next("started")
    ada.finish("It begins here.\n\n" + "More. " * 400 + "\n\nThe wall?")
    person.press("Dismiss", person.card("The wall?"))
    person.press("Undo")
    person.page.get_by_text("The whole answer").click()
    person.sees("It begins here.")
    for question, next_one in (("The wall?", "The door?"), ("The door?", "The roof?")):
        person.write("Yes", person.card(question))
        assert bodies(ada.next("started")["output"]) == ["Yes"]
        ada.finish(next_one)

    draft = person.card("The roof?").locator("textarea")
    draft.fill("Only the roof")
    panepal("send", "--to", "ada", "Go on")
    ada.next("started")
    ada.finish("The floor?")
    expect(person.card("The floor?").locator("textarea")).to_have_value("")
    expect(draft).to_be_focused()
    person.page.reload()
    person.wait_until_live()
    expect(draft).to_have_value("Only the roof")
    person.press("Send", person.card("The roof?"))
    assert bodies(ada.next("started")["output"]) == ["Only the roof"]
    expect(person.card("The roof?")).to_have_count(0)
