"""The values of the event stream."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any


@dataclass(frozen=True)
class StreamEvent:
    cursor: str
    type: str
    time: datetime
    fields: Mapping[str, Any]

    def to_json(self) -> dict[str, object]:
        return {
            "cursor": self.cursor,
            "type": self.type,
            "time": self.time.isoformat(),
            **self.fields,
        }


@dataclass(frozen=True)
class TeamEvent:
    type: str
    fields: Mapping[str, str | None]


@dataclass(frozen=True)
class EventPage:
    events: tuple[StreamEvent, ...]
    cursor: str
    """Where the next page starts."""
