"""Tasks from a phone, with no terminal. `ada` writes, and `bob` reviews."""

import json
import os
import signal
from pathlib import Path

import pytest

from panepal.ipc.address import TeamAddress
from panepal.team.record import load_record
from tests.browser.person import expect
from tests.support.command import panepal
from tests.support.hooked_team import bodies
from tests.support.repository import commit, git
from tests.support.waiting import wait_for
from tests.team.tasks.test_pipeline import CHECK, begin_round, end_round, report

pytestmark = [pytest.mark.browser, pytest.mark.parametrize("size", ["phone"])]


def unfold_more(person):
    person.page.locator("#more-actions summary").click()


@pytest.mark.webkit
def test_a_task_is_assigned_planned_reviewed_and_merged(shop, person):
    page = person.page
    panepal("shell", "--detach")
    shop.configure(check=CHECK)
    commit(shop.folder, {"tests/base.sh": "true\n"})
    person.follow("Tasks")
    person.follow("Assign a task")
    page.get_by_label("The task", exact=True).fill("Fix the rounding\n\nTotals are short.")
    file = {"name": "bill.txt", "mimeType": "text/plain", "buffer": b"2.5"}
    page.get_by_label("Attach").set_input_files(file)
    page.get_by_label("Who does it").select_option("ada")
    page.get_by_label("Who reviews it").select_option("bob")
    page.get_by_label("Show me a plan first").check()
    page.get_by_text("More", exact=True).click()
    page.get_by_label("Model").fill(" ")
    person.press("Assign")
    person.sees("Review them under Tasks")
    person.sees(CHECK)
    person.press("Allow")
    expect(page.get_by_role("button", name="Allow")).to_be_hidden()
    person.lose_next_answer()
    person.press("Assign")
    person.sees("Your text is kept")
    page.reload()
    expect(page.get_by_label("Who reviews it")).to_have_value("bob")
    expect(page.locator(".attach")).to_have_text("bill.txt")
    expect(page.get_by_label("Model")).to_have_value(" ")
    person.press("Assign")
    expect(page.get_by_label("The task", exact=True)).to_have_value("")
    (task,) = json.loads(panepal("tasks", "--json").stdout)
    address = TeamAddress(shop.home, "shop")
    wait_for(lambda: load_record(address).choices.reviewer == "bob", "the choices to be saved")
    person.open(f"/tasks/shop/{task['id']}")

    shop.work(shop.ada, {}, "1. Round down.")
    (request, *_) = (one.message for one in shop.mail.page(9) if one.message.attachments)
    assert shop.mail.attachment(request.id, "bill.txt") == b"2.5"
    person.sees("1. Round down.")
    panepal("comment", task["id"], "Mind the cents")
    person.sees("Mind the cents")
    person.write("Round up instead", page.locator("#plan"))
    (comments,) = shop.work(shop.ada, {}, "1. Round up.")
    assert "Round up instead" in comments and "Mind the cents" in comments
    person.sees("1. Round up.")
    person.press("Approve the plan")
    shop.work(shop.ada, {"round.py": "half down\n"})
    begin_round(shop)
    report(shop)
    expect(page.locator("#findings")).to_contain_text("rounds down")
    shop.work(shop.ada, {"round.py": "half up\n"}, "Now half up.")
    begin_round(shop)
    end_round(shop, "approve", "TASK")
    person.sees("approved by bob")
    panepal("wait", "--task", task["id"])
    person.follow("Show it")
    page.get_by_text("The commit's message").click()
    page.get_by_label("The commit's message").fill("Round half up")
    page.reload()
    expect(page.get_by_label("The commit's message")).to_be_visible()
    person.press("Merge into main")
    expect(page.locator("#record")).to_contain_text(" turns")
    assert git(shop.folder, "log", "-1", "--format=%B") == "Round half up"


@pytest.mark.webkit
def test_a_task_is_rewound_handed_over_and_discarded(shop, person):
    id = shop.done(shop.ada, "Add a", {"a.py": "good\n"})
    panepal("send", "--to", "ada", "More")
    shop.work(shop.ada, {"a.py": "ruined\n"})
    person.open(f"/tasks/shop/{id}")
    unfold_more(person)
    person.page.get_by_label("Rewind to").select_option("1")
    with person.page.expect_navigation():
        person.press("Rewind")
    assert Path(shop.task(id)["folder"], "a.py").read_text() == "good\n"
    person.sees("back to the end of turn 1, which changed 1 file")

    unfold_more(person)
    person.page.get_by_label("Hand over to").select_option("bob")
    person.press("Hand over")
    assert "Add a" in "".join(bodies(shop.bob.next("started")["output"]))
    person.press("Discard")
    shop.wait(id, state="discarded")


@pytest.mark.webkit
def test_a_comment_stays_with_its_line_and_a_merge_asks_before_it_drops_one(shop, person):
    id = shop.done(shop.ada, "Add the rate", {"rate.py": "RATE = 19\r\nCENT = 1\r\n"})
    person.open(f"/tasks/shop/{id}")
    person.press("Comment on line 1")
    person.page.get_by_role("textbox", name="Comment").fill("A fraction")
    person.press("Keep comment")
    person.sees("1 comment not sent yet")
    Path(shop.task(id)["folder"], "rate.py").write_bytes(b"import x\r\nRATE = 19\r\nCENT = 1\r\n")
    person.open(f"/tasks/shop/{id}")
    expect(person.main.locator(".line:has(+ .remark)")).to_contain_text("RATE = 19")
    person.press("Comment on line 1")
    person.page.get_by_role("textbox", name="Comment").fill("Not needed")
    person.press("Keep comment")
    expect(person.main.locator(".remark .text")).to_have_text(["Not needed", "A fraction"])
    assert "2 comments not sent yet" in person.page.locator("#merge").get_attribute("data-confirm")
    person.press("Send to ada")
    (request,) = shop.work(shop.ada, {})
    assert "rate.py:2\n> RATE = 19" in request


def test_a_stopped_team_is_resumed_and_its_tasks_are_merged_together(shop, person):
    first = shop.done(shop.ada, "Add a", {"a.py": "one\n"})
    second = shop.done(shop.bob, "Add b", {"b.py": "two\n"})
    panepal("stop")
    person.open(f"/tasks/shop/{first}")
    person.press("Approve")
    person.sees("approved by you")
    person.press("Resume")
    expect(person.page.get_by_role("button", name="Resume")).to_be_hidden()
    person.follow("Tasks")
    person.press("Merge all 2")
    for id in (first, second):
        shop.wait(id, state="merged")


def test_a_conflict_for_an_agent_that_has_exited_offers_its_restart(shop, person):
    id = shop.done(shop.ada, "Change the notes", {"notes.md": "Theirs\n"})
    commit(shop.folder, {"notes.md": "Mine\n"})
    os.kill(shop.ada.status["pid"], signal.SIGKILL)
    shop.ada.wait(state="exited")
    person.open(f"/tasks/shop/{id}")
    person.press("Merge into main")
    person.sees("press “Ask the agent to resolve it”")
    person.press("Ask the agent to resolve it")
    person.sees("so the request to resolve it waits. Press “Restart”")
    person.press("Restart ada")
    assert "Resolve the conflicts" in bodies(shop.ada.next("started")["output"])[0]


@pytest.mark.webkit
def test_a_race_is_compared_and_a_rival_is_cancelled(shop, person):
    first, second = shop.assign("ada,bob", "Add a").split()
    shop.work(shop.ada, {"a.py": "one\n"})
    shop.work(shop.bob, {"a.py": "two\n", "b.py": "three\n"})
    person.open(f"/tasks/shop/{first}")
    person.page.get_by_role("link", name="Compare it with its rivals").click()
    expect(person.card("ada")).to_contain_text("1 file, +1 -0")
    for side, text in (("a.py by ada", "one"), ("a.py by bob", "two"), ("b.py by ada", "has not")):
        expect(person.page.get_by_label(side)).to_contain_text(text)
    person.follow("bob", person.card("bob"))
    unfold_more(person)
    person.press("Cancel the task")
    wait_for(lambda: shop.task(second)["state"] == "cancelled", "the cancellation")
