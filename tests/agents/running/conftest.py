import pytest

from tests.support.channel import Channel
from tests.support.command import panepal
from tests.support.hooked_team import HookedAgent


@pytest.fixture
def shop(home, project):
    channel = Channel(home, "shop")
    panepal("register", "--as", "bob")
    return channel


@pytest.fixture
def start_ada(home, shop):
    def start_ada(*flags):
        ada = HookedAgent(home, "ada")
        panepal("ada", "--detach", *flags)
        ada.wait(state="ready")
        return ada

    yield start_ada
    panepal("stop", check=False)


@pytest.fixture
def ada(start_ada):
    return start_ada()
