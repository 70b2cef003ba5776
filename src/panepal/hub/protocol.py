"""What a hub and a joined machine agree on, beside the operations themselves."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import msgspec

from panepal.errors import BadInput, NotFound, PanepalError
from panepal.mail.model.message import Message
from panepal.mail.model.types import Conflict, UnreadFollowUp

HEARTBEAT_SECONDS = 5.0
# The bytes of the `changes` stream. A stream that ends without AGAIN has broken.
CHANGED = b"!"
ALIVE = b"\n"
AGAIN = b"."
_STATUSES: dict[type[PanepalError], int] = {BadInput: 400, NotFound: 404, Conflict: 409}
_REFUSED = 422


@dataclass(frozen=True)
class Admission:
    """What an invitation is traded for."""

    token: str = field(repr=False)
    channel: str
    name: str


def encode_error(error: PanepalError) -> tuple[int, dict[str, object]]:
    status = next((code for kind, code in _STATUSES.items() if isinstance(error, kind)), _REFUSED)
    extra = {"follow_ups": error.follow_ups} if isinstance(error, UnreadFollowUp) else {}
    return status, {"error": str(error), **extra}


def decode_error(status: int, reply: Mapping[str, Any]) -> PanepalError:
    if "follow_ups" in reply:
        follow_ups = msgspec.convert(reply["follow_ups"], tuple[Message, ...])
        return UnreadFollowUp(reply["error"], follow_ups)
    kind = next((kind for kind, code in _STATUSES.items() if code == status), PanepalError)
    return kind(reply["error"])
