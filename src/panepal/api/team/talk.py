"""The team's state, and steering its talk so that the wakes follow at once."""

import os
from typing import Any

from panepal.api.callers import Role
from panepal.api.team.session import TeamSession, operation


@operation(Role.PERSON | Role.AGENT)
async def status(session: TeamSession) -> dict[str, Any]:
    """Each agent's state and unread count, and what needs the person."""
    team, monitor = session.team, session.team.monitor
    await monitor.refresh_if_quick()
    overview = monitor.overview
    return {
        "channel": team.address.channel,
        "host_pid": os.getpid(),
        "paused": overview.pause is not None,
        "pause_reason": overview.pause and overview.pause.reason,
        "play": monitor.play_runner and monitor.play_runner.status,
        "trouble": monitor.trouble or monitor.watch_trouble,
        "needs_you": [need.text for need in team.needs],
        "agents": [
            {
                "name": name,
                "harness": agent.harness.name,
                "pid": agent.pane.program.pid,
                "rows": agent.terminal.rows,
                "cols": agent.terminal.cols,
                "state": agent.state.value,
                "hold": agent.delivery.hold,
                "unread": overview.unread.get(name, 0),
                "exit_status": agent.pane.program.exit_status,
                "folder": agent.record.folder,
                "yolo": agent.skips_permissions,
                "cut_off": name in team.turns.cut_off,
                "start_error": agent.start_error,
            }
            for name, agent in team.agents.items()
        ],
    }


@operation(Role.PERSON | Role.AGENT)
async def pause(session: TeamSession) -> None:
    """Hold all wakes."""
    from panepal.api.mail import moderation

    who = "The person" if session.caller.role is Role.PERSON else session.caller.name
    await session.team.monitor.run(moderation.pause, session.caller, f"{who} paused the talk.")


@operation(Role.PERSON)
async def unpause(session: TeamSession) -> None:
    """Let the talk go on."""
    from panepal.api.mail import moderation

    await session.team.monitor.run(moderation.unpause, session.caller)
