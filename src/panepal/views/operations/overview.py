"""The operations that show a team, for an interface that is not in its host."""

import os
from dataclasses import dataclass
from hashlib import sha256
from typing import TYPE_CHECKING, Any

from panepal.calls.callers import Role
from panepal.ipc.operation import operation
from panepal.text import encode_json
from panepal.views.team_view import TeamView

if TYPE_CHECKING:
    from panepal.team.team import TeamSession

# The caller takes a host that has not answered by then, and a little later, for a frozen one.
SUMMARY_WAIT = 60.0
_GATHER_SECONDS = 0.05


@dataclass(frozen=True)
class SummaryAnswer:
    team: TeamView
    digest: str


@operation(Role.PERSON | Role.AGENT)
async def status(session: "TeamSession") -> dict[str, Any]:
    """Each agent's state and unread count, and what needs the user."""
    from panepal.views.reading import view_of  # Only the host loads the team.

    await session.supervisor.monitor.refresh_if_quick()
    return view_of(session.team).to_status_json() | {"host_pid": os.getpid()}


@operation(Role.PERSON | Role.AGENT)
async def summary(session: "TeamSession", unless: str | None = None) -> SummaryAnswer:
    """The team in brief. Given the digest of an earlier answer, it waits for a different one."""
    import asyncio
    from contextlib import suppress

    from panepal.views.reading import view_of

    def answer() -> SummaryAnswer:
        view = view_of(session.team).in_brief()
        return SummaryAnswer(view, sha256(encode_json(view)).hexdigest()[:16])

    with suppress(TimeoutError):
        async with asyncio.timeout(SUMMARY_WAIT):
            while not session.changes.stopping.is_set() and answer().digest == unless:
                await session.changes.next()
                await asyncio.sleep(_GATHER_SECONDS)
    return answer()
