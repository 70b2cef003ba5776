"""Which files are reserved. A reservation ends with its time, its task or its holder."""

import time
from collections.abc import Sequence
from datetime import UTC, datetime

from panepal.mail.model.message import TASK_KEY
from panepal.mail.model.types import Reservation
from panepal.mail.store import pid_files
from panepal.mail.store.index import OPEN_REQUEST
from panepal.mail.store.ledger import Ledger

_OPEN = (
    f"FROM deliveries INDEXED BY open_requests CROSS JOIN messages USING (seq) WHERE {OPEN_REQUEST}"
)


def current(ledger: Ledger) -> tuple[Reservation, ...]:
    return tuple(
        Reservation(
            one["name"],
            one["pattern"],
            datetime.fromtimestamp(one["until"], UTC),
            tuple(ledger.state.rivals_of(one["name"])),
        )
        for one in ledger.state.reservations
        if one["until"] > time.time()
        and (not one["live"] or pid_files.is_present(ledger.layout, one["name"]))
        and (not one["task"] or _is_open(ledger, one["name"], one["task"]))
    )


def reserve(ledger: Ledger, name: str, patterns: Sequence[str], seconds: float) -> None:
    query = (
        f"SELECT id {_OPEN} AND name = ? AND state IN ('taken', 'read') AND key LIKE ? ORDER BY seq"
    )
    tasks = ledger.rows(query, (name, f"{TASK_KEY}%"))
    event = {
        "op": "reserve",
        "name": name,
        "patterns": list(patterns),
        "until": time.time() + seconds,
    }
    is_live = pid_files.is_present(ledger.layout, name)
    ledger.record(event | {"task": tasks[-1][0] if tasks else None, "live": is_live}, durable=True)


def forward(ledger: Ledger, name: str, to: str) -> None:
    """The first holder has ended, and the next has not started, so they do not depend on that."""
    held = [one for one in ledger.state.reservations if one["name"] == name]
    ledger.record(
        *(
            {"op": "reserve", "name": to, "patterns": [one["pattern"]], "live": False}
            | {"until": one["until"], "task": one["task"]}
            for one in held
        ),
        durable=True,
    )


def end_live_ones_of(ledger: Ledger, name: str) -> None:
    """Call this when an agent starts, or its previous process's reservations would come back."""
    held = ledger.state.reservations
    if patterns := [one["pattern"] for one in held if one["name"] == name and one["live"]]:
        ledger.record({"op": "unreserve", "name": name, "patterns": patterns})


def _is_open(ledger: Ledger, name: str, id: str) -> bool:
    return bool(ledger.rows(f"SELECT 1 {_OPEN} AND name = ? AND id = ?", (name, id)))
