import stat
import time

import pytest

from panepal.errors import BadInput, NotFound
from tests.mail.talk import channel_with, drop_index, entry, kill, read, script, shown, unread
from tests.support.channel import Channel


def test_mail_to_everyone_stays_unread_for_each_until_they_read_it(channel):
    id = channel.send("ada", "hello").message.id
    assert read(channel, "bob") == ["hello"]
    assert [unread(channel, name) for name in ("ada", "bob", "cy")] == [[], [], ["hello"]]
    assert entry(channel, id).states == {"bob": "read", "cy": "queued"}


def test_directed_mail_is_unread_only_for_its_addressee_but_all_can_see_it(channel):
    channel.send("ada", "for bob", to="Bob")
    assert (unread(channel, "bob"), unread(channel, "cy")) == (["for bob"], [])
    assert shown(channel, viewer="cy") == ["for bob"]


@pytest.mark.parametrize("reindex", [False, True])
def test_a_new_name_finds_only_the_mail_that_was_addressed_to_it(channel, home, reindex):
    channel.send("ada", "history")
    channel.send("ada", "waited", to="dee", force=True)
    channel.join("dee")
    channel.send("ada", "news")
    if reindex:
        drop_index(home)
    assert unread(channel, "dee") == ["waited", "news"]


def test_taken_mail_goes_to_no_second_reader_and_can_be_put_back(channel):
    id = channel.send("ada", "once", to="bob").message.id
    assert len(channel.take("bob").messages) == 1
    assert channel.take("bob").messages == ()
    channel.put_back("bob", [id])
    assert read(channel, "bob") == ["once"]


def test_mail_taken_by_a_reader_that_dies_is_unread_again(channel):
    channel.send("ada", "fragile", to="bob")
    reader = script("print(len(channel.take('bob').messages)); input()")
    assert reader.stdout.readline() == "1\n"
    assert unread(channel, "bob") == []
    kill(reader)
    assert unread(channel, "bob") == ["fragile"]


def test_mail_that_is_taken_and_never_settled_comes_back(channel, monkeypatch):
    channel.send("ada", "forgotten", to="bob")
    channel.take("bob")
    later = time.time() + 121
    monkeypatch.setattr(time, "time", lambda: later)
    assert unread(channel, "bob") == ["forgotten"]


def test_marking_with_all_before_claims_no_work_in_passing(channel):
    channel.send("ada", "one")
    channel.send("ada", "work", to="any")
    id = channel.send("ada", "two").message.id
    channel.send("ada", "three")
    channel.mark_read("bob", [id], and_earlier=True)
    assert unread(channel, "bob") == ["work", "three"]


def test_a_batch_ends_at_its_limit_or_its_length_and_says_so(channel):
    for body in ("a" * 10, "b" * 10, "c"):
        channel.send("ada", body)
    assert channel.unread("bob", limit=2).has_more
    assert not channel.unread("bob", limit=3).has_more
    batch = channel.take("bob", characters=5)
    assert ([message.body for message in batch.messages], batch.has_more) == (["a" * 10], True)


def test_any_unique_prefix_of_a_short_id_finds_the_message(channel):
    messages = [channel.send("ada", str(number)).message for number in range(17)]
    assert channel.get(messages[0].short_id[:7].upper()) == messages[0]
    starts = [message.short_id[0] for message in messages]
    with pytest.raises(BadInput, match="more than one"):
        channel.get(max(starts, key=starts.count))
    for wrong in ("../../x", "%", "", "msg-20990101T000000000000-" + "0" * 32):
        with pytest.raises(NotFound):
            channel.get(wrong)


def test_mail_expires_unread_after_its_time_to_live(channel, monkeypatch):
    id = channel.send("ada", "brief", ttl=3600).message.id
    channel.send("ada", "lasting")
    assert unread(channel, "bob", expires_within=7200) == ["brief"]
    assert read(channel, "bob") == ["brief", "lasting"]
    later = time.time() + 3601
    monkeypatch.setattr(time, "time", lambda: later)
    assert unread(channel, "cy") == ["lasting"]
    assert entry(channel, id).states == {"bob": "read", "cy": "expired"}


def test_the_overview_says_whom_to_wake_and_what_is_for_the_person(channel):
    channel.join("human")
    loud = channel.send("ada", "loud", to="bob").message
    channel.send("ada", "quiet", wake=False)
    question = channel.send("ada", "may I?", to="human").message
    work = channel.send("cy", "work", to="any").message
    overview = channel.overview(["ada", "bob", "cy"])
    assert overview.latest == 4
    assert overview.unread == {"ada": 1, "bob": 3, "cy": 1}
    woken = {name: [each.id for each in mail] for name, mail in overview.to_wake.items()}
    assert woken == {"ada": [work.id], "bob": [loud.id, work.id], "cy": []}
    assert overview.for_human == (question,)
    read(channel, "ada")
    assert [each.id for each in channel.overview(["bob"]).to_wake["bob"]] == [loud.id]


def test_everything_in_the_home_is_private(home):
    channel = channel_with(home, "ada", "bob")
    with channel.present("ada"), channel.guard(3):
        channel.send("ada", "secret")
        read(channel, "bob")
        modes = {path: stat.S_IMODE(path.stat().st_mode) for path in (home, *home.rglob("*"))}
    assert modes == {path: 0o700 if path.is_dir() else 0o600 for path in modes}


@pytest.mark.parametrize(("settle", "left"), [("mark_read", []), ("put_back", ["kept"])])
def test_a_batch_is_settled_although_one_of_its_files_has_gone(channel, home, settle, left):
    ids = [channel.send("ada", body).message.id for body in ("pruned", "kept")]
    channel.take("bob")
    Channel(home, "c").prune(keep_last=1, include_unread=True)
    getattr(channel, settle)("bob", ids)
    assert unread(channel, "bob") == left
    channel.put_back("bob", ids)
    assert unread(channel, "bob") == ["kept"]
