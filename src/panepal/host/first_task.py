"""Gives a starting team its task once, however often the start is tried."""

from collections.abc import Sequence

from panepal.mail import Channel
from panepal.names import HUMAN

_LOOK_BACK = 20


def give_task(channel: Channel, task: str, names: Sequence[str]) -> None:
    """An agent that exited at its last start, before it read the task, has it waiting still."""
    lacking = [name for name in names if not _has_unread(channel, name, task)]
    if len(lacking) == len(names):
        channel.send(HUMAN, task)
        return
    for name in lacking:
        channel.send(HUMAN, task, to=name)


def _has_unread(channel: Channel, name: str, task: str) -> bool:
    unread = channel.unread(name, limit=_LOOK_BACK, newest_first=True, sender=HUMAN)
    return any(message.body == task for message in unread.messages)
