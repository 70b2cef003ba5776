import pytest

from panepal.harness.turn_events import EventKind, TurnEvent
from tests.agents.wake.program import LIMIT_LASTS, Plan
from tests.agents.wake.world import (
    ALL_HOOKS,
    NO_FAILURE_HOOK,
    NO_HOOKS,
    NO_START_HOOK,
    TWO_ESCAPES,
    World,
)


def ready(kind=ALL_HOOKS, **plan):
    world = World(kind)
    world.program.plan = Plan(**plan)
    world.run(1)
    return world


def working(kind=ALL_HOOKS, **plan):
    world = ready(kind, **plan)
    world.type(b"work")
    world.type(b"\r")
    world.run(0.5)
    return world


def states(world):
    return [turn.state for turn in world.ended]


def test_mail_comes_with_its_wake_and_is_read_once_the_model_has_replied():
    world = ready()
    world.say()
    world.run(0.9)
    assert world.pastes[0].startswith("stop, wrong file | panepal: mail from human is attached")
    assert (list(world.store.reserved), world.store.read) == (["m0"], set())
    world.run(0.3)
    assert world.store.read == {"m0"}


@pytest.mark.parametrize("kind", [ALL_HOOKS, NO_START_HOOK])
def test_the_person_s_word_comes_at_the_next_step_and_other_mail_after_the_turn(kind):
    world = working(kind, tools=3)
    world.send()
    world.say()
    world.run(0.1)
    assert world.steering.at_next_step == {"m1"}
    world.run(2)
    assert (world.store.read, world.pastes) == ({"m1"}, [])
    world.run(10)
    assert (world.store.unread, len(world.pastes)) == ([], 1)


def test_hooks_that_run_side_by_side_bring_a_message_once():
    world, outputs = working(request_takes=9), []
    world.say()
    world.run(0.1)
    world.hook(TurnEvent(EventKind.STEP), outputs)
    world.hook(TurnEvent(EventKind.STEP), outputs)
    world.run(0.1)
    assert [output.ids for output in outputs] == [["m0"]]
    assert "m0" in world.store.reserved


def test_a_pause_that_begins_while_a_hook_takes_mail_stops_it():
    world, outputs = working(request_takes=9), []
    world.say()
    world.run(0.1)
    world.hook(TurnEvent(EventKind.STEP), outputs)
    world.run(0.001)
    world.pause()
    world.run(0.1)
    assert (outputs, len(world.store.waiting)) == ([], 1)


def test_a_sub_agent_s_step_gets_no_mail():
    world, outputs = working(request_takes=9), []
    world.say()
    for kind in (EventKind.SUBAGENT_STARTED, EventKind.STEP, EventKind.SUBAGENT_ENDED):
        world.run(0.1)
        world.hook(TurnEvent(kind), outputs)
    assert outputs == []
    world.hook(TurnEvent(EventKind.STEP), outputs)
    world.run(0.1)
    assert len(outputs) == 1


def test_mail_that_the_harness_drops_is_fetched_with_the_tool_after_the_next_wake():
    world = ready()
    world.luck.strikes = lambda fault: fault == "output dropped"
    world.send()
    world.run(30)
    assert ["is attached" in notice for notice in world.pastes] == [True, False]
    assert world.store.unread == []


def test_mail_that_no_hook_may_carry_gets_a_bounded_number_of_wakes():
    world = ready()
    world.program.ignores_notices = 1000
    world.send(is_remote=True)
    world.run(600)
    assert len(world.pastes) <= 4
    assert world.waker.stuck == "ada has not read its mail after 3 wakes"


def test_mail_stays_unread_if_a_failure_goes_unreported():
    world = ready(NO_FAILURE_HOOK._replace(recorded_endings=(), reports_errors=False))
    world.program.plan, world.is_flawless = Plan(failure="api"), False
    world.send()
    world.run(3.2)
    assert (states(world), world.store.read) == (["done"], set())


def test_a_reply_to_the_next_prompt_does_not_count_for_the_mail_of_an_interrupted_one():
    world = ready(request_takes=4)
    world.send()
    world.run(1)
    for key in (b"\x1b", b"\x15", b"other work", b"\r"):
        world.type(key)
    world.run(4.4)
    assert states(world) == ["interrupted", "done"]
    assert world.store.read == set()


def test_a_notice_that_an_interrupt_puts_back_is_erased_and_the_person_s_mail_waits():
    world = ready(request_takes=4)
    world.say()
    world.run(1)
    world.interrupt()
    world.run(60)
    assert (world.program.box, len(world.pastes)) == ("", 1)
    assert world.steering.hold == "you interrupted ada, so this waits for your next message"
    world.say()
    world.run(10)
    assert world.store.unread == []


def test_a_second_interrupt_does_not_release_what_the_first_set_aside():
    world = ready(request_takes=4)
    for send in (world.say, world.send):
        send()
        world.run(1)
        world.interrupt()
        world.run(30)
    assert [one.id for one in world.store.unread] == ["m0"]


def test_the_person_s_own_prompt_is_never_erased():
    world = working(request_takes=4)
    world.interrupt()
    world.run(60)
    assert world.program.box == "work"


@pytest.mark.parametrize("kind", [ALL_HOOKS, TWO_ESCAPES, NO_HOOKS])
def test_interrupt_presses_the_harness_s_keys_once_however_often_it_is_asked(kind):
    world = working(kind, request_takes=9)
    world.interrupt()
    world.interrupt()
    world.run(10)
    assert (world.escapes, states(world)) == (kind.escapes, ["interrupted"])


def test_an_interrupt_that_missed_can_be_asked_for_again_at_once():
    world = working(request_takes=9)
    world.program.turn.escapes = -1
    world.interrupt()
    world.run(1)
    world.interrupt()
    world.run(5)
    assert (world.escapes, states(world)) == (2, ["interrupted"])


def test_no_key_follows_the_person_s_own_esc():
    world = working(request_takes=9)
    world.type(b"\x1b")
    world.interrupt()
    world.run(10)
    assert (world.escapes, states(world)) == (0, ["interrupted"])


def test_interrupt_is_refused_without_a_turn_and_in_a_dialog():
    assert ready().interrupt() == "ada has no turn running"
    world = working()
    world.become("dialog")
    assert world.interrupt() == "ada has a dialog open, which the key would answer"


def test_an_esc_that_was_kept_during_a_wake_still_counts_as_an_interrupt():
    world = ready(request_takes=4)
    world.say()
    world.run(0)
    world.type(b"\x1b")
    world.run(10)
    assert states(world) == ["interrupted"]


def test_a_turn_that_the_person_begins_while_the_pane_is_starting_is_followed():
    world = World(NO_HOOKS, expects_tools=True)
    world.type(b"work")
    world.type(b"\r")
    world.run(5)
    assert states(world) == ["done"]


@pytest.mark.parametrize("kind", [ALL_HOOKS, NO_FAILURE_HOOK, NO_START_HOOK, NO_HOOKS])
def test_a_limit_holds_the_mail_until_it_lifts(kind):
    world = ready(kind, failure="timed limit")
    world.send()
    world.run(LIMIT_LASTS)
    assert world.steering.hold.startswith(
        "ada has stopped on a usage limit; its mail will be retried"
    )
    assert world.steering.only_mail_was_cut_off
    world.program.plan = Plan()
    world.run(10)
    assert (states(world), world.store.unread) == (["failed", "done"], [])


def test_a_failure_without_a_time_is_tried_ever_more_rarely():
    world = ready(failure="api")
    world.send()
    world.run(2200)
    starts = [turn.started_at - world.ended[0].started_at for turn in world.ended]
    assert [round(start / 60) for start in starts] == [0, 5, 15, 35]


def test_a_lapsed_login_holds_the_mail_until_the_person_lets_it_go():
    world = ready(failure="login")
    world.send()
    world.run(100_000)
    assert (len(world.pastes), world.steering.hold) == (1, "ada has stopped on a lapsed login")
    world.program.plan = Plan()
    assert world.force() is None
    world.run(5)
    assert world.store.unread == []


def test_a_failure_that_is_heard_of_late_corrects_the_turn_and_holds_the_mail():
    world = ready(NO_START_HOOK)
    world.program.ignores_notices = 1
    world.send()
    world.run(2)
    assert states(world) == ["done"]
    world.record(TurnEvent(EventKind.FAILED, error="401"))
    world.run(60)
    assert (states(world), len(world.pastes)) == (["failed"], 1)
    assert world.steering.hold == "ada has stopped on a lapsed login"


def test_a_start_hook_that_comes_after_its_turn_begins_no_other():
    world = working()
    world.run(5)
    world.hook(TurnEvent(EventKind.STARTED, "work"), [])
    world.run(5)
    assert (states(world), world.steering.turns.turn.answer) == (["done"], "answer 1")


def test_a_queued_prompt_is_a_turn_of_its_own():
    world = working(NO_FAILURE_HOOK, failure="api")
    world.program.plan = Plan()
    world.type(b"more")
    world.type(b"\r")
    world.run(10)
    assert states(world) == ["failed", "done"]
