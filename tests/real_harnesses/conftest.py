import json
import re
import warnings
from contextlib import suppress

import psutil
import pytest

from tests.harness.launching import launcher
from tests.hub.rig import RunningHub
from tests.real_harnesses.fixture import FOLDER, Fixture, all_fixtures
from tests.real_harnesses.model_server import ModelServer
from tests.real_harnesses.offline import isolate
from tests.real_harnesses.results import FAILS
from tests.real_harnesses.script import Script
from tests.real_harnesses.team import Team


def pytest_addoption(parser):
    parser.addoption("--only", default="", help="test only these harnesses")
    parser.addoption("--short", action="store_true", help="only the tests that CI runs")
    parser.addoption("--outcomes", help="append a line of JSON for each test to this file")


def pytest_generate_tests(metafunc):
    """A test with the argument `harness` runs for each one, or for those that `where` picks."""
    if "harness" in metafunc.fixturenames:
        where = metafunc.definition.get_closest_marker("where")
        chosen = [one for one in all_fixtures().values() if not where or where.kwargs["holds"](one)]
        metafunc.parametrize("harness", chosen, ids=lambda one: one.name)


def harnesses_of(item):
    harness = item.callspec.params.get("harness") if hasattr(item, "callspec") else None
    if isinstance(harness, Fixture):
        return [harness.name]
    return [item.path.parent.name] if item.path.parent.parent == FOLDER else []


def pytest_collection_modifyitems(config, items):
    only = config.getoption("only", "").split()
    is_short = config.getoption("short", False)

    def is_wanted(item):
        if only and not set(only) & set(harnesses_of(item)):
            return False
        if not is_short or item.get_closest_marker("short"):
            return True
        is_marked = item.get_closest_marker("core") is not None
        return is_marked and all(all_fixtures()[name].is_core for name in harnesses_of(item))

    items[:] = filter(is_wanted, items)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    path, marker = item.config.getoption("outcomes", None), item.get_closest_marker("shows")
    if path and not report.skipped and (report.when == "call" or report.failed):
        cells = dict.fromkeys(marker.args if marker else (), FAILS if report.failed else "yes")
        outcome = {
            "test": item.originalname,
            "harnesses": harnesses_of(item),
            "has_failed": report.failed,
            "cells": cells if report.failed else cells | dict(item.user_properties),
        }
        with open(path, "a") as file:
            file.write(json.dumps(outcome) + "\n")
    return report


@pytest.fixture(scope="session", autouse=True)
def isolated(request):
    runs_harnesses = any(item.get_closest_marker("real_harness") for item in request.session.items)
    if runs_harnesses and not isolate():
        warnings.warn(
            "No namespaces here: the harnesses run as you, and only a proxy setting keeps them "
            "off the network.",
            stacklevel=1,
        )


@pytest.fixture
def launch(home, tmp_path):
    return launcher(home, tmp_path)


@pytest.fixture
def team(tmp_path):
    script = Script()
    with ModelServer(script) as model:
        team = Team(tmp_path, model)
        yield team
        script.release.set()
        team.close()


@pytest.fixture
def processes(team):
    """Finds the processes in this test's HOME by their command line, and ends them afterwards."""

    def find(pattern=""):
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                is_ours = process.environ().get("HOME") == str(team.home)
                if is_ours and re.search(pattern, " ".join(process.cmdline())):
                    found.append(process)
        return found

    yield find
    team.close()
    for process in find():
        with suppress(psutil.NoSuchProcess):
            process.kill()


@pytest.fixture
def hub(team):
    team.project.mkdir()
    team.home.mkdir()
    with RunningHub(team.home / ".panepal") as running:
        yield running


@pytest.fixture
def far(team, tmp_path):
    """Another machine: a home of its own, with no way to the hub's files."""
    other = Team(tmp_path / "far", team.model)
    yield other
    other.close()
