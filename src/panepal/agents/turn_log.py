"""`teams/CHANNEL/turns/NAME.jsonl`: an agent's turns, and what each has used."""

import json
import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec

from panepal.agents.turns.model import Turn, Usage, iso_time
from panepal.errors import StorageError
from panepal.ipc.address import TeamAddress
from panepal.mail.model.deleted_text import DeletedText
from panepal.mail.store.redaction import redact_lines
from panepal.paths import cannot_write, make_private_folder
from panepal.text import encode_json

VERSION = 1
_BYTES_FOR_A_TURN = 20_000
_TURNS_IN_A_FIRST_READ = 16
_TEXTS = ("prompt", "answer", "detail")


@dataclass(frozen=True)
class LoggedTurn:
    turn: Turn
    usage: Usage | None = None

    def to_json(self) -> dict[str, Any]:
        turn = self.turn
        return {
            "state": turn.state.value,
            "started": iso_time(turn.started_at),
            "ended": iso_time(turn.ended_at),
            "prompt": turn.prompt,
            "answer": turn.answer,
            "error": turn.failure and str(turn.failure),
            "usage": self.usage and self.usage.to_json(),
        }

    def to_text(self) -> str:
        """The prompt and the answer are as they were, so make this safe before showing it."""
        turn = self.turn
        started = datetime.fromtimestamp(turn.started_at).strftime("%Y-%m-%d %H:%M:%S")
        facts = [started, turn.state.value]
        facts += [f"{max(turn.ended_at - turn.started_at, 0):.0f} s"] if turn.ended_at else []
        facts += [str(self.usage)] if self.usage else []
        prompt = turn.prompt and "> " + turn.prompt.strip().replace("\n", "\n> ")
        failure = f"Stopped on {turn.failure}" if turn.failure else None
        return "\n".join(filter(None, (f"── {' · '.join(facts)}", prompt, turn.answer, failure)))


@dataclass(frozen=True)
class _UsageLine:
    started_at: float
    usage: Usage
    at: float | None = None


def log_paths(address: TeamAddress) -> list[Path]:
    return sorted((address.folder / "turns").glob("*.jsonl"))


def log_path(address: TeamAddress, name: str) -> Path:
    return address.folder / "turns" / f"{name}.jsonl"


def append_turn(path: Path, turn: Turn, without: Sequence[DeletedText] = ()) -> None:
    """A later line for the same turn replaces this one."""
    fields = asdict(turn)
    for deleted in without:
        fields = deleted.removed_from_json(fields, _TEXTS)
    _append(path, {"turn": fields})


def redact(path: Path, deleted: DeletedText) -> None:
    redact_lines(path, deleted, _TEXTS)


def append_usage(path: Path, started_at: float, usage: Usage) -> None:
    """The lines for one turn add up."""
    _append(path, asdict(_UsageLine(started_at, usage, time.time())))


def read_turns(path: Path, most: int, running: Turn | None = None) -> list[LoggedTurn]:
    """The newest turns, oldest first. Lines that are damaged or of a later version are skipped."""
    # The first turn in the part that is read may have lost some of its lines.
    turns, used = _read_end(path, most + 1, lambda turns: len(turns) > most)
    if running:
        turns.setdefault(running.started_at, running)
    by_turn: dict[float, Usage] = {}
    for line in used:
        by_turn[line.started_at] = by_turn.get(line.started_at, Usage()) + line.usage
    logged = [LoggedTurn(turn, by_turn.get(started_at)) for started_at, turn in turns.items()]
    return logged[max(len(logged) - most, 0) :]


def read_since(path: Path, since: float) -> tuple[list[Turn], Usage | None]:
    """The turns that have ended since that Unix time, and all that has been used since."""
    turns, used = _read_end(
        path, _TURNS_IN_A_FIRST_READ, lambda turns: any(t.since < since for t in turns.values())
    )
    usages = [line.usage for line in used if (line.at or line.started_at) >= since]
    ended = [turn for turn in turns.values() if turn.since >= since]
    return ended, sum(usages, Usage()) if usages else None


def _read_end(
    path: Path, turns_at_first: int, is_enough: Callable[[dict[float, Turn]], bool]
) -> tuple[dict[float, Turn], list[_UsageLine]]:
    window = turns_at_first * _BYTES_FOR_A_TURN
    try:
        with open(path, "rb") as file:
            while True:
                start = file.seek(max(os.fstat(file.fileno()).st_size - window, 0))
                turns, used = _parse(file.read())
                if not start or is_enough(turns):
                    return turns, used
                window *= 4
    except FileNotFoundError:
        return {}, []
    except OSError as error:
        raise StorageError(f"Cannot read {path}: {error.strerror}. Check that file.") from error


def _parse(data: bytes) -> tuple[dict[float, Turn], list[_UsageLine]]:
    turns: dict[float, Turn] = {}
    used: list[_UsageLine] = []
    for line in data.split(b"\n"):
        with suppress(ValueError, TypeError, KeyError, RecursionError, OverflowError, OSError):
            record = json.loads(line)
            if record["v"] == VERSION and "turn" in record:
                turn: Turn = msgspec.convert(record["turn"], Turn)
                LoggedTurn(turn).to_json()  # This refuses a time that cannot be shown.
                turns[turn.started_at] = turn
            elif record["v"] == VERSION:
                used.append(msgspec.convert(record, _UsageLine))
    return turns, used


def _append(path: Path, record: dict[str, Any]) -> None:
    make_private_folder(path.parent)
    # The line break comes first, so that a line that a crash cut short spoils no other.
    line = b"\n" + encode_json({"v": VERSION, **record})
    try:
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "wb") as file:
            file.write(line)
    except OSError as error:
        raise cannot_write(path, error) from error


class Deletions:
    def __init__(self) -> None:
        self._deleted: list[tuple[float, DeletedText]] = []

    def add(self, deleted: DeletedText) -> None:
        self._deleted.append((time.time(), deleted))

    def since(self, began_at: float) -> list[DeletedText]:
        """What began after a deletion may use the same words anew, so it only loses the keys."""
        return [text if began_at <= at else text.keys_only for at, text in self._deleted]
