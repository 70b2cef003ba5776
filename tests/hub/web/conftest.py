import itertools
from contextlib import closing

import pytest

from tests.hub.web.rig import RunningConsole
from tests.support.channel import Channel

_numbers = itertools.count()


@pytest.fixture(scope="session")
def console(tmp_path_factory):
    """One console beside a hub, without --control. Its home is not the test's own."""
    with RunningConsole(tmp_path_factory.mktemp("console") / "home", "serve", "--web") as running:
        yield running


@pytest.fixture
def shop(console):
    """A new channel there, with the agents ada and bob."""
    channel = Channel(console.home, f"shop{next(_numbers)}")
    channel.join("ada")
    channel.join("bob")
    return channel


@pytest.fixture
def person(console):
    with closing(console.log_in()) as client:
        yield client
