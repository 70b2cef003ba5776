"""Files that other programs put in a channel."""

import json
import os
from datetime import UTC, datetime

import pytest

from panepal.mail.store import folder_scan, ledger
from tests.mail import letterbox
from tests.mail.talk import drop_index, read, shown, unread
from tests.support.channel import Channel
from tests.support.waiting import wait_for


def test_a_back_dated_file_is_unread(channel, home):
    channel.send("ada", "now")
    read(channel, "bob")
    letterbox.write(home, "long ago", when=datetime(2001, 1, 1, tzinfo=UTC))
    wait_for(lambda: unread(channel, "bob") == ["long ago"], "the file")


def test_a_file_from_the_future_hides_no_later_mail(channel, home):
    future = letterbox.write(home, "future", when=datetime(2099, 1, 1, tzinfo=UTC)).stem
    wait_for(lambda: unread(channel, "bob"), "the file")
    channel.mark_read("bob", [future], and_earlier=True)
    channel.send("ada", "today")
    assert unread(channel, "bob") == ["today"]


def nested(depth):
    message = json.dumps(letterbox.document("x"))
    return message.replace('"ext": {}', '"ext": {"a": ' + "[" * depth + "]" * depth + "}").encode()


DAMAGED = {
    "empty": (b"", "malformed"),
    "cut": (b'{"schema_version": 1, "bo', "malformed"),
    "binary": (b"\xc3\x28 not text", "decode"),
    "list": (b"[]", "object"),
    "no body": (b'{"schema_version": 1, "sender": "x"}', "no body"),
    "newer": (b'{"schema_version": 2}', "schema_version"),
    "deep": (nested(100), "nested"),
    "very deep": (nested(200_000), "nested"),
    "large": (b" " * (5 * 2**20 + 1), "5 MB"),
}


@pytest.mark.parametrize("kind", [*DAMAGED, "fifo", "folder"])
def test_a_bad_file_is_reported_and_hides_no_other(channel, home, kind):
    raw, problem = DAMAGED.get(kind, (b"", "regular file"))
    path = letterbox.write(home, "", raw=raw)
    if kind not in DAMAGED:
        path.unlink()
        os.mkfifo(path) if kind == "fifo" else path.mkdir()
    letterbox.write(home, "fine")
    wait_for(lambda: len(unread(channel, "bob")) == 2, "both files")
    assert len(channel.overview(["bob"]).to_wake["bob"]) == 1
    bad, good = channel.take("bob").messages
    assert (bad.id, bad.to_json()["body"], good.body) == (path.stem, None, "fine")
    assert problem in bad.parse_error


def test_odd_values_in_a_file_do_no_harm(channel, home):
    ours = {"labels": [1, {}], "attachments": [{"sha256": "../../x"}, 3], "source": [], "thread": 5}
    metadata = {"encryption": None, "ext": {"panepal": ours, "theirs": 1}}
    letterbox.write(home, "\ud800", sender="x\n/exit", timestamp="0001-01-01", metadata=metadata)
    (message,) = wait_for(lambda: channel.unread("bob").messages, "the file")
    assert (message.body, message.attachments, message.other_ext) == ("\ufffd", (), {"theirs": 1})
    assert message.timestamp.year > 2000
    assert channel.overview(["bob"]).to_wake["bob"][0].sender == "someone"


def test_a_file_caught_half_written_arrives_again_when_it_is_whole(channel, home):
    whole = json.dumps(letterbox.document("at last")).encode()
    path = letterbox.write(home, "", raw=whole[:40])
    wait_for(lambda: read(channel, "bob") == [""], "the half")
    path.write_bytes(whole)
    assert unread(channel, "bob") == ["at last"]
    drop_index(home)
    assert unread(channel, "bob") == shown(channel) == ["at last"]


def test_drafts_and_strange_names_are_ignored(channel, home):
    path = letterbox.write(home, "draft")
    path.rename(f"{path}.tmp")
    (path.parent / "notes.json").write_text("{}")
    assert shown(channel) == []


@pytest.mark.parametrize("is_large", [False, True])
def test_a_file_that_lands_in_the_instant_of_our_own_write_is_still_found(
    channel, home, monkeypatch, is_large
):
    rename = os.rename

    def with_a_rival(*paths):
        monkeypatch.setattr(os, "rename", rename)
        letterbox.write(home, "theirs")
        rename(*paths)

    if is_large:
        monkeypatch.setattr(folder_scan, "_LONGEST_INLINE_SECONDS", -1)
    monkeypatch.setattr(os, "rename", with_a_rival)
    channel.send("ada", "ours")
    wait_for(lambda: unread(channel, "bob") == ["ours", "theirs"], "the rival's file")


def test_a_letterbox_home_opens_with_its_read_marks(home):
    ids = [letterbox.write(home, body).stem for body in ("old", "seen", "new")]
    letterbox.mark(home, "bob", ids[1])
    letterbox.mark(home, "cy", "damaged")
    channel = Channel(home, "c")
    assert [len(unread(channel, name)) for name in ("bob", "cy", "fresh")] == [1, 3, 0]
    letterbox.mark(home, "cy", ids[0])
    letterbox.write(home, "late", when=datetime(2001, 1, 1, tzinfo=UTC))
    wait_for(lambda: unread(channel, "bob") == ["new", "late"], "the late file")
    drop_index(home)
    assert unread(channel, "bob") == ["new", "late"]
    assert unread(channel, "cy")[:2] == ["seen", "new"]


def test_first_indexing_reports_its_progress(home, monkeypatch):
    monkeypatch.setattr(ledger, "_INDEXING_SECONDS", 0)
    for number in range(2100):
        letterbox.write(home, f"message {number}")
    reports = []
    Channel(home, "c").catch_up(lambda *report: reports.append(report))
    assert reports[0][0] < reports[0][1] == reports[-1][0]
    Channel(home, "c").catch_up(lambda *report: pytest.fail("indexed twice"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("is_escaped", [False, True])
def test_a_lone_surrogate_does_no_harm_in_any_encoding(channel, home, encoding, is_escaped):
    text = json.dumps(letterbox.document("é", sender="a\ud800"), ensure_ascii=is_escaped)
    letterbox.write(home, "", raw=text.encode(encoding, "surrogatepass"))
    (message,) = wait_for(lambda: channel.unread("bob").messages, "the file")
    assert (message.sender, message.body) == ("a\ufffd", "é")
