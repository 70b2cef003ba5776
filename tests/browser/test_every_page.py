import pytest
from axe_playwright_python.sync_playwright import Axe

from panepal.mail.model.types import Upload
from tests.browser.person import SIZES, Person, expect
from tests.browser.shop import busy_shop
from tests.hub.web.rig import RunningConsole
from tests.support.command import panepal
from tests.support.teams import shows

pytestmark = pytest.mark.browser

MARKUP = '"><img src=x onerror=document.title=1><script>document.title=1<\\script>\u202e'


def test_every_page_fits_its_screen_and_axe_finds_no_serious_fault(browser, home, project, console):
    def check(person, name):
        page = person.page
        page.evaluate(Axe().axe_script)
        runs = {"light": {}}
        if size == "phone":  # Only the colours differ in the dark, and not by size.
            runs["dark"] = {"runOnly": ["color-contrast"]}
        for scheme, options in runs.items():
            page.emulate_media(color_scheme=scheme)
            violations = page.evaluate(
                "async (options) => (await axe.run(options)).violations",
                {"resultTypes": ["violations"], **options},
            )
            faults.extend(
                (size, scheme, name, one["id"], one["nodes"][0]["html"])
                for one in violations
                if one["impact"] in ("serious", "critical")
            )
        usual = page.viewport_size
        for width in (320, usual["width"]) if size == "phone" else (usual["width"],):
            page.set_viewport_size(usual | {"width": width})
            if page.evaluate("document.documentElement.scrollWidth") > width:
                faults.append((width, name, "is too wide"))

    faults = []
    try:
        shop, task = busy_shop(home, project)
        panepal("comment", task, "invoice.py:9", "What about credit notes?")
        last = shop.mail.send("ci", "x" * 300 + "\n| a | b |\n|---|---|\n| 1 | 2 |").message
        paths = (
            *("/", "/conversation/shop", f"/conversation/shop/{last.id}", "/agents", "/directory"),
            *("/agents/shop/db", "/agents/shop/ci/mailbox", "/tasks", "/flow/shop", "/workspaces"),
            "/assign/shop",
        )
        for size in SIZES:
            with Person(browser, size, console) as person:
                for path in paths:
                    person.open(path)
                    check(person, path)
                person.open(f"/tasks/shop/{task}")
                person.page.get_by_text("More", exact=True).click()
                check(person, "a task")
                person.press("Comment on line 4")
                check(person, "a comment")
                person.open("/hub")
                person.page.get_by_label("Agent's name").fill("laptop")
                person.press("Make a token")
                person.sees("shown only once")
                check(person, "a token")
                for path in ("/guide", "/guide/web", "/nowhere"):
                    person.page.goto(person.url + path)
                    check(person, path)
                person.context.clear_cookies()
                person.page.goto(person.url + "/")
                check(person, "no login")
                person.page.goto(console.link())
                check(person, "a link")
    finally:
        panepal("stop")
    assert faults == []


def test_bodies_names_diffs_and_screens_stay_text(browser, home, shop, probes):
    task = shop.assign("ada", MARKUP, "--worktree")
    shop.work(shop.ada, {MARKUP: f"{MARKUP}\n"}, MARKUP)
    panepal("db=agent", "--detach")
    shows("db", ">")
    probes.print("db", f"\r\n1. {MARKUP}\r\n2. No")
    probes.report("db", "blocked")
    shop.mail.join("far", model=MARKUP, offers=[MARKUP], charter=MARKUP)
    body = f"{MARKUP} `{MARKUP}` [go](javascript:void)\n```\n{MARKUP}\n```"
    named = {"subject": MARKUP, "thread": MARKUP, "attachments": [Upload('"><img src=x>', b"")]}
    id = shop.mail.send("far", body, to="human", labels=["<img src=x>"], **named).message.id
    paths = (
        *("/", "/conversation/shop", f"/conversation/shop/{id}", f"/conversation/shop?q={MARKUP}"),
        *("/agents", "/directory", "/agents/shop/db", "/agents/shop/far/mailbox?folder=sent"),
        *("/tasks", f"/tasks/shop/{task}"),
    )
    with RunningConsole(home) as console, Person(browser, "phone", console) as person:
        for path in paths:
            person.open(path)
            expect(person.main).to_contain_text("<img src=x onerror=")
            assert person.main.locator("img, script, a[href^=javascript]").count() == 0, path
            assert "\u202e" not in person.main.text_content(), path
        assert person.page.get_by_role("button", name="Merge").count() == 0
        person.open("/")
        person.sees("start the console with --control")
        assert person.main.locator(".keys").count() == 0
