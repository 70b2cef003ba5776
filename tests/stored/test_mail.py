"""Each `mail-COMMIT/` has a home that a release wrote, and what that release printed of it.

Never rewrite them. Locks, FIFOs and indexes are left out.
"""

import json
import shutil
from pathlib import Path

import pytest

from panepal.mail.operations import events, upkeep
from tests.cli.in_process import panepal
from tests.mail.talk import files_with, unread
from tests.support.channel import Channel

STORED = Path(__file__).parent
RELEASES = ["mail-2aeea98", "mail-5282766"]


def restore(release, home):
    shutil.copytree(STORED / release / "home", home)
    return Channel(home, "shop")


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize(
    ("command", "printed"), [("export", "export.json"), ("token list", "tokens.json")]
)
def test_a_command_prints_all_that_the_release_printed(home, release, command, printed):
    restore(release, home)
    then = json.loads((STORED / release / printed).read_text())
    now = json.loads(panepal(*command.split(), "--channel", "shop", "--json").stdout)
    for old, new in zip(then, now, strict=True):
        old.pop("origin", None)
        assert old.items() <= new.items()


@pytest.mark.parametrize("release", RELEASES)
def test_mail_stays_unread_and_new_mail_follows_it(home, release):
    shop = restore(release, home)
    shop.send("ada", "After the upgrade", to="bob")
    mail = [body for body in unread(shop, "bob") if "cancelled" not in body]
    assert mail == ["New rates", "Write the export.", "After the upgrade"]
    assert shop.attachment(shop.unread("bob").messages[0].id, "rates.csv") == b"1,19\n"
    assert shop.whois("ada").charter == "Keeps the till."


def test_a_cancelled_request_is_neither_answered_nor_expired(home):
    shop = restore("mail-5282766", home)
    happened = [event.type for event in events.events(shop.mail).events]
    assert (happened.count("cancelled"), happened.count("answered")) == (2, 1)
    assert "expired" not in happened


def test_deleting_a_message_removes_the_index_that_a_release_left_behind(home):
    shop = restore("mail-2aeea98", home)
    (message,) = (entry.message for entry in shop.page(9, label="tax"))
    (home / "index/shop.v1.sqlite").write_text("the words New rates")
    upkeep.delete(shop.mail, message.id)
    assert files_with(home, "New rates") == []


def test_new_journal_lines_have_a_version_that_both_releases_refuse(home):
    """A process of theirs that is still running must stop, as it would misread those lines."""
    shop = restore("mail-5282766", home)
    journal = home / "receipts/shop.jsonl"
    size = journal.stat().st_size
    shop.send("ada", "After the upgrade", to="bob")
    assert {json.loads(line)["v"] for line in journal.read_bytes()[size:].splitlines()} == {3}
