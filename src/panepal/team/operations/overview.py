"""What a team tells the others of itself, and the queue of what needs the person."""

from dataclasses import dataclass
from hashlib import sha256

from panepal.calls.callers import Role
from panepal.team.operations.session import TeamSession, operation
from panepal.text import encode_json
from panepal.views.summary import TeamSummary

# The caller takes a host that has not answered by then, and a little later, for a frozen one.
SUMMARY_WAIT = 60.0
_GATHER_SECONDS = 0.05


@dataclass(frozen=True)
class SummaryAnswer:
    team: TeamSummary
    digest: str


@operation(Role.PERSON | Role.AGENT)
async def summary(session: TeamSession, unless: str | None = None) -> SummaryAnswer:
    """The team in brief. Given the digest of an earlier answer, it waits for a different one."""
    import asyncio
    from contextlib import suppress

    from panepal.views.summarising import summarise

    def answer() -> SummaryAnswer:
        found = summarise(team)
        return SummaryAnswer(found, sha256(encode_json(found)).hexdigest()[:16])

    team = session.team
    with suppress(TimeoutError):
        async with asyncio.timeout(SUMMARY_WAIT):
            while not team.stopping.is_set() and answer().digest == unless:
                await team.next_change()
                await asyncio.sleep(_GATHER_SECONDS)
    return answer()


@operation(Role.PERSON)
async def dismiss(session: TeamSession, key: str) -> None:
    """Take a need off the queue. A message is marked read; the rest return if they happen again."""
    from panepal.mail.operations import mailbox

    team = session.team
    need = next((one for one in team.needs if one.key == key), None)
    if need and need.kind == "message" and need.message_id:
        await team.monitor.run(mailbox.mark_read, session.caller, [need.message_id])
    elif need:
        team.need_queue.dismiss(need)
        if need.pane and need.kind in ("done", "question", "failed"):
            team.mark_seen(need.pane)
        team.changed()
