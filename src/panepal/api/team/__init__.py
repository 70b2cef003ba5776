"""The team operations, which a host runs for its window and for the commands on its socket."""

from typing import TYPE_CHECKING, Any

from panepal.api.operation import declared_in

if TYPE_CHECKING:
    from panepal.api.team.session import TeamOperation


def operations() -> "dict[str, TeamOperation[..., Any]]":
    from panepal.api.team.session import TeamOperation

    return declared_in(__name__, TeamOperation)
