"""Who is on which channel."""

from panepal.calls.callers import Role
from panepal.mail.model.types import Agent, ChannelSummary, ProfileChanges
from panepal.mail.operations.connection import operation
from panepal.mail.operations.local import LocalConnection
from panepal.mail.service import drafts
from panepal.mail.store.queries import directory, overview

_NO_CHANGES = ProfileChanges()


@operation(Role.PERSON | Role.AGENT | Role.TOKEN)
def register(mail: LocalConnection, profile: ProfileChanges = _NO_CHANGES) -> None:
    """Join the channel, and change the fields of the caller's profile that are not None."""
    changes = drafts.check_profile(profile)
    with mail.writing() as ledger:
        if any(changes.values()):
            mail.charge(changes)
        directory.join(ledger, mail.caller.name, changes)


@operation(Role.AGENT | Role.TOKEN)
def leave_channel(mail: LocalConnection) -> None:
    """Stop receiving mail to everyone. Mail addressed by name still waits."""
    mail.record({"op": "leave", "name": mail.caller.name})


@operation(Role.ANYONE)
def members(mail: LocalConnection) -> tuple[str, ...]:
    """The agents that have joined, in that order."""
    return mail.read(overview.members)


@operation(Role.ANYONE, tool="list_channels")
def channels(mail: LocalConnection) -> list[ChannelSummary]:
    """List channels (projects) with their last activity."""
    return directory.channels(mail.store)


@operation(Role.ANYONE)
def agents(mail: LocalConnection, query: str | None = None) -> list[Agent]:
    """The agents of every channel whose address or profile has each word of the query."""
    return directory.agents(mail.store, query)


@operation(Role.ANYONE)
def whois(mail: LocalConnection, address: str) -> Agent:
    """One agent's profile. A bare name is looked for here first, then on the other channels."""
    return directory.whois(mail.store, mail.channel, address)
