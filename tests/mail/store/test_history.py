from datetime import UTC, datetime

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from panepal.mail.model.types import Traffic
from tests.mail import letterbox
from tests.mail.talk import channel_with, drop_index, read, shown, unread
from tests.support.channel import Channel


def day(number):
    return datetime(2026, 1, number, tzinfo=UTC)


def test_pages_go_back_and_forth_and_keep_their_numbers_in_a_new_index(channel, home):
    for number in range(1, 8):
        channel.send("ada", str(number))
    Channel(home, "c").prune(keep_last=6, include_unread=True)
    drop_index(home)
    assert [(each.seq, each.message.body) for each in channel.page(limit=2)] == [(6, "6"), (7, "7")]
    assert shown(channel, 2, before=6) == ["4", "5"]
    assert shown(channel, 2, after=0) == ["2", "3"]
    assert channel.count_after(4) == 3
    assert [each.message.body for each in channel.entries([1, 3])] == ["3"]


def test_a_page_is_full_although_mail_sent_elsewhere_has_been_pruned_there(channel, home):
    channel_with(home, "dee", channel="billing")
    channel.send("ada", "here")
    channel.send("ada", "there", to="billing/dee")
    Channel(home, "billing").prune(keep_last=0, include_unread=True)
    assert shown(channel, 1) == ["here"]


@pytest.mark.parametrize(
    ("only", "bodies"),
    [
        ({"query": "PARSER"}, "012"),
        ({"query": "pars failing"}, "0"),
        ({"query": "u*"}, "1"),
        ({"query": '"the parser"'}, "02"),
        ({"query": "cafe"}, "1"),
        ({"query": "解析"}, "3"),
        ({"query": "urgent"}, "1"),
        ({"query": "parser", "sender": "bob"}, "1"),
        ({"query": "parser", "label": "Bug"}, "0"),
        ({"query": "parser", "thread": "release"}, "2"),
        ({"query": "parser", "since": day(2), "until": day(3)}, "1"),
        ({"since": day(3)}, "23"),
        ({"since": day(9)}, ""),
        ({"agent": "bob"}, "01"),
        ({"subject": "URG"}, "1"),
        ({"source": "tool_output"}, "3"),
        ({"requests_only": True}, "2"),
        ({"query": "parser OR nothing"}, ""),
        ({"query": "***"}, ""),
    ],
)
def test_search_is_full_text_with_filters(channel, only, bodies):
    channel.send("ada", "0 the parser fails", to="bob", labels=["bug"], sent_at=day(1))
    channel.send("bob", "1 café parser", subject="Urgent", sent_at=day(2))
    channel.send("cy", "2 ship the parser", thread="release", request=True, sent_at=day(3))
    channel.send("cy", "3 構文解析器", source="tool_output", sent_at=day(4))
    assert "".join(body[0] for body in shown(channel, **only)) == bodies


@settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck), database=None)
@given(st.text(st.sampled_from("\"'*():^-+{} \0aé漢\udc80%_\\"), max_size=12))
def test_no_query_is_taken_for_syntax(channel, home, text):
    index = home / "index" / "c.v4.sqlite"
    with index.open("rb"):  # Keeps a new index from getting the same inode.
        inode = index.stat().st_ino
        for key in ("query", "sender", "thread", "label", "subject"):
            assert shown(channel, **{key: text}) == []
        assert index.stat().st_ino == inode


def test_a_thread_follows_replies_and_goes_by_any_of_its_ids(channel, home):
    root = channel.send("ada", "root").message
    other = channel.send("ada", "other", thread=root.short_id[:2]).message
    first = letterbox.write(home, "first", in_reply_to=root.id).stem
    second = letterbox.write(home, "second", in_reply_to=first).stem
    last = channel.send("bob", "third", in_reply_to=second).message
    assert other.thread == root.short_id[:2]
    assert shown(channel, thread=last.short_id) == ["root", "first", "second", "third"]


def test_traffic_counts_who_talks_to_whom(channel):
    for to in ("bob", "bob", None):
        channel.send("ada", "x", to=to)
    assert channel.traffic() == [Traffic("ada", "bob", 2), Traffic("ada", "all", 1)]


def test_pruning_spares_unread_mail_and_open_requests(channel, home):
    channel.send("ada", "read", to="bob")
    channel.send("ada", "open", to="bob", request=True)
    read(channel, "bob")
    channel.send("ada", "unread", to="bob")
    assert Channel(home, "c").prune(keep_last=0).spared == 2
    assert (shown(channel), unread(channel, "bob")) == (["open", "unread"], ["unread"])


def test_deleted_words_leave_the_index(channel, home):
    channel.send("ada", "swordfish", to="bob")
    read(channel, "bob")
    Channel(home, "c").prune(delete=True)
    files = [path for path in home.rglob("*") if path.is_file()]
    assert not [path for path in files if b"swordfish" in path.read_bytes()]
