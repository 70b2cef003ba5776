"""Reading a large change on a phone."""

import msgspec
import pytest

from panepal.git.diffs import Diff
from panepal.ipc.address import TeamAddress
from panepal.ipc.client import connect_or_start
from panepal.tasks.operations import review, tasks
from tests.browser.person import expect
from tests.support.command import panepal
from tests.support.repository import commit

pytestmark = [pytest.mark.browser, pytest.mark.webkit, pytest.mark.parametrize("size", ["phone"])]


def module(number, count=60):
    return "".join(f"rate_{number}_{line} = {line}\n" for line in range(1, count + 1))


def file_named(person, path):
    return person.main.locator(f'.file[data-path="{path}"]')


def test_thirty_files_are_read_ticked_off_and_commented_on(shop, person):
    page = person.page
    files = {f"m{number:02}.py": module(number) for number in range(29)}
    id = shop.done(shop.ada, "Add the rates", files | {"Cargo.lock": "pinned = 1\n"})
    person.open(f"/tasks/shop/{id}")
    lock = file_named(person, "Cargo.lock")
    expect(lock).to_contain_text("generated")
    expect(lock.locator(".line")).to_have_count(0)
    expect(file_named(person, "m28.py").locator(".line")).to_have_count(0)
    lock.locator("summary").click()
    person.sees("pinned = 1")

    # A comment from elsewhere finds its line, though that is fetched later.
    panepal("comment", id, "m28.py:2", "Why two?")
    person.sees("1 comment not sent yet")
    page.get_by_text("30 files, 0 seen").click()
    page.get_by_role("link", name="m28.py").click()
    last = file_named(person, "m28.py")
    expect(last.locator(".line:has(+ .remark)")).to_contain_text("rate_28_2 = 2")
    expect(last.locator(".remark")).to_be_in_viewport()

    person.press("Seen: m28.py")
    expect(last.locator(".remark")).to_be_hidden()
    expect(last).to_be_in_viewport()
    with connect_or_start(TeamAddress(shop.home, "shop"), {}, shop.folder) as window:
        by_path = {one.stat.path: one for one in read_diff(window, id).files}
        (task,) = (one for one in tasks.task_views.ask(window, False) if one["id"] == id)
        assert task["seen_files"] == [{"path": "m28.py", "version": by_path["m28.py"].version}]
        review.mark_file_seen.ask(window, id, "m00.py", by_path["m00.py"].version)
    person.sees("30 files, 2 seen")
    expect(page.get_by_text("rate_0_1 =")).to_be_hidden()

    person.press("Send to ada")
    shop.work(shop.ada, {"m28.py": module(28, 61)})
    person.follow("Show it")
    person.sees("30 files, 1 seen")
    person.press("Seen: m00.py")
    person.sees("rate_0_1 =")


def read_diff(client, id):
    return msgspec.convert(review.read_diff.ask(client, id), Diff)


def test_lines_have_colours_and_take_a_comment_from_the_keyboard(shop, person):
    page = person.page
    commit(shop.folder, {"a.py": "def total():\n    return net * 19\n"})
    id = shop.done(shop.ada, "Change it", {"a.py": "def total():\n    return net * 20\n"})
    person.open(f"/tasks/shop/{id}")
    expect(person.main.locator(".line mark")).to_have_text(["19", "20"])
    colour = "one => getComputedStyle(one).color"
    keyword = page.get_by_text("def", exact=True).evaluate(colour)
    assert keyword != person.main.locator(".line code").first.evaluate(colour)

    page.get_by_role("button", name="Comment on line 1").focus()
    for key in ("ArrowDown", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("textbox", name="Comment")).to_be_focused()
    page.keyboard.type("Why?")
    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    expect(person.main.locator(".line:has(+ .remark)")).to_contain_text("net * 20")
    expect(page.get_by_role("button", name="Comment on line 2")).to_be_focused()


def test_the_end_of_a_long_file_is_fetched_when_it_comes_into_view(shop, person):
    id = shop.done(shop.ada, "Add the rates", {"rates.py": module(0, 2000)})
    person.open(f"/tasks/shop/{id}")
    expect(person.page.get_by_text("rate_0_2000")).to_have_count(0)
    person.page.locator("#to-top a").focus()
    person.press("Comment on line 2000")
    person.page.get_by_role("textbox", name="Comment").fill("The last")
    person.press("Keep comment")
    expect(person.main.locator(".line:has(+ .remark)")).to_contain_text("rate_0_2000 = 2000")
