"""The calls that wait for mail on one channel, served together.

They share one watch. A change leads to one round, off the loop: it takes the lock once, reads and
words each message once, reserves it for all who wait for it, and writes the journal once. Their
receipts are stored together in the next round.
"""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import NamedTuple

from anyio import to_thread

from panepal.errors import PanepalError
from panepal.mail.operations import mailbox
from panepal.mail.operations.local import LocalConnection
from panepal.mail.store.ledger import Ledger
from panepal.mail.store.queries import receipts, unread_mail
from panepal.mcp_server.client import Receipts, ToolClient
from panepal.mcp_server.results import Result
from panepal.mcp_server.tool import ToolCall
from panepal.mcp_server.tools.reading import take_mail
from panepal.names import ANY

# The watch outlasts its last waiter by this long, as those that got mail usually come back.
_LINGER_SECONDS = 1.0

log = logging.getLogger(__name__)


@dataclass
class Handout:
    """What a round has for one or more waiters. They share it, so none may change it."""

    result: Result
    ids: list[str] = field(default_factory=list)
    encoded: bytes | None = None
    """The first response leaves the result here as it goes on the wire, for the others."""


@dataclass(eq=False)
class Waiter:
    mail: LocalConnection
    limit: int
    done: "asyncio.Future[Handout]"
    handout: Handout | None = None
    is_out_of_time: bool = False
    looked_at: int = -1
    """How many changes there had been when a round last looked for its mail."""


class _Receipt(NamedTuple):
    mail: LocalConnection
    ids: Sequence[str]
    was_answered: bool


class _Queues(NamedTuple):
    with_mail: set[str]
    members: set[str]

    def need_a_look(self, waiter: Waiter) -> bool:
        name = waiter.mail.caller.name
        has_mail = name in self.with_mail or ANY in self.with_mail
        return has_mail or waiter.is_out_of_time or name not in self.members


class Waiters:
    def __init__(self, mail: LocalConnection, on_idle: Callable[[], None]) -> None:
        self._mail = LocalConnection(mail.store.home, mail.channel)
        self._waiting: dict[Waiter, None] = {}
        self._receipts: list[_Receipt] = []
        self._stored = asyncio.Event()
        self._queues = _Queues(set(), set())
        self._changes = 0
        self._is_due = asyncio.Event()
        self._task = asyncio.create_task(self._run(on_idle))

    def add(self, waiter: Waiter) -> None:
        """Whatever becomes of its call, `settle` must follow."""
        self._waiting[waiter] = None
        # Otherwise it has no mail, or the watch is about to say that it has.
        if self._queues.need_a_look(waiter):
            self._is_due.set()

    def time_out(self, waiter: Waiter) -> None:
        """It gets one last look."""
        waiter.is_out_of_time = True
        waiter.looked_at = -1
        self._is_due.set()

    async def settle(self, waiter: Waiter, was_answered: bool) -> None:
        """Returns once its mail is stored as read, or as unread again."""
        self._waiting.pop(waiter, None)
        if not self._waiting:
            self._is_due.set()
        if waiter.handout and waiter.handout.ids:
            self._receipts.append(_Receipt(waiter.mail, waiter.handout.ids, was_answered))
            self._is_due.set()
            await self._stored.wait()

    async def _run(self, on_idle: Callable[[], None]) -> None:
        stop = asyncio.Event()
        watch = asyncio.create_task(self._watch(stop))
        try:
            while await self._has_work():
                await self._do_round()
        finally:
            on_idle()
            stop.set()
        await watch

    async def _has_work(self) -> bool:
        while not self._is_due.is_set():
            try:
                async with asyncio.timeout(None if self._waiting else _LINGER_SECONDS):
                    await self._is_due.wait()
            except TimeoutError:
                if not (self._waiting or self._is_due.is_set()):
                    return False
        self._is_due.clear()
        return True

    async def _watch(self, stop: asyncio.Event) -> None:
        while not stop.is_set():
            try:
                async with aclosing(self._mail.changes(stop)) as changes:
                    async for _ in changes:
                        self._note_change()
            except PanepalError:  # The round meets the same fault, and tells the waiters.
                self._note_change()
                await asyncio.sleep(_LINGER_SECONDS)

    def _note_change(self) -> None:
        self._changes += 1
        self._is_due.set()

    async def _do_round(self) -> None:
        waiters = self._not_looked_at()
        settled = self._receipts
        self._receipts = []
        stored = self._stored
        self._stored = asyncio.Event()
        for waiter in waiters:
            waiter.looked_at = self._changes
        if not (waiters or settled):
            self._queues = _Queues(set(), set())  # They may have changed unseen.
            return
        try:
            self._queues, handouts = await to_thread.run_sync(_round, self._mail, waiters, settled)
        except Exception as error:  # Whatever it is, each call must end, and the next round run.
            self._fail(waiters, error, had_receipts=bool(settled))
        else:
            self._hand_out(handouts)
        finally:
            stored.set()

    def _hand_out(self, handouts: dict[Waiter, Handout]) -> None:
        for waiter, handout in handouts.items():
            if waiter in self._waiting and not waiter.done.done():
                waiter.handout = handout
                waiter.done.set_result(handout)
            elif handout.ids:  # Its caller has left during the round.
                self._receipts.append(_Receipt(waiter.mail, handout.ids, False))
        if self._receipts or any(map(self._queues.need_a_look, self._not_looked_at())):
            self._is_due.set()

    def _fail(self, waiters: list[Waiter], error: Exception, had_receipts: bool) -> None:
        self._queues = _Queues(set(), set())
        if had_receipts:  # That mail becomes unread again by itself.
            log.warning("%s", error)
        for waiter in waiters:
            if not waiter.done.done():
                waiter.done.set_exception(error)

    def _not_looked_at(self) -> list[Waiter]:
        changes = self._changes
        return [one for one in self._waiting if one.looked_at != changes and not one.done.done()]


def _round(
    mail: LocalConnection, waiters: list[Waiter], settled: list[_Receipt]
) -> tuple[_Queues, dict[Waiter, Handout]]:
    """Nothing is handed out before all of it is stored."""
    if not settled and not any(map((queues := mail.read(_queues)).need_a_look, waiters)):
        return queues, {}
    with mail.batch(), mail.writing() as ledger:
        read = [(one.mail.caller.name, one.ids) for one in settled if one.was_answered]
        receipts.mark_taken_read(ledger, read)
        for one in settled:
            if not one.was_answered:
                mailbox.put_back(one.mail, one.ids)
        handouts: dict[Waiter, Handout] = {}
        for first, *others in _with_same_mail(ledger, waiters):
            handout = _take(first)
            receipts.take_own_copies(ledger, [one.mail.caller.name for one in others], handout.ids)
            for waiter in (first, *others):
                if handout.ids or waiter.is_out_of_time:
                    handouts[waiter] = handout
        return _queues(ledger), handouts


def _queues(ledger: Ledger) -> _Queues:
    return _Queues(unread_mail.names_with_mail(ledger), {*ledger.state.members, *ledger.state.left})


def _with_same_mail(ledger: Ledger, waiters: list[Waiter]) -> list[list[Waiter]]:
    queues = _queues(ledger)
    waiters = list(filter(queues.need_a_look, waiters))
    contents = unread_mail.queue_contents(ledger) if len(waiters) > 1 else {}
    groups = defaultdict(list)
    alone = []
    for waiter in waiters:
        # A second call under one name gets what the first has left, so it comes after the groups.
        name = waiter.mail.caller.name
        if name in queues.members and (content := contents.pop(name, None)):
            groups[content, waiter.limit].append(waiter)
        else:
            alone.append([waiter])
    return [*groups.values(), *alone]


def _take(waiter: Waiter) -> Handout:
    ids: list[str] = []
    call = ToolCall(ToolClient(waiter.mail), ids.extend, Receipts())
    return Handout(take_mail(call, waiter.limit), ids)
