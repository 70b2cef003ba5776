"""Reads and writes the small JSON files of a home. Each one has the version of its format."""

import json
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any, TypeVar

from panepal.errors import PanepalError
from panepal.paths import cannot_read, write_private_file

T = TypeVar("T")


class UnusableFile(PanepalError):
    """The file is damaged, or a later release wrote it."""


def read_json(
    path: Path, parse: Callable[[Any], T], fix: str = "", versions: Collection[int] = (1,)
) -> T | None:
    """None if there is no such file. `fix` tells the user what to do with a damaged one."""
    try:
        document = json.loads(path.read_bytes())
        if document["version"] not in versions:
            raise UnusableFile(f"{path} was written by a newer panepal. Upgrade panepal.")
        return parse(document)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise cannot_read(path, error) from error
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise UnusableFile(f"{path} is damaged. {fix}") from error


def write_json(path: Path, fields: Mapping[str, object], version: int = 1) -> None:
    write_private_file(path, json.dumps({"version": version, **fields}, indent=2).encode())
