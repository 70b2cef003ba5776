"""Looking after a channel's files."""

from panepal.api.callers import Role
from panepal.api.mail.connection import operation
from panepal.api.mail.local import LocalConnection
from panepal.mail.model.pruning import Pruned, PruneRule
from panepal.mail.service import pruning, sending


@operation(Role.ANYONE)
def check_writable(mail: LocalConnection) -> None:
    """Fail now if a send would fail for want of room or permission."""
    with mail.writing() as ledger:
        sending.check_writable(ledger.layout)


@operation(Role.LOCAL)
def prune(mail: LocalConnection, rule: PruneRule, act: bool, delete: bool = False) -> Pruned:
    """Archive or delete old messages. Without `act`, only say which."""
    return pruning.prune(mail.store, mail.channel, rule, act=act, delete=delete)
