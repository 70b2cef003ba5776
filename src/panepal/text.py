"""Decodes anyone's text, and makes it safe to show."""

import codecs
import re

_ACTIVE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)


def decode(raw: bytes, errors: str = "strict") -> str:
    """UTF-8, or UTF-16 with a byte order mark, as Windows programs write it."""
    is_utf16 = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return raw.decode("utf-16" if is_utf16 else "utf-8-sig", errors)


def decode_lines(raw: bytes, errors: str = "strict") -> str:
    """As `decode`, with every kind of line end made a plain one."""
    return re.sub(r"\r+\n|\r", "\n", decode(raw, errors))


def visible(text: str) -> str:
    """Spell out control and text-direction characters. Line breaks and tabs stay."""
    return _ACTIVE.sub(_spell, text.replace("\r\n", "\n"))


def one_line(text: str, limit: int | None = None) -> str:
    line = re.sub(r"\s*[\n\t]\s*", " ", visible(text if limit is None else text[: limit * 4]))
    return line if limit is None or len(line) <= limit else line[: limit - 1] + "…"


def _spell(match: re.Match[str]) -> str:
    code = ord(match[0])
    control_pictures = 0x2400
    return chr(control_pictures + code) if code < 0x20 else f"‹U+{code:04X}›"
