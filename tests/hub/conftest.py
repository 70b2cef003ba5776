import itertools

import pytest

from tests.hub.rig import RunningHub

_numbers = itertools.count()


@pytest.fixture(scope="session")
def hub(tmp_path_factory):
    """One hub for the tests that do not stop it. Its home is not the test's own."""
    with RunningHub(tmp_path_factory.mktemp("hub") / "home", "--max-rate", 1000) as running:
        yield running


@pytest.fixture
def shop(hub):
    """A new channel on that hub, with one local agent."""
    channel = hub.channel(f"shop{next(_numbers)}")
    channel.join("local")
    return channel


@pytest.fixture
def token(hub, shop):
    return hub.token(f"{shop.name}/far")
