"""Notices that the package was replaced or moved under this process, which loads parts late."""

import os
from contextlib import suppress

import panepal


def _identity() -> tuple[int, int] | None:
    with suppress(OSError):
        found = os.stat(panepal.__file__)
        return found.st_ino, found.st_ctime_ns
    return None


_AT_START = _identity()


def is_gone() -> bool:
    return _identity() is None


def has_changed() -> bool:
    return _identity() != _AT_START
