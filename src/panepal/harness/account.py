"""Keeps an agent on the account that it started with, whichever shell resumes it.

Only the variables that a harness file lists are stored. They name folders, and hold no secret.
"""

import json
from collections.abc import Mapping
from pathlib import Path

from panepal.errors import PanepalError
from panepal.harness.model import Harness
from panepal.paths import write_private_file

_VERSION = 1


def save_account(state_folder: Path, harness: Harness, environ: Mapping[str, str]) -> None:
    """A variable that is not set is stored too, since setting it later would change the account."""
    variables = {name: environ.get(name) for name in harness.account_variables}
    content = json.dumps({"version": _VERSION, "variables": variables})
    write_private_file(_file(state_folder), content.encode())


def with_saved_account(state_folder: Path, environ: Mapping[str, str]) -> dict[str, str]:
    restored = dict(environ)
    for name, value in _load(_file(state_folder)).items():
        if value is None:
            restored.pop(name, None)
        else:
            restored[name] = value
    return restored


def _load(path: Path) -> dict[str, str | None]:
    try:
        saved = json.loads(path.read_bytes())
        if saved["version"] != _VERSION:
            raise PanepalError(f"{path} was written by a newer panepal. Upgrade panepal.")
        variables = dict(saved["variables"])
        if not all(value is None or isinstance(value, str) for value in variables.values()):
            raise ValueError("a value is not text")
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise PanepalError(
            f"Cannot read {path} ({error}). Delete it to use the account of your current shell."
        ) from error
    return variables


def _file(state_folder: Path) -> Path:
    return state_folder / "account.json"
