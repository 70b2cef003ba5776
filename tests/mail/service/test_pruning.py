"""What pruning frees, and that readers notice nothing but the messages that have gone."""

import itertools
import random
import shutil
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest

from panepal.errors import PanepalError
from panepal.mail.model.types import Upload
from panepal.mail.operations import events, upkeep
from panepal.mail.service import cleanup, workspaces
from tests.hub.rig import RunningHub
from tests.mail.talk import (
    channel_with,
    drop_index,
    files_with,
    output_of,
    read,
    script,
    shown,
    survives_until_step,
    unread,
)
from tests.support.channel import Channel
from tests.support.waiting import wait_for

NAMES = ("ada", "bob", "cy")
LONG_AGO = datetime.now(UTC) - timedelta(days=40)


def chatter(channel, count):
    for number in range(count):
        channel.send("ada", f"chatter {number}", to="bob")
        read(channel, "bob", sender="ada", limit=1)


def journal_size(home):
    return (home / "receipts/c.jsonl").stat().st_size


def all_events(channel, cursor=events.START, limit=200):
    found = []
    while (page := events.events(channel.mail, cursor, limit)).events:
        found, cursor = [*found, *page.events], page.cursor
    return found


def act_at_random(channel, chance):
    name, known = chance.choice(NAMES), [one.message.id for one in channel.page(30)] or [""]
    id, to = chance.choice(known), chance.choice([*NAMES, "any", "all"])
    acts = (
        *[lambda: channel.send(name, "Text", to=to, request=chance.random() < 0.3)] * 3,
        *[lambda: read(channel, name)] * 3,
        lambda: channel.send(name, "Reply", in_reply_to=id),
        lambda: channel.put_back(name, [id]),
        lambda: channel.cancel(id, "human"),
        lambda: channel.withhold(id, name),
        lambda: channel.pause("Lunch") if chance.random() < 0.2 else channel.unpause(),
    )
    with suppress(PanepalError):
        chance.choice(acts)()


@pytest.mark.parametrize("seed", range(2))
def test_compaction_changes_no_seq_state_or_cursor(channel, home, seed):
    chance = random.Random(seed)

    def picture():
        mailboxes = [channel.unread(name) for name in NAMES]
        return channel.page(999), mailboxes, events.events(channel.mail, events.NOW).cursor

    for _ in range(3):
        for name in NAMES:
            channel.unpause()
            read(channel, name)
        chatter(channel, 25)
        for _ in range(80):
            act_at_random(channel, chance)
        before, happened, size = channel.page(999), all_events(channel), journal_size(home)
        gone = set(channel.prune(keep_last=10).ids)
        assert journal_size(home) < size
        after = picture()
        assert [(one.seq, one.states) for one in after[0]] == [
            (one.seq, one.states) for one in before if one.message.id not in gone
        ]
        drop_index(home)
        assert picture() == after
        now = all_events(channel, limit=7)
        kept = [one for one in now if one in happened]
        assert {one.fields["id"] for one in now[len(kept) :]} == gone
        ids = {one.message.id for one in after[0]}
        assert [one for one in kept if one.fields.get("id") in ids] == [
            one for one in happened if one.fields.get("id") in ids
        ]
        for at in chance.sample(range(len(happened)), 8):
            later = [one for one in now if one not in happened[: at + 1]]
            assert all_events(channel, happened[at].cursor) == later


def test_the_journal_does_not_grow_with_the_mail_that_has_been_pruned(channel, home, monkeypatch):
    monkeypatch.setattr(cleanup, "_MOST_UNDER_ONE_LOCK", 7)
    with (home / "receipts/c.jsonl").open("a") as lines:
        lines.write('{"v":1,"at":1,"op":"of_a_later_version"}\ndamaged\n')
    sizes = []
    for _ in range(4):
        chatter(channel, 20)
        assert len(channel.prune(keep_last=0, delete=True).ids) == 20
        sizes.append(journal_size(home))
    assert sizes[-1] < sizes[0] + 100
    assert files_with(home, "of_a_later_version") == ["receipts/c.jsonl"]
    channel.send("ada", "Next")
    assert [one.seq for one in channel.page(9)] == [81]


def test_pruning_frees_only_the_attachments_that_no_message_has(channel, home):
    lab = channel_with(home, "dan", channel="lab")
    for where, text in ((channel, "alone"), (channel, "shared"), (lab, "shared"), (lab, "cold")):
        where.send("human", "File", to="any", attachments=[Upload("a", text.encode())])
    everything = {"keep_last": 0, "include_unread": True}
    assert lab.prune(**everything).freed_bytes == 0
    assert channel.prune(**everything, delete=True).freed_bytes == len("alone")
    assert {path.read_text() for path in home.glob("attachments/*")} == {"shared", "cold"}


def test_pruning_with_delete_leaves_no_words_in_the_senders_channel(channel, home):
    lab = channel_with(home, "dan", channel="lab")
    lab.send("dan", "zq7hunter2x9", to="c/ada")
    read(channel, "ada")
    channel.prune(keep_last=0, delete=True)
    assert (files_with(home, "zq7hunter2x9"), shown(lab)) == ([], [])


def test_pruning_beside_a_sender_loses_no_message_and_no_attachment(channel):
    sender = script("""
        from panepal.mail.model.types import Upload
        for number in range(60):
            file = [Upload("a", b"the same each time")]
            id = channel.send("ada", str(number), to="bob", attachments=file).message.id
            assert channel.attachment(id, "a") == file[0].content
            assert [one.id for one in channel.take("bob").messages] == [id]
            channel.mark_read("bob", [id])
    """)
    pruned = []
    while sender.poll() is None:
        pruned += channel.prune(keep_last=0, delete=True).ids
    output_of(sender)
    assert pruned and len(pruned) + len(shown(channel, 200)) == 60


def test_pruning_that_is_killed_at_any_step_loses_and_repeats_nothing(channel, home, tmp_path):
    channel.send("ada", "Old", to="bob", attachments=[Upload("a", b"old")])
    read(channel, "bob")
    chatter(channel, 3)
    waiting = channel.send("ada", "Unread", to="cy", attachments=[Upload("a", b"kept")]).message
    channel.send("ada", "Open", to="bob", request=True)
    read(channel, "bob")
    shutil.copytree(home, tmp_path / "before")
    for step in itertools.count():
        shutil.rmtree(home)
        shutil.copytree(tmp_path / "before", home)
        has_survived = survives_until_step("channel.prune(keep_last=0, delete=True)", step)
        assert (unread(channel, "bob"), unread(channel, "cy")) == ([], ["Unread"])
        assert channel.attachment(waiting.id, "a") == b"kept"
        channel.prune(keep_last=0, delete=True)
        assert [(one.seq, one.request) for one in channel.page(9)] == [(5, None), (6, "open")]
        assert [path.read_text() for path in home.glob("attachments/*")] == ["kept"]
        assert [path.name for path in home.glob("receipts/*")] == ["c.jsonl"]
        if has_survived:
            break
    assert step > 8


def test_retention_takes_only_old_exchanges_that_are_read_and_closed(channel, home):
    def old(sender, text, **options):
        return channel.send(sender, text, sent_at=LONG_AGO, **options).message.id

    old("ada", "Read", to="bob")
    closed, still_open, late = (old("ada", text, to="bob", request=True) for text in "abc")
    read(channel, "bob")
    old("bob", "Answer to a", in_reply_to=closed)
    old("bob", "Progress of b", in_reply_to=still_open, status="progress")
    channel.send("bob", "Late answer to c", in_reply_to=late)
    read(channel, "ada")
    old("ada", "Unread", to="cy")
    assert upkeep.prune_old_mail(home, 30)
    assert shown(channel) == ["b", "c", "Progress of b", "Late answer to c", "Unread"]
    assert not (home / "channels/c/cold").exists()


def test_retention_keeps_a_request_until_its_answer_on_another_channel_has_gone(channel, home):
    callers = Channel(home, "callers")
    callers.join("crm")
    asked = callers.send("crm", "Job", to="c/bob", request=True, sent_at=LONG_AGO).message.id
    read(channel, "bob")
    channel.send("bob", "Answer", in_reply_to=asked, sent_at=LONG_AGO)
    cleanup.delete_old_mail(home, 30)
    assert shown(channel) == ["Job", "Answer"]
    read(callers, "crm")
    for _ in range(2):
        cleanup.delete_old_mail(home, 30)
    assert list(home.glob("channels/*/msg-*")) == []


def test_a_hub_applies_retention_to_every_workspace(channel, home):
    theirs = channel_with(workspaces.add(home, "north").home, "ada", "bob")
    for each in (channel, theirs):
        each.send("ada", "Old", to="bob", sent_at=LONG_AGO)
        each.send("ada", "New", to="bob")
        read(each, "bob")
    assert upkeep.retention_days(home) == 0
    (home / "config.toml").write_text("retention_days = 30")
    with RunningHub(home) as hub:
        wait_for(lambda: hub.log.read_text().count("Deleted 1 old") == 2, hub.log.read_text)
    assert shown(channel) == shown(theirs) == ["New"]
