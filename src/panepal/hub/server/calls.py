"""One admitted request, from its token to its response."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from contextlib import aclosing, contextmanager
from pathlib import Path

import anyio
from starlette.types import Message, Receive, Scope, Send

from panepal.hub.server.limits import Allowance, Refused, bad_token
from panepal.hub.tokens import Token
from panepal.mail.operations.local import LocalConnection


class Waits:
    """Every call that waits for mail, so that shutting down can end them as if time were up."""

    def __init__(self) -> None:
        self._stops: set[asyncio.Event] = set()
        self._has_ended = False

    @contextmanager
    def including(self, stop: asyncio.Event) -> Iterator[None]:
        self._stops.add(stop)
        if self._has_ended:
            stop.set()
        try:
            yield
        finally:
            self._stops.discard(stop)

    def end_all(self) -> None:
        self._has_ended = True
        for stop in self._stops:
            stop.set()


class TokenConnection(LocalConnection):
    """It reaches no further than the token, and its waits count against the token's limit."""

    def __init__(self, home: Path, token: Token, allowance: Allowance, waits: Waits) -> None:
        super().__init__(home, token.grant.channel, token.grant.caller, reach=token.grant.reach)
        self.allowance = allowance
        self.waits = waits

    async def changes(
        self, stop: asyncio.Event, *, only_own_mail: bool = False
    ) -> AsyncGenerator[str | None, None]:
        with self.allowance.wait(), self.waits.including(stop):
            async with aclosing(super().changes(stop, only_own_mail=only_own_mail)) as changes:
                async for trouble in changes:
                    yield trouble


class Call:
    """Nothing is sent once the caller has left or its token has lapsed."""

    def __init__(
        self, token: Token, mail: TokenConnection, scope: Scope, body: bytes, send: Send
    ) -> None:
        self.token = token
        self.mail = mail
        self.scope = scope
        self.body = body
        self.request_id: str | None = None
        self.was_answered = False
        self._send = send
        self._work = anyio.CancelScope()
        self._refusal: Refused | None = None
        self._has_read = False
        self._has_begun = False

    async def run(self, serve: Callable[[], Awaitable[None]], receive: Receive) -> None:
        """Raises the refusal that cut the call short, if there is still a response to put it in."""
        watcher = asyncio.create_task(self._notice_leaving(receive))
        try:
            with self._work:
                await serve()
        finally:
            watcher.cancel()
        if self._refusal and not self._has_begun:
            raise self._refusal
        if self._refusal and not self.was_answered:
            await self._send({"type": "http.response.body"})

    def cut_short(self, refusal: Refused) -> None:
        self._refusal = self._refusal or refusal
        self._work.cancel()

    async def receive(self) -> Message:
        if self._has_read:
            await anyio.sleep_forever()
        self._has_read = True
        return {"type": "http.request", "body": self.body}

    async def send(self, message: Message) -> None:
        if not self.token.is_valid:
            self.cut_short(bad_token())
        if self._refusal is None:
            self._has_begun = True
            await self._send(message)
            is_last = message["type"] == "http.response.body" and not message.get("more_body")
            self.was_answered = is_last and self._refusal is None

    async def _notice_leaving(self, receive: Receive) -> None:
        while (await receive())["type"] != "http.disconnect":
            pass
        if not self.was_answered:
            self.cut_short(Refused(400, "The caller has left."))
