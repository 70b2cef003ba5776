"""HTTP requests to a hub. A reply can be lost, so every request must be safe to repeat."""

import asyncio
import ssl
import time
from collections.abc import AsyncGenerator, Callable, Mapping
from typing import Any

import httpx2
import msgspec

from panepal.errors import PanepalError
from panepal.hub import protocol
from panepal.hub.urls import API, host_of, is_loopback
from panepal.text import encode_json

_CONNECT_SECONDS = 5
_REPLY_SECONDS = 30
_FIRST_PAUSE = 0.1
_LONGEST_PAUSE = 1.0
_PASSING = frozenset({408, 429, 502, 503, 504})
_NEVER_LEFT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout)


class LinkDown(PanepalError):
    """A failure that may be temporary. If `in_doubt`, the hub may have carried out the call."""

    def __init__(self, url: str, cause: str, in_doubt: bool) -> None:
        self.state = f"The connection to the hub at {url} is down: {cause.rstrip('.')}."
        super().__init__(f"{self.state} Check the hub, and the tunnel if there is one.")
        self.in_doubt = in_doubt


class _Busy(LinkDown):
    """The token is over a limit. That slows a command down, and is not worth a line."""

    def __init__(self, text: str) -> None:
        PanepalError.__init__(self, text)
        self.state = text
        self.in_doubt = False


class HubLink:
    """`say` is told when the link drops and when it is back."""

    def __init__(
        self, url: str, token: str | None, authority: str | None, say: Callable[[str], None]
    ) -> None:
        self._url = url
        self._say = say
        self._is_down = False
        is_tls = url.startswith("https:")
        self._settings: dict[str, Any] = {
            "base_url": url + API,
            "headers": {"Authorization": f"Bearer {token}"} if token else {},
            "verify": ssl.create_default_context(cadata=authority) if authority else True,
            # A proxy would see a token that is sent without TLS.
            "trust_env": is_tls and not is_loopback(host_of(url)),
        }
        self._client = httpx2.Client(
            **self._settings, timeout=httpx2.Timeout(_REPLY_SECONDS, connect=_CONNECT_SECONDS)
        )

    def call(
        self, operation: str, kind: Any, arguments: Mapping[str, object], go_on: Callable[[], bool]
    ) -> Any:
        """Try again for as long as `go_on` says so."""
        content = encode_json(arguments)
        pause = _FIRST_PAUSE
        in_doubt = False
        while True:
            try:
                return self._post(operation, kind, content)
            except LinkDown as error:
                in_doubt = in_doubt or error.in_doubt
                error.in_doubt = in_doubt
                if not go_on():
                    raise
                self.report(error)
            time.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)

    async def changes(self) -> AsyncGenerator[None, None]:
        """Ends only by raising."""
        timeout = httpx2.Timeout(3 * protocol.HEARTBEAT_SECONDS, connect=_CONNECT_SECONDS)
        client = await asyncio.to_thread(httpx2.AsyncClient, **self._settings, timeout=timeout)
        chunk = protocol.AGAIN
        try:
            async with client:
                while chunk.endswith(protocol.AGAIN):
                    chunk = b""
                    async with client.stream("POST", "changes") as response:
                        if response.status_code != httpx2.codes.OK:
                            await response.aread()
                            self._result(response, None)
                        async for chunk in response.aiter_bytes():
                            if protocol.CHANGED in chunk:
                                self._note_up()
                                yield
        except httpx2.HTTPError as error:
            raise self._fault(error) from error
        raise LinkDown(self._url, "it ended the connection", False)

    def report(self, error: LinkDown) -> None:
        if not (self._is_down or isinstance(error, _Busy)):
            self._is_down = True
            self._say(f"{error.state} Trying again.")

    def _note_up(self) -> None:
        if self._is_down:
            self._is_down = False
            self._say("The connection to the hub is back.")

    def _post(self, operation: str, kind: Any, content: bytes) -> Any:
        try:
            response = self._client.post(
                operation, content=content, headers={"Content-Type": "application/json"}
            )
        except httpx2.HTTPError as error:
            raise self._fault(error) from error
        return self._result(response, kind)

    def _result(self, response: httpx2.Response, kind: Any) -> Any:
        status = response.status_code
        try:
            if status == httpx2.codes.TOO_MANY_REQUESTS:
                raise _Busy(response.json()["error"])
            if status in _PASSING:
                raise LinkDown(self._url, f"it answered {status} {response.reason_phrase}", True)
            self._note_up()
            if status != httpx2.codes.OK:
                raise protocol.decode_error(status, response.json())
            return msgspec.convert(response.json()["result"], kind)
        except (ValueError, LookupError, TypeError) as error:
            raise PanepalError(
                f"{self._url} did not respond like a panepal hub (status {status}). Check the "
                "URL and the hub's log, and that both machines run the same version."
            ) from error

    def _fault(self, error: httpx2.HTTPError) -> PanepalError:
        text = str(error)
        if "CERTIFICATE_VERIFY_FAILED" in text or "not trusted" in text:
            return PanepalError(
                f"The certificate of {self._url} is not trusted, or is for another name. "
                "Join with --ca FILE, giving the certificate that signed it."
            )
        cause = "it does not answer" if isinstance(error, httpx2.TimeoutException) else text
        cause = cause.rpartition("] ")[2] or "the connection broke"
        return LinkDown(self._url, cause, not isinstance(error, _NEVER_LEFT))
