"""Takes an agent off its channel for good, so that nobody waits for it or answers it."""

from contextlib import suppress

from panepal.mail.model.message import TASK_LABEL
from panepal.mail.model.types import Conflict
from panepal.mail.service import cancelling
from panepal.mail.store.channels import Store
from panepal.mail.store.queries import requests


def end_agent(store: Store, here: str, name: str) -> None:
    with store.writing(here) as ledger:
        ledger.record({"op": "leave", "name": name, "ended": True}, durable=True)
        held = requests.open_to(ledger, name)
        asked = requests.open_from(ledger, name)
        other_channels = list(ledger.state.asked)
    for other in filter(store.has, other_channels):
        asked += store.read(other, lambda ledger: requests.open_from(ledger, f"{here}/{name}"))
    # A task closes its own requests.
    for request in held:
        if TASK_LABEL not in request.labels:
            cancelling.fail(store, here, request.id, f"{name} has ended with its task")
    for request in asked:
        if TASK_LABEL not in request.labels:
            with suppress(Conflict):  # It has been answered meanwhile.
                cancelling.cancel(store, here, request.id, name)
