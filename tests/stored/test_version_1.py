"""`v1/` is a home as version 1 of the formats wrote it. Never write it again: it must stay open."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from panepal.config import load_settings
from panepal.config.consent import awaiting_consent
from panepal.hub.client import memberships
from panepal.hub.tokens import Tokens
from panepal.mail.service.projects import project_channel
from tests.mail.talk import unread
from tests.support.channel import Channel
from tests.support.command import panepal
from tests.support.waiting import wait_for

STUDIO = Path("/srv/studio")


@pytest.fixture(autouse=True)
def shop(home):
    shutil.copytree(Path(__file__).with_name("v1"), home)
    return Channel(home, "shop")


def test_each_message_keeps_its_place_and_its_states(shop):
    assert [(one.message.body, one.states) for one in shop.page(limit=99)] == [
        ("Fix the rounding.", {"ada": "answered"}),
        ("Fixed.", {"human": "queued"}),
        ("Update the rates.", {"bob": "answered"}),
        ("Done – 19 %.", {"ada": "queued"}),
        ("New rates", {"bob": "queued"}),
        ("Not for bob.", {"bob": "withheld"}),
        ("Which rate?", {"billing/dee": "queued"}),
    ]


def test_a_message_keeps_its_fields_its_attachment_and_its_key(shop):
    (found,) = (one.message for one in shop.page(limit=99, label="tax"))
    fields = (found.subject, found.thread, found.source, found.key, found.wake)
    assert fields == ("Rates", "tax", "tool_output", "r1", False)
    assert shop.attachment(found.id, "rates.csv") == b"1,19\n"


def test_the_pause_the_open_request_and_the_profile_still_hold(shop):
    assert shop.unread("bob").pause.reason == "Lunch"
    shop.unpause()
    assert unread(shop, "bob") == ["New rates"]
    assert len(shop.overview([]).requests) == 1
    assert shop.whois("ada").charter == "Keeps the till."


def test_tokens_and_memberships_still_hold(home):
    assert Tokens(home).find("made-up").grant.address == "shop/far"
    assert [(one.address, one.token) for one in memberships.load(home)] == [
        ("lab/laptop", "made-up")
    ]


@pytest.fixture
def studio(home, tmp_path):
    """The stored team's project, with the stored paths pointed at its copy."""
    folder = shutil.copytree(Path(__file__).with_name("v1-project"), tmp_path / "studio")
    for path in [*home.glob("teams/**/*.json"), home / "projects/studio"]:
        path.write_text(path.read_text().replace(str(STUDIO), str(folder)))
    return folder


def test_a_team_in_mid_play_resumes_with_its_draft_and_its_conversations(home, studio, start):
    user = start("resume", "studio", "--trust", size=(160, 40))
    user.sees("Half a thought – é", "debate: round 1 of 2, waiting for bob")
    starts = studio / "starts.txt"
    wait_for(lambda: starts.exists() and starts.read_text().count("\n") == 2, "both agents")
    assert sorted(starts.read_text().splitlines()) == [
        "resume ada ada --tidy",
        "resume bob bob --tidy",
    ]
    channel = Channel(home, "studio")
    assert "Still tabs." not in unread(channel, "bob")
    channel.send("bob", "Still spaces.")
    user.sees("debate: round 2 of 2")
    assert "Still tabs." in unread(channel, "bob")


def test_consent_still_covers_what_was_agreed_and_nothing_else(home, studio):
    def asks_for(settings):
        (commands,) = settings.project_commands.values()
        return awaiting_consent(home, replace(settings, project_commands={file: commands}))

    file = STUDIO / "panepal.toml"
    assert not asks_for(load_settings(home, studio))
    (studio / "panepal.toml").write_text('harness.scribe.args = ["--other"]')
    assert asks_for(load_settings(home, studio))


def test_what_was_imported_is_not_imported_again_even_after_pruning(studio):
    rule = ("--keep-last", 0, "--include-unread", "--delete", "--yes-i-am-sure")
    panepal("prune", "--channel", "press", *rule)
    outcome = json.loads(panepal("import", studio / "notes.md", "--json").stdout)
    assert (outcome["imported"], outcome["already_imported"]) == ([], 1)


def test_a_project_keeps_its_name_and_a_namesake_gets_another(home, tmp_path):
    assert project_channel(home, STUDIO) == "studio"
    assert project_channel(home, tmp_path / "studio").startswith("studio-")
