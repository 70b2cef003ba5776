"""Random interleavings in the pretend world, one for each seed. `make simulate` runs a million."""

import argparse
import random
import signal
import sys
import time
from collections import Counter
from contextlib import suppress
from multiprocessing import Pool

from panepal.agents.wake.machine import QUEUE_KEYS
from tests.agents.wake import world as worlds
from tests.agents.wake.program import FAILURES, Plan
from tests.agents.wake.store import Mail
from tests.agents.wake.world import Harm, Luck, World

KINDS = (
    *(worlds.ALL_HOOKS, worlds.ALL_HOOKS, worlds.NO_FAILURE_HOOK, worlds.NO_START_HOOK),
    *(worlds.TWO_ESCAPES, worlds.NO_HOOKS, worlds.NO_HOOKS._replace(returns_prompt=True)),
)
FAULTS = (
    *("hook late", "hook doubled", "hook lost", "output dropped"),
    *("record late", "record doubled", "record lost", "slow store", "overview late"),
)
PAUSES = (0, 0, 0.001, 0.02, 0.04, 0.1, 0.3, 0.3, 0.6, 1, 2, 5, 20)
MODES = ("idle", "idle", "idle", "dialog", "dialog", "busy", "shell mode", "redesigned", "starting")
KEYS = (b"f", b"fix the par", b"\r", b"\r", b"\x15", b"\x15")
ACTS = {
    "mail": 14,
    "word": 14,
    "key": 12,
    "prompt": 6,
    "escape": 8,
    "interrupt": 9,
    "mode": 12,
    "plan": 5,
    "pause": 4,
    "request": 3,
    "go on": 2,
    "quirk": 4,
    "lag": 3,
    "flicker": 2,
    "end": 1,
}
DECK = [act for act, weight in ACTS.items() for _ in range(weight)]
MOST_WAKES_UNATTENDED = 20
BATCH = 500


def plan(rng):
    failure = rng.choice(tuple(FAILURES)) if rng.random() < 0.25 else None
    return Plan(rng.choice((0, 0, 1, 3)), rng.choice((0.4, 0.4, 1, 1, 4, 130)), failure)


def disturb(world, rng):
    program, store = world.program, world.store
    match "mail" if program.has_ended else rng.choice(DECK):
        case "mail":
            world.send(rng.choice((1, 3)), urgent=rng.random() < 0.3, is_remote=rng.random() < 0.2)
        case "word":
            world.say()
        case "key":
            world.type(rng.choice(KEYS))
        case "prompt":
            world.type(b"work")
            world.type(b"\r")
        case "escape":
            world.type(b"\x1b")
        case "interrupt":
            world.interrupt()
        case "mode":
            world.become(rng.choice(MODES), parsed_after=rng.choice((0, 0, 0, 0.004, 0.2, 1)))
        case "plan":
            program.plan = plan(rng)
        case "pause":
            world.pause(not store.paused)
        case "request":
            store.owed = rng.choice(([], [Mail(f"request-{world.clock.now}")]))
            store.mark_read([one.id for one in store.waiting[:1]])
            world.tell()
        case "go on":
            world.release_mail()
        case "quirk":
            quirk = rng.choice(("swallows_enters", "drops_pastes", "ignores_notices"))
            setattr(program, quirk, rng.choice((1, 2, 4, 100)))
        case "lag":
            program.lag = rng.choice((0.001, 0.02, 0.3, 0.8, 2.5))
            world.is_flawless &= program.lag < 0.1
        case "flicker":
            world.become("busy", for_seconds=rng.choice((0.01, 0.2, 4)))
        case "end":
            world.exit() if rng.random() < 0.5 else world.become("left a shell")


def simulate(seed):
    """Returns how it came out, or raises `AssertionError`."""
    rng = random.Random(seed)
    odds = {fault: rng.choice((0.2, 0.5, 1)) for fault in rng.sample(FAULTS, rng.randrange(4))}
    world = World(
        rng.choice(KINDS),
        luck=Luck(rng, odds),
        look_every=rng.choice((0, 0.1)),
        enter_delay=rng.choice((0, 0.1)),
        start_delay=rng.choice((0, 0, 0, 1)),
    )
    world.program.plan = plan(rng)
    world.program.ignores_notices = 100 * (rng.random() < 0.08)
    world.run(rng.choice((0, 0.3, 2)))
    for _ in range(rng.randint(2, 12)):
        disturb(world, rng)
        world.run(rng.choice(PAUSES))
        world.check_last_turn()

    # The user walks away, and the faults stay.
    wakes = len(world.pastes)
    world.run(rng.choice((10, 10, 10, 200)))
    world.check_last_turn()
    if len(world.pastes) - wakes > MOST_WAKES_UNATTENDED:
        raise Harm("wakes go on without bound")
    assert world.longest_kept <= QUEUE_KEYS + 0.001, "the user's keys were kept too long"
    if world.program.has_ended:
        assert world.typed.startswith(world.passed), "the user's keys came out of order"
        return "the program ended"
    return calm_down(world)


def calm_down(world):
    """The user clears the box and leaves a healthy harness alone."""
    program, steering = world.program, world.steering
    program.swallows_enters = program.drops_pastes = program.ignores_notices = 0
    program.plan, world.luck.odds = Plan(), {}
    world.pause(False)
    if program.cover:
        world.become("idle")
    wait_for_quiet(world)
    if program.box:
        world.type(b"\x15")
        wait_for_quiet(world)
    outcome = "delivered"
    if world.store.unread:
        assert steering.hold or world.waker.stuck, "mail is stranded in silence"
        if steering.block.retry_at:
            outcome = "delivered once a failure had lifted"
            world.run(steering.block.retry_at - world.clock.moment().wall)
            wait_for_quiet(world)
    if world.store.unread:
        outcome = "held with a reason, until the user let it go"
        assert steering.inbox.set_aside or steering.is_blocked or world.waker.stuck, steering.hold
        refusal = world.force()
        assert refusal is None, f"mail cannot be let go: {refusal}"
        wait_for_quiet(world)
    assert world.store.unread == [], "mail was never delivered"
    assert world.passed == world.typed, "the user's keys were lost or came out of order"
    assert steering.deadline is None or steering.block.retry_at, "the machine does not rest"
    assert not steering.is_at_work, "a turn never ends"
    world.check_last_turn()
    return outcome


def wait_for_quiet(world):
    def progress():
        return len(world.pastes), world.program.last_turn, world.steering.is_blocked

    for _ in range(100):
        before, was_at_work = progress(), world.program.turn
        world.run(45)
        if before == progress() and not was_at_work:
            return
    raise Harm("wakes go on without bound")


def run_batch(seeds):
    outcomes, failures = Counter(), []
    for seed in seeds:
        try:
            outcomes[simulate(seed)] += 1
        except Exception as error:
            outcomes["FAILED"] += 1
            failures.append(f"seed {seed}: {type(error).__name__}: {error}")
    return outcomes, failures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1_000_000, help="how many to run")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.seeds)
    batches = [seeds[start : start + BATCH] for start in range(0, len(seeds), BATCH)]
    total, began = Counter(), time.monotonic()
    # Ctrl+C ends the run, and still prints the counts so far.
    ignore_ctrl_c = (signal.SIGINT, signal.SIG_IGN)
    with Pool(None, signal.signal, ignore_ctrl_c) as pool, suppress(KeyboardInterrupt):
        for outcomes, failures in pool.imap(run_batch, batches):
            total += outcomes
            for failure in failures:
                print(failure, flush=True)
    for outcome, count in total.most_common():
        print(f"{count:>9,}  {outcome}")
    print(f"{total.total():>9,}  of {len(seeds):,} seeds, in {time.monotonic() - began:.0f} s")
    return bool(total["FAILED"]) or total.total() < len(seeds)


if __name__ == "__main__":
    sys.exit(main())
