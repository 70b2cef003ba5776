import pytest

from panepal.calls.callers import Caller
from panepal.errors import NotFound
from panepal.mail.model.types import Conflict, Pause
from panepal.mail.operations import moderation
from tests.mail import letterbox
from tests.mail.talk import drop_index, entry, kill, read, script, shown, unread


def assert_hidden(channel, message, viewer):
    """By every way that there is to see a message."""
    seen = [
        *unread(channel, viewer),
        *shown(channel, viewer=viewer),
        *shown(channel, viewer=viewer, query=message.body),
        *shown(channel, viewer=viewer, thread=message.id),
        *shown(channel, viewer=viewer, after=0),
        *(request.message.body for request in channel.status(viewer).requests),
    ]
    assert message.body not in seen
    with pytest.raises(NotFound):
        channel.get(message.id, viewer=viewer)


def pause_of(channel):
    return channel.overview([]).pause


def test_a_pause_holds_agents_mail_but_not_the_persons(channel, home):
    before = channel.send("ada", "earlier").message
    channel.pause("You paused it")
    during = channel.send("ada", "later", to="cy")
    channel.send("human", "stop that")
    drop_index(home)
    assert during.pause == channel.unread("bob").pause == Pause("You paused it", False)
    assert_hidden(channel, before, "bob")
    assert_hidden(channel, during.message, "bob")
    assert read(channel, "bob") == ["stop that"]
    assert shown(channel) == shown(channel, viewer="ada") == ["earlier", "later", "stop that"]
    assert [each.id for each in channel.overview(["bob"]).to_wake["bob"]] == [before.id]
    channel.unpause()
    assert unread(channel, "bob") == ["earlier"]


def test_a_withheld_message_is_hidden_from_that_addressee_until_it_is_released(channel, home):
    message = channel.send("ada", "nonsense", request=True).message
    channel.withhold(message.id, "bob")
    drop_index(home)
    assert_hidden(channel, message, "bob")
    assert channel.overview(["bob"]).to_wake == {"bob": ()}
    assert entry(channel, message.id).states == {"bob": "withheld", "cy": "queued"}
    channel.release(message.id, "bob")
    assert read(channel, "bob") == ["nonsense"]
    with pytest.raises(Conflict, match="not unread"):
        channel.withhold(message.id, "bob")


def test_sealed_answers_are_hidden_from_agents_until_all_are_in(channel, home):
    channel.join("human")
    channel.seal(["ada", "bob"])
    first = channel.send("ada", "tabs").message
    second = channel.send("ada", "psst", to="bob").message
    drop_index(home)
    for viewer in ("bob", "cy", "latecomer"):
        assert_hidden(channel, first, viewer)
        assert_hidden(channel, second, viewer)
    assert unread(channel, "human") == ["tabs"]
    assert entry(channel, first.id).states == {"bob": "sealed", "cy": "sealed"}
    assert channel.overview([]).seal_waits_for == ("bob",)
    channel.send("bob", "spaces")
    assert (unread(channel, "ada"), unread(channel, "bob")) == (["spaces"], ["tabs", "psst"])


def test_unseal_shows_what_is_in_but_not_what_is_withheld(channel):
    channel.seal(["ada", "bob"])
    id = channel.send("ada", "tabs").message.id
    channel.withhold(id, "bob")
    channel.release(id, "bob")
    assert unread(channel, "bob") == []
    channel.withhold(id, "cy")
    channel.unseal()
    assert (unread(channel, "bob"), unread(channel, "cy")) == (["tabs"], [])


def talk(channel, *bodies):
    for number, body in enumerate(bodies):
        channel.send(("ada", "bob")[number % 2], body)


def test_the_guard_pauses_after_its_limit_and_unpause_starts_the_count_again(channel):
    talk(channel, "before the team 1", "before the team 2")
    with channel.guard(3):
        talk(channel, "step 1", "step 2")
        channel.send("panepal", "a reminder")
        channel.send("human", "carry on")
        talk(channel, "step 3", "step 4")
        assert pause_of(channel) is None
        talk(channel, "step 5")
        moderation.pause(channel.mail.acting_as(Caller.named("ada")), "An agent's own reason")
        assert pause_of(channel) == Pause("The agents have sent 3 messages without you.", True)
        assert "step 5" not in unread(channel, "bob")
        channel.unpause()
        talk(channel, "step 6", "step 7")
        assert pause_of(channel) is None


@pytest.mark.parametrize(
    "bodies",
    [
        [
            "Thanks, Bob!",
            "You're welcome!",
            "Thank you 🙏",
            "No problem.",
            "👍",
            "Sounds good, Ada",
        ],
        ["Please run the tests", "The tests fail on line 3"] * 4,
    ],
)
def test_the_guard_pauses_sooner_when_agents_only_acknowledge_or_repeat(channel, bodies):
    with channel.guard(30):
        talk(channel, *bodies[:-1])
        assert pause_of(channel) is None
        talk(channel, bodies[-1])
        assert "only repeat or acknowledge" in pause_of(channel).reason


def test_the_guard_lets_courteous_work_go_on(channel):
    with channel.guard(30):
        talk(channel, *(f"Thanks! I fixed bug {n}." if n % 2 else "ok" for n in range(20)))
        assert pause_of(channel) is None


def test_the_guard_counts_letterboxs_agents_too(channel, home):
    with channel.guard(2):
        for body in ("one", "two"):
            letterbox.write(home, body)
        assert pause_of(channel).by_guard


def test_nothing_is_guarded_with_no_team_or_a_limit_of_zero(channel):
    talk(channel, *["thanks"] * 40)
    with channel.guard(0):
        talk(channel, *["thanks"] * 40)
        assert pause_of(channel) is None


def test_the_guards_pause_ends_with_its_host(channel):
    host = script("""
        with channel.guard(2):
            print("up")
            input()
    """)
    host.stdout.readline()
    talk(channel, "one", "two")
    assert pause_of(channel).by_guard
    kill(host)
    assert unread(channel, "cy") == ["one", "two"]
