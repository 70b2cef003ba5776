"""Pausing and resuming delivery. The wakes follow at once."""

from panepal.agents.operations import AgentSession
from panepal.calls.callers import Role
from panepal.ipc.operation import operation


@operation(Role.PERSON | Role.AGENT)
async def pause(session: AgentSession) -> None:
    """Hold all wakes."""
    from panepal.mail.operations import moderation

    who = "The user" if session.caller.role is Role.PERSON else session.caller.name
    await session.supervisor.monitor.run(
        moderation.pause, session.caller, f"{who} paused message delivery."
    )


@operation(Role.PERSON)
async def unpause(session: AgentSession) -> None:
    """Resume message delivery."""
    from panepal.mail.operations import moderation

    await session.supervisor.monitor.run(moderation.unpause, session.caller)


@operation(Role.PERSON)
async def cancel_request(session: AgentSession, id: str) -> None:
    """Cancel a request, and with it any reminder that is due."""
    from panepal.mail.operations import mailbox

    await session.supervisor.monitor.run(mailbox.cancel, session.caller, id)


@operation(Role.PERSON)
async def deliver_anyway(session: AgentSession, name: str) -> str | None:
    """Wake an agent whose screen is unknown or whose mail is stuck. Returns why not, if unsafe."""
    return session.agents.find(name).delivery.force()
