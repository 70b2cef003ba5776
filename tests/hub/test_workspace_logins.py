"""Every page and action of the console, tried with the login of another workspace."""

import itertools
import re
from pathlib import Path
from urllib.parse import quote

import pytest

from panepal.hub.web import pages
from panepal.hub.web.logins import Logins
from panepal.mail.store import workspaces as stored
from tests.hub import neighbours
from tests.hub.neighbours import PRIVATE, VICTIMS
from tests.hub.web.rig import RunningConsole
from tests.mail.talk import files_with
from tests.support.channel import Channel
from tests.support.command import panepal
from tests.support.waiting import wait_for

_SOURCE = "".join(path.read_text() for path in Path(pages.__file__).parent.glob("*.py"))
AS_THE_SCRIPT = {"Accept": "application/json"}
FIELDS = set(re.findall(r'visit\.field\("(\w+)"\)', _SOURCE))


@pytest.fixture(scope="module")
def console(tmp_path_factory):
    """`north` also has a running team, whose pane shows something private."""
    home, project = tmp_path_factory.mktemp("hub") / "home", tmp_path_factory.mktemp("shop")
    ids = neighbours.set_up(home)
    north = ("--home", home / "workspaces/north", "--channel", "shop")
    environment = {"SHELL": "/bin/sh", "PS1": PRIVATE, "HOME": str(project)}
    try:
        panepal("pane=shell", "--detach", *north, cwd=project, env=environment)
        wait_for(lambda: PRIVATE in panepal("capture", "pane", *north).stdout, "the prompt")
        with RunningConsole(home, "serve", "--web", "--control") as running:
            running.private_ids = ids
            running.logins = {name: running.log_in(stored.home_of(home, name)) for name in VICTIMS}
            yield running
    finally:
        panepal("stop", *north, check=False, env=environment)


def requests_aimed_at(console, workspace):
    """For each route: its path, and what its form's fields are to hold."""
    victim = workspace if workspace in VICTIMS else "north"
    id, login = (
        console.private_ids[victim],
        Logins(stored.home_of(console.home, victim)).current()[0],
    )
    channels = ("shop", f"{workspace}:shop", f"../../{workspace}/channels/shop")
    places = [("shop", "far"), ("shop", "pane"), *((channel, "ada") for channel in channels)]
    for route, (channel, name) in itertools.product(pages.ROUTES, places):
        parts = dict.fromkeys(re.findall(r"{(\w+)", route.path), id)
        parts |= {"channel": quote(channel, safe=""), "name": name, "place": 0}
        path, address = route.path.format(**parts), f"{workspace}:shop/{name}"
        if route.method == "GET":
            yield route, path, None
            if (channel, name) == ("shop", "far"):
                yield route, f"{path}?from={address}&to=far&workspace={workspace}", None
        elif route.path != "/workspaces/disconnect":
            values = {
                "channel": channel,
                "to": address,
                "address": f"shop/{name}",
                "name": workspace,
            }
            values |= {"body": "Hello", "quota": "1k", "expires": "8h", "allow": "all"}
            for named in (id, login.id, "") if (channel, name) == ("shop", "ada") else (id,):
                yield route, path, {field: values.get(field, named) for field in FIELDS}


def attempts(console, client, workspace):
    done = set()
    for route, path, fields in requests_aimed_at(console, workspace):
        if (key := (path, str(fields))) not in done:
            done.add(key)
            form = fields and {"data": {**fields, "csrf": client.csrf}, "headers": AS_THE_SCRIPT}
            response = client.post(path, **form) if form else client.get(path)
            assert response.status_code < 500, (path, fields, response.text)
            yield route, response


def test_the_pages_show_the_private_things_to_their_own_workspace(console):
    client, showing = console.logins["north"], set()
    for route, path, fields in requests_aimed_at(console, "north"):
        if fields is None and route.path not in showing and PRIVATE in client.get(path).text:
            showing.add(route.path)
    assert showing >= {
        *("/conversation/{channel}", "/conversation/{channel}/{id}/attachments/{place}"),
        *("/agents/{channel}/{name}", "/agents/{channel}/{name}/mailbox"),
    }


@pytest.mark.parametrize(("own", "is_connected"), [("friend", True), ("stranger", False)])
def test_another_workspaces_login_gets_and_changes_only_what_is_public(console, own, is_connected):
    home = stored.home_of(console.home, own)
    Channel(home, "shop").join("ada")
    before, client = neighbours.private_state(console.home), console.log_in(home)
    for victim in VICTIMS:
        found = list(attempts(console, client, victim))
        assert [route.path for route, response in found if PRIVATE in response.text] == []
        assert any("open to all" in response.text for _, response in found) == is_connected
        talk = Channel(stored.home_of(console.home, victim), "shop").page(999)
        arrived = {(one.message.sender, one.message.recipient) for one in talk}
        expected = {(f"{own}:shop/person", "ada")} if is_connected else set()
        assert {pair for pair in arrived if pair[0].startswith(own)} == expected
        assert console.logins[victim].get("/").status_code == 200
    with client.events("/conversation/shop") as lines:
        assert PRIVATE not in next(line for line in lines if line.startswith("data:"))
    assert neighbours.private_state(console.home) == before
    assert files_with(home, PRIVATE) == []


def test_to_a_login_a_workspace_that_is_not_connected_looks_like_none(console):
    home = stored.home_of(console.home, "stranger")
    Channel(home, "shop").join("ada")
    client = console.log_in(home)

    def refusals(workspace):
        found = [response for _, response in attempts(console, client, workspace)]
        found.append(client.act("/workspaces/disconnect", name=workspace))
        said = [(one.status_code, one.text) for one in found if one.is_error]
        return [(status, text.replace(workspace, "W")) for status, text in said]

    assert refusals("north") == refusals("xxxxx") != []
