"""Amounts of disk as people write and read them."""

import re

from panepal.errors import BadInput

_UNITS = {"k": 2**10, "m": 2**20, "g": 2**30, "t": 2**40}
_SIZE = re.compile(r"([0-9]{1,6}(?:\.[0-9]+)?) ?([kmgt])(?:i?b)?")


def parse_size(text: str) -> int | None:
    """Bytes. The word `none` gives None."""
    if text.strip().lower() == "none":
        return None
    match = _SIZE.fullmatch(text.strip().lower())
    if match is None or not (size := int(float(match[1]) * _UNITS[match[2]])):
        raise BadInput(f"{text[:40]!r} is not a size. Write it like 500M or 2G, or give 'none'.")
    return size


def show_size(size: int) -> str:
    letter = next((letter for letter in "tgm" if size >= _UNITS[letter]), "k")
    return f"{size / _UNITS[letter]:.1f}".removesuffix(".0") + f" {letter.upper()}iB"
