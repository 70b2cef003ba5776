"""An operation that a host runs, for its window and for the commands on its socket."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Concatenate, Generic, ParamSpec, Protocol, TypeVar, cast

from panepal.calls.callers import Caller, Role
from panepal.calls.operation import Operation
from panepal.errors import BadInput

if TYPE_CHECKING:
    from panepal.ipc.address import TeamAddress
    from panepal.ipc.client import Client


class Session(Protocol):
    @property
    def caller(self) -> Caller: ...


S = TypeVar("S", bound=Session, contravariant=True)
P = ParamSpec("P")
R = TypeVar("R")


class TeamOperation(Operation, Generic[S, P, R]):
    """A request on the host's socket calls it by its name. Its result is plain JSON."""

    async def __call__(self, session: S, /, *args: P.args, **kwargs: P.kwargs) -> R:
        self.check(session.caller)
        return cast(R, await self.handler(session, *args, **kwargs))

    def ask(self, client: "Client", /, *args: P.args, **kwargs: P.kwargs) -> R:
        return cast(R, client.request(self.name, self.given(*args, **kwargs))["result"])

    def follow(
        self, client: "Client", on_text: Callable[[str], None], /, *args: P.args, **kwargs: P.kwargs
    ) -> R:
        """As `ask`, for an operation that reports how it is getting on."""
        return cast(R, client.request(self.name, self.given(*args, **kwargs), on_text)["result"])

    async def ask_async(
        self, address: "TeamAddress", within: float | None, /, *args: P.args, **kwargs: P.kwargs
    ) -> R:
        """The result has its declared type. A host that takes longer counts as frozen."""
        import msgspec  # This and asyncio are slow to import.

        from panepal.ipc import async_client

        answer = await async_client.request(address, self.name, self.given(*args, **kwargs), within)
        return cast(R, msgspec.convert(answer["result"], self.result_type))

    async def answer(self, session: S, given: object) -> R:
        """Run it with the arguments of a request on the socket."""
        try:
            arguments = self.convert(given)
        except (ValueError, TypeError) as error:
            raise BadInput(
                f"The request {self.name!r} is malformed: {error}. Correct it."
            ) from error
        self.check(session.caller)
        return cast(R, await self.handler(session, **arguments))


def operation(
    callers: Role,
) -> Callable[[Callable[Concatenate[S, P], Awaitable[R]]], TeamOperation[S, P, R]]:
    return lambda handler: TeamOperation(handler, callers)
