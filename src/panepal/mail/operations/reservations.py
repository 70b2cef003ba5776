"""Advisory file reservations. They block no edit, and only inform the other agents."""

from collections.abc import Sequence

from panepal.calls.callers import Role
from panepal.errors import BadInput
from panepal.mail.model.file_patterns import check_pattern, may_overlap
from panepal.mail.model.types import Reservation
from panepal.mail.operations.connection import operation
from panepal.mail.operations.local import LocalConnection
from panepal.mail.store.queries import reservations as queries

_HOLDERS = Role.PERSON | Role.AGENT | Role.TOKEN
AN_HOUR = 3600
_A_WEEK = 7 * 86400
_MOST_FOR_ONE = 50


@operation(Role.ANYONE)
def reservations(mail: LocalConnection) -> tuple[Reservation, ...]:
    """The channel's current reservations."""
    return mail.read(queries.current)


@operation(_HOLDERS, writes=True)
def reserve(
    mail: LocalConnection, patterns: Sequence[str], seconds: float = AN_HOUR
) -> tuple[Reservation, ...]:
    """Reserve files or renew a reservation. Returns others' reservations that overlap."""
    name = mail.caller.name
    wanted = list(dict.fromkeys(map(check_pattern, patterns)))
    if not 0 < seconds <= _A_WEEK:
        raise BadInput("A reservation must last more than 0 seconds and at most 7 days.")
    with mail.writing(join=True) as ledger:
        held = queries.current(ledger)
        if len({*wanted, *(one.pattern for one in held if one.holder == name)}) > _MOST_FOR_ONE:
            raise BadInput(
                f"You can reserve at most {_MOST_FOR_ONE} patterns. Use folders or globs."
            )
        mail.charge(wanted)
        queries.reserve(ledger, name, wanted, seconds)
    return tuple(
        one
        for one in held
        if name not in (one.holder, *one.rivals)
        if any(may_overlap(one.pattern, each) for each in wanted)
    )


@operation(_HOLDERS, writes=True)
def release_files(mail: LocalConnection, patterns: Sequence[str] = ()) -> None:
    """Release the caller's given patterns, or all. The user can release anyone's by pattern."""
    wanted = list(map(check_pattern, patterns))
    with mail.writing() as ledger:
        is_person = mail.caller.role is Role.PERSON and wanted
        names = {one.holder for one in queries.current(ledger)} if is_person else {mail.caller.name}
        ledger.record(
            *({"op": "unreserve", "name": name, "patterns": wanted} for name in sorted(names))
        )
