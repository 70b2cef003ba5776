import gc
import os
import sys

import pytest

from tests.support import fork_server
from tests.support.command import panepal
from tests.support.probes import Probes
from tests.support.user import User

_LEAKING_PREFIXES = ("PANEPAL_", "LETTERBOX_", "TMUX")
_LEAKING_NAMES = ("NO_COLOR", "FORCE_COLOR", "EDITOR", "VISUAL", "XDG_CONFIG_HOME")


def pytest_addoption(parser):
    parser.addoption(
        "--no-fork",
        action="store_true",
        help="start every panepal process from scratch, as on macOS (see support/fork_server.py)",
    )


def pytest_configure(config):
    # Imports and Textual make so many objects that collecting them would take a third of the time.
    gc.set_threshold(100_000)
    if sys.platform == "linux" and not config.getoption("--no-fork"):
        fork_server.install()


def pytest_collection_finish():
    """Each window that closes collects garbage, which should not go through all the modules."""
    gc.freeze()


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """Keep each test away from the user's own files, and return its PANEPAL_HOME."""
    for name in list(os.environ):
        if name.startswith(_LEAKING_PREFIXES) or name in _LEAKING_NAMES:
            monkeypatch.delenv(name)
    user_home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("HOME", str(user_home))
    monkeypatch.setenv("PANEPAL_HOME", str(user_home / ".panepal"))
    return user_home / ".panepal"


@pytest.fixture
def project(tmp_path, monkeypatch):
    folder = tmp_path / "shop"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def probes(home, tmp_path_factory):
    return Probes(home, tmp_path_factory.mktemp("probes"))


@pytest.fixture
async def team(home, project, probes):
    """An open team with no agents yet, in the test's own event loop."""
    from tests.support.window import make_team

    team = make_team(home, project)
    await team.open()
    yield team
    await team.close()


@pytest.fixture
def start(home, project):
    """Runs the command in a terminal. Terminals and teams are closed after the test."""
    users = []

    def start(*args, **options):
        users.append(User(*args, **options))
        return users[-1]

    yield start
    for user in users:
        user.close()
    for folder in home.glob("teams/*"):
        panepal("stop", folder.name, check=False)
