"""A channel on a hub, as a joined machine sees it.

Each name acts with its own token. The person here is not the hub's person: they see what the
newest name sees, write as the agent `person-at-NAME`, and steer only this machine's wakes.
"""

import asyncio
import os
from collections.abc import AsyncGenerator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import NoReturn, Unpack, cast

from panepal.errors import NotFound, PanepalError
from panepal.hub.client import memberships
from panepal.hub.client.agent import Patience, RemoteAgent
from panepal.hub.client.link import LinkDown
from panepal.hub.client.memberships import Membership
from panepal.hub.tokens import person_at
from panepal.hub.wire import MOST_CHARACTERS, MOST_MESSAGES
from panepal.mail import (
    Agent,
    Batch,
    Channel,
    ChannelSummary,
    Entry,
    MailFilter,
    Message,
    Overview,
    Pause,
    ProfileChanges,
    SendOptions,
    Sent,
    Standing,
    Traffic,
)
from panepal.mail.channel import Progress
from panepal.names import HUMAN


class RemoteChannel(Channel):
    """`acting` names the token for the calls that name nobody. None is the newest."""

    def __init__(self, home: Path, name: str, acting: str | None, patience: Patience) -> None:
        self._home, self._name, self._acting, self._patience = home, name, acting, patience
        self._agents: dict[Membership, RemoteAgent] = {}
        self._own_pause: Pause | None = None

    @property
    def name(self) -> str:
        return self._name

    def exists(self) -> bool:
        return True

    def check_writable(self) -> None:
        self._viewer().call("check_writable")

    def catch_up(self, progress: Progress | None = None, *, member: str | None = None) -> None:
        """The hub keeps the index."""

    def join(self, name: str, **profile: Unpack[ProfileChanges]) -> None:
        """A name has been a member since it got its token."""
        agent = self._viewer(name)
        if name != HUMAN and any(value is not None for value in profile.values()):
            agent.call("register", profile=profile)

    def leave(self, name: str) -> None:
        with suppress(NotFound):  # An older hub has no such route.
            self._agent(name).call("leave_channel")

    def cancel(self, id: str, by: str) -> tuple[str, ...]:
        told = self._viewer(by).call("cancel", tuple[str, ...], id=id, by_person=by == HUMAN)
        return cast(tuple[str, ...], told)

    def note_reminded(self, name: str, ids: Sequence[str]) -> None:
        with suppress(NotFound):  # An older hub has no such route.
            self._agent(name).call("note_reminded", ids=list(ids))

    def members(self) -> tuple[str, ...]:
        return cast(tuple[str, ...], self._viewer().call("members", tuple[str, ...]))

    def present(self, name: str) -> AbstractContextManager[None]:
        return self._agent(name).present()

    def send(self, sender: str, body: str, **options: Unpack[SendOptions]) -> Sent:
        return self._viewer(sender).send(body, options, by_person=sender == HUMAN)

    def unread(
        self,
        name: str,
        *,
        limit: int | None = None,
        newest_first: bool = False,
        characters: int | None = None,
        **only: Unpack[MailFilter],
    ) -> Batch:
        asked = {"limit": limit, "newest_first": newest_first, "only": only}
        return cast(Batch, self._agent(name).look("unread", Batch, **asked))

    def take(
        self,
        name: str,
        *,
        limit: int | None = None,
        characters: int | None = None,
        id: str | None = None,
        **only: Unpack[MailFilter],
    ) -> Batch:
        asked = {"limit": limit, "characters": characters, "id": id, "only": only}
        return cast(Batch, self._agent(name).look("take", Batch, attempt=_unique(), **asked))

    def mark_read(self, name: str, ids: Sequence[str], *, and_earlier: bool = False) -> None:
        agent, by_person = self._viewer(name), name == HUMAN
        if ids and (and_earlier or by_person):
            agent.call("mark_read", ids=list(ids), and_earlier=and_earlier, by_person=by_person)
        elif ids:
            agent.mark_read(list(ids))

    def put_back(self, name: str, ids: Sequence[str]) -> None:
        if ids:
            with suppress(LinkDown):  # The hub ends the reservation by itself.
                self._agent(name).call("put_back", ids=list(ids))

    def get(self, id: str, *, viewer: str = HUMAN) -> Message:
        return cast(Message, self._viewer(viewer).call("get", Message, id=id))

    def attachment(self, id: str, name: str, *, viewer: str = HUMAN) -> bytes:
        return cast(bytes, self._viewer(viewer).call("attachment", bytes, id=id, name=name))

    def page(
        self,
        *,
        before: int | None = None,
        after: int | str | None = None,
        limit: int,
        viewer: str = HUMAN,
        whole: bool = False,
        characters: int | None = None,
        **only: Unpack[MailFilter],
    ) -> list[Entry]:
        found: list[Entry] = []
        while len(found) < limit:
            asked = {"before": before, "after": after, "limit": limit - len(found), "only": only}
            part: list[Entry] = self._viewer(viewer).call("page", list[Entry], whole=whole, **asked)
            found = [*part, *found] if after is None else [*found, *part]
            length = sum(len(entry.message.body) for entry in part)
            if len(part) < MOST_MESSAGES and length <= MOST_CHARACTERS:
                break
            before, after = (part[0].seq, None) if after is None else (before, part[-1].seq)
        return self._for_the_person(found) if viewer == HUMAN else found

    def entries(self, seqs: Sequence[int]) -> list[Entry]:
        return self._for_the_person(self._viewer().call("entries", list[Entry], seqs=list(seqs)))

    def count_after(self, seq: int) -> int:
        return cast(int, self._viewer().call("count_after", int, seq=seq))

    def overview(self, names: Sequence[str]) -> Overview:
        agents = {name: self._agent(name) for name in names}
        parts: dict[RemoteAgent, Overview] = {
            agent: agent.look("overview", Overview)
            for agent in dict.fromkeys([self._viewer(), *agents.values()])
        }
        first = next(iter(parts.values()))
        own = {name: parts[agent] for name, agent in agents.items()}
        requests = {(r.message.id, r.holder): r for part in parts.values() for r in part.requests}
        return replace(
            first,
            pause=first.pause or self._own_pause,
            unread={name: part.unread[name] for name, part in own.items()},
            to_wake={name: part.to_wake[name] for name, part in own.items()},
            owed={name: part.owed[name] for name, part in own.items()},
            requests=tuple(requests.values()),
        )

    def standing(self, name: str) -> Standing:
        return cast(Standing, self._viewer(name).look("standing", Standing))

    def changes(
        self, stop: asyncio.Event, *, mail_for: str | None = None
    ) -> AsyncGenerator[str | None, None]:
        return self._viewer(mail_for or HUMAN).changes(stop)

    def pause(self, reason: str) -> None:
        self._own_pause = Pause("You are holding this machine's wakes; the hub goes on.", False)

    def unpause(self) -> None:
        was_paused_here, self._own_pause = self._own_pause, None
        if not was_paused_here and self.standing(HUMAN).pause:
            _only_at_the_hub("let the talk go on")

    def withhold(self, id: str, name: str) -> None:
        _only_at_the_hub("withhold a message")

    def release(self, id: str, name: str) -> None:
        _only_at_the_hub("release a message")

    def seal(self, names: Sequence[str]) -> None:
        _only_at_the_hub("seal answers")

    def unseal(self) -> None:
        """Nothing is ever sealed from here."""

    def guard(self, limit: int) -> AbstractContextManager[None]:
        """Only a team on the hub's own machine guards the talk."""
        return nullcontext()

    def channels(self) -> list[ChannelSummary]:
        return cast(list[ChannelSummary], self._viewer().call("channels", list[ChannelSummary]))

    def agents(self, query: str | None = None) -> list[Agent]:
        return cast(list[Agent], self._viewer().call("agents", list[Agent], query=query))

    def whois(self, address: str) -> Agent:
        return cast(Agent, self._viewer().call("whois", Agent, address=address))

    def traffic(self) -> list[Traffic]:
        return cast(list[Traffic], self._viewer().call("traffic", list[Traffic]))

    def _for_the_person(self, entries: list[Entry]) -> list[Entry]:
        """The window looks under `human` for what its own person has yet to read."""
        names = {person_at(self._viewer().name): HUMAN, HUMAN: "the hub's person"}
        return [
            replace(entry, states={names.get(n, n): s for n, s in entry.states.items()})
            for entry in entries
        ]

    def _viewer(self, name: str = HUMAN) -> RemoteAgent:
        return self._agent(self._acting if name == HUMAN else name)

    def _agent(self, name: str | None) -> RemoteAgent:
        """The file is read each time, so a running team follows a `join` or a `join --leave`."""
        membership = memberships.find(self._home, self._name, name)
        if membership not in self._agents:
            self._agents[membership] = RemoteAgent(self._home, membership, self._patience)
        return self._agents[membership]


def _unique() -> str:
    return os.urandom(16).hex()


def _only_at_the_hub(action: str) -> NoReturn:
    raise PanepalError(f"Only the person at the hub can {action}. Do it on that machine.")
