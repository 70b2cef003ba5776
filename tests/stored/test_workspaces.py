"""`v1-workspaces/` has a workspace, a deletion and a compacted journal. Never rewrite it."""

import shutil
from pathlib import Path

import pytest

from panepal.hub.tokens import HubTokens
from panepal.mail.model.types import Conflict
from panepal.mail.operations import events
from panepal.mail.store import workspaces
from tests.support.channel import Channel

CURSOR_FROM_BEFORE_THE_COMPACTION = "2522-0"
TOKEN = "pp_north.f6e1167622202afb33cce6aa3722af8aa0cb362ae196ac4b"


@pytest.fixture(autouse=True)
def shop(home):
    shutil.copytree(Path(__file__).with_name("v1-workspaces"), home)
    return Channel(home, "shop")


def test_a_compacted_journal_keeps_its_seqs_its_cursors_and_its_deleted_keys(shop):
    assert [(one.seq, one.message.body) for one in shop.page(9)] == [
        (7, "Which rate?"),
        (9, "Which year?"),
        (10, "After the compaction"),
    ]
    later = events.events(shop.mail, CURSOR_FROM_BEFORE_THE_COMPACTION).events
    assert [one.type for one in later] == ["deleted", "message", *["pruned"] * 6, "message"]
    with pytest.raises(Conflict, match="was deleted"):
        shop.send("ada", "A secret", key="s")


def test_a_workspace_keeps_its_quota_token_connection_and_open_request(shop, home):
    north = workspaces.named(home, "north")
    assert (north.record.quota, HubTokens(home).find(TOKEN)[0]) == (5 * 2**20, north.home)
    assert shop.whois("north:billing/cy").offers == ("taxes",)
    billing, asked = Channel(north.home, "billing"), shop.page(9)[0]
    assert (asked.request, billing.attachment(asked.message.id, "a.csv")) == ("blocked", b"1,19\n")
    assert asked.message.expires_at == billing.get(asked.message.id).expires_at is not None
