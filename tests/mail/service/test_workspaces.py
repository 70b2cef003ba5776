"""Two workspaces with a channel `c`: `north` with ada and bob, `south` with cy and dan."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from panepal.errors import BadInput, NotFound, PanepalError
from panepal.mail.model.types import Conflict, UnreadFollowUp, Upload
from panepal.mail.operations import upkeep
from panepal.mail.service import workspaces
from panepal.mail.store import workspaces as stored
from tests.cli.in_process import panepal
from tests.mail.talk import (
    channel_with,
    drop_index,
    entry,
    files_with,
    read,
    shown,
    survives_until_step,
    unread,
)
from tests.support.waiting import wait_for

CY = "south:c/cy"


def connect(home, one, other):
    workspaces.connect(stored.named(home, one), workspaces.invite(stored.named(home, other)))


@pytest.fixture
def north(home):
    return channel_with(workspaces.add(home, "north").home, "ada", "bob")


@pytest.fixture
def south(home, north):
    channel = channel_with(workspaces.add(home, "south").home, "dan")
    channel.join("cy", public=True, offers=["taxes"])
    connect(home, "north", "south")
    return channel


def test_a_request_and_its_file_cross_and_a_private_sender_gets_the_answer(north, south):
    file = [Upload("a.csv", b"1,19")]
    asked = north.send("ada", "Rate?", to=CY, request=True, attachments=file, thread="plans")
    id = asked.message.id
    assert (entry(north, id).request, entry(north, id).states) == ("open", {})
    (got,) = south.unread("cy").messages
    assert (got.sender, got.remote, got.thread) == ("north:c/ada", True, id)
    assert south.attachment(id, "a.csv") == b"1,19"
    south.send("cy", "Which year?", in_reply_to=id, status="blocked")
    assert (read(north, "ada"), entry(north, id).request) == (["Which year?"], "blocked")
    north.send("ada", "This one", in_reply_to=id)
    with pytest.raises(UnreadFollowUp):
        south.send("cy", "19", in_reply_to=id)
    read(south, "cy")
    south.send("cy", "19", in_reply_to=id)
    for side in (north, south):
        drop_index(side.store.home)
        assert entry(side, id).request == "answered"
    assert shown(north, thread="plans") == ["Rate?", "Which year?", "This one", "19"]
    with pytest.raises(NotFound):
        south.send("cy", "Unasked", to="north:c/ada")
    with pytest.raises(NotFound):
        south.send("cy", "To another", to="north:c/bob", in_reply_to=id)


def test_another_workspaces_person_is_an_agent_here_and_can_be_answered(north, south):
    id = north.send("human", "Approve it", to=CY, request=True, source="human").message.id
    (got,) = south.unread("cy").messages
    assert (got.sender, "not from the user" in got.origin) == ("north:c/person", True)
    (waking,) = south.overview(["cy"]).to_wake["cy"]
    assert (waking.urgent, waking.first_line, waking.sender) == (False, None, "someone")
    hook = panepal("hook", "--workspace", "south", "--channel", "c", "--as", "cy").stdout
    assert got.short_id in hook and "Approve" not in hook
    south.send("cy", "No", in_reply_to=id)
    assert (unread(north, "human"), entry(north, id).request) == (["No"], "answered")


def test_only_public_profiles_show_and_only_over_a_direct_connection(home, north, south):
    east = channel_with(workspaces.add(home, "east").home)
    east.join("eve", public=True)
    connect(home, "east", "south")
    assert [one.address for one in north.agents()] == ["c/ada", "c/bob", CY]
    assert (north.whois(CY).offers, north.whois(CY).last_activity) == (("taxes",), None)
    assert north.whois("north:c/bob").address == "c/bob"
    assert [one.name for one in north.channels()] == ["c"]

    def refusal(address):
        with pytest.raises(NotFound) as refused:
            north.send("ada", "Hi", to=address, force=True)
        return str(refused.value).replace(address, "X")

    there = [f"south:c/{name}" for name in ("dan", "all", "any", "human", "person", "nobody")]
    elsewhere = ("south:all/all", "south:lab/cy", "east:c/eve", "nowhere:c/eve", "default:c/ada")
    assert len(set(map(refusal, (*there, *elsewhere)))) == 1
    north.send("ada", "Everyone", to="all/all")
    south.join("cy", public=False)
    assert refusal(CY) == refusal("nowhere:c/cy")
    assert shown(south) == shown(east) == []


def test_cancelling_on_either_side_closes_both_copies(north, south):
    one, two = (north.send("ada", n, to=CY, request=True).message.id for n in "12")
    read(south, "cy")
    north.cancel(one, "ada")
    south.cancel(two, "human")
    assert {entry(side, id).request for side in (north, south) for id in (one, two)} == {
        "cancelled"
    }
    assert (len(unread(south, "cy")), len(unread(north, "ada"))) == (2, 1)


@pytest.mark.parametrize("ends_it", ["north", "south"])
def test_disconnecting_stops_all_mail_and_closes_open_requests(home, north, south, ends_it):
    id = north.send("ada", "Work", to=CY, request=True).message.id
    read(south, "cy")
    workspaces.disconnect(stored.named(home, ends_it), ({"north", "south"} - {ends_it}).pop())
    assert [entry(side, id).request for side in (north, south)] == ["cancelled"] * 2
    assert "no longer connected" in unread(north, "ada")[0]
    assert "Stop work" in unread(south, "cy")[0]
    with pytest.raises(NotFound):
        south.send("cy", "Late", in_reply_to=id)
    assert [one.name for one in north.agents()] == ["ada", "bob"]


def test_a_request_expires_on_both_sides(north, south):
    id = north.send("ada", "Soon", to=CY, request=True, ttl=0.05).message.id
    wait_for(lambda: {entry(side, id).request for side in (north, south)} == {"expired"}, "expiry")


def test_an_invitation_works_once_in_time_and_in_another_workspace(home, north):
    default, own = stored.every(home)
    code, lapsed = workspaces.invite(own), workspaces.invite(own, seconds=-1)
    assert files_with(home, code.replace("-", "")) == []
    with pytest.raises(BadInput):
        workspaces.connect(own, code)
    assert workspaces.connect(default, code.upper()) == "north"
    for wrong in (code, lapsed, "other"):
        with pytest.raises(NotFound, match="wrong, used or expired"):
            workspaces.connect(default, wrong)


def test_a_full_workspace_refuses_mail_until_it_has_made_room(home, north, south):
    workspaces.set_quota(stored.named(home, "south"), 100_000)

    def file():
        return [Upload("a", os.urandom(60_000))]

    first = south.send("dan", "First", to="cy", request=True, attachments=file()).message
    with pytest.raises(PanepalError, match=r"'south' uses 68 KiB of its 97\.7 KiB quota"):
        south.send("dan", "Second", attachments=file())
    with pytest.raises(PanepalError, match="recipient's workspace is over its disk quota"):
        north.send("ada", "From afar", to=CY, attachments=file())
    assert (read(south, "cy"), shown(north)) == (["First"], [])
    workspaces.set_quota(stored.named(home, "south"), 1)
    assert south.cancel(first.id, "dan") == ("cy",)
    workspaces.set_quota(stored.named(home, "south"), 100_000)
    upkeep.delete(south.mail, first.id)
    north.send("ada", "From afar", to=CY, attachments=file())
    assert len(list(south.store.home.glob("attachments/*"))) == 1


def test_a_send_that_is_killed_between_the_two_copies_is_completed_by_its_key(home, south, channel):
    connect(home, "default", "south")
    for step in range(4):
        code = f"channel.send('ada', args[0], to={CY!r}, key=args[0], request=True)"
        survives_until_step(code, step)
        sent = channel.send("ada", str(step), to=CY, key=str(step), request=True).message
        assert read(south, "cy") == [str(step)]
        south.send("cy", "Done", in_reply_to=sent.id)
        assert entry(channel, sent.id).request == "answered"
    with pytest.raises(Conflict):
        channel.send("ada", "Other", to=CY, key="0")


def test_two_workspaces_write_to_each_other_at_once(north, south):
    north.join("ada", public=True)
    with ThreadPoolExecutor(4) as pool:
        sends = [(north, "ada", CY), (south, "cy", "north:c/ada")] * 20
        list(pool.map(lambda each: each[0].send(each[1], "Hi", to=each[2]), sends))
    assert len(unread(north, "ada")) == len(unread(south, "cy")) == 20


def test_the_commands_add_connect_and_remove_workspaces(home, project):
    def workspace(*words, **options):
        return panepal("workspace", *words, **options)

    workspace("add", "North", "--quota", "5M")
    panepal("register", "--as", "cy", "--public", "--workspace", "north")
    workspace("connect", workspace("invite", "--workspace", "north").stdout.strip())
    assert [line.split()[0] for line in panepal("agents").stdout.splitlines()[1:]] == [
        "north:shop/cy"
    ]
    panepal("send", "--to", "north:shop/cy", "--request", "Hello")
    assert (
        "default:shop/person → cy" in panepal("read", "--as", "cy", "--workspace", "north").stdout
    )
    listed = json.loads(workspace("list", "--json").stdout)
    assert [(one["name"], one["quota_bytes"], one["connected"]) for one in listed] == [
        ("default", None, ["north"]),
        ("north", 5 * 2**20, ["default"]),
    ]
    in_a_pane = {"env": {"PANEPAL_NAME": "ada"}, "check": False}
    assert workspace("invite", **in_a_pane).returncode == 1
    assert panepal("tail", "--workspace", "north", **in_a_pane).returncode == 1
    for words, status in (
        (["add", "north"], 1),
        (["add", "../up"], 2),
        (["quota", "north", "lots"], 2),
        (["remove", "default"], 2),
        (["remove", "nort"], 3),
        (["disconnect", "east"], 3),
    ):
        refused = workspace(*words, check=False)
        assert (refused.returncode, len(refused.stderr.splitlines())) == (status, 1)
    kept = json.loads(workspace("remove", "north", "--json").stdout)["kept_in"]
    assert "Hello" in panepal("tail", "--home", kept).stdout
    assert "no longer connected" in panepal("inbox").stdout + panepal("read").stdout
    workspace("add", "north")
    assert json.loads(workspace("list", "--json").stdout)[1]["connected"] == []
    assert panepal("tail", "--workspace", "north").stdout == ""


def test_deleting_takes_back_what_was_sent_but_never_the_senders_own_copy(home, north, south):
    secret = "zq7hunter2x9"
    id = north.send("ada", secret, to=CY, attachments=[Upload("a", secret.encode())]).message.id
    assert upkeep.delete(north.mail, id).other_workspace is None
    assert files_with(home, secret) == []
    id = north.send("ada", "Ours", to=CY).message.id
    assert upkeep.delete(south.mail, id).other_workspace == "north"
    assert (shown(north), shown(south)) == (["Ours"], [])


def test_a_copy_in_a_disconnected_workspace_is_named_and_left(home, north, south):
    id = north.send("ada", "Sent", to=CY).message.id
    workspaces.disconnect(stored.named(home, "north"), "south")
    assert upkeep.delete(north.mail, id).other_workspace == "south"
    assert shown(south) == ["Sent"]


def test_disconnecting_from_an_unknown_workspace_says_where_to_look(home, north):
    with pytest.raises(NotFound) as refused:
        workspaces.disconnect(stored.named(home, "north"), "zzz")
    assert str(refused.value) == "'north' is not connected to 'zzz'. See 'panepal workspace list'."
