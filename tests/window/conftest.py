import pytest

from tests.support.window import WindowClient, start_agents
from tests.window.shop import Shop


@pytest.fixture
def shop(team, project):
    return Shop(team, project)


@pytest.fixture
async def attach(team):
    windows = []

    async def attach(**options):
        windows.append(await WindowClient.attach(team, **options))
        return windows[-1]

    yield attach
    for window in windows:
        await window.close()


@pytest.fixture
async def window(team, attach):
    """A window on two panes that are never woken, `ada` and `bob`. `ada` has the keys."""
    await start_agents(team, "ada=probe", "bob=probe")
    window = await attach()
    await window.sees("┏━ 1 ada", "2 bob", "No messages yet")
    return window
