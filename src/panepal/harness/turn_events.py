"""Turns a hook's payload, or a record of a transcript, into events that every harness shares."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any


class EventKind(StrEnum):
    DETAIL = "detail"
    """It adds its fields to what is known, and changes no state."""
    RECEIPT = "receipt"
    """A record that holds a hook's text for the model. Without such a rule, any record may."""
    STARTED = "started"
    STEP = "step"
    """A tool call has ended, and a model request follows."""
    REPLY = "reply"
    """The model has answered one request."""
    SUBAGENT_STARTED = "subagent_started"
    """Until it has ended, steps may be the sub-agent's, and carry no mail."""
    SUBAGENT_ENDED = "subagent_ended"
    """Its `transcript` is the sub-agent's, of which only the tokens count."""
    DONE = "done"
    FAILED = "failed"
    STALLED = "stalled"
    """It has failed, but looks busy until the harness tries again by itself."""
    INTERRUPTED = "interrupted"


@dataclass(frozen=True)
class TurnEvent:
    kind: EventKind
    prompt: str | None = None
    answer: str | None = None
    error: str | None = None
    transcript: str | None = None
    subagents: str | None = None
    """A glob pattern for sub-agents' transcripts, from the folder of the main one."""
    files: str | None = None
    """A path, a command or a patch: text that names the files which a step has used."""
    model: str | None = None
    id: str | None = None
    """Replies with the same id are one reply, of which the last record counts."""
    lifts_at: float | None = None
    input_tokens: float | None = None
    """All of the input, also what was read from a cache or written to one."""
    output_tokens: float | None = None
    cached_tokens: float | None = None
    cache_write_tokens: float | None = None
    cache_write_1h_tokens: float | None = None
    """The part of `cache_write_tokens` that is kept for an hour, which costs more."""
    output_text: str | None = None
    """What the model wrote, for a record with no count of it."""

    @property
    def has_tokens(self) -> bool:
        return bool(self.input_tokens or self.output_tokens or self.output_text)


TEXT_FIELDS = (
    *("prompt", "answer", "error", "transcript", "subagents"),
    *("files", "model", "id", "output_text"),
)
NUMBER_FIELDS = (
    *("lifts_at", "input_tokens", "output_tokens"),
    *("cached_tokens", "cache_write_tokens", "cache_write_1h_tokens"),
)
_LONGEST_TEXT = 200_000
_LARGEST_NUMBER = 1e11


@dataclass(frozen=True)
class EventRule:
    """Every text in it is a JMESPath expression."""

    kind: EventKind
    when: str
    fields: Mapping[str, str] = field(default_factory=dict)
    output: str | None = None
    """What the hook prints to hand over the text `mail`."""

    def output_for(self, record: Mapping[str, Any], mail: str) -> object:
        return self.output and _search(self.output, {**record, "mail": mail})


def events_in(record: object, rules: Sequence[EventRule]) -> Iterator[tuple[TurnEvent, EventRule]]:
    """A value of the wrong type counts as missing, since a harness may change its formats."""
    if not isinstance(record, dict):
        return
    for rule in rules:
        if _search(rule.when, record):
            found = {name: _search(source, record) for name, source in rule.fields.items()}
            values: dict[str, Any] = {
                name: _text(value) if name in TEXT_FIELDS else _number(value)
                for name, value in found.items()
            }
            yield TurnEvent(rule.kind, **values), rule


def check_expression(source: str) -> str | None:
    """Returns what is wrong with it."""
    import jmespath  # Most commands that load a harness never use its expressions.

    try:
        jmespath.compile(source)
    except (ValueError, RecursionError) as error:
        return str(error).partition("\n")[0].rstrip(":")
    return None


def _search(source: str, record: object) -> object:
    import jmespath

    try:
        return jmespath.search(source, record)
    except (ValueError, TypeError, RecursionError, OverflowError):
        return None


def _text(value: object) -> str | None:
    if not isinstance(value, str) or not value.strip():
        return None
    if len(value) > _LONGEST_TEXT:
        value = f"{value[:_LONGEST_TEXT]}\n… (truncated; see the pane for the rest)"
    return value.encode(errors="replace").decode()


def _number(value: object) -> float | None:
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return value if 0 <= value < _LARGEST_NUMBER and math.isfinite(value) else None
