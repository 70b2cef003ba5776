"""Reads the TOML files that users edit, however their editor saved them.

A mistake is reported with the file, the key and the nearest right spelling.
"""

import re
import tomllib
import unicodedata
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

from panepal.errors import BadInput, did_you_mean
from panepal.text import decode_lines

T = TypeVar("T")
FORMAT_VERSION = 1

_KIND_NAMES = {
    str: 'text in quotes, such as "x"',
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    list: "a list in [brackets]",
    dict: "a table",
}


def read_toml(path: Path) -> "Table":
    try:
        raw = path.read_bytes()
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    try:
        table = Table(path, tomllib.loads(decode_lines(raw)))
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{path}: line {line} is not UTF-8. Save the file as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{path} is not valid TOML: {error}. {_fix(raw, error)}") from error
    except RecursionError as error:
        raise BadInput(f"{path} is nested too deeply. Flatten it.") from error
    version = table.get("version", int, FORMAT_VERSION)
    if version != FORMAT_VERSION:
        raise table.error("version", f"is {version}, not {FORMAT_VERSION}. Upgrade panepal.")
    return table


def toml_files(folder: Path) -> dict[str, Path]:
    """The folder's TOML files by lower-case stem; none if there is no such folder."""
    if not folder.is_dir():
        return {}
    return {
        path.stem.lower(): path
        for path in sorted(folder.iterdir())
        if path.suffix.lower() == ".toml" and not path.name.startswith(".")
    }


def _fix(raw: bytes, error: tomllib.TOMLDecodeError) -> str:
    """Text pasted from a web page can have spaces and quotes that only look like ASCII."""
    if place := re.search(r"line (\d+), column (\d+)", str(error)):
        found = decode_lines(raw).split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1]
        if not found.isascii():
            return f"Retype the {unicodedata.name(found, 'character').lower()} there in ASCII."
    return "Fix that line."


def _fold(key: str) -> str:
    return key.lower().replace("-", "_")


class Table:
    """One TOML table. Keys match in any letter case, and `-` matches `_`."""

    def __init__(self, path: Path, values: Mapping[str, Any], prefix: str = "") -> None:
        self.path = path
        self.as_written = values
        self._prefix = prefix

    def __contains__(self, key: str) -> bool:
        return bool(self._spellings(key))

    def __iter__(self) -> Iterator[str]:
        return iter(self.as_written)

    def error(self, key: str, problem: str) -> BadInput:
        return BadInput(f"{self.path}: {self._prefix + key!r} {problem}")

    def allow_only(self, *known: str) -> "Table":
        allowed = {*known} if self._prefix else {*known, "version"}
        for key in self:
            if _fold(key) not in allowed:
                hint = did_you_mean(key, allowed) or f" Known keys: {', '.join(sorted(allowed))}."
                raise self.error(key, f"is not a known key.{hint}")
        return self

    def optional(self, key: str, kind: type[T]) -> T | None:
        spellings = self._spellings(key)
        if not spellings:
            return None
        if len(spellings) > 1:
            raise self.error(key, f"is given twice, as {' and '.join(spellings)}. Keep one.")
        value: Any = self.as_written[spellings[0]]
        if kind is float and type(value) is int:
            value = float(value)
        if not isinstance(value, kind) or (kind is int and type(value) is bool):
            raise self.error(key, f"must be {_KIND_NAMES[kind]}, not {value!r}.")
        return value

    def get(self, key: str, kind: type[T], default: T) -> T:
        value = self.optional(key, kind)
        return default if value is None else value

    def require(self, key: str, kind: type[T]) -> T:
        value = self.optional(key, kind)
        if value is None:
            raise self.error(key, f"is missing. Add it, as {_KIND_NAMES[kind]}.")
        return value

    def number(self, key: str, default: int, least: int, most: int) -> int:
        value = self.get(key, int, default)
        if not least <= value <= most:
            raise self.error(key, f"must be from {least} to {most}, not {value}.")
        return value

    def choice(self, key: str, choices: Collection[str], default: str) -> str:
        value = self.get(key, str, default).strip().lower()
        if value not in choices:
            hint = did_you_mean(value, choices) or f" Use one of: {', '.join(choices)}."
            raise self.error(key, f"cannot be {value!r}.{hint}")
        return value

    def strings(self, key: str) -> tuple[str, ...]:
        values: list[Any] = self.get(key, list, [])
        if not all(isinstance(value, str) for value in values):
            raise self.error(key, 'must be a list of strings, such as ["a", "b"].')
        return tuple(values)

    def table(self, key: str) -> "Table":
        """The sub-table, which is empty if absent."""
        return Table(self.path, self.get(key, dict, {}), f"{self._prefix}{key}.")

    def tables(self, key: str) -> list["Table"]:
        values: list[Any] = self.get(key, list, [])
        if not all(isinstance(value, dict) for value in values):
            raise self.error(key, f"must be written as [[{key}]] tables.")
        return [
            Table(self.path, value, f"{self._prefix}{key}[{number}].")
            for number, value in enumerate(values, 1)
        ]

    def _spellings(self, key: str) -> list[str]:
        return [written for written in self.as_written if _fold(written) == _fold(key)]
