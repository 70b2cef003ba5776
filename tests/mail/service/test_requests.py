import time

import pytest

from panepal.errors import BadInput
from panepal.mail.model.types import Conflict, UnreadFollowUp
from tests.mail import letterbox
from tests.mail.talk import (
    channel_with,
    drop_index,
    entry,
    kill,
    output_of,
    read,
    script,
    shown,
    unread,
)
from tests.support.channel import Channel


def open_requests(channel):
    return [(each.holder, each.status) for each in channel.overview([]).requests]


def owed(channel, name):
    return [each.id for each in channel.overview([name]).owed[name]]


def test_a_request_is_open_through_progress_and_blocked_until_it_is_answered(channel, home):
    id = channel.send("ada", "review", to="bob", request=True).message.id
    assert (open_requests(channel), owed(channel, "bob")) == ([("bob", "open")], [])
    read(channel, "bob")
    assert owed(channel, "bob") == [id]
    channel.send("cy", "not my request", in_reply_to=id)
    for status in ("progress", "blocked"):
        channel.send("bob", status, in_reply_to=id, status=status)
        assert (open_requests(channel), owed(channel, "bob")) == ([("bob", status)], [])
    assert channel.send("bob", "approved", in_reply_to=id).message.recipient == "ada"
    drop_index(home)
    assert open_requests(channel) == []
    assert (entry(channel, id).request, entry(channel, id).states) == (
        "answered",
        {"bob": "answered"},
    )


def test_a_request_to_everyone_is_open_until_each_agent_has_answered(channel):
    channel.join("human")
    id = channel.send("ada", "vote", request=True).message.id
    channel.send("bob", "aye", in_reply_to=id)
    assert (open_requests(channel), entry(channel, id).request) == ([("cy", "open")], "open")
    channel.send("cy", "nay", in_reply_to=id)
    assert entry(channel, id).request == "answered"


@pytest.mark.parametrize("to", ["bob", "any", "billing/bob"])
def test_an_answer_is_refused_with_a_follow_up_that_it_has_not_read(channel, home, to):
    there = channel_with(home, "bob", "cy", channel="billing") if "/" in to else channel
    id = channel.send("ada", "use red", to=to, request=True).message.id
    read(there, "bob")
    channel.send("ada", "no, blue", in_reply_to=id)
    assert unread(there, "cy") == []
    there.send("bob", "working", in_reply_to=id, status="progress")
    with pytest.raises(UnreadFollowUp) as refusal:
        there.send("bob", "it is red", in_reply_to=id)
    assert [message.body for message in refusal.value.follow_ups] == ["no, blue"]
    assert open_requests(there) == [("bob", "progress")]
    read(there, "bob")
    there.send("bob", "it is blue", in_reply_to=id)
    assert unread(channel, "ada") == ["working", "it is blue"]
    assert entry(channel, id).request == "answered"


def test_a_refused_answer_does_not_leak_a_follow_up_through_a_pause(channel):
    id = channel.send("ada", "use red", to="bob", request=True).message.id
    read(channel, "bob")
    channel.pause("wait")
    channel.send("ada", "no, blue", in_reply_to=id)
    with pytest.raises(UnreadFollowUp, match="paused") as refusal:
        channel.send("bob", "red", in_reply_to=id)
    assert refusal.value.follow_ups == ()


@pytest.mark.parametrize("to", ["bob", "billing/bob"])
@pytest.mark.parametrize("dies", ["before", "after"])
def test_an_answer_and_its_closing_are_one_step(channel, home, to, dies):
    billing = channel_with(home, "ada", channel="billing")
    asker = billing if "/" in to else channel
    id = asker.send("ada", "ask", to="c/bob", request=True).message.id
    answerer = script(
        """
        rename = os.rename
        def rename_and_die(*paths):
            if args[1] == "after":
                rename(*paths)
            os.kill(os.getpid(), 9)
        os.rename = rename_and_die
        channel.send("bob", "answer", in_reply_to=args[0])
        """,
        id,
        dies,
    )
    answerer.communicate()
    assert answerer.returncode == -9
    expected = ([], ["answer"]) if dies == "after" else ([("bob", "open")], [])
    assert (open_requests(channel), unread(asker, "ada")) == expected


@pytest.mark.parametrize("restarts", [False, True])
def test_claimed_work_returns_to_the_queue_when_its_holder_dies(channel, restarts):
    id = channel.send("ada", "work", to="any", request=True).message.id
    holder = script("""
        with channel.present("bob"):
            channel.mark_read("bob", [channel.take("bob").messages[0].id])
            print("claimed")
            input()
    """)
    holder.stdout.readline()
    assert (open_requests(channel), unread(channel, "cy")) == ([("bob", "open")], [])
    with pytest.raises(Conflict, match="claimed by 'bob'"):
        channel.send("cy", "mine", in_reply_to=id)
    kill(holder)
    with channel.present("bob" if restarts else "cy"):
        assert open_requests(channel) == [(None, "open")]
        assert read(channel, "cy") == ["work"]


def test_answered_work_stays_done_when_its_holder_leaves(channel):
    id = channel.send("ada", "work", to="any", request=True).message.id
    with channel.present("bob"):
        read(channel, "bob")
        channel.send("bob", "done", in_reply_to=id)
    assert unread(channel, "cy") == []


def test_a_claim_with_no_process_behind_it_lapses_after_half_an_hour(channel, monkeypatch):
    channel.send("ada", "work", to="any", request=True)
    read(channel, "bob")
    assert unread(channel, "cy") == []
    later = time.time() + 1801
    monkeypatch.setattr(time, "time", lambda: later)
    assert unread(channel, "cy") == ["work"]


def test_a_request_stays_closed_when_its_answer_is_deleted(channel, home):
    id = channel.send("ada", "ask", request=True).message.id
    channel.send("bob", "answer", in_reply_to=id)
    read(channel, "ada")
    Channel(home, "c").prune(delete=True)
    assert (shown(channel), open_requests(channel)) == (["ask"], [("cy", "open")])


def test_competing_readers_claim_each_message_exactly_once(channel):
    code = """
        channel.join(args[0])
        print("ready")
        input()
        while batch := channel.take(args[0], limit=3).messages:
            print(*(message.body for message in batch), sep="\\n")
            channel.mark_read(args[0], [message.id for message in batch])
    """
    readers = [script(code, f"worker{number}") for number in range(8)]
    for number in range(240):
        channel.send("ada", str(number), to="any")
    assert [reader.stdout.readline() for reader in readers] == ["ready\n"] * 8
    for reader in readers:
        print(file=reader.stdin, flush=True)
    shares = [output_of(reader) for reader in readers]
    assert sorted(int(body) for share in shares for body in share) == list(range(240))
    assert sum(map(bool, shares)) > 1


def test_a_request_to_another_project_is_listed_on_both_sides(channel, home):
    billing = channel_with(home, "dee", channel="billing")
    id = channel.send("ada", "rate?", to="billing/any", request=True).message.id
    assert open_requests(channel) == open_requests(billing) == [(None, "open")]
    billing.send("dee", "on it", in_reply_to=id, status="progress")
    assert open_requests(channel) == [("billing/dee", "progress")]
    assert [len(channel.status(name).requests) for name in ("ada", "bob")] == [1, 0]
    billing.send("dee", "19%", in_reply_to=id)
    assert open_requests(channel) == []


@pytest.mark.parametrize("asker", ["ada", "billing/ada", "billing/human"])
def test_a_reply_to_someone_else_leaves_the_request_open(channel, home, asker):
    there = channel_with(home, channel="billing") if "/" in asker else channel
    id = there.send(asker.rpartition("/")[2], "review", to="c/bob", request=True).message.id
    read(channel, "bob")
    channel.send("bob", "can you help?", to="cy", in_reply_to=id)
    drop_index(home)
    assert (open_requests(channel), owed(channel, "bob")) == ([("bob", "open")], [id])
    channel.send("bob", "approved", to=asker, in_reply_to=id)
    assert open_requests(channel) == []


def test_writing_back_counts_among_files_that_are_found_together(channel, home):
    id = channel.send("ada", "review", to="bob", request=True).message.id
    letterbox.write(home, "hello", sender="bob", recipient="cy")
    letterbox.write(home, "can you help?", sender="bob", recipient="cy", in_reply_to=id)
    letterbox.write(home, "on it", sender="bob", recipient="ada")
    assert open_requests(channel) == [("bob", "progress")]


def test_follow_ups_return_to_the_queue_with_their_work(channel, home):
    id = channel.send("ada", "use red", to="any", request=True).message.id
    with channel.present("bob"):
        read(channel, "bob")
        seen = channel.send("ada", "no, blue", in_reply_to=id).message.id
        read(channel, "bob")
        channel.send("ada", "dark blue", in_reply_to=seen, reply_to_sender=True)
        assert (unread(channel, "bob"), unread(channel, "cy")) == (["dark blue"], [])
    assert read(channel, "cy", limit=1) == ["use red"]
    drop_index(home)
    assert (unread(channel, "bob"), unread(channel, "cy")) == ([], ["no, blue", "dark blue"])
    with pytest.raises(UnreadFollowUp):
        channel.send("cy", "it is red", in_reply_to=id)


@pytest.mark.parametrize("is_read_first", [False, True])
def test_a_follow_up_sent_before_the_claim_goes_to_whoever_claims_the_work(channel, is_read_first):
    id = channel.send("ada", "use red", to="any", request=True).message.id
    follow_up = channel.send("ada", "no, blue", in_reply_to=id).message.id
    if is_read_first:
        assert read(channel, "cy", id=follow_up) == ["no, blue"]
    assert read(channel, "bob", limit=1) == ["use red"]
    assert (unread(channel, "cy"), unread(channel, "bob")) == ([], ["no, blue"])


@pytest.mark.parametrize("to", ["ada", None])
def test_writing_back_without_naming_the_request_puts_it_under_way(channel, home, to):
    asked = channel.send("ada", "review", to="bob", request=True).message.id
    other = channel.send("cy", "test", to="bob", request=True).message.id
    channel.send("bob", "before I have read it", to=to)
    read(channel, "bob")
    assert owed(channel, "bob") == [asked, other]
    channel.send("bob", "looks fine", to=to)
    drop_index(home)
    assert (owed(channel, "bob"), entry(channel, asked).request) == ([other] * bool(to), "progress")


def test_answering_one_request_leaves_another_from_the_same_asker_owed(channel):
    first, second = (channel.send("ada", text, to="bob", request=True).message for text in "ab")
    read(channel, "bob")
    channel.send("bob", "done", in_reply_to=first.id)
    assert owed(channel, "bob") == [second.id]


def test_a_reminder_is_remembered_for_good(channel, home):
    id = channel.send("ada", "review", to="bob", request=True).message.id
    read(channel, "bob")
    assert not channel.overview(["bob"]).owed["bob"][0].reminded
    channel.note_reminded("bob", [id])
    drop_index(home)
    assert channel.overview(["bob"]).owed["bob"][0].reminded


@pytest.mark.parametrize("by", ["ada", "human"])
def test_cancelling_tells_those_who_have_read_it_and_spares_the_others(channel, home, by):
    asked = channel.send("ada", "vote", request=True).message
    read(channel, "bob")
    assert channel.cancel(asked.short_id, by) == (("bob",) if by == "ada" else ("bob", "ada"))
    drop_index(home)
    (notice,) = read(channel, "bob")
    assert f"{asked.short_id} was cancelled" in notice
    assert (unread(channel, "cy"), open_requests(channel), owed(channel, "bob")) == ([], [], [])
    channel.send("bob", "too late", in_reply_to=asked.id, status="progress")
    found = entry(channel, asked.id)
    assert (found.request, found.states) == ("cancelled", {"bob": "read", "cy": "cancelled"})
    with pytest.raises(Conflict, match="already closed"):
        channel.cancel(asked.id, by)


def test_only_a_request_can_be_cancelled_and_only_by_its_sender_or_the_person(channel):
    with pytest.raises(BadInput, match="not a request"):
        channel.cancel(channel.send("ada", "news").message.id, "ada")
    with pytest.raises(Conflict, match="Only ada or the user"):
        channel.cancel(channel.send("ada", "work", to="bob", request=True).message.id, "bob")


def test_cancelled_work_does_not_return_to_the_queue(channel):
    id = channel.send("ada", "work", to="any", request=True).message.id
    channel.send("ada", "and more", in_reply_to=id)
    with channel.present("bob"):
        taken = channel.take("bob", limit=1).messages
        channel.cancel(id, "ada")
        channel.put_back("bob", [taken[0].id])
    assert (unread(channel, "cy"), open_requests(channel)) == ([], [])


def test_a_request_to_other_projects_is_cancelled_there(channel, home):
    billing = channel_with(home, "dee", channel="billing")
    for to in ("billing/dee", "all/all"):
        id = channel.send("ada", "rate?", to=to, request=True).message.id
        read(billing, "dee")
        assert channel.cancel(id, "ada") == ("billing/dee",)
        assert open_requests(channel) == open_requests(billing) == []


def test_requests_to_any_go_one_to_each_running_agent_first(channel, monkeypatch):
    with channel.present("bob"), channel.present("cy"), channel.present("ada"):
        for text in "abcd":
            channel.send("ada", text, to="any", request=True)
        channel.send("ada", "for bob", to="bob")
        assert read(channel, "bob") == ["a", "for bob"]
        assert read(channel, "bob") == [] and not channel.overview(["bob"]).to_wake["bob"]
        assert read(channel, "cy", limit=1) == ["b"]
        assert read(channel, "bob", limit=1) == ["c"]
        with channel.present("dee"):
            assert read(channel, "bob") == []
            later = time.time() + 31
            monkeypatch.setattr(time, "time", lambda: later)
            assert read(channel, "bob") == ["d"]


def test_a_follow_up_to_a_cancelled_request_does_not_arrive_alone(channel):
    id = channel.send("ada", "delete the folder", to="bob", request=True).message.id
    channel.send("ada", "and the backups", in_reply_to=id)
    assert channel.cancel(id, "ada") == ("bob",)
    follow_up, notice = read(channel, "bob")
    assert (follow_up, "was cancelled" in notice) == ("and the backups", True)
