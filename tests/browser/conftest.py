import pytest

from tests.browser import install, webkit
from tests.browser.person import SIZES, Person
from tests.hub.web.rig import RunningConsole
from tests.real_harnesses.conftest import isolated  # noqa: F401
from tests.support.channel import Channel
from tests.support.command import panepal
from tests.support.programs import needs
from tests.team.tasks.conftest import Shop


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("webkit"):
        in_webkit = pytest.param("webkit_gtk", marks=needs("WebKitWebDriver"))
        metafunc.parametrize("browser", ["chromium", in_webkit], indirect=True)


def pytest_collection_modifyitems(items):
    """WebKit is here for the phones."""

    def is_wanted(item):
        chosen = item.callspec.params if hasattr(item, "callspec") else {}
        return (chosen.get("browser"), chosen.get("size")) != ("webkit_gtk", "desktop")

    items[:] = filter(is_wanted, items)


@pytest.fixture(scope="session")
def chromium():
    with install.chromium() as browser:
        yield browser


@pytest.fixture(scope="session")
def webkit_gtk():
    with webkit.launch() as browser:
        yield browser


@pytest.fixture
def browser(request):
    return request.getfixturevalue(getattr(request, "param", "chromium"))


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
