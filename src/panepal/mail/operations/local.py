"""A connection to a channel in a home on this machine. Operations' handlers work on it."""

import os
from collections.abc import AsyncGenerator, Callable, Collection, Mapping
from contextlib import AbstractContextManager
from copy import copy
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from panepal.calls.callers import PERSON, Caller, Role
from panepal.mail.operations.connection import (
    MOST_CHARACTERS,
    MOST_MESSAGES,
    MailOperation,
    Progress,
)
from panepal.mail.service import presence
from panepal.mail.store import workspaces
from panepal.mail.store.channels import Store
from panepal.mail.store.journal import Event
from panepal.mail.store.ledger import Ledger
from panepal.names import HUMAN, check_channel_name

if TYPE_CHECKING:
    import asyncio

T = TypeVar("T")


class LocalConnection:
    """Cheap to make: all those to one channel in a process share their index and their watch.

    `reach` limits the other channels that can be written to, listed or searched through it.
    """

    def __init__(
        self,
        home: Path,
        channel: str,
        caller: Caller = PERSON,
        *,
        reach: Collection[str] | None = None,
    ) -> None:
        self.channel = check_channel_name(channel)
        self.caller = caller
        allowed = None if reach is None else frozenset({*reach, self.channel})
        self.store = Store(Path(os.path.abspath(home)), allowed)

    def run(self, operation: MailOperation[..., Any], arguments: Mapping[str, Any]) -> Any:
        operation.check(self.caller)
        return operation.handler(self, **arguments)

    def acting_as(self, caller: Caller) -> Self:
        other = copy(self)
        other.caller = caller
        return other

    def exists(self) -> bool:
        return self.store.has(self.channel)

    def catch_up(self, progress: Progress | None = None, *, join: bool = False) -> None:
        member = self.caller.name if join else None
        self.store.read(self.channel, lambda _: None, member=member, progress=progress)

    def changes(
        self, stop: "asyncio.Event", *, only_own_mail: bool = False
    ) -> AsyncGenerator[str | None, None]:
        from panepal.mail.store import watch  # Commands that never wait need not import asyncio.

        mail_for = self.caller.name if only_own_mail else None
        return watch.changes(self.store, self.channel, stop, mail_for)

    def present(self, kept: int | str | None = None) -> AbstractContextManager[int | str]:
        lock = kept if isinstance(kept, int) else None
        return presence.present(self.store, self.channel, self.caller.name, lock)

    def guard(self, limit: int, kept: int | None = None) -> AbstractContextManager[int | None]:
        return presence.guard(self.store, self.channel, limit, kept)

    @property
    def viewer(self) -> str:
        """panepal itself sees all that the user sees."""
        return HUMAN if self.caller.role is Role.HOST else self.caller.name

    @property
    def is_remote(self) -> bool:
        return self.caller.role is Role.TOKEN

    def bounded(self, limit: int | None, characters: int | None) -> tuple[int | None, int | None]:
        """A token gets a limited amount of mail in one call, whatever it asks for."""
        if not self.is_remote:
            return limit, characters
        return (
            MOST_MESSAGES if limit is None else min(limit, MOST_MESSAGES),
            MOST_CHARACTERS if characters is None else min(characters, MOST_CHARACTERS),
        )

    def read(self, look: Callable[[Ledger], T], *, join: bool = False) -> T:
        return self.store.read(self.channel, look, member=self.caller.name if join else None)

    def writing(self, *, join: bool = False) -> AbstractContextManager[Ledger]:
        return self.store.writing(self.channel, member=self.caller.name if join else None)

    def charge(self, value: object) -> None:
        """Count what a token is about to add to the journal against the workspace's quota."""
        if self.is_remote:
            workspaces.charge(self.store.home, lambda: len(ascii(value)))

    def record(self, event: Event) -> None:
        with self.writing() as ledger:
            ledger.record(event, durable=True)
