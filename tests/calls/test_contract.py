"""What the mail operations do, whether the channel is in this home or on a hub."""

import asyncio
import itertools
from contextlib import aclosing
from datetime import UTC, datetime, timedelta

import pytest

from panepal.calls.callers import Caller, Role
from panepal.errors import BadInput, NotAllowed, NotFound
from panepal.hub.client import memberships
from panepal.hub.client.memberships import Membership
from panepal.mail.model.types import (
    Conflict,
    MailFilter,
    ProfileChanges,
    SendOptions,
    Traffic,
    UnreadFollowUp,
    Upload,
)
from panepal.mail.operations import (
    directory,
    events,
    history,
    mailbox,
    moderation,
    operations,
    reservations,
    upkeep,
)
from panepal.mail.operations.waiting import wait_for_unread
from panepal.opening import ChannelSelection
from tests.hub.rig import RunningHub
from tests.support.channel import Channel

_numbers = itertools.count()


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    with RunningHub(tmp_path_factory.mktemp("hub") / "home", "--max-rate", 1000) as running:
        yield running


@pytest.fixture(params=["local", "remote"])
def shop(request, home):
    """The channel where it is stored. This home reaches it directly, or as two joined names."""
    name = f"shop{next(_numbers)}"
    if request.param == "local":
        channel = Channel(home, name)
        for agent in ("ada", "bob"):
            channel.join(agent)
        return channel
    hub = request.getfixturevalue("hub")
    with memberships.changing(home) as joined:
        for agent in ("ada", "bob"):
            token = hub.token(f"{name}/{agent}", invited=True)
            joined.append(Membership(hub.url, name, agent, token, "/"))
    return hub.channel(name)


@pytest.fixture
def ada(home, shop):
    return ChannelSelection(home, shop.name, "ada").connect(print)


@pytest.fixture
def bob(ada):
    return ada.acting_as(Caller.named("bob"))


def bodies(batch):
    return [message.body for message in batch.messages]


def test_a_message_arrives_with_every_field(ada, bob, shop):
    options = SendOptions(
        to="bob",
        subject="Rates – é",
        labels=["tax"],
        thread="t",
        source="tool_output",
        ttl=60,
        key="k",
        wake=False,
        attachments=[Upload("a.bin", bytes(range(256)))],
    )
    sent = mailbox.send(ada, "Hello", options)
    assert (sent.addressees, sent.duplicate) == (("bob",), False)
    assert mailbox.unread(bob).messages == (sent.message,) == (shop.get(sent.message.id),)
    assert history.get(bob, sent.message.short_id) == sent.message
    assert history.attachment(bob, sent.message.id, "a.bin") == bytes(range(256))
    assert mailbox.send(ada, "Hello", options).duplicate


def test_mail_is_reserved_then_read_or_put_back(ada, bob):
    one, two = (mailbox.send(ada, text).message.id for text in ("one", "two"))
    taken = mailbox.take(bob, 1)
    assert (bodies(taken), taken.has_more, bodies(mailbox.unread(bob))) == (["one"], True, ["two"])
    mailbox.put_back(bob, [one])
    assert bodies(mailbox.unread(bob, 1, newest_first=True)) == ["two"]
    mailbox.mark_read(bob, [two], and_earlier=True)
    assert mailbox.status(bob).unread == 0


def test_a_request_is_followed_up_answered_or_cancelled(ada, bob, shop):
    request = SendOptions(to="bob", request=True)
    first, second = (mailbox.send(ada, text, request).message.id for text in "ab")
    mailbox.mark_read(bob, [first, second])
    mailbox.note_reminded(bob, [first])
    assert [each.reminded for each in shop.overview(["bob"]).owed["bob"]] == [True, False]
    mailbox.send(ada, "more", SendOptions(in_reply_to=first))
    with pytest.raises(UnreadFollowUp) as refused:
        mailbox.send(bob, "done", SendOptions(in_reply_to=first))
    mailbox.mark_read(bob, [message.id for message in refused.value.follow_ups])
    mailbox.send(bob, "done", SendOptions(in_reply_to=first))
    assert [each.message.id for each in mailbox.status(ada).requests] == [second]
    assert mailbox.cancel(ada, second) == ("bob",)
    assert [entry.request for entry in history.entries(ada, [1, 2])] == ["answered", "cancelled"]


def test_the_history_is_paged_filtered_and_counted(ada, bob):
    for number in range(5):
        mailbox.send(ada, f"note {number}", SendOptions(labels=[f"l{number % 2}"]))

    def seqs(*args, **options):
        return [entry.seq for entry in history.page(bob, *args, **options)]

    assert (seqs(2), seqs(2, before=3), seqs(2, after=1)) == ([4, 5], [1, 2], [2, 3])
    recent = MailFilter(query="notes", label="l1", since=datetime.now(UTC) - timedelta(1))
    assert seqs(9, only=recent) == [2, 4]
    assert history.count_after(bob, 3) == 2
    assert history.traffic(bob) == [Traffic("ada", "all", 5)]


def test_the_directory_follows_profiles_presence_and_leaving(ada, bob, shop):
    directory.register(bob, ProfileChanges(model="m", offers=["reviews"]))
    with bob.present():
        assert directory.whois(ada, "bob").present
        with pytest.raises(Conflict), shop.present("bob"):
            pass
    assert [agent.name for agent in directory.agents(ada, "reviews")] == ["bob"]
    assert shop.name in [summary.name for summary in directory.channels(ada)]
    directory.leave_channel(bob)
    assert directory.members(ada) == ("ada",)
    upkeep.check_writable(ada)


def test_a_pause_hides_mail_from_every_way_of_looking(ada, bob, shop):
    shop.pause("Lunch")
    id = mailbox.send(ada, "hidden").message.id
    assert (bodies(mailbox.take(bob)), mailbox.unread(bob).pause.reason) == ([], "Lunch")
    assert history.page(bob, 9) == history.entries(bob, [1]) == []
    assert events.events(bob).events[-1].fields == {"id": id}
    with pytest.raises(NotFound):
        history.get(bob, id)


def test_the_events_come_in_order_and_a_cursor_goes_on_after_any_of_them(ada, bob):
    start = events.events(ada, events.NOW).cursor
    ids = [mailbox.send(ada, text, SendOptions(to="bob")).message.id for text in "ab"]
    mailbox.mark_read(bob, ids)
    found = events.events(ada, start).events
    assert [(event.type, event.fields) for event in found] == [
        *(("message", {"id": id, "sender": "ada", "recipient": "bob"}) for id in ids),
        *(("read", {"id": id, "name": "bob"}) for id in ids),
    ]
    for number, event in enumerate(found, 1):
        assert events.events(ada, event.cursor, 1).events == found[number : number + 1]


def test_a_reservation_names_those_that_it_overlaps_and_can_be_released(ada, bob):
    assert reservations.reserve(ada, ["./src/tax/", "docs/*.md"]) == ()
    (other,) = reservations.reserve(bob, ["src/tax/rates.py", "README.md"], 60)
    assert (other.holder, other.pattern) == ("ada", "src/tax")
    reservations.release_files(ada, ["src/tax", "README.md"])
    reservations.release_files(bob)
    assert [(one.holder, one.pattern) for one in reservations.reservations(bob)] == [
        ("ada", "docs/*.md")
    ]
    for wrong in ("../secret", "/etc/passwd", "", "a\x1b"):
        with pytest.raises(BadInput):
            reservations.reserve(ada, [wrong])


async def test_a_wait_ends_when_mail_comes(ada, bob):
    async with aclosing(ada.changes(asyncio.Event())) as changes:
        await anext(changes)
        waiting = asyncio.create_task(wait_for_unread(bob, 60))
        await asyncio.to_thread(mailbox.send, ada, "Hello")
        await anext(changes)
    assert bodies(await waiting) == ["Hello"]


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda mail: mailbox.send(mail, ""), BadInput),
        (lambda mail: mailbox.send(mail, "x", SendOptions(to="nobody")), NotFound),
        (lambda mail: events.events(mail, "1-0"), BadInput),
        (lambda mail: events.events(mail, "yesterday"), BadInput),
        (lambda mail: moderation.unpause(mail), NotAllowed),
        (lambda mail: moderation.seal(mail, ["bob"]), NotAllowed),
    ],
)
def test_a_refusal_keeps_its_kind(ada, call, error):
    with pytest.raises(error):
        call(ada)


def test_this_suite_calls_every_operation_that_an_agent_has_in_both_places():
    with open(__file__) as file:
        source = file.read()
    both = Role.AGENT | Role.TOKEN
    shared = [name for name, each in operations().items() if both in each.callers]
    assert [name for name in shared if f".{name}(" not in source] == []
