"""What the end of an agent's turn means for its mail."""

from panepal.calls.callers import Role
from panepal.mail.model.types import FinishedTurn
from panepal.mail.operations.connection import operation
from panepal.mail.operations.local import LocalConnection
from panepal.mail.service import cancelling, pane_answers


@operation(Role.HOST)
def finish_turn(mail: LocalConnection, name: str, turn: FinishedTurn) -> bool:
    """Post the turn's answer as the agent's reply, if it owes one and has sent no mail.

    Returns whether the agent has passed its work on, in either way.
    """
    return pane_answers.post(mail.store, mail.channel, name, turn)


@operation(Role.HOST)
def fail_request(mail: LocalConnection, id: str, why: str) -> None:
    """Close a request whose addressee has failed, and tell its sender why."""
    cancelling.fail(mail.store, mail.channel, id, why)
