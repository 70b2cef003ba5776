import itertools
import random

import pytest

from panepal.tasks.job import Outcome
from panepal.tasks.trials import Content, Trials


def contents(names):
    return [Content(str(name), "tree") for name in names]


def run(trials, ready, passes):
    """Returns the tasks of each check that was run."""
    checked = []
    while trial := trials.next(ready):
        checked.append({one.task for one in trial.group})
        trials.record(trial, Outcome(passes(checked[-1]), ""))
        assert len(checked) < 200
    return checked


def pairs(trials):
    return sorted("".join(one.task for one in pair) for pair in trials.broken_pairs())


def without(*bad):
    return lambda tasks: not any(tasks.issuperset(one) for one in bad)


def test_tasks_are_checked_together_and_then_each_alone():
    assert run(Trials(), contents("abc"), without()) == [set("abc"), {"a"}, {"b"}, {"c"}]


@pytest.mark.parametrize("bad", [["ab"], ["cf"], ["af", "bf"], ["ab", "cd"], ["ab", "ac", "bc"]])
def test_each_pair_that_fails_together_is_found_and_found_again_after_a_move(bad):
    trials = Trials()
    for _ in range(2):
        run(trials, contents("abcdef"), without(*bad))
        assert pairs(trials) == bad
        trials.start_again()
        assert pairs(trials) == []


def test_a_task_that_fails_alone_is_no_half_of_a_pair():
    trials = Trials()
    a, b, c = ready = contents("abc")
    run(trials, ready, without("b", "ac"))
    assert pairs(trials) == ["ac"]
    assert [trials.alone(one).outcome.passed for one in (a, b, c)] == [True, False, True]


@pytest.mark.parametrize(
    "results",
    [
        itertools.cycle([False, True]),
        itertools.chain([False, False], itertools.repeat(True)),
        itertools.chain([False, False, True, True], itertools.repeat(False)),
    ],
    ids=["every other run", "at first", "from some time on"],
)
def test_a_check_that_fails_whatever_the_content_blames_no_pair(results):
    trials = Trials()
    run(trials, contents("ab"), lambda tasks: next(results))
    assert pairs(trials) == []


def test_thirty_tasks_cause_few_checks_however_the_check_behaves():
    ready = contents(range(30))
    trials = Trials()
    assert sum(len(run(trials, ready[:count], without())) for count in range(31)) < 60
    trials.start_again()
    assert len(run(trials, ready, without())) == 4
    coin = random.Random(0)
    for passes in (lambda tasks: coin.random() < 0.5, lambda tasks: len(tasks) < 2):
        trials.start_again()
        assert len(run(trials, ready, passes)) < 30
