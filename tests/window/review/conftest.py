import pytest

from tests.window.shop import Shop


@pytest.fixture
def shop(team, project):
    return Shop(team, project)
