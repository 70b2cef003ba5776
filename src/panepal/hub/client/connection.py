"""A connection to a channel on a hub. Any operation that a token may call works through it.

Each name acts with its own token. The user here is not the hub's user: they see what the
newest name sees, write as the agent `person-at-NAME`, and steer only this machine's wakes.
"""

import asyncio
import os
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from copy import copy
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from panepal.calls.callers import Caller, Role
from panepal.errors import NotAllowed
from panepal.hub.client import memberships
from panepal.hub.client.agent import RemoteAgent, RetryPolicy
from panepal.hub.client.link import LinkDown
from panepal.hub.client.memberships import Membership
from panepal.hub.tokens import person_at
from panepal.mail.model.types import Entry, Overview, Pause, ProfileChanges, SendOptions
from panepal.mail.operations import directory, events, history, mailbox, moderation
from panepal.mail.operations.connection import (
    MOST_CHARACTERS,
    MOST_MESSAGES,
    MailOperation,
    Progress,
)
from panepal.names import HUMAN


@dataclass
class _Machine:
    """What the connections of all this machine's callers share."""

    agents: dict[Membership, RemoteAgent] = field(default_factory=dict)
    pause: Pause | None = None


class RemoteConnection:
    def __init__(self, home: Path, channel: str, caller: Caller, retry: RetryPolicy) -> None:
        self.channel = channel
        self.caller = caller
        self._home = home
        self._retry = retry
        self._machine = _Machine()

    def run(self, operation: MailOperation[..., Any], arguments: Mapping[str, Any]) -> Any:
        operation.check(self.caller)
        if special := _SPECIAL.get(operation):
            return special(self, **arguments)
        return self._call(operation, **arguments)

    def acting_as(self, caller: Caller) -> Self:
        other = copy(self)
        other.caller = caller
        return other

    def exists(self) -> bool:
        return True

    def catch_up(self, progress: Progress | None = None, *, join: bool = False) -> None:
        """The hub keeps the index, and a name has been a member since it got its token."""

    def changes(
        self, stop: asyncio.Event, *, only_own_mail: bool = False
    ) -> AsyncGenerator[str | None, None]:
        return self._agent().changes(stop)

    def present(self, kept: int | str | None = None) -> AbstractContextManager[int | str]:
        return self._agent().present(kept if isinstance(kept, str) else None)

    def guard(self, limit: int, kept: int | None = None) -> AbstractContextManager[int | None]:
        """Only a team on the hub's machine runs the loop guard."""
        return nullcontext()

    @property
    def _is_agent(self) -> bool:
        return self.caller.role is Role.AGENT

    def _agent(self) -> RemoteAgent:
        """The file is read each time, so a running team follows a `join` or a `join --leave`."""
        name = self.caller.name if self._is_agent else None
        membership = memberships.find(self._home, self.channel, name)
        agents = self._machine.agents
        if membership not in agents:
            agents[membership] = RemoteAgent(self._home, membership, self._retry)
        return agents[membership]

    def _call(self, operation: MailOperation[..., Any], /, **arguments: object) -> Any:
        operation.check(replace(self.caller, role=Role.TOKEN))
        if operation.writes and not self._is_agent:
            arguments["by_person"] = True
        agent = self._agent()
        agent.send_kept_receipts()
        return agent.call(operation.name, operation.result_type, **arguments)

    def _send(self, body: str, options: SendOptions) -> object:
        if self.caller.role is Role.HOST:
            raise NotAllowed("Only the hub's machine can write as 'panepal'. Run this there.")
        return self._agent().send(body, options, by_person=not self._is_agent)

    def _take(self, **arguments: object) -> object:
        return self._call(mailbox.take, attempt=os.urandom(16).hex(), **arguments)

    def _mark_read(self, ids: Sequence[str], and_earlier: bool) -> None:
        if ids and self._is_agent and not and_earlier:
            self._agent().mark_read(ids)
        elif ids:
            self._call(mailbox.mark_read, ids=ids, and_earlier=and_earlier)

    def _put_back(self, ids: Sequence[str]) -> None:
        with suppress(LinkDown):  # The hub ends the reservation by itself.
            self._call(mailbox.put_back, ids=ids)

    def _register(self, profile: ProfileChanges) -> None:
        if self._is_agent:
            self._call(directory.register, profile=profile)

    def _page(self, limit: int, before: int | None, after: Any, **rest: object) -> list[Entry]:
        found: list[Entry] = []
        while len(found) < limit:
            place = {"limit": limit - len(found), "before": before, "after": after}
            part: list[Entry] = self._call(history.page, **place, **rest)
            found = [*part, *found] if after is None else [*found, *part]
            length = sum(len(entry.message.body) for entry in part)
            if len(part) < MOST_MESSAGES and length <= MOST_CHARACTERS:
                break
            if after is None:
                before = part[0].seq
            else:
                after = part[-1].seq
        return self._as_seen_here(found)

    def _entries(self, seqs: Sequence[int]) -> list[Entry]:
        return self._as_seen_here(self._call(history.entries, seqs=seqs))

    def _as_seen_here(self, entries: list[Entry]) -> list[Entry]:
        """The window looks under `human` for what its own user has yet to read."""
        if self._is_agent:
            return entries
        names = {person_at(self._agent().name): HUMAN, HUMAN: "the hub's user"}
        return [
            replace(entry, states={names.get(n, n): s for n, s in entry.states.items()})
            for entry in entries
        ]

    def _overview(self, names: Sequence[str]) -> Overview:
        """Each token is told only of its own name."""
        newest = self._agent().name
        parts: dict[str, Overview] = {
            name: self.acting_as(Caller.named(name))._call(history.overview)
            for name in dict.fromkeys([newest, *names])
        }
        requests = {(r.message.id, r.holder): r for part in parts.values() for r in part.requests}
        return replace(
            parts[newest],
            pause=parts[newest].pause or self._machine.pause,
            unread={name: parts[name].unread[name] for name in names},
            # No text from another machine is ever typed into a pane.
            to_wake={
                name: tuple(replace(one, first_line=None) for one in parts[name].to_wake[name])
                for name in names
            },
            owed={name: parts[name].owed[name] for name in names},
            requests=tuple(requests.values()),
        )

    def _pause(self, reason: str) -> None:
        self._machine.pause = Pause(f"{reason} This only holds wakes on this machine.", False)

    def _unpause(self) -> None:
        was_paused_here = self._machine.pause
        self._machine.pause = None
        if not was_paused_here and mailbox.status(self).pause:
            raise NotAllowed(
                "Only the user at the hub can end its pause. Run 'panepal unpause' there."
            )

    def _nothing(self, **_: object) -> None:
        """Nothing is sealed from here, and a hub keeps no events of another machine's team."""


# These must outlast a dropped link, or mean something else on a joined machine. Any other
# operation is simply passed on.
_SPECIAL: Mapping[MailOperation[..., Any], Callable[..., object]] = {
    mailbox.send: RemoteConnection._send,
    mailbox.take: RemoteConnection._take,
    mailbox.mark_read: RemoteConnection._mark_read,
    mailbox.put_back: RemoteConnection._put_back,
    directory.register: RemoteConnection._register,
    history.page: RemoteConnection._page,
    history.entries: RemoteConnection._entries,
    history.overview: RemoteConnection._overview,
    moderation.pause: RemoteConnection._pause,
    moderation.unpause: RemoteConnection._unpause,
    moderation.unseal: RemoteConnection._nothing,
    events.record_team_events: RemoteConnection._nothing,
}
