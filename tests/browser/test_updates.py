"""A form sends what the user has chosen, however the page has changed around it."""

import json
import time

import pytest

from tests.browser.person import expect
from tests.support.command import panepal
from tests.support.repository import commit, git, write
from tests.support.waiting import wait_for

pytestmark = [pytest.mark.browser, pytest.mark.parametrize("size", ["phone"])]


def test_a_draft_keeps_only_what_was_edited_and_a_choice_outlasts_its_option(shop, console, person):
    page = person.page
    who = page.get_by_label("Who does it")
    first = shop.done(shop.ada, "Add the schema", {"a.py": "one\n"})
    panepal("bob", "--detach")
    person.open("/assign/shop")
    page.get_by_label("The task", exact=True).fill("For ada only")
    who.select_option("@ada")
    page.locator("[name=after]").select_option(first)
    panepal("merge", first)
    chosen = page.locator("[name=agent] :checked, [name=after] :checked")
    expect(chosen).to_have_text(["Running: ada (gone)", "After: Add the schema (gone)"])
    person.press("Assign")
    expect(page.locator("#progress .bad")).to_contain_text("ada is no longer running")

    form = {"agent": "bob", "body": "From the desk", "worktree": "on", "check": "exit 1"}
    assert console.log_in().act("/assign/shop", **form).status_code == 200
    page.reload()
    expect(who).to_have_value("@ada")
    expect(page.locator("[name=check]")).to_have_value("exit 1")
    agents = {one["title"]: one["agent"] for one in json.loads(panepal("tasks", "--json").stdout)}
    assert agents["From the desk"] == "bob-2"
    assert "For ada only" not in agents


def test_a_second_press_does_nothing_and_the_focus_stays_near(shop, person):
    page = person.page
    id = shop.done(shop.ada, "Change the notes", {"notes.md": "Theirs\n"})
    commit(shop.folder, {"notes.md": "Mine\n"})
    person.open(f"/tasks/shop/{id}")
    approve, ask, check = (
        page.get_by_role("button", name=name) for name in ("Approve", "Ask the", "Run the check")
    )
    page.locator("#more-actions summary").click()
    for button in (approve, ask, check):
        expect(button).to_be_enabled()
    page.clock.install(time=(now := time.time()))
    page.clock.pause_at(now + 60)
    posted = []
    page.on("request", lambda one: one.method == "POST" and posted.append(one.url.split("/")[-1]))
    check.click()
    expect(check).to_be_disabled()
    check.click(force=True)
    approve.press("Enter")
    expect(approve).to_be_hidden()
    expect(page.locator("#verdict")).to_be_focused()
    ask.click(force=True)
    page.clock.resume()
    expect(ask).to_be_enabled()
    assert [name for name in posted if name != "seen"] == ["check", "approve"]


def test_each_held_file_keeps_its_own_tick_and_a_typed_target_is_named(shop, person):
    page = person.page
    git(shop.folder, "branch", "gone")
    keys = {f"k{number:02}.pem": "x\n" for number in range(21)}
    id = shop.done(shop.ada, "Add keys", keys | {"prod.env": "A=1\n"}, "--from", "gone")
    shop.refused("merge", id, "--include", "k00.pem", "--exclude", "k01.pem", status=2)
    git(shop.folder, "branch", "-D", "gone")
    person.open(f"/tasks/shop/{id}")
    page.get_by_label("Land k02.pem").check()
    person.press("Seen: k00.pem")
    person.sees("22 files, 1 seen")
    page.get_by_label("Its target is gone").fill("main")
    person.press("Merge")
    page.get_by_label("Land k01.pem").check()
    assert person.questions[0].startswith("Merge into main?")
    assert "21 files not marked as seen" in person.questions[0]
    person.press("Merge into main")
    person.sees("What it changed")
    assert git(shop.folder, "ls-files", "*.pem", "*.env").split() == ["k01.pem", "k02.pem"]


def test_a_commands_comment_follows_its_lines_and_holds_a_merge_until_you_agree(shop, person):
    page = person.page
    page.set_viewport_size({"width": 320, "height": 640})
    shop.configure(check="true")
    id = shop.assign("ada", "Add rates", "--worktree", "--merge", "--trust")
    shop.ada.next("started")
    rates = "".join(f"rate_{number} = 1\n" for number in range(1, 99))
    write(shop.ada.status["folder"], {"a.py": rates})
    panepal("comment", id, "a.py:3-9", "Wait")
    person.open(f"/tasks/shop/{id}")
    page.locator("#to-top a").focus()
    write(shop.ada.status["folder"], {"a.py": f"import os\n{rates}"})
    shop.ada.finish("Done.")
    expect(page.locator("#moved-on")).to_be_in_viewport(ratio=1)
    person.follow("Show it")
    expect(person.main.locator(".line:has(+ .remark)")).to_contain_text("rate_3 = 1")
    person.press("Edit")
    expect(page.locator("#comment-place")).to_have_text("a.py:4-10")
    page.get_by_role("textbox", name="Comment").fill("")
    person.press("Keep comment")
    wait_for(lambda: person.questions, "the question")
    assert "lands by itself" in person.questions[0]
    shop.wait(id, state="merged")
