"""What the hub holds for joined machines between their requests."""

import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from panepal.hub.protocol import HEARTBEAT_SECONDS
from panepal.hub.tokens import Token
from panepal.mail.model.types import Conflict
from panepal.mail.operations.connection import Connection

# Long enough that a short drop of the link does not hand the agent's claims to others.
_LEASE_SECONDS = 4 * HEARTBEAT_SECONDS
_REMEMBERED_TAKES = 1024
_Agent = tuple[Path, str]


def _agent_of(token: Token) -> _Agent:
    """Two workspaces may each have an agent with one address."""
    return token.path.parent, token.grant.address


@dataclass
class _Lease:
    token: Token
    holder: str
    presence: ExitStack
    ends: float


class Leases:
    """A remote agent is present for as long as its machine keeps saying so."""

    def __init__(self) -> None:
        self._leases: dict[_Agent, _Lease] = {}
        self._mutex = threading.Lock()

    def __bool__(self) -> bool:
        return bool(self._leases)

    def renew(self, token: Token, mail: Connection, holder: str) -> None:
        grant = token.grant
        ends = time.monotonic() + _LEASE_SECONDS
        self.end_lapsed()
        with self._mutex:
            if lease := self._leases.get(_agent_of(token)):
                if lease.holder != holder:
                    raise Conflict(
                        f"{grant.name!r} is already running on channel {grant.channel!r}. Stop it, "
                        f"or if it has just died, try again in {_LEASE_SECONDS:g} s."
                    )
                lease.ends = ends
                return
            presence = ExitStack()
            presence.enter_context(mail.present())
            self._leases[_agent_of(token)] = _Lease(token, holder, presence, ends)

    def end(self, token: Token, holder: str) -> None:
        with self._mutex:
            lease = self._leases.get(_agent_of(token))
            if lease and lease.holder == holder:
                self._leases.pop(_agent_of(token)).presence.close()

    def end_lapsed(self, *, all_of_them: bool = False) -> None:
        with self._mutex:
            for address, lease in list(self._leases.items()):
                if all_of_them or lease.ends < time.monotonic() or not lease.token.is_valid:
                    self._leases.pop(address).presence.close()


class Takes:
    """The mail that recent `take` calls reserved, for when one comes again for want of a reply."""

    def __init__(self) -> None:
        self._ids: dict[tuple[_Agent, int], Sequence[str]] = {}
        self._mutex = threading.Lock()

    def remember(self, token: Token, attempt: str, ids: Sequence[str]) -> None:
        with self._mutex:
            self._ids[_agent_of(token), hash(attempt)] = ids
            if len(self._ids) > _REMEMBERED_TAKES:
                del self._ids[next(iter(self._ids))]

    def recall(self, token: Token, attempt: str) -> Sequence[str]:
        with self._mutex:
            return self._ids.pop((_agent_of(token), hash(attempt)), ())
