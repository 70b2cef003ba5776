"""A turn, and what it has used."""

from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from typing import TYPE_CHECKING, NamedTuple

from panepal.agents.turns.failures import Failure

if TYPE_CHECKING:
    from panepal.mail.model.message import Message


class Moment(NamedTuple):
    steady: float
    """A monotonic clock, for short waits."""
    wall: float
    """Unix time, which keeps running while the machine sleeps."""


class TurnState(StrEnum):
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    INTERRUPTED = "interrupted"


@dataclass(frozen=True)
class Turn:
    state: TurnState
    started_at: float
    """Unix time. Among one agent's turns it also serves as the id."""
    ended_at: float | None = None
    prompt: str | None = None
    answer: str | None = None
    failure: Failure | None = None
    was_prompted_again: bool = False
    """Whether another prompt was sent into it, so that its answer may be to that one."""

    @property
    def since(self) -> float:
        return self.ended_at or self.started_at

    @property
    def was_cut_off(self) -> bool:
        return self.state in (TurnState.FAILED, TurnState.INTERRUPTED)

    @property
    def question(self) -> str | None:
        return question_in(self.answer or "")

    def to_json(self) -> dict[str, object]:
        return {
            "state": self.state.value,
            "since": iso_time(self.since),
            "answer": self.answer,
            "error": self.failure and str(self.failure),
            "error_kind": self.failure and self.failure.kind,
            "lifts_at": self.failure and iso_time(self.failure.lifts_at),
        }


@dataclass(frozen=True)
class Usage:
    input_tokens: int = 0
    """This includes `cached_tokens`."""
    output_tokens: int = 0
    cached_tokens: int = 0
    known_cost: float = 0.0
    """An estimate in US dollars, for the models that have a price."""
    lacks_prices: bool = False
    assumed_cost: float = 0.0
    """What the budget counts for the other models: their makers' highest known prices."""

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cached_tokens + other.cached_tokens,
            self.known_cost + other.known_cost,
            self.lacks_prices or other.lacks_prices,
            self.assumed_cost + other.assumed_cost,
        )

    def __sub__(self, other: "Usage") -> "Usage":
        return self + Usage(
            -other.input_tokens,
            -other.output_tokens,
            -other.cached_tokens,
            -other.known_cost,
            assumed_cost=-other.assumed_cost,
        )

    def __str__(self) -> str:
        tokens = f"{_short(self.input_tokens + self.output_tokens)} tokens"
        return tokens if self.cost_usd is None else f"{tokens}, ~${self.cost_usd:.2f}"

    @property
    def cost_usd(self) -> float | None:
        return None if self.lacks_prices else round(self.known_cost, 6)

    @property
    def budget_cost(self) -> float:
        return self.known_cost + self.assumed_cost

    def to_json(self) -> dict[str, object]:
        keys = ("input_tokens", "output_tokens", "cached_tokens", "cost_usd")
        return {key: getattr(self, key) for key in keys}


def asks_something(message: "Message") -> bool:
    return message.is_request or question_in(message.body) is not None


def question_in(text: str) -> str | None:
    """The last line, if that asks something."""
    last = text.strip().rpartition("\n")[2]
    return last if last.rstrip("*_` )").endswith(("?", "？")) else None


def iso_time(seconds: float | None) -> str | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC).isoformat()


def _short(count: int) -> str:
    if count >= 999_500:
        return f"{count / 1e6:.1f}M"
    if count >= 9950:
        return f"{count / 1e3:.0f}k"
    return f"{count / 1e3:.1f}k" if count >= 1000 else str(count)
