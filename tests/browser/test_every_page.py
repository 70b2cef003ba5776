import itertools
import json
from pathlib import Path

import pytest
from axe_playwright_python.sync_playwright import Axe
from starlette.routing import compile_path

from panepal.hub.web.pages import ROUTES
from panepal.mail.model.types import Upload
from tests.browser.person import Person, expect
from tests.browser.shop import busy_shop
from tests.hub.web.rig import RunningConsole
from tests.support.command import panepal
from tests.support.repository import write
from tests.support.teams import shows
from tests.support.waiting import wait_for

pytestmark = pytest.mark.browser

MARKUP = '"><img src=x onerror=document.title=1><script>document.title=1<\\script>\u202e'


CONTROLS = Path(__file__).with_name("controls.js").read_text()


@pytest.fixture
def every_page(home, project, console):
    """Gives a function that takes a person through all pages, and stops at each."""
    shop, task = busy_shop(home, project)
    panepal("comment", task, "invoice.py:9", "What about credit notes?")
    last = shop.mail.send("ci", "x" * 300 + "\n| a | b |\n|---|---|\n| 1 | 2 |").message
    rival, _ = shop.assign("bob,bob", "Name the rate").split()
    for agent in json.loads(panepal("tasks", "--json").stdout)[1:]:
        wait_for(lambda id=agent["id"]: shop.task(id)["folder"], "its worktree")
        write(shop.task(agent["id"])["folder"], {"rate.py": f"RATE = '{agent['agent']}'\n"})
    live = (
        *("/", "/conversation/shop", f"/conversation/shop/{last.id}", "/agents", "/directory"),
        *("/agents/shop/db", "/agents/shop/ci/mailbox", "/tasks", "/tasks/shop", "/flow/shop"),
        *("/assign/shop", "/hub", "/workspaces", f"/tasks/shop/{task}"),
    )

    def walk(person):
        page = person.page
        for path in live:
            person.open(path)
            page.evaluate("document.querySelectorAll('.more').forEach((one) => (one.open = true))")
            yield path
        change = page.locator("main").get_attribute("data-live").partition("?")[2]
        person.press("Comment on line 4")
        yield "a comment"
        person.open("/hub")
        page.get_by_label("Agent's name").fill(f"laptop{next(numbers)}")
        person.press("Make a token")
        person.sees("shown only once")
        yield "a token"
        lines = f"/tasks/shop/{task}/lines?{change}&file=0"
        for path in (lines, f"/tasks/shop/{rival}/race", "/guide", "/guide/web", "/nowhere"):
            person.open_still_page(path)
            yield path.partition("?")[0]
        person.context.clear_cookies()
        person.open_still_page("/")
        yield "no login"
        page.goto(console.link())
        yield "a link"

    numbers = itertools.count()
    yield walk
    panepal("stop")


def routes_without(paths):
    """Of the others, two only lead on to a channel, and two are downloads."""
    no_pages = ("/conversation", "/flow", "/body", "/attachments/{place}")
    pages = [one.path for one in ROUTES if one.method == "GET" and not one.path.endswith(no_pages)]
    return [page for page in pages if not any(map(compile_path(page)[0].fullmatch, paths))]


def faults_for_the_keyboard(page):
    """Tab must reach every control, and show where the focus is."""
    wanted = page.evaluate(CONTROLS)
    for _ in range(2 * wanted + 3):
        page.keyboard.press("Tab")
        if not page.evaluate("controls.note()"):
            break
    return page.evaluate("controls.faults()")


@pytest.mark.webkit
def test_every_page_fits_320_px_and_works_with_the_keyboard(browser, console, every_page):
    faults = {}
    with Person(browser, "phone", console) as person:
        page = person.page
        page.set_viewport_size({"width": 320, "height": 640})
        for name in every_page(person):
            faults[name] = faults_for_the_keyboard(page)
            if page.evaluate("document.documentElement.scrollWidth") > 320:
                faults[name].append("It is too wide.")
    assert {name: found for name, found in faults.items() if found} == {}
    assert routes_without(faults) == []


def test_every_page_has_the_labels_and_contrast_that_axe_asks_for(browser, console, every_page):
    faults = []
    for size, scheme in (("phone", "dark"), ("desktop", "light")):
        with Person(browser, size, console, color_scheme=scheme) as person:
            page = person.page
            for name in every_page(person):
                page.evaluate(Axe().axe_script)
                found = page.evaluate("axe.run({ resultTypes: ['violations'] })")["violations"]
                faults += [(size, name, one["id"], one["nodes"][0]["html"]) for one in found]
                if page.evaluate("document.documentElement.scrollWidth > innerWidth"):
                    faults.append((size, name, "It is too wide."))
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
