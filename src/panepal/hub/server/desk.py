"""All that a joined machine can ask for: each public method is a route under /api/v1/.

None takes a name, a viewer or a channel. Those come from the token.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from panepal.errors import BadInput, NotFound, PanepalError
from panepal.hub.server.leases import Leases, Takes
from panepal.hub.tokens import Token, person_at
from panepal.hub.wire import MOST_CHARACTERS, MOST_MESSAGES
from panepal.mail import (
    Agent,
    Batch,
    Channel,
    ChannelSummary,
    Conflict,
    Entry,
    MailFilter,
    Message,
    Overview,
    ProfileChanges,
    SendOptions,
    Sent,
    Standing,
    Traffic,
)
from panepal.names import ANY

_MOST_FOR_PERSON = 50


class Desk:
    def __init__(self, token: Token, channel: Channel, leases: Leases, takes: Takes) -> None:
        self._token, self._channel, self._leases, self._takes = token, channel, leases, takes
        self._name = token.grant.name

    def check_writable(self) -> None:
        self._channel.check_writable()

    def register(self, profile: ProfileChanges) -> None:
        self._channel.join(self._name, **profile)

    def leave_channel(self) -> None:
        self._channel.leave(self._name)

    def cancel(self, id: str, by_person: bool = False) -> tuple[str, ...]:
        return self._channel.cancel(id, self._person() if by_person else self._name)

    def note_reminded(self, ids: Sequence[str]) -> None:
        self._channel.note_reminded(self._name, ids)

    def members(self) -> tuple[str, ...]:
        return self._channel.members()

    def arrive(self, holder: str) -> None:
        self._leases.renew(self._token, self._channel, holder)

    def leave(self, holder: str) -> None:
        self._leases.end(self._token, holder)

    def send(self, body: str, options: SendOptions, by_person: bool = False) -> Sent:
        if options.get("sent_at"):
            raise BadInput("The hub dates each message itself. Leave out 'sent_at'.")
        return self._channel.send(self._person() if by_person else self._name, body, **options)

    def unread(self, limit: int | None, newest_first: bool, only: MailFilter) -> Batch:
        return self._channel.unread(
            self._name,
            limit=_at_most(limit, MOST_MESSAGES),
            newest_first=newest_first,
            characters=MOST_CHARACTERS,
            **only,
        )

    def take(
        self,
        attempt: str,
        limit: int | None,
        characters: int | None,
        id: str | None,
        only: MailFilter,
    ) -> Batch:
        self._channel.put_back(self._name, self._takes.recall(self._token, attempt))
        limit, characters = _at_most(limit, MOST_MESSAGES), _at_most(characters, MOST_CHARACTERS)
        batch = self._channel.take(self._name, limit=limit, characters=characters, id=id, **only)
        if batch.messages:
            self._takes.remember(self._token, attempt, [each.id for each in batch.messages])
        return batch

    def mark_read(self, ids: Sequence[str], and_earlier: bool, by_person: bool = False) -> None:
        """Only what the reader can see: marking mail that a pause holds would uncover it."""
        if by_person and not self._has_person():
            return
        reader = self._person() if by_person else self._name
        seen = []
        for id in ids:
            try:
                seen.append(self._channel.get(id, viewer=reader))
            except NotFound:
                if and_earlier:
                    raise
        own = [each.id for each in seen if not (by_person and each.recipient == ANY)]
        self._channel.mark_read(reader, own, and_earlier=and_earlier)

    def put_back(self, ids: Sequence[str]) -> None:
        self._channel.put_back(self._name, ids)

    def get(self, id: str) -> Message:
        return self._channel.get(id, viewer=self._name)

    def attachment(self, id: str, name: str) -> bytes:
        return self._channel.attachment(id, name, viewer=self._name)

    def page(
        self, before: int | None, after: int | str | None, limit: int, whole: bool, only: MailFilter
    ) -> list[Entry]:
        return self._channel.page(
            before=before,
            after=after,
            limit=_at_most(limit, MOST_MESSAGES),
            viewer=self._name,
            whole=whole,
            characters=MOST_CHARACTERS,
            **only,
        )

    def entries(self, seqs: Sequence[int]) -> list[Entry]:
        if len(seqs) > MOST_MESSAGES:
            raise BadInput(f"Ask for at most {MOST_MESSAGES} messages at a time.")
        return [entry for seq in seqs for entry in self.page(seq + 1, seq - 1, 1, False, {})]

    def count_after(self, seq: int) -> int:
        return self._channel.count_after(seq)

    def overview(self) -> Overview:
        """Without the messages that only the hub's person may see."""
        whole = self._channel.overview([self._name])
        for_person: tuple[Message, ...] = ()
        if self._has_person():
            person = self._person()
            unread = self._channel.unread(person, limit=_MOST_FOR_PERSON, agent=person)
            for_person = unread.messages
        return replace(whole, for_human=for_person, requests=self.standing().requests)

    def standing(self) -> Standing:
        return self._channel.standing(self._name)

    def channels(self) -> list[ChannelSummary]:
        return self._channel.channels()

    def agents(self, query: str | None) -> list[Agent]:
        return self._channel.agents(query)

    def whois(self, address: str) -> Agent:
        return self._channel.whois(address)

    def traffic(self) -> list[Traffic]:
        return self._channel.traffic()

    def _has_person(self) -> bool:
        """The person joins the channel by writing, not by watching."""
        return self._token.grant.invited and person_at(self._name) in self._channel.members()

    def _person(self) -> str:
        person = person_at(self._name)
        if not self._token.grant.invited:
            raise PanepalError(f"This token speaks only as {self._name!r}.")
        with suppress(NotFound):
            namesake = self._channel.whois(f"{self._channel.name}/{person}")
            if namesake.present or namesake.harness:
                raise Conflict(f"An agent on the hub is named {person!r}. Join under another name.")
        return person


def _at_most(asked: int | None, most: int) -> int:
    return most if asked is None else min(asked, most)


OPERATIONS = frozenset(name for name in vars(Desk) if not name.startswith("_"))
