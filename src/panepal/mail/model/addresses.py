"""The one address form: `name`, `channel/name`, or `workspace:channel/name`."""

from typing import NamedTuple

from panepal.errors import BadInput
from panepal.names import ALL, HUMAN, PANEPAL, check_name, is_name


class Address(NamedTuple):
    channel: str
    """In another workspace, it is `workspace:channel`."""
    name: str

    def seen_from(self, channel: str) -> str:
        return self.name if channel == self.channel else f"{self.channel}/{self.name}"


def parse_address(text: str, here: str) -> Address:
    channel, slash, name = text.strip().removeprefix("@").rpartition("/")
    if not slash and ":" in name:
        raise BadInput(f"{text[:60]!r} has no channel. Write it like WORKSPACE:CHANNEL/NAME.")
    workspace, colon, channel = channel.rpartition(":")
    prefix = f"{check_name(workspace, 'workspace name')}:" if colon else ""
    if slash:
        here = prefix + check_name(ALL if channel == "*" else channel, "channel name")
    return Address(here, check_name(ALL if name == "*" else name, "agent name"))


def reaches(recipient: str | None, address: str) -> bool:
    """Whether mail to `recipient` is for `address`. Both are written as seen from one channel."""
    channel, slash, _ = address.rpartition("/")
    return (recipient or ALL) in (address, f"{channel}{slash}{ALL}")


def is_address(text: str) -> bool:
    """Whether it is a checked address in this workspace."""
    return all(map(is_name, text.split("/", 1)))


def is_foreign(text: str) -> bool:
    """Whether it is a checked address in another workspace."""
    workspace, _, rest = text.partition(":")
    return "/" in rest and is_name(workspace) and is_address(rest)


def workspace_of(address: str) -> str | None:
    return address.partition(":")[0] if is_foreign(address) else None


def is_person(sender: str) -> bool:
    return sender.rpartition("/")[2] == HUMAN and is_address(sender)


def is_agent(sender: str) -> bool:
    return sender != PANEPAL and not is_person(sender)
