import os
import re
from pathlib import Path

import pytest

from panepal.errors import BadInput, NotFound, PanepalError
from panepal.mail.model.types import Conflict, Upload
from panepal.mail.service import sending
from panepal.mail.store.attachments import upload_from
from tests.mail.talk import channel_with, drop_index, entry, read, shown, unread
from tests.support.channel import Channel


@pytest.fixture
def billing(home):
    return channel_with(home, "ada", "dee", channel="billing")


def test_mail_reaches_another_project_and_its_reply_finds_the_way_back(channel, billing):
    sent = channel.send("ada", "invoice?", to="billing/ada").message
    (arrived,) = billing.take("ada").messages
    assert (arrived.sender, arrived.recipient, arrived.id) == ("c/ada", "ada", sent.id)
    billing.send("ada", "paid", in_reply_to=arrived.id)
    (answer,) = channel.unread("ada").messages
    assert (answer.sender, answer.thread) == ("billing/ada", sent.id)
    assert unread(channel, "bob") == unread(billing, "dee") == []
    assert shown(channel) == shown(billing) == ["invoice?", "paid"]
    mine = entry(channel, sent.id)
    assert (mine.message.sender, mine.message.recipient) == ("ada", "billing/ada")
    assert mine.states == {"billing/ada": "answered"}


@pytest.mark.parametrize("address", ["billing/all", "billing/*"])
def test_all_of_another_project_get_it(channel, billing, address):
    assert channel.send("ada", "hi", to=address).addressees == ("billing/ada", "billing/dee")
    assert unread(billing, "ada") == unread(billing, "dee") == ["hi"]
    assert unread(channel, "bob") == []


def test_any_reaches_exactly_one_and_never_the_sender_or_the_person(channel, billing):
    channel.send("ada", "there", to="billing/any")
    channel.send("ada", "here", to="any")
    assert (read(billing, "dee"), read(billing, "ada")) == (["there"], [])
    assert [read(channel, name) for name in ("ada", "human", "cy", "bob")] == [[], [], ["here"], []]


def test_all_all_reaches_everyone_once_even_when_sent_again_with_its_key(channel, billing):
    for _ in range(2):
        channel.send("ada", "freeze", to="all/all", key="k")
    assert unread(channel, "bob") == unread(billing, "ada") == ["freeze"]
    assert unread(channel, "ada") == []
    assert shown(channel) == ["freeze"]


def test_an_unknown_address_suggests_the_nearest_unless_it_is_meant(channel, billing, home):
    for address, nearest in (("bbo", "bob"), ("biling/dee", "billing"), ("billing/de", "dee")):
        with pytest.raises(NotFound, match=f"Did you mean '{nearest}'"):
            channel.send("ada", "x", to=address)
    assert [summary.name for summary in channel.channels()] == ["billing", "c"]
    channel.send("ada", "early", to="later/zed", force=True)
    assert unread(Channel(home, "later"), "zed") == ["early"]


def test_a_caller_cannot_write_to_or_learn_of_a_channel_out_of_its_reach(channel, billing, home):
    limited = Channel(home, "c", reach=[], remote=True)
    with pytest.raises(NotFound) as refusal:
        limited.send("ada", "x", to="biling/dee", force=True)
    assert "billing" not in str(refusal.value)
    with pytest.raises(NotFound):
        limited.send("ada", "x", to="billing/dee", force=True)
    with pytest.raises(NotFound):
        limited.whois("billing/dee")
    assert limited.send("ada", "x", to="all/all").message.remote
    assert shown(billing) == []
    assert {agent.channel for agent in limited.agents()} == {"c"}
    assert [summary.name for summary in limited.channels()] == ["c"]


def test_every_field_comes_back_as_it_was_sent(channel, home):
    sent = channel.send(
        "ada",
        "body \0 \x1b[2J 漢字 😀 \\ud800",
        subject="s" * 200,
        labels=[f"l{number}" for number in range(16)],
        thread="release",
        source="tool_output",
        ttl=3600,
        key="k" * 120,
        wake=False,
        request=True,
        attachments=[Upload("a.bin", b"\xff\0")],
    ).message
    drop_index(home)
    assert channel.get(sent.id) == sent
    assert channel.attachment(sent.id, "a.bin") == b"\xff\0"


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"body": "x" * (5 * 2**20 + 1)}, "5 MB"),
        ({"body": "é" * (3 * 2**20)}, "5 MB"),
        ({"body": " \n"}, "empty"),
        ({"body": "\udcff"}, "UTF-8"),
        ({"subject": "s" * 201}, "at most 200"),
        ({"labels": list("abcdefghijklmnopq")}, "at most 16"),
        ({"key": "k" * 121}, "at most 120"),
        ({"source": "rumour"}, "ai_summary"),
        ({"ttl": 0}, "time to live"),
        ({"ttl": float("nan")}, "time to live"),
        ({"status": "blocked"}, "reply"),
        ({"to": "ada"}, "your own name"),
        ({"to": "all/bob"}, "all/all"),
        ({"to": "../../x/bob", "force": True}, "not a valid"),
        ({"to": "b" * 65, "force": True}, "too long"),
        ({"attachments": [Upload(name, b"") for name in "abcd"]}, "at most 3"),
        ({"attachments": [Upload("big", bytes(10 * 2**20 + 1))]}, "10 MiB"),
        ({"attachments": [Upload("../up", b"")]}, "plain file name"),
    ],
)
def test_what_is_over_a_limit_is_refused_and_nothing_is_stored(channel, options, problem):
    with pytest.raises(BadInput, match=problem):
        channel.send("ada", **{"body": "x"} | options)
    assert shown(channel) == []


def test_a_body_of_five_million_bytes_is_kept_whole_and_cut_only_for_a_page(channel):
    body = "word " * 1_000_000
    id = channel.send("ada", body).message.id
    assert channel.get(id).body == body
    assert (entry(channel, id).is_cut, len(entry(channel, id).message.body)) == (True, 20_000)


@pytest.mark.parametrize("to", ["bob", "billing/dee"])
def test_a_key_returns_the_first_message_or_a_conflict(channel, billing, home, to):
    first = channel.send("ada", "pay", to=to, key="k", ttl=600)
    drop_index(home)
    again = channel.send("ada", "pay", to=to, key="k", ttl=600)
    assert (again.message, first.duplicate, again.duplicate) == (first.message, False, True)
    for other in ({"body": "pay more", "to": to}, {"body": "pay", "to": "cy"}):
        with pytest.raises(Conflict, match=first.message.short_id):
            channel.send("ada", key="k", ttl=600, **other)
    channel.send("cy", "keys are per sender", key="k")
    assert shown(channel) == ["pay", "keys are per sender"]


def test_equal_attachments_are_stored_once_and_a_changed_copy_is_noticed(channel, home):
    for name in "ab":
        id = channel.send("ada", "x", attachments=[Upload(name, b"same")]).message.id
    (stored,) = (home / "attachments").iterdir()
    stored.write_bytes(b"edited")
    with pytest.raises(NotFound, match="damaged"):
        channel.attachment(id, "b")


def test_only_regular_files_really_inside_the_project_can_be_attached(tmp_path):
    project = tmp_path / "project"
    project.mkdir()
    (project / "in.txt").write_text("in")
    (tmp_path / "project-2").write_text("out")
    (project / "link").symlink_to(tmp_path / "project-2")
    os.mkfifo(project / "fifo")
    assert upload_from("in.txt", project) == Upload("in.txt", b"in")
    for path in ("../project-2", "link", tmp_path / "project-2"):
        with pytest.raises(BadInput, match="outside the project"):
            upload_from(path, project)
    for path in ("fifo", ".", "missing", "nul\0"):
        with pytest.raises(BadInput):
            upload_from(path, project)


def test_a_home_that_cannot_be_written_gives_one_line(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(PanepalError, match=r"^Cannot write .*Not a directory[^\n]*$"):
        Channel(tmp_path / "file" / "home", "c").check_writable()


def test_a_key_is_free_again_once_its_message_has_been_pruned_in_another_project(
    channel, billing, home
):
    first = channel.send("ada", "x", to="billing/all", key="k").message.id
    Channel(home, "billing").prune(keep_last=0, include_unread=True)
    second = channel.send("ada", "x", to="billing/all", key="k").message.id
    assert first != second == channel.send("ada", "x", to="billing/all", key="k").message.id


def test_a_name_that_has_left_gets_mail_by_name_only(channel, home):
    channel.leave("bob")
    assert channel.send("ada", "delete the old folder").addressees == ("cy",)
    channel.send("ada", "for you", to="bob")
    drop_index(home)
    assert unread(channel, "bob") == ["for you"]
    assert read(channel, "bob") == ["for you"] and channel.members() == ("ada", "cy")
    channel.join("bob")
    assert channel.send("ada", "welcome back").addressees == ("cy", "bob")


def test_no_query_needs_more_than_sqlite_3_34():
    newer = re.compile(r"ON CONFLICT\W+DO|\bRETURNING\b|\bSTRICT\b|->>|MATERIALIZED|unixepoch")
    sources = Path(sending.__file__).parents[2].rglob("*.py")
    assert [path.name for path in sources if newer.search(path.read_text())] == []
