"""Turns bytes into text and values into JSON, and makes text safe to show."""

import json
import re
from collections.abc import Sequence

_ACTIVE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)


def decode(raw: bytes, errors: str = "strict") -> str:
    """Decode a user's file: UTF-8, unless a byte order mark names another encoding."""
    import webencodings  # Most commands read no such file, and they must start quickly.

    return webencodings.decode(raw, "utf-8", errors)[0]


def decode_lines(raw: bytes, errors: str = "strict") -> str:
    """Like `decode`, and every line ends in a plain newline."""
    return re.sub(r"\r+\n|\r", "\n", decode(raw, errors))


def encode_json(value: object) -> bytes:
    """Unlike msgspec's own encoder, this keeps the surrogates in a path that is not UTF-8."""
    return json.dumps(value, default=_to_builtins, separators=(",", ":")).encode()


def _to_builtins(value: object) -> object:
    import msgspec  # Plain values need no help, and the hook must start quickly.

    return msgspec.to_builtins(value, enc_hook=dict)


def visible(text: str) -> str:
    """Spell out control and text-direction characters. Line breaks and tabs stay."""
    return _ACTIVE.sub(_spell, text.replace("\r\n", "\n"))


def one_line(text: str, limit: int | None = None) -> str:
    line = re.sub(r"\s*[\n\t]\s*", " ", visible(text if limit is None else text[: limit * 4]))
    return line if limit is None or len(line) <= limit else line[: limit - 1] + "…"


def fenced(text: str, language: str = "") -> str:
    """A Markdown code block that the text cannot close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def path_list(paths: Sequence[str], between: str = ", ", most: int = 5) -> str:
    named = between.join(paths[:most])
    return f"{named} and {len(paths) - most:,} more" if len(paths) > most else named


def _spell(match: re.Match[str]) -> str:
    code = ord(match[0])
    control_pictures = 0x2400
    return chr(control_pictures + code) if code < 0x20 else f"‹U+{code:04X}›"
