"""One joined name's calls to its hub. A dropped connection loses and duplicates nothing."""

import asyncio
import json
import os
import threading
import time
from collections.abc import AsyncGenerator, Callable, Iterator, Sequence
from contextlib import aclosing, contextmanager, suppress
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path
from typing import Any

from panepal.errors import PanepalError
from panepal.hub.client.link import HubLink, LinkDown
from panepal.hub.client.memberships import Membership
from panepal.hub.protocol import HEARTBEAT_SECONDS
from panepal.mail.model.types import SendOptions, Sent
from panepal.paths import write_private_file
from panepal.project_homes import trusted_path
from panepal.text import encode_json

# After this long, the same words are taken to be a new message.
_RESEND_SECONDS = 3600


class Unfinished:
    def __init__(self, home: Path, address: str) -> None:
        self._folder = trusted_path(home, "hub") / "unfinished.v1" / address

    def keep_receipt(self, ids: Sequence[str]) -> None:
        path = self._folder / f"{os.urandom(8).hex()}.read"
        write_private_file(path, json.dumps(list(ids)).encode())

    def receipts(self) -> Iterator[list[str]]:
        """Each is forgotten once the loop over them has dealt with it."""
        for path in self._folder.glob("*.read"):
            try:
                ids = json.loads(path.read_bytes())
            except (FileNotFoundError, ValueError):
                ids = []
            yield ids
            path.unlink(missing_ok=True)

    def send_in_doubt(self, content: object) -> "SendInDoubt":
        return SendInDoubt(self._folder / f"{sha256(encode_json(content)).hexdigest()}.key")


class SendInDoubt:
    """The key of a send that may have arrived. Sending the same again uses the same key."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.key = f"hub-{os.urandom(16).hex()}"
        self.is_repeat = False
        with suppress(FileNotFoundError):
            if time.time() - path.stat().st_mtime < _RESEND_SECONDS:
                self.key = path.read_text()
                self.is_repeat = True

    def keep(self) -> None:
        write_private_file(self._path, self.key.encode())

    def forget(self) -> None:
        self._path.unlink(missing_ok=True)


_RETRY_SECONDS = 1


@dataclass(frozen=True)
class RetryPolicy:
    """What to do when the link drops."""

    seconds: float
    say: Callable[[str], None]
    waits_it_out: bool
    """If not, `changes` raises, so that its caller can show the fault and then call it again."""


class RemoteAgent:
    def __init__(self, home: Path, membership: Membership, retry: RetryPolicy) -> None:
        self.name = membership.name
        self._link = HubLink(membership.url, membership.token, membership.authority, retry.say)
        self._retry = retry
        self._unfinished = Unfinished(home, membership.address)
        self._watches: list[asyncio.Event] = []

    def call(self, route: str, kind: Any = None, **arguments: object) -> Any:
        """A call that is made during a wait is tried for as long as that wait lasts."""
        deadline = time.monotonic() + self._retry.seconds
        watches = list(self._watches)

        def go_on() -> bool:
            if watches:
                return any(stop in self._watches and not stop.is_set() for stop in watches)
            return time.monotonic() < deadline

        return self._link.call(route, kind, arguments, go_on)

    def send_kept_receipts(self) -> None:
        """Call this before anything whose answer depends on what has been read."""
        for ids in self._unfinished.receipts():
            self.call("mark_read", ids=ids, and_earlier=False)

    def mark_read(self, ids: Sequence[str]) -> None:
        try:
            self.call("mark_read", ids=ids, and_earlier=False)
        except LinkDown:
            self._unfinished.keep_receipt(ids)
            self._retry.say("The hub will mark this as read once the connection is back.")

    def send(self, body: str, options: SendOptions, by_person: bool) -> Sent:
        doubt = self._unfinished.send_in_doubt([body, options, by_person])
        keyed = replace(options, key=options.key or doubt.key)
        try:
            sent: Sent = self.call("send", Sent, body=body, options=keyed, by_person=by_person)
        except LinkDown as error:
            if not (error.in_doubt or doubt.is_repeat):
                raise PanepalError(f"{error.state} Nothing was sent. Send it again.") from error
            doubt.keep()
            raise PanepalError(
                f"{error.state} The message may have arrived. Send it again; "
                "it will not be duplicated."
            ) from error
        except KeyboardInterrupt:
            doubt.keep()
            raise
        doubt.forget()
        return sent if options.key else replace(sent, duplicate=False)

    @contextmanager
    def present(self, kept: str | None = None) -> Iterator[str]:
        """Yields the name of the lease's holder. `kept` is that of the team's last host."""
        holder = {"holder": kept or os.urandom(8).hex()}
        leaving = threading.Event()

        def tell(operation: str) -> None:
            # Other calls hit the same error and report it, and a lease expires by itself.
            with suppress(PanepalError):
                self._link.call(operation, None, holder, lambda: False)

        def stay() -> None:
            while not leaving.wait(HEARTBEAT_SECONDS):
                tell("arrive")
            tell("leave")

        self.call("arrive", **holder)
        heartbeat = threading.Thread(target=stay, name="hub-presence", daemon=True)
        heartbeat.start()
        try:
            yield holder["holder"]
        finally:
            leaving.set()
            heartbeat.join(HEARTBEAT_SECONDS)

    async def changes(self, stop: asyncio.Event) -> AsyncGenerator[str | None, None]:
        changed = asyncio.Event()
        tasks = [asyncio.create_task(self._listen(changed)), asyncio.create_task(stop.wait())]
        for task in tasks:
            task.add_done_callback(lambda _: changed.set())
        if self._retry.waits_it_out:
            self._watches.append(stop)
        try:
            while await changed.wait() and not stop.is_set():
                changed.clear()
                if tasks[0].done():
                    tasks[0].result()
                yield None
        finally:
            if self._retry.waits_it_out:
                self._watches.remove(stop)
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _listen(self, changed: asyncio.Event) -> None:
        while True:
            try:
                async with aclosing(self._link.changes()) as changes:
                    async for _ in changes:
                        changed.set()
            except LinkDown as error:
                if not self._retry.waits_it_out:
                    raise PanepalError(f"{error.state} Trying again.") from error
                self._link.report(error)
            await asyncio.sleep(_RETRY_SECONDS)
