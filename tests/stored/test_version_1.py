"""`v1/` is a home as version 1 of the formats wrote it. Never write it again: it must stay open."""

import shutil
from pathlib import Path

import pytest

from panepal.hub.client import memberships
from panepal.hub.tokens import Tokens
from panepal.mail import LocalChannel
from tests.mail.talk import unread


@pytest.fixture(autouse=True)
def shop(home):
    shutil.copytree(Path(__file__).with_name("v1"), home)
    return LocalChannel(home, "shop")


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
