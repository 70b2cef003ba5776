"""Puts what happens in a team into its channel's event stream, in order and off the event loop."""

import asyncio
import logging
import time
from collections.abc import Mapping
from contextlib import suppress

from panepal.agents.turn_log import Deletions
from panepal.calls.callers import PERSON, Caller, Role
from panepal.errors import NotAllowed, PanepalError
from panepal.mail.model.addresses import Address
from panepal.mail.model.message import ROUTINE_LABEL
from panepal.mail.model.types import SendOptions, TeamEvent
from panepal.mail.operations import events, mailbox
from panepal.mail.operations.connection import Connection
from panepal.names import HUMAN

_MOST_UNWRITTEN = 1000
# An agent that types key by key would otherwise fill the sidebar.
_SAME_NOTE_SECONDS = 60

log = logging.getLogger(__name__)


class ActivityLog:
    def __init__(self, mail: Connection) -> None:
        self._mail = mail
        self.deletions = Deletions()
        self._unwritten: list[TeamEvent] = []
        self._writer: asyncio.Task[None] | None = None
        self._ended: set[str] = set()
        self._noted_at: dict[str, float] = {}

    def record(self, kind: str, **fields: str | None) -> None:
        self._unwritten = [*self._unwritten[-_MOST_UNWRITTEN:], TeamEvent(kind, fields)]
        if self._writer is None or self._writer.done():
            self._writer = asyncio.create_task(self._write())

    def note_exits(self, endings: Mapping[str, str]) -> None:
        for name in endings.keys() - self._ended:
            self.record("agent_exited", name=name, text=endings[name])
        self._ended = set(endings)

    async def note_action(self, caller: Caller, action: str) -> None:
        """Tell the user, without calling them, what an agent has done to the team."""
        if caller.role is not Role.AGENT:
            return
        who = Address(caller.channel or self._mail.channel, caller.name)
        text = f"{who.seen_from(self._mail.channel)} {action}."
        now = time.monotonic()
        self.record("agent_acted", name=who.seen_from(self._mail.channel), text=text)
        self._noted_at = {
            note: at for note, at in self._noted_at.items() if now - at < _SAME_NOTE_SECONDS
        }
        if text not in self._noted_at:
            self._noted_at[text] = now
            await self.post_note(text, caller, is_routine=True)

    async def post_note(
        self, text: str, caller: Caller = PERSON, *, is_routine: bool = False
    ) -> None:
        """Show it in the sidebar, where it needs nobody."""
        try:
            await asyncio.to_thread(self._post, caller, text, is_routine)
        except PanepalError as error:  # It has happened, so this is no reason to fail.
            log.warning("The sidebar cannot say that %s %s", text, error)

    async def close(self) -> None:
        if self._writer:
            await self._writer

    def _post(self, caller: Caller, text: str, is_routine: bool) -> None:
        labels = [ROUTINE_LABEL] if is_routine else []
        with suppress(NotAllowed):
            sent = mailbox.send(self._mail, text, SendOptions(to=HUMAN, labels=labels, wake=False))
            mailbox.mark_read(self._mail.acting_as(PERSON), [sent.message.id])
            return
        # On a joined machine, panepal has no name of its own to write under.
        mailbox.send(self._mail.acting_as(caller), f"(panepal) {text}", SendOptions(wake=False))

    async def _write(self) -> None:
        while batch := self._unwritten:
            self._unwritten = []
            try:
                await asyncio.to_thread(events.record_team_events, self._mail, batch)
            except PanepalError as error:  # They are tried again with the next event.
                log.warning("The event stream is behind: %s", error)
                self._unwritten[:0] = batch
                return
