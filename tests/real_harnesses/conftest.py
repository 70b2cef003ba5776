import warnings

import pytest

from tests.real_harnesses.model_server import ModelServer
from tests.real_harnesses.offline import isolate
from tests.real_harnesses.script import Script
from tests.real_harnesses.team import Team


@pytest.fixture(scope="session", autouse=True)
def isolated():
    if not isolate():
        warnings.warn(
            "No namespaces here: the harnesses run as you, and only a proxy setting keeps them "
            "off the network.",
            stacklevel=1,
        )


@pytest.fixture
def team(tmp_path):
    script = Script()
    with ModelServer(script) as model:
        team = Team(tmp_path, model)
        yield team
        script.release.set()
        team.close()
