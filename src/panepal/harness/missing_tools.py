"""Remembers which harnesses last started without panepal's tools, so that `doctor` can say so."""

from pathlib import Path

from panepal.harness.model import Harness
from panepal.paths import write_private_file


def note_tools(home: Path, harness: Harness, *, missing: bool) -> None:
    if missing:
        write_private_file(_sign(home, harness), b"")
    else:
        _sign(home, harness).unlink(missing_ok=True)


def last_lacked_tools(home: Path, harness: Harness) -> bool:
    return _sign(home, harness).exists()


def _sign(home: Path, harness: Harness) -> Path:
    return home / "no-tools" / harness.name
