import asyncio
import time

_POLL_SECONDS = 0.01


def wait_for(condition, what, timeout=60):
    """Return the condition's first true value. `what` is text, or a function that gives it."""
    deadline = time.monotonic() + timeout
    while True:
        began = time.monotonic()
        if value := condition():
            return value
        _check(deadline, what)
        # A condition that runs a command would otherwise take the CPU from what it waits for.
        time.sleep(_POLL_SECONDS + min(time.monotonic() - began, 0.2))


async def until(condition, what, timeout=60):
    """`wait_for`, for tests that share an event loop with the code under test."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        _check(deadline, what)
        await asyncio.sleep(_POLL_SECONDS)
    return value


def _check(deadline, what):
    if time.monotonic() > deadline:
        raise AssertionError(f"Timed out waiting for {what() if callable(what) else what}")
