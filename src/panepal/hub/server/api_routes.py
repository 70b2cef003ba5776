"""`/api/v1/`, for joined machines: a route for each operation that a token may call."""

import asyncio
import threading
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import ExitStack, aclosing, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from anyio import to_thread
from pydantic import BaseModel, ValidationError
from starlette.responses import Response

from panepal.calls.callers import Role
from panepal.calls.validation import arguments_model
from panepal.errors import BadInput, NotAllowed, NotFound
from panepal.hub import protocol
from panepal.hub.protocol import HEARTBEAT_SECONDS
from panepal.hub.server.calls import Call, TokenConnection
from panepal.hub.server.limits import Refused
from panepal.hub.tokens import Token
from panepal.mail.model.types import Conflict
from panepal.mail.operations import directory, mailbox, operations
from panepal.mail.operations.connection import Connection, MailOperation
from panepal.text import encode_json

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
    """The mail that recent `take` calls reserved, in case a call is repeated after a lost reply."""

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


M = TypeVar("M", bound=BaseModel)
Endpoint = Callable[[Call], Awaitable[None]]
# Otherwise a stream whose connection died silently would hold a waiting slot for long.
_STREAM_SECONDS = 60


class _Envelope(BaseModel):
    """What a request may have beside the operation's arguments."""

    by_person: bool = False
    attempt: str = ""
    """The same for each try of one `take`, so that mail is not kept for a reply that was lost."""


class _Presence(BaseModel):
    holder: str


def endpoints(leases: Leases) -> dict[str, Endpoint]:
    def arrive(call: Call) -> None:
        leases.renew(call.token, call.mail, parse(_Presence, call.body).holder)

    def leave(call: Call) -> None:
        leases.end(call.token, parse(_Presence, call.body).holder)

    takes = Takes()
    handlers: dict[str, Callable[[Call], object]] = {
        each.name: partial(_run, each, takes)
        for each in operations().values()
        if Role.TOKEN in each.callers
    }
    handlers |= {"arrive": arrive, "leave": leave}
    found: dict[str, Endpoint] = {name: partial(_answer, each) for name, each in handlers.items()}
    return found | {"changes": _stream_changes, "{unknown:path}": _no_such_route}


def parse(model: type[M], body: bytes) -> M:
    try:
        return model.model_validate_json(body or b"{}", strict=True)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))[:60] or "its body"
        if first["type"] in ("unexpected_keyword_argument", "extra_forbidden"):
            raise BadInput(
                f"The hub does not know {place!r}. Run the same version of panepal on both "
                "machines, and restart the hub."
            ) from error
        if "surrogate" in first["msg"]:
            raise BadInput("The text is not valid UTF-8. Convert it.") from error
        raise BadInput(f"The request is malformed at {place}: {first['msg'][:100]}.") from error


async def _answer(handler: Callable[[Call], object], call: Call) -> None:
    body = await to_thread.run_sync(lambda: encode_json({"result": handler(call)}))
    await Response(body, media_type="application/json")(call.scope, call.receive, call.send)


def _run(operation: MailOperation[..., Any], takes: Takes, call: Call) -> object:
    arguments = dict(parse(arguments_model(operation, _Envelope), call.body))
    by_person = arguments.pop("by_person")
    attempt = arguments.pop("attempt")
    mail = _as_person(call.mail) if by_person and operation.writes else call.mail
    if operation is not mailbox.take:
        return mail.run(operation, arguments)
    mailbox.put_back(mail, takes.recall(call.token, attempt))
    batch = mailbox.take(mail, **arguments)
    if attempt and batch.messages:
        takes.remember(call.token, attempt, [each.id for each in batch.messages])
    return batch


def _as_person(mail: TokenConnection) -> TokenConnection:
    if (person := mail.caller.person) is None:
        raise NotAllowed(f"This token can only send as {mail.caller.name!r}.")
    with suppress(NotFound):
        namesake = directory.whois(mail, f"{mail.channel}/{person}")
        if namesake.present or namesake.harness:
            raise Conflict(f"An agent on the hub is named {person!r}. Join under another name.")
    return mail.acting_as(replace(mail.caller, name=person))


async def _no_such_route(call: Call) -> None:
    raise Refused(404, "The hub has no such route. Run the same version on both machines.")


async def _stream_changes(call: Call) -> None:
    async def write(chunk: bytes) -> None:
        await call.send({"type": "http.response.body", "body": chunk, "more_body": bool(chunk)})

    async def beat() -> None:
        while True:
            await asyncio.sleep(protocol.HEARTBEAT_SECONDS)
            await write(protocol.ALIVE)

    headers = [(b"content-type", b"text/plain"), (b"x-accel-buffering", b"no")]
    heartbeat = None
    stop = asyncio.Event()
    timer = asyncio.get_running_loop().call_later(_STREAM_SECONDS, stop.set)
    try:
        async with aclosing(call.mail.changes(stop)) as changes:
            async for _ in changes:
                if heartbeat is None:
                    await call.send(
                        {"type": "http.response.start", "status": 200, "headers": headers}
                    )
                    heartbeat = asyncio.create_task(beat())
                await write(protocol.CHANGED)
    finally:
        timer.cancel()
        if heartbeat:
            heartbeat.cancel()
    if heartbeat is None:
        raise Refused(503, "The hub is shutting down.")
    await write(protocol.AGAIN)
    await write(b"")
