"""Finds the waiting messages with which the user may mean to run a slash command."""

from collections.abc import Mapping

from panepal.api.mail import history
from panepal.api.mail.connection import Connection
from panepal.api.mail.local import LocalConnection
from panepal.errors import NotFound
from panepal.mail.model.types import Overview
from panepal.names import HUMAN

SlashLines = Mapping[str, str | None]
"""By the id of a message from the user, its first line if that starts with a slash."""


def slash_lines(mail: Connection, overview: Overview, known: SlashLines) -> SlashLines:
    """No text from an agent, a token or another machine is ever among them."""
    if not isinstance(mail, LocalConnection):
        return {}
    # Mail to `any` is not urgent. It has no reader yet, so two agents might run its command.
    ids = {
        one.id
        for waiting in overview.to_wake.values()
        for one in waiting
        if one.sender == HUMAN and one.urgent
    }
    return {id: known[id] if id in known else _slash_line(mail, id) for id in ids}


def _slash_line(mail: LocalConnection, id: str) -> str | None:
    try:
        message = history.get(mail, id)
    except NotFound:  # It has just been withheld or deleted.
        return None
    if message.remote or message.parse_error:
        return None
    line = message.body.lstrip().partition("\n")[0].strip()
    return line if line.startswith("/") else None
