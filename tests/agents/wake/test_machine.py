import pytest

from panepal.agents.wake.machine import Waker
from panepal.agents.wake.tracker import Observation, PressEnter
from panepal.harness import PaneState, Reading, find_harness
from panepal.mail.model.types import Waiting
from tests.agents.wake.store import Mail
from tests.agents.wake.world import World

NOTICE = "panepal: mail from bob. Call the panepal tool check_messages."


@pytest.fixture
def world():
    world = World()
    world.run(1)
    return world


def test_a_ready_pane_is_woken_without_a_pause(world):
    world.send()
    world.run(2 * world.program.lag + 0.001)
    assert world.program.prompts == [NOTICE]


def test_twenty_messages_make_one_wake(world):
    for _ in range(20):
        world.send()
        world.run(0.0005)
    world.run(60)
    assert (world.pastes, world.enters, world.store.unread) == ([NOTICE], 1, [])


@pytest.mark.parametrize(
    ("mode", "hold"),
    [
        ("dialog", "ada has a dialog open"),
        ("busy", "ada is busy"),
        ("starting", "ada is starting"),
        ("redesigned", "panepal does not recognise the screen of ada"),
        ("left a shell", "another program is in the foreground in ada"),
    ],
)
def test_mail_is_held_with_its_reason_until_the_pane_is_ready(world, mode, hold):
    world.become(mode)
    world.send()
    world.run(600)
    assert (world.pastes, world.waker.hold) == ([], hold)
    world.become("idle")
    world.run(1)
    assert (world.program.prompts, world.waker.hold) == ([NOTICE], None)


def test_a_box_that_shows_for_a_moment_before_the_trust_prompt_gets_nothing():
    world = World(start_delay=3)
    world.send()
    world.run(2.9)
    assert world.waker.hold == "ada is starting"
    world.become("dialog")
    world.run(60)
    world.become("idle")
    world.run(2.9)
    assert world.pastes == []
    world.run(0.2)
    assert world.program.prompts == [NOTICE]


@pytest.mark.parametrize(("has_report", "seconds"), [(True, 5), (False, 10)])
def test_the_first_wake_waits_for_a_report_that_an_older_version_never_sends(has_report, seconds):
    world = World(expects_report=True)
    world.send()
    world.run(5)
    assert world.pastes == []
    world.has_report = has_report
    world.look()
    world.run(seconds - 5 + 0.1)
    assert world.program.prompts == [NOTICE]


def test_a_harness_that_never_fetches_its_tools_is_woken_after_twenty_seconds():
    world = World(expects_tools=True)
    world.send()
    world.run(19)
    assert world.pastes == []
    assert not world.waker.pane.lacks_tools
    world.run(1.5)
    assert world.program.prompts == [f"{NOTICE} If you have no such tool, run: panepal read"]
    assert world.waker.pane.lacks_tools


@pytest.mark.parametrize(("fetched_after", "margin"), [(2, 0.3), (15, 1)])
def test_a_harness_that_was_slow_to_fetch_its_tools_gets_longer_to_offer_them(
    fetched_after, margin
):
    world = World(expects_tools=True)
    world.send()
    world.run(fetched_after)
    world.awaits_tools = False
    world.look()
    world.run(margin - 0.05)
    assert world.pastes == []
    world.run(0.1)
    assert world.pastes == [NOTICE]


def test_wake_waits_while_a_draft_is_in_the_box(world):
    world.type(b"fix the par")
    world.run(60)
    world.send()
    world.run(60)
    assert (world.program.box, world.waker.hold) == ("fix the par", "you have a draft in ada")
    assert world.waker.stuck is None
    world.type(b"\x15")
    world.run(0.4)
    assert (world.pastes, world.waker.hold) == ([], "you are typing in ada")
    world.run(0.2)
    assert world.program.prompts == [NOTICE]


def test_a_key_that_a_slow_harness_has_not_shown_yet_holds_the_wake(world):
    world.program.lag = 2
    world.type(b"f")
    world.send()
    world.run(60)
    assert (world.program.box, world.pastes) == ("f", [])


def test_no_enter_is_sent_to_a_dialog_that_opens_after_the_notice():
    world = World(enter_delay=0.1)
    world.run(1)
    world.send()
    world.run(0.05)
    world.become("dialog")
    world.run(60)
    assert (world.program.box, world.enters) == (NOTICE, 0)
    world.become("idle")
    world.run(1)
    assert (world.pastes, world.program.prompts) == ([NOTICE], [NOTICE])


def test_a_swallowed_enter_is_tried_again_and_the_notice_is_not(world):
    world.program.swallows_enters = 1
    world.program.ignores_notices = 1
    world.send()
    world.run(0.5)
    assert not world.waker.history.woken
    world.run(1)
    assert (world.pastes, world.enters, world.program.prompts) == ([NOTICE], 2, [NOTICE])
    assert world.waker.history.woken == {"m0"}


def test_the_person_is_told_when_no_enter_is_taken(world):
    world.program.swallows_enters = 3
    world.send()
    world.run(600)
    assert (world.enters, world.waker.stuck) == (
        3,
        "ada does not respond to Enter after its notice",
    )
    assert world.force() is None
    world.run(1)
    assert (world.pastes, world.program.prompts, world.waker.stuck) == ([NOTICE], [NOTICE], None)


def test_keys_typed_during_a_wake_follow_it_in_order(world):
    world.send()
    world.run(0)
    for key in b"abc":
        world.type(bytes([key]))
        world.run(0.003)
    world.run(0.1)
    assert (world.program.prompts, world.program.box) == ([NOTICE], "abc")


def test_a_notice_recalled_from_the_history_is_a_draft(world):
    world.send()
    world.run(10)
    world.type(NOTICE.encode())
    world.send()
    world.run(60)
    assert (world.enters, world.waker.hold) == (1, "you have a draft in ada")


def test_a_turn_that_the_person_has_just_begun_gets_time_to_show(world):
    world.program.lag = 1.5
    world.type(b"\r")
    world.send()
    world.run(1.9)
    assert world.pastes == []
    world.run(4)
    assert world.program.prompts == [NOTICE]


def test_a_moment_of_idleness_between_two_steps_gets_no_wake(world):
    world.become("busy")
    world.send()
    world.run(1)
    world.become("idle")
    world.run(0.1)
    world.become("busy")
    world.run(60)
    assert world.pastes == []


def test_after_three_wakes_without_a_read_the_person_is_told(world):
    world.program.ignores_notices = 3
    world.send()
    world.run(3)
    assert (len(world.program.prompts), world.waker.stuck) == (1, None)
    world.run(600)
    assert world.program.prompts == [NOTICE] * 3
    assert world.waker.stuck == "ada has not read its mail after 3 wakes"
    world.send()
    world.run(5)
    assert (world.store.unread, world.waker.stuck) == ([], None)


def test_a_frozen_harness_gets_the_notice_only_once(world):
    world.program.lag = 100
    world.send()
    world.run(99)
    assert world.pastes == [NOTICE] and world.waker.stuck
    world.program.lag = 0.01
    world.run(5)
    assert world.program.prompts == [NOTICE]


def test_a_pause_holds_wakes_and_is_not_a_fault(world):
    world.store.paused = True
    world.send()
    world.run(600)
    assert (world.waker.hold, world.waker.stuck) == ("delivery is paused", None)
    world.store.paused = False
    world.tell()
    world.run(1)
    assert world.program.prompts == [NOTICE]


def test_nothing_is_typed_after_an_exit(world):
    world.exit()
    world.send()
    world.run(60)
    assert (world.pastes, world.force()) == ([], "ada has exited")
    assert world.waker.pane.state is PaneState.EXITED


def test_an_unanswered_request_gets_one_reminder_and_then_shows_as_unanswered(world):
    world.store.owed = [Mail("msg-1")]
    world.become("busy", for_seconds=5)
    world.tell()
    world.run(6.5)
    assert "in_reply_to msg-1" in world.program.prompts[0]
    assert not world.waker.history.unanswered
    world.run(600)
    assert (len(world.program.prompts), world.waker.history.unanswered) == (1, {"msg-1"})
    world.store.owed = []
    world.tell()
    world.run(0)
    assert not world.waker.history.unanswered


def test_a_request_that_had_its_reminder_from_an_earlier_team_gets_no_other(world):
    world.store.owed = [Mail("msg-1", reminded=True)]
    world.tell()
    world.run(0)
    assert world.waker.history.unanswered == {"msg-1"}
    world.run(600)
    assert world.pastes == []


def test_an_answer_seen_just_after_the_turn_brings_no_reminder(world):
    world.store.owed = [Mail("msg-1")]
    world.become("busy", for_seconds=5)
    world.tell()
    world.run(5.5)
    world.store.owed = []
    world.tell()
    world.run(60)
    assert world.pastes == []


def test_an_unknown_screen_is_reported_and_can_be_forced(world):
    world.become("redesigned")
    world.send()
    world.run(5)
    assert world.waker.stuck == "mail is held: panepal does not recognise the screen of ada"
    assert world.force() is None
    world.run(1)
    assert (world.program.prompts, world.waker.stuck) == ([NOTICE], None)


def test_a_forced_notice_that_never_shows_gets_no_enter(world):
    world.become("redesigned")
    world.program.drops_pastes = 1
    world.send()
    world.run(5)
    world.force()
    world.run(60)
    assert (world.pastes, world.enters) == ([NOTICE], 0)


@pytest.mark.parametrize("mode", ["dialog", "busy", "shell mode", "left a shell"])
def test_force_is_refused_where_it_would_do_harm(world, mode):
    world.become(mode)
    world.send()
    world.run(5)
    assert world.force() == world.waker.hold is not None
    world.run(5)
    assert world.pastes == []


def test_force_is_refused_while_the_keys_suggest_a_draft(world):
    world.become("redesigned")
    world.type(b"fix the par")
    world.send()
    world.run(60)
    assert "you may have a draft" in world.force()
    world.type(b"\x15")
    world.run(1)
    assert world.force() is None
    world.run(1)
    assert world.program.prompts == [NOTICE]


def test_an_idle_pane_without_mail_needs_no_timer(world):
    world.send()
    world.run(60)
    assert world.waker.deadline is None


@pytest.mark.parametrize(
    ("shown", "key", "is_sent"),
    [
        ("from bob. Call the panepal ↑ tool check_messages.", b"", True),
        ("from bob. Call the panepal tool check_messages.", b"x", False),
        ("panepal: mail from bob. Call the panepal tool", b"", False),
        ("!panepal: mail from bob. Call the panepal tool check_messages.", b"", False),
        ("messages.", b"", False),
    ],
)
def test_a_notice_that_has_scrolled_in_its_box_is_sent_only_if_untouched(home, shown, key, is_sent):
    waker = Waker("ada", "shop", find_harness(home, "pi"), 0)
    waker.set_mail([Waiting("m1", "bob")], [], paused=False)

    def step(typed, now):
        waker.observe(Observation(Reading(PaneState.READY, "input box", typed), typed), now)
        return waker.step()

    step("", 0)
    (paste,) = step("", 1)
    assert paste.text == NOTICE
    if key:
        waker.user_typed(key, 5)
    assert (step(shown, 10) == [PressEnter()]) == is_sent
