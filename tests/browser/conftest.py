import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser import install
from tests.browser.person import SIZES, Person
from tests.hub.web.rig import RunningConsole
from tests.real_harnesses.conftest import isolated  # noqa: F401
from tests.support.channel import Channel
from tests.support.command import panepal
from tests.team.tasks.conftest import Shop


@pytest.fixture(scope="session")
def browser(isolated):  # noqa: F811
    """It starts inside the harnesses' network, which has only loopback."""
    install.use_own_folder()
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield install.launch(playwright)


@pytest.fixture(params=SIZES)
def size(request):
    return request.param


@pytest.fixture
def console(home, project):
    with RunningConsole(home, "web", "--control") as running:
        yield running


@pytest.fixture
def person(browser, size, console):
    with Person(browser, size, console) as person:
        yield person


@pytest.fixture
def mail(home):
    channel = Channel(home, "shop")
    channel.join("ada")
    channel.join("bob")
    return channel


@pytest.fixture
def shop(home, project):
    yield Shop(home, project)
    panepal("stop", check=False)
