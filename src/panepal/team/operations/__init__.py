"""The team operations, which a host runs for its window and for the commands on its socket."""

from typing import TYPE_CHECKING, Any

from panepal.calls.operation import declared_in

if TYPE_CHECKING:
    from panepal.team.operations.session import TeamOperation


def operations() -> "dict[str, TeamOperation[..., Any]]":
    from panepal.team.operations.session import TeamOperation

    return declared_in(__name__, TeamOperation)
