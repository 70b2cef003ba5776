"""Starts several agents as one step: all of them, or none."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from panepal.calls.callers import Caller
from panepal.harness import Harness
from panepal.mail.operations import directory
from panepal.team.first_task import give_task
from panepal.team.record import AgentRecord
from panepal.team.saved_teams import replace_saved_team

if TYPE_CHECKING:
    from panepal.team.team import Team


async def start_all(
    team: "Team",
    records: Sequence[AgentRecord],
    harnesses: Sequence[Harness],
    environ: Mapping[str, str],
    task: str | None,
    caller: Caller,
) -> None:
    first = not team.agents
    new = [record.name for record in records]
    names = [*team.agents, *new]
    roster = team.roster
    known = await asyncio.to_thread(directory.members, team.mail)
    try:
        for record in records:
            await roster.join(record)
        for record, harness in zip(records, harnesses, strict=True):
            await roster.start(record, harness, team.login.for_pane(environ), names, resume=False)
        if first:
            dropped = await asyncio.to_thread(replace_saved_team, team.address, records)
            await roster.leave_channel_if_possible(dropped)
        if task:  # This comes last, so that a start that fails leaves no task behind.
            await asyncio.to_thread(give_task, team.mail, caller, task, new)
    except BaseException:
        newcomers = [name for name in new if roster.is_present(name) and name not in known]
        await asyncio.gather(*map(roster.remove, new))
        await roster.leave_channel_if_possible(newcomers)
        raise
