"""Which of the team's panes a draft is for."""

from collections.abc import Sequence
from contextlib import suppress

from panepal.errors import BadInput
from panepal.mail.model.addresses import parse_address
from panepal.mail.model.message import Message
from panepal.names import ALL, HUMAN, PANEPAL
from panepal.views.team_view import WindowView


def addressed_panes(
    addresses: Sequence[str], reply_to: Message | None, team: WindowView
) -> list[str]:
    """Mail to `any` is for no pane in particular, so it names none."""
    names = set()
    for text in addresses or [default_address(reply_to)]:
        with suppress(BadInput):  # Sending says what is wrong with it.
            address = parse_address(text, team.channel)
            if address.channel == team.channel or address == (ALL, ALL):
                names.add(address.name)
    return [name for name in team.agents if name in names or ALL in names]


def default_address(reply_to: Message | None) -> str:
    if reply_to is None or reply_to.sender == PANEPAL:
        return ALL
    return (reply_to.recipient or ALL) if reply_to.sender == HUMAN else reply_to.sender
