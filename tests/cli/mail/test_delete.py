"""`delete` with a real team, whose agent repeats the secret."""

import json

import pytest

from panepal.ipc.client import connect
from panepal.team.operations import window_state
from tests.mail.talk import files_with
from tests.support.channel import Channel
from tests.support.command import panepal
from tests.support.hooked_team import HookedAgent
from tests.support.teams import status
from tests.support.waiting import wait_for
from tests.team.tasks.conftest import Shop

KEY = "zq7hunter2x9"
TEXT = f"Log in with {KEY}, please"


@pytest.fixture
def ada(home, project):
    agent = HookedAgent(home, "ada")
    panepal("ada", "--detach")
    agent.wait(state="ready")
    yield agent
    panepal("stop", check=False)


def written_by_panepal(home):
    return [name for name in files_with(home, KEY) if not name.startswith("ada-pane/")]


def send_from_composer(ada, text):
    with connect(ada.address) as client:
        window_state.remember_sent.ask(client, f"@ada {text}")
    options = {"to": "ada", "wake": False}
    return Channel(ada.address.home, "shop").send("human", text, **options).message.short_id


def prompt(ada, text):
    panepal("keys", "ada", "--literal", text)
    panepal("keys", "ada", "Enter")
    ada.next("started")


def turns():
    return [
        (one["prompt"], one["answer"])
        for one in json.loads(panepal("turns", "ada", "--json").stdout)
    ]


@pytest.mark.parametrize("team", ["running", "stopped", "replaced"])
def test_nothing_that_panepal_wrote_keeps_the_text(ada, home, probes, team):
    send_from_composer(ada, "An earlier message")
    prompt(ada, TEXT)
    ada.finish(f"I used {KEY} once.")
    wait_for(lambda: "receipts/shop.jsonl" in files_with(home, KEY), "the event")
    id = send_from_composer(ada, TEXT)
    cursors = [json.loads(line)["cursor"] for line in panepal("events").stdout.splitlines()]
    if team != "running":
        panepal("stop")
    if team == "replaced":
        panepal("probe", "--detach")
        assert any("/replaced/" in name for name in files_with(home, KEY))
    assert panepal("delete", id).stderr.count("\n") == 1
    assert written_by_panepal(home) == []
    assert turns() == [("(deleted)", "I used (deleted) once.")]
    assert "(deleted)" in panepal("events", "--after", cursors[0]).stdout
    if team == "stopped":
        panepal("resume", "--detach")
        assert [one["name"] for one in status()["agents"]] == ["ada"]
    panepal("stop")
    assert written_by_panepal(home) == []
    assert json.loads((home / "teams/shop/team.json").read_text())["sent"] == [
        "@ada An earlier message"
    ]


def test_a_turn_that_ends_later_is_logged_without_the_text(ada, home):
    prompt(ada, TEXT)
    panepal("delete", send_from_composer(ada, TEXT))
    ada.finish(f"I used {KEY} once.")
    ada.wait_turn(state="done")
    prompt(ada, "Log in with the new key, please")
    ada.finish(f"It is not {KEY}")
    ada.wait_turn(state="done")
    panepal("stop")
    assert written_by_panepal(home) == []
    assert turns()[1] == ("Log in with the new key, please", "It is not (deleted)")


def test_a_reply_and_a_draft_that_have_the_text_are_named_and_kept(ada, home):
    id = send_from_composer(ada, TEXT)
    reply = Channel(home, "shop").send("ada", f"Is {KEY} right?", to="human").message
    with connect(ada.address) as client:
        window_state.save_draft.ask(client, f"Yes, {KEY}")
    said = panepal("delete", id).stderr
    assert reply.short_id in said
    assert "unsent draft" in said
    assert len(written_by_panepal(home)) >= 2


def test_a_team_whose_files_cannot_be_changed_is_named_and_the_message_still_goes(ada, home):
    id = send_from_composer(ada, TEXT)
    panepal("stop")
    (home / "teams/shop/team.json").write_text(f"damaged {KEY}")
    assert str(home / "teams/shop") in panepal("delete", id).stderr
    assert written_by_panepal(home) == ["teams/shop/team.json"]


@pytest.mark.parametrize("is_discarded", [False, True])
def test_a_tasks_text_goes_from_its_events_and_its_agents_turns(home, project, is_discarded):
    shop = Shop(home, project)
    text = f"Have the nightly export of all the open orders sign in with the key {KEY}, and log it"
    try:
        id = shop.done(shop.ada, text, {"new.py": "new\n"})
        wait_for(lambda: "receipts/shop.jsonl" in files_with(home, "nightly"), "the event")
        if is_discarded:
            panepal("discard", id, "--yes")
        panepal("delete", id)
    finally:
        panepal("stop", check=False)
    left = {*files_with(home, "nightly"), *files_with(home, KEY[:3])}
    assert {name for name in left if not name.startswith("ada-pane/")} == set()
