"""The team's verbs as the socket offers them: JSON in, JSON out."""

import asyncio
import inspect
import os
from collections.abc import AsyncIterator, Awaitable, Callable

from panepal.config import AgentPlan
from panepal.errors import BadInput
from panepal.host.failed import FailedMember
from panepal.host.team import Team
from panepal.host.typed_json import typed_arguments
from panepal.terminal import capture_in_parts, parse_key

_FRESH_STATUS_WITHIN = 2


async def add(
    team: Team,
    agents: list[AgentPlan],
    environ: dict[str, str],
    task: str | None = None,
    play: str | None = None,
) -> list[str]:
    return await team.add(agents, environ, task=task, play=play)


async def status(team: Team) -> dict[str, object]:
    if not team.mail.trouble:
        # A look can have to write, and so wait for a lock. Then the last one will do.
        await asyncio.wait([team.mail.refresh_soon()], timeout=_FRESH_STATUS_WITHIN)
    overview = team.mail.overview
    return {
        "channel": team.address.channel,
        "host_pid": os.getpid(),
        "paused": overview.pause is not None,
        "pause_reason": overview.pause and overview.pause.reason,
        "play": team.mail.director and team.mail.director.status,
        "trouble": team.mail.trouble or team.mail.watch_trouble,
        "needs_you": [need.text for need in team.needs],
        "agents": [
            {
                "name": name,
                "harness": member.harness.name,
                "pid": member.pane.program.pid,
                "rows": member.terminal.rows,
                "cols": member.terminal.cols,
                "state": member.state.value,
                "hold": member.delivery.hold,
                "unread": overview.unread.get(name, 0),
                "exit_status": member.pane.program.exit_status,
                "folder": member.seat.folder,
                "yolo": member.skips_permissions,
                "cut_off": name in team.turns.cut_off,
                "start_error": member.reason if isinstance(member, FailedMember) else None,
            }
            for name, member in team.members.items()
        ],
    }


async def capture_pane(team: Team, name: str, ansi: bool, history: bool) -> AsyncIterator[str]:
    """The scrollback may be huge, so a snapshot of it is read off the loop, a part at a time."""
    parts = capture_in_parts(team.member(name).terminal.snapshot(), ansi=ansi, history=history)

    async def read() -> AsyncIterator[str]:
        while (part := await asyncio.to_thread(next, parts, None)) is not None:
            yield part

    return read()


async def keys(team: Team, name: str, words: list[str], literal: bool) -> None:
    member = team.member(name)
    if member.ending:
        raise BadInput(f"{member.name} {member.ending}. Run 'panepal restart {member.name}'.")
    team.person_typed_to(member.name)
    for word in words:
        if key := None if literal else parse_key(word):
            member.give(key)
        else:
            member.delivery.person_typed(os.fsencode(word))


async def explain(team: Team, name: str) -> dict[str, object]:
    member = team.member(name)
    return {"name": member.name, "harness": member.harness.name, **member.delivery.explain()}


async def suit_terminal(team: Team, background: int) -> None:
    team.wardrobe.suit(background)


VERBS: dict[str, Callable[..., Awaitable[object]]] = {
    "add": add,
    "resume": Team.resume,
    "remove": Team.remove,
    "restart": Team.restart,
    "pause": Team.pause,
    "unpause": Team.unpause,
    "status": status,
    "capture": capture_pane,
    "keys": keys,
    "explain": explain,
    "suit_terminal": suit_terminal,
}


async def run_verb(team: Team, verb: str, given: object) -> object:
    try:
        arguments = typed_arguments(VERBS[verb], given)
        inspect.signature(VERBS[verb]).bind(team, **arguments)
    except (ValueError, TypeError) as error:
        raise BadInput(f"The request {verb!r} is malformed: {error}. Correct it.") from error
    return await VERBS[verb](team, **arguments)
