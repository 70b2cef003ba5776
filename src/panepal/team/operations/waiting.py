"""Lets an operation wait for the team to change."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from panepal.errors import NotFound

if TYPE_CHECKING:
    from panepal.team.team import Team

# A wait is asked for again after this long, so that none outlives its command for long.
LONGEST_WAIT = 20.0


async def wait_for(team: "Team", condition: Callable[[], bool], seconds: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(max(0, min(seconds, LONGEST_WAIT))):
            while not (team.stopping.is_set() or condition()):
                await team.next_change()
    if team.stopping.is_set():
        raise NotFound("The team has stopped. Run 'panepal resume'.")
    return condition()
