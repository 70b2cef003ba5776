"""What a mail operation is called with: one caller's connection to one channel."""

from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, Concatenate, Generic, ParamSpec, Protocol, TypeVar, cast

from panepal.calls.callers import Caller, Role
from panepal.calls.operation import Operation

if TYPE_CHECKING:
    import asyncio

    from panepal.mail.operations.local import LocalConnection

P = ParamSpec("P")
R = TypeVar("R")
Progress = Callable[[int, int], None]
# One response of a hub holds no more than about this much mail, whatever limit is asked for.
MOST_MESSAGES = 1000
MOST_CHARACTERS = 16_000_000


class Connection(Protocol):
    """The channel is in a home on this machine, or on a hub. Any thread may use a connection."""

    @property
    def channel(self) -> str: ...

    @property
    def caller(self) -> Caller: ...

    def run(self, operation: "MailOperation[..., Any]", arguments: Mapping[str, Any]) -> Any: ...

    def acting_as(self, caller: Caller) -> "Connection": ...

    def exists(self) -> bool:
        """Whether the channel exists. Unlike most calls, this does not create it."""

    def catch_up(self, progress: Progress | None = None, *, join: bool = False) -> None:
        """Index new mail. If that takes long, `progress` gets the amount done and the total.

        With `join`, the caller joins the channel, unless it is read-only.
        """

    def changes(
        self, stop: "asyncio.Event", *, only_own_mail: bool = False
    ) -> AsyncGenerator[str | None, None]:
        """Yield once when the watch is live, then after each new event, until `stop` is set.

        With `only_own_mail`, an event may be skipped if it leaves the caller without unread mail
        and the pause as it was. A text that is yielded says why watching has just failed; it is
        tried again by itself.
        """

    def present(self, kept: int | str | None = None) -> AbstractContextManager[int | str]:
        """While held, the caller counts as running. A second agent with its name is refused."""

    def guard(self, limit: int, kept: int | None = None) -> AbstractContextManager[int | None]:
        """While held, delivery pauses if the agents loop. A limit of 0 turns that off."""


class MailOperation(Operation, Generic[P, R]):
    def __init__(
        self,
        handler: Callable[Concatenate["LocalConnection", P], R],
        callers: Role,
        writes: bool,
        tool: str | None,
    ) -> None:
        super().__init__(handler, callers)
        self.writes = writes
        self.tool = tool

    def __call__(self, connection: Connection, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return cast(R, connection.run(self, self.bind(*args, **kwargs)))


def operation(
    callers: Role, *, writes: bool = False, tool: str | None = None
) -> Callable[[Callable[Concatenate["LocalConnection", P], R]], MailOperation[P, R]]:
    """Declare a mail operation.

    If tokens may call it, the hub serves it at `/api/v1/NAME`. The user of a joined machine reads
    as their agent, but runs an operation that `writes` under their own name. With `tool`, agents
    also get it as an MCP tool of that name.
    """
    return lambda handler: MailOperation(handler, callers, writes, tool)
