import re
from datetime import UTC, datetime

from panepal.hub.web.logins import login_path
from panepal.hub.web.pages import ROUTES
from panepal.mail.service import workspaces
from tests.mail.talk import shown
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
        page = f"{login_path(changed)}/"
        assert console.client(Cookie=f"{name}={changed}").get(page).status_code == 401


def test_removing_a_workspace_ends_its_logins_for_good(console, person):
    assert person.act("/workspaces/add", name="south", quota="1G").status_code == 200
    guest = console.client()
    link = panepal("web", "link", "--workspace", "south", "--home", console.home).stdout.strip()
    guest.log_in(link)
    assert "The workspace south" in guest.get("/workspaces").text
    person.act("/workspaces/remove", name="south")
    assert guest.get("/").status_code == 401
    assert person.act("/workspaces/add", name="south", quota="none").status_code == 200
    assert guest.get("/").status_code == 401


def test_a_login_deletes_a_message_and_old_mail_of_its_own_workspace_only(console, person, shop):
    theirs = Channel(workspaces.add(console.home, "east").home, shop.name)
    for channel in (shop, theirs):
        old = channel.send("nora", "Old", to="human", sent_at=datetime(2020, 1, 1, tzinfo=UTC))
        channel.mark_read("human", [old.message.id])
    secret = theirs.send("nora", "A secret", to="human").message.id
    theirs.send("nora", "Unread", to="human")
    guest, path = console.log_in(theirs.store.home), f"/conversation/{shop.name}"
    assert f"{path}/delete" in guest.get(f"{path}/{secret}").text
    assert person.act(f"{path}/delete", id=secret).status_code == 404
    assert guest.act(f"{path}/delete", id=secret).json()["notice"] == "Deleted."
    assert guest.act("/workspaces/prune", days="soon").status_code == 400
    assert "Deleted 1 message" in guest.act("/workspaces/prune", days="0").json()["notice"]
    assert (shown(theirs), shown(shop)) == (["Unread"], ["Old"])


def test_the_composer_offers_a_connected_workspaces_public_agents(console, person, shop):
    west = workspaces.add(console.home, "west")
    Channel(west.home, "lab").join("cy", public=True)
    Channel(west.home, "lab").join("dan")
    person.act("/workspaces/connect", code=workspaces.invite(west))
    offered = re.findall(
        r'<option value="(west:.*?)"', person.get(f"/conversation/{shop.name}").text
    )
    assert offered == ["west:lab/cy"]
