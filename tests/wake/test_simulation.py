import random
from collections import Counter
from dataclasses import replace

import pytest

from panepal.wake import Waker
from panepal.wake.machine import KEEP_KEYS
from tests.wake.world import Harm, Mail, World

RUNS = 10_000
PAUSES = (0, 0, 0.001, 0.005, 0.02, 0.1, 0.3, 0.6, 2, 5, 20)
MODES = ("idle", "idle", "idle", "busy", "dialog", "shell mode", "redesigned", "starting")


def disturb(world, rng):
    if world.mode in ("exited", "left a shell"):
        return world.send()
    match rng.choices(range(9), (25, 20, 25, 4, 4, 6, 3, 3, 2))[0]:
        case 0:
            world.send(rng.choice((1, 1, 20)))
        case 1:
            world.type(rng.choice((b"f", b"fix the par", b"\r", b"\x15", b"\x15")))
        case 2:
            world.become(rng.choice(MODES), parsed_after=rng.choice((0, 0, 0.004, 0.2, 1)))
        case 3:
            world.paused = not world.paused
            world.tell()
        case 4:
            world.unread = world.unread[1:]
            world.owed = rng.choice(([], [Mail(f"request-{world.now}")]))
            world.tell()
        case 5:
            fault = rng.choice(("swallows_enters", "drops_pastes", "ignores_notices"))
            setattr(world, fault, rng.randint(1, 4))
        case 6:
            world.lag = rng.choice((0.001, 0.02, 0.3, 0.8, 2.5))
        case 7:
            world.become("busy", for_seconds=rng.choice((0.01, 0.2, 4)))
        case 8:
            world.exit() if rng.random() < 0.5 else world.become("left a shell")
    return None


def simulate(seed, waker=Waker):
    rng = random.Random(seed)
    world = World(enter_delay=rng.choice((0, 0.1)), start_delay=rng.choice((0, 1)), waker=waker)
    for _ in range(rng.randint(3, 25)):
        disturb(world, rng)
        world.run(rng.choice(PAUSES))
    world.run(10)
    assert world.longest_kept <= KEEP_KEYS + 0.001
    if world.mode in ("exited", "left a shell"):
        assert world.typed.startswith(world.passed)
        return "ended"

    # The person clears the box and leaves a healthy harness alone.
    world.swallows_enters = world.drops_pastes = world.ignores_notices = 0
    world.paused = False
    world.become("idle")
    world.tell()
    world.type(b"\x15")
    world.run(120)
    outcome = "delivered"
    if world.unread:
        assert world.waker.history.tries >= 3 and world.waker.stuck, "mail is stranded in silence"
        assert world.force() is None
        world.run(30)
        outcome = "told the person"
    assert world.unread == []
    assert world.passed == world.typed
    assert world.waker.deadline is None
    return outcome


def test_no_interleaving_does_harm_or_strands_mail():
    outcomes = Counter()
    for seed in range(RUNS):
        try:
            outcomes[simulate(seed)] += 1
        except AssertionError as error:
            raise AssertionError(f"seed {seed}: {error}") from error
    assert outcomes["delivered"] > RUNS / 2
    assert outcomes["ended"] and outcomes["told the person"]


@pytest.mark.parametrize(
    "blind_spot",
    [
        lambda seen: replace(seen, current=True),
        lambda seen: replace(seen, foreground=True),
        lambda seen: replace(seen, reading=replace(seen.reading, typed=seen.reading.typed and "")),
    ],
    ids=["unparsed output", "the foreground", "a draft"],
)
def test_the_simulation_catches_a_waker_that_overlooks(blind_spot):
    class Careless(Waker):
        def step(self, seen, now):
            return super().step(blind_spot(seen), now)

    with pytest.raises(Harm):
        for seed in range(RUNS):
            simulate(seed, Careless)
