from dataclasses import replace

import pytest

from panepal.agents.turns import steering
from panepal.agents.turns.handovers import Handovers, MarkRead, PutBack
from panepal.agents.turns.steering import Block, Steering
from panepal.agents.turns.tracker import TurnTracker
from panepal.agents.wake.history import WakeHistory
from panepal.agents.wake.machine import Waker
from panepal.agents.wake.tracker import EraseNotice
from tests.agents.wake.simulation import run_batch

RUNS = 4000
RARE_SEEDS = (245842, 261915, 275481, 318333)


def test_no_interleaving_does_harm_or_strands_mail():
    outcomes, failures = run_batch([*range(RUNS), *RARE_SEEDS])
    assert failures == []
    assert outcomes["delivered"] > RUNS / 2
    assert len(outcomes) == 4, "some way for a run to end is never reached"


def seeing(change):
    step = Steering.step
    return Steering, "step", lambda self, seen, now: step(self, change(seen), now)


def with_result(owner, name, change):
    method = getattr(owner, name)
    return owner, name, lambda self, *args, **named: change(self, method(self, *args, **named))


def ignoring(owner, name):
    return owner, name, lambda *args, **named: None


def without_drafts(seen):
    return replace(seen, reading=replace(seen.reading, typed=seen.reading.typed and ""))


def read_instead(_, effects):
    return [MarkRead(effect.ids) for effect in effects]


def never_put_back(_, effects):
    return [MarkRead(one.ids) if isinstance(one, PutBack) else one for one in effects]


def erase_too_much(_, keys):
    return [EraseNotice(key.length + 1) for key in keys]


def press_on_any_screen(self, shows_turn, now, step=steering.Interrupter.step):
    return step(self, True, now)


def hand_over_in_any_case(self, receipt, ids, announced):
    self.handovers.add(receipt, ids, announced)
    return True


CARELESS = {
    "overlooks unparsed output": (seeing(lambda seen: replace(seen, current=True)), "while the"),
    "overlooks the foreground": (seeing(lambda seen: replace(seen, foreground=True)), "a shell"),
    "overlooks a draft": (seeing(without_drafts), "a box that holds"),
    "trusts a turn that looks done": (with_result(Handovers, "turn_done", read_instead), "as read"),
    "trusts a turn that was cut off": (
        with_result(Handovers, "turn_cut_off", read_instead),
        "as read",
    ),
    "needs no receipt": (with_result(Handovers, "model_replied", never_put_back), "as read"),
    "takes all mail for urgent": (
        (Steering, "_urgent", lambda self: [one.id for one in self.inbox.waiting]),
        "not urgent",
    ),
    "overlooks a pause that begins in a hook": (
        (Steering, "handed_over", hand_over_in_any_case),
        "paused",
    ),
    "overlooks a failure": (ignoring(Block, "reason"), "a failure held"),
    "never gives up": ((WakeHistory, "rest_before_wake", lambda self: 3), "without bound"),
    "hides why it holds mail": ((Steering, "hold", None), "in silence"),
    "interrupts on any screen": (
        (steering.Interrupter, "step", press_on_any_screen),
        "an interrupt key was pressed",
    ),
    "overlooks the user's Esc": (ignoring(steering.Interrupter, "user_pressed"), "made idle"),
    "interrupts again at once": ((steering, "_NOT_AGAIN_WITHIN", 0), "made idle"),
    "erases too much": (with_result(Waker, "_erase_returned_notice", erase_too_much), "Backspace"),
    "keeps no order of keys": (with_result(Waker, "step", lambda _, keys: keys[::-1]), "order"),
    "takes an interrupted turn for done": (ignoring(TurnTracker, "escape_pressed"), "the truth"),
    "sets a deadline that has passed": (
        (Block, "deadline", lambda self, now: self.retry_at and now.steady),
        "to rest",
    ),
}


@pytest.mark.parametrize(("patch", "complaint"), CARELESS.values(), ids=CARELESS)
def test_the_simulation_catches_a_machine_that(monkeypatch, patch, complaint):
    monkeypatch.setattr(*patch)
    failures = (failure for seed in range(RUNS) for failure in run_batch([seed])[1])
    assert any(complaint in failure for failure in failures)
