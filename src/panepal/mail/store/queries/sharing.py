"""Spreads requests to `any` over the running agents, so that the quickest does not take all."""

import time

from panepal.mail.store import pid_files
from panepal.mail.store.ledger import Ledger
from panepal.mail.store.schema import OPEN_REQUEST
from panepal.names import HUMAN

SHARING_SECONDS = 30


def free_agents(ledger: Ledger, but: str) -> set[str]:
    """The other running agents that hold no request."""
    return set(pid_files.present_names(ledger.layout)) - _holders(ledger).keys() - {but}


def held_back(ledger: Ledger, name: str) -> set[int]:
    """The waiting requests, with their follow-ups, that this holder must leave to others."""
    claimed_at = None if name == HUMAN else _holders(ledger).get(name)
    if claimed_at is None or not (free := free_agents(ledger, but=name)):
        return set()
    now = time.time()
    rows = ledger.rows(
        f"SELECT seq, d.sender FROM deliveries d INDEXED BY open_requests CROSS JOIN messages m"
        f" USING (seq) WHERE d.name = 'any' AND {OPEN_REQUEST}"
        " AND min(abs(?1 - m.at), abs(?1 - ?2)) < ?3",
        (now, claimed_at, SHARING_SECONDS),
    )
    return {seq for seq, sender in rows if free - {sender}}


def all_held_back(ledger: Ledger) -> dict[str, set[int]]:
    return {name: seqs for name in _holders(ledger) if (seqs := held_back(ledger, name))}


def _holders(ledger: Ledger) -> dict[str, float]:
    """When each agent that holds a request last claimed one."""
    return dict(
        ledger.rows(
            "SELECT name, max(claimed) FROM deliveries INDEXED BY claims"
            f" WHERE claim IS NOT NULL AND {OPEN_REQUEST} GROUP BY name"
        )
    )
