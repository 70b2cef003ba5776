import re

from panepal.hub.web.pages import ROUTES
from panepal.mail.service import workspaces
from tests.support.channel import Channel
from tests.support.command import panepal


def test_a_workspaces_login_sees_and_changes_only_that_workspace(console, person, shop):
    ours = shop.send("ada", "The owner's plan", to="human").message
    north = workspaces.add(console.home, "north")
    theirs = Channel(north.home, shop.name)
    theirs.send("nora", "The guest's plan", to="human")
    guest = console.log_in(north.home)
    parts = {"channel": shop.name, "id": ours.id, "name": "ada", "place": 0}
    pages = [route.path.format(**parts) for route in ROUTES if route.method == "GET"]
    seen = {who: "".join(who.get(path).text for path in pages) for who in (person, guest)}
    assert "guest&#39;s plan" in seen[guest] and "guest&#39;s plan" not in seen[person]
    assert "owner&#39;s plan" in seen[person] and "owner&#39;s plan" not in seen[guest]

    owners_login = re.search(r'id="login:(\w+)"', seen[person])[1]
    assert guest.act("/hub/logins/revoke", id=owners_login).status_code == 404
    for action in ("add", "quota", "remove"):
        assert guest.act(f"/workspaces/{action}", name="north", quota="9G").status_code == 403
    assert "pp_north." in guest.act("/hub/add", channel="lab", name="far").json()["result"]
    guest.act(f"/conversation/{shop.name}/send", body="Hello")
    assert (len(theirs.page(9)), len(shop.page(9))) == (2, 1)

    # The name in front of a secret opens nothing by itself.
    name, secret = dict(guest.cookies).popitem()
    for changed in (secret.removeprefix("north."), secret.replace("north", "default")):
        assert console.client(Cookie=f"{name}={changed}").get("/").status_code == 401


def test_removing_a_workspace_ends_its_logins_for_good(console, person):
    assert person.act("/workspaces/add", name="south", quota="1G").status_code == 200
    guest = console.client()
    guest.get(panepal("web", "link", "--workspace", "south", "--home", console.home).stdout.strip())
    assert "The workspace south" in guest.get("/workspaces").text
    person.act("/workspaces/remove", name="south")
    assert guest.get("/").status_code == 401
    assert person.act("/workspaces/add", name="south", quota="none").status_code == 200
    assert guest.get("/").status_code == 401
