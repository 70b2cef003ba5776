"""Answers one launch's hooks, and follows the transcript that they name."""

import asyncio
import json
import logging
import math
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from panepal.agents.delivery import Delivery
from panepal.agents.hook_mail import ReservedFiles, hook_text, take_mail
from panepal.agents.kept import Kept
from panepal.agents.transcript import (
    Position,
    Receipt,
    Transcript,
    TranscriptFolder,
    new_receipt,
    open_transcript,
    reopen_transcript,
)
from panepal.agents.turns.steering import MailWanted
from panepal.agents.turns.tracker import GRACE
from panepal.errors import PanepalError
from panepal.harness.model import TurnSources
from panepal.harness.turn_events import EventKind, EventRule, TurnEvent, events_in
from panepal.mail.model.types import Reservation
from panepal.mail.operations.connection import Connection

_LONGEST_STEP = 1000
_READ_EVERY = 0.1
_READ_SUBAGENTS_EVERY = 1.0
_CHARACTERS_IN_A_TOKEN = 4

log = logging.getLogger(__name__)


class Step(NamedTuple):
    at: float
    text: str
    """A path, a command or a patch."""


class HookReceiver:
    _launched_at: Kept[float]
    _model: Kept[str | None]
    _position: Kept[Position | None]
    _subagent_positions: Kept[dict[str, Position]]
    _last_reply: Kept[TurnEvent | None]

    def __init__(
        self,
        sources: TurnSources,
        delivery: Delivery,
        reserved_files: ReservedFiles,
        on_reply: Callable[[TurnEvent, TurnEvent | None], None],
        on_heard: Callable[[], None],
        on_step: Callable[[], None],
    ) -> None:
        """`on_reply` gets each reply of the model, and the last record of that same reply."""
        self._sources = sources
        self._delivery = delivery
        self._on_reply = on_reply
        self._on_heard = on_heard
        self._on_step = on_step
        self.last_step: Step | None = None
        self._reserved_files = reserved_files
        self._launched_at = time.time()
        self._transcript: Transcript | TranscriptFolder | None = None
        self._of_subagents: dict[str, Transcript | TranscriptFolder] = {}
        self._replies: dict[str, TurnEvent] = {}
        self._last_reply = None
        # A thread reads ahead of these. They move only as what it has read takes effect.
        self._position = None
        self._subagent_positions = {}
        self._model = None
        """The model that was named last, for a record that names none."""
        self._reading = asyncio.Lock()
        self._follower: asyncio.Task[None] | None = None

    async def answer(
        self, payload: bytes, mail: Connection, reservations: Sequence[Reservation]
    ) -> str:
        """What the hook is to print. `mail` acts as the agent."""
        output = ""
        for record, event, rule in self._events_in(payload):
            await self._hear(event)
            if not rule.output:
                continue
            has_mail = self._delivery.mail_wanted(event) != MailWanted()
            parts = (
                self._reserved_files.notice(event.files or "", reservations),
                await self._hand_over(event, mail) if has_mail else "",
            )
            if text := "\n".join(filter(None, parts)):
                shaped = rule.output_for(record, text)
                output = shaped if isinstance(shaped, str) else json.dumps(shaped)
        self._on_heard()
        return output

    async def hear_late(self, payload: bytes, called_at: float) -> None:
        """For a hook that has already given up, and so can carry no mail."""
        if called_at < self._launched_at:
            return
        with self._delivery.dating_back_to(called_at):
            for _, event, _ in self._events_in(payload):
                await self._hear(event)
        self._on_heard()

    def reopen(self) -> None:
        """Go on in the transcripts where the last host stopped."""
        rules = self._sources.transcript
        if self._position:
            self._transcript = reopen_transcript(self._position, rules, self._launched_at)
        for key, position in self._subagent_positions.items():
            self._of_subagents[key] = reopen_transcript(position, rules, self._launched_at)
        if (reply := self._last_reply) and reply.id:
            self._replies[reply.id] = reply

    async def catch_up(self) -> None:
        await self._read()
        self.follow()

    def follow(self) -> None:
        """Read the transcript while a turn runs, and for a moment after it."""
        if self._transcript and (self._follower is None or self._follower.done()):
            self._follower = asyncio.create_task(self._follow())

    def close(self) -> None:
        if self._follower:
            self._follower.cancel()

    def _events_in(self, payload: bytes) -> Iterator[tuple[Any, TurnEvent, EventRule]]:
        record: Any = None
        with suppress(ValueError, RecursionError):
            record = json.loads(payload)
        for event, rule in events_in(record, self._sources.hooks):
            yield record, event, rule

    async def _hear(self, event: TurnEvent) -> None:
        self._model = event.model or self._model
        if event.kind is EventKind.SUBAGENT_ENDED:
            if (path := event.transcript) and path not in self._of_subagents:
                rules = self._sources.transcript
                self._of_subagents[path] = Transcript(path, rules, from_start=True)
            await self._count_subagents()
            event = replace(event, transcript=None)
        # What is written by now came before this hook. For speed, a step does not wait for it.
        if event.kind is not EventKind.STEP:
            await self._read()
        if event.transcript and event.transcript != (self._transcript and self._transcript.path):
            rules = self._sources.transcript
            self._transcript = open_transcript(event.transcript, rules, self._launched_at)
            self._position = self._transcript.position
        if event.subagents:
            await self._find_subagents(event.subagents)
        self._delivery.hook_called(event)
        if event.kind is EventKind.REPLY:
            self._count(event)
        if event.kind is EventKind.STEP:
            self.last_step = Step(time.time(), event.files[:_LONGEST_STEP]) if event.files else None
            self._on_step()
        self.follow()

    async def _hand_over(self, event: TurnEvent, mail: Connection) -> str:
        await self._read()
        wanted = self._delivery.mail_wanted(event)
        receipt = new_receipt()
        leave = self._delivery.kept_from_hooks
        room = self._sources.mail_room
        try:
            taken = await asyncio.to_thread(take_mail, mail, wanted, leave, room)
        except PanepalError as error:  # The mail stays unread, and a later step or wake brings it.
            log.warning("A hook goes without its mail: %s", error)
            return ""
        ids = [message.id for message in taken.messages]
        text = hook_text(
            taken, receipt, self._delivery.ever_set_aside, in_mid_turn=event.kind is EventKind.STEP
        )
        return text if self._delivery.handed_over(receipt, ids, taken.by_tool) else ""

    async def _follow(self) -> None:
        loop = asyncio.get_running_loop()
        until = loop.time() + GRACE
        subagents_due = loop.time()
        while loop.time() < until:
            await asyncio.sleep(_READ_EVERY)
            await self._read()
            if loop.time() >= subagents_due:
                await self._count_subagents()
                subagents_due = loop.time() + _READ_SUBAGENTS_EVERY
            if self._delivery.has_turn_running:
                until = loop.time() + GRACE

    async def _read(self) -> None:
        async with self._reading:
            if not (self._transcript and self._transcript.has_grown):
                return
            for item in await asyncio.to_thread(self._transcript.read):
                if isinstance(item, Receipt):
                    self._delivery.receipt_recorded(item.text)
                elif item.kind is EventKind.REPLY and not self._count(item):
                    self._delivery.transcript_grew(replace(item, kind=EventKind.DETAIL))
                else:
                    if item.kind is EventKind.DETAIL and item.has_tokens:
                        self._count(item)
                    self._delivery.transcript_grew(item)
            self._position = self._transcript.position
            self._on_heard()

    async def _find_subagents(self, pattern: str) -> None:
        if self._transcript is None:
            return
        folder = os.path.dirname(self._transcript.path)
        key = os.path.join(folder, pattern)
        if key not in self._of_subagents:
            rules = self._sources.transcript
            self._of_subagents[key] = TranscriptFolder(folder, rules, self._launched_at, pattern)
            # The files of an earlier launch must be noted before they grow.
            await self._count_subagents()

    async def _count_subagents(self) -> None:
        if not self._of_subagents:
            return
        async with self._reading:
            transcripts = list(self._of_subagents.values())
            items = await asyncio.to_thread(
                lambda: [item for one in transcripts if one.has_grown for item in one.read()]
            )
            for item in items:
                if isinstance(item, TurnEvent) and item.kind is EventKind.REPLY:
                    self._count(item)
            self._subagent_positions = {
                key: one.position for key, one in self._of_subagents.items()
            }

    def _count(self, reply: TurnEvent) -> bool:
        """Returns whether the reply is a new one."""
        self._model = reply.model or self._model
        estimate = math.ceil(len(reply.output_text or "") / _CHARACTERS_IN_A_TOKEN)
        reply = replace(
            reply,
            answer=None,
            model=self._model,
            output_tokens=reply.output_tokens or estimate,
            output_text=None,
        )
        earlier = self._replies.get(reply.id) if reply.id else None
        if reply.id:
            self._replies[reply.id] = self._last_reply = reply
        if reply != earlier:
            self._on_reply(reply, earlier)
        return earlier is None
