"""The mail operations. Each is called with a `Connection`, as in `mailbox.send(mail, "Hello")`.

An id may be whole, or a unique start of its short form. A caller that is an agent is not shown what
is sealed, withheld from it, or held by a pause.
"""

from typing import Any

from panepal.calls.operation import declared_in
from panepal.mail.operations.connection import MailOperation


def operations() -> dict[str, MailOperation[..., Any]]:
    return declared_in(__name__, MailOperation)
