"""Actions that take long. The check runs until the test gives it its exit status."""

import pytest

from tests.browser.person import expect
from tests.support.command import panepal
from tests.support.repository import git

pytestmark = [pytest.mark.browser, pytest.mark.parametrize("size", ["phone"])]


@pytest.fixture
def verdict(tmp_path):
    path = tmp_path / "verdict"
    yield path
    path.write_text("1")


def check_until(verdict):
    wait = f"until [ -s {verdict} ]; do sleep 0.05; done"
    return f"echo $((40 + 2)) tests; {wait}; echo $((1 + 1)) cents short; exit $(cat {verdict})"


@pytest.mark.webkit
@pytest.mark.parametrize("is_stopped", [False, True])
def test_a_merge_shows_its_check_and_its_failure_across_reloads(shop, person, verdict, is_stopped):
    page = person.page
    progress = page.locator("#progress")
    id = shop.done(shop.ada, "Add a", {"a.py": "one\n"})
    if is_stopped:
        panepal("stop")
    shop.configure(check=check_until(verdict))
    person.open(f"/tasks/shop/{id}")
    person.press("Allow")
    expect(page.get_by_role("button", name="Allow")).to_be_hidden()
    person.press("Merge into main")
    expect(page.locator("#output")).to_contain_text("42 tests")
    page.reload()
    expect(progress).to_contain_text("Merging…")
    expect(page.locator("#top .tag")).to_have_text("landing")
    expect(page.locator("#output")).to_contain_text("42 tests")
    person.press("Merge into main")
    expect(page.locator("#merge")).to_have_attribute("aria-busy", "true")
    page.reload()
    expect(progress.locator(".banner")).to_have_count(1)

    verdict.write_text("1")
    expect(progress).to_contain_text("Its output ends: 2 cents short.")
    page.reload()
    expect(progress).to_contain_text("Nothing was merged")
    expect(progress).to_be_in_viewport(ratio=1)
    person.press("Close")
    expect(progress).to_have_text("")
    assert "check failed" in page.locator("#merge").get_attribute("data-confirm")
    page.get_by_label("Merge without the check").check()
    person.press("Merge into main")
    expect(progress).to_contain_text("Merged")
    assert git(shop.folder, "show", "HEAD:a.py") == "one"


def test_the_check_after_an_answer_shows_its_output_as_it_runs(shop, person, verdict):
    shop.configure(check=check_until(verdict))
    id = shop.assign("ada", "Add a", "--worktree", "--trust")
    person.open(f"/tasks/shop/{id}")
    shop.work(shop.ada, {"a.py": "one\n"})
    expect(person.page.locator("#output")).to_have_text("42 tests")
    verdict.write_text("0")
    expect(person.page.locator("#check")).to_contain_text("2 cents short")
