"""Looking after a channel's files."""

from panepal.calls.callers import Role
from panepal.mail.model.pruning import Deleted, Pruned, PruneRule, Traces
from panepal.mail.operations.connection import operation
from panepal.mail.operations.local import LocalConnection
from panepal.mail.service import deleting, pruning, writing


@operation(Role.ANYONE)
def check_writable(mail: LocalConnection) -> None:
    """Fail now if a send would fail for want of room or permission."""
    with mail.writing() as ledger:
        writing.check_writable(ledger.layout)


@operation(Role.LOCAL)
def prune(mail: LocalConnection, rule: PruneRule, act: bool, delete: bool = False) -> Pruned:
    """Archive or delete old messages. Without `act`, only say which."""
    return pruning.prune(mail.store, mail.channel, rule, act=act, delete=delete)


@operation(Role.PERSON)
def prepare_delete(mail: LocalConnection, id: str) -> Traces:
    """What the teams must forget before that message is deleted."""
    return deleting.traces(mail.store, mail.channel, id)


@operation(Role.PERSON)
def delete(mail: LocalConnection, id: str) -> Deleted:
    """Remove one message for good. Its key then says so, and does not send it again."""
    return deleting.delete(mail.store, mail.channel, id)
