"""The team's state, and steering its talk so that the wakes follow at once."""

import os
from typing import Any

from panepal.calls.callers import Role
from panepal.team.operations.session import TeamSession, operation


@operation(Role.PERSON | Role.AGENT)
async def status(session: TeamSession) -> dict[str, Any]:
    """Each agent's state and unread count, and what needs the person."""
    from panepal.views.team_view import take_snapshot

    await session.team.monitor.refresh_if_quick()
    team = take_snapshot(session.team)
    return {
        "channel": team.channel,
        "host_pid": os.getpid(),
        "paused": team.mail.pause is not None,
        "pause_reason": team.mail.pause and team.mail.pause.reason,
        "play": team.play_status,
        "trouble": team.store_trouble or team.watch_trouble,
        "needs_you": [need.text for need in team.needs],
        "usage": team.usage and team.usage.to_json(),
        "budget_usd": team.settings.budget or None,
        "agents": [
            {
                "name": agent.name,
                "harness": agent.harness,
                "pid": agent.pid,
                "rows": agent.rows,
                "cols": agent.cols,
                "state": agent.state.value,
                "hold": agent.hold,
                "unread": agent.unread,
                "exit_status": agent.exit_status,
                "folder": agent.folder,
                "yolo": agent.skips_permissions,
                "cut_off": agent.cut_off,
                "start_error": agent.start_error,
                "turn": agent.turn and agent.turn.to_json() | {"seen": agent.turn_is_seen},
                "blocked": agent.is_blocked,
                "usage": agent.usage and agent.usage.to_json(),
            }
            for agent in team.agents.values()
        ],
    }


@operation(Role.PERSON | Role.AGENT)
async def pause(session: TeamSession) -> None:
    """Hold all wakes."""
    from panepal.mail.operations import moderation

    who = "The person" if session.caller.role is Role.PERSON else session.caller.name
    await session.team.monitor.run(moderation.pause, session.caller, f"{who} paused the talk.")


@operation(Role.PERSON)
async def unpause(session: TeamSession) -> None:
    """Let the talk go on."""
    from panepal.mail.operations import moderation

    await session.team.monitor.run(moderation.unpause, session.caller)


@operation(Role.PERSON)
async def cancel_request(session: TeamSession, id: str) -> None:
    """Cancel a request, and with it any reminder that is due."""
    from panepal.mail.operations import mailbox

    await session.team.monitor.run(mailbox.cancel, session.caller, id)


@operation(Role.PERSON)
async def deliver_anyway(session: TeamSession, name: str) -> str | None:
    """Wake an agent whose screen is unknown or whose mail is stuck. Returns why not, if unsafe."""
    return session.team.agent(name).delivery.force()
