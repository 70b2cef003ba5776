"""Pausing, withholding and sealing: how the user or a play holds mail back from agents."""

from collections.abc import Sequence

from panepal.calls.callers import Role
from panepal.mail.model.types import Conflict
from panepal.mail.operations.connection import operation
from panepal.mail.operations.local import LocalConnection
from panepal.mail.store.queries import lookup, requests
from panepal.names import check_agent_name

_MODERATORS = Role.PERSON | Role.HOST


@operation(Role.LOCAL)
def pause(mail: LocalConnection, reason: str) -> None:
    """Hold agents' mail until `unpause`. An agent cannot replace the reason for a pause."""
    with mail.writing() as ledger:
        if not (ledger.state.pause and mail.caller.role is Role.AGENT):
            ledger.record({"op": "pause", "reason": reason, "by_guard": False}, durable=True)


@operation(Role.PERSON)
def unpause(mail: LocalConnection) -> None:
    """Lift the user's pause, or the loop guard's."""
    mail.record({"op": "unpause"})


@operation(_MODERATORS)
def withhold(mail: LocalConnection, id: str, name: str) -> None:
    """Keep an unread message from one recipient."""
    with mail.writing() as ledger:
        row = lookup.find(ledger, id)
        if requests.states(ledger, row.id).get(name) not in ("queued", "sealed", "withheld"):
            raise Conflict(f"Cannot withhold that message: it is not unread for {name}.")
        ledger.record({"op": "withhold", "name": name, "ids": [row.id]}, durable=True)


@operation(_MODERATORS)
def release(mail: LocalConnection, id: str, name: str) -> None:
    """Deliver a withheld message after all."""
    with mail.writing() as ledger:
        ids = [lookup.find(ledger, id).id]
        ledger.record({"op": "release", "name": name, "ids": ids}, durable=True)


@operation(_MODERATORS)
def seal(mail: LocalConnection, names: Sequence[str]) -> None:
    """Hide these agents' messages from the others until each has sent one."""
    mail.record({"op": "seal", "names": sorted(set(map(check_agent_name, names)))})


@operation(_MODERATORS)
def unseal(mail: LocalConnection) -> None:
    """Show what is sealed."""
    mail.record({"op": "unseal"})
