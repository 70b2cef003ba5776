"""Colours one line of code at a time, so that only the lines on the screen cost anything."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby
from pathlib import PurePosixPath

from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_for_filename
from pygments.token import Comment, Generic, Keyword, Name, Number, Operator, String

_LONGEST_COLOURED_LINE = 400
_KNOWN_BY_NAME = ("Makefile", "Dockerfile", "CMakeLists.txt", "Gemfile", "Rakefile", "BUILD")
_COLOURS = {
    Comment: "muted",
    Keyword: "accent",
    Operator.Word: "accent",
    Name.Decorator: "accent",
    String: "success",
    Number: "warning",
    Name.Function: "primary",
    Name.Class: "primary",
    Name.Builtin: "primary",
    Name.Tag: "primary",
    Generic.Heading: "primary",
    Generic.Subheading: "primary",
}


@lru_cache(maxsize=1024)
def lexer_of(path: str) -> Lexer | None:
    """The first call for a language is slow, and should be made off the event loop."""
    file = PurePosixPath(path)
    return _lexer_named(file.name if file.name in _KNOWN_BY_NAME else f"file{file.suffix}")


@lru_cache(maxsize=1024)
def coloured(text: str, lexer: Lexer | None) -> Sequence[tuple[str, str]]:
    """The line in parts, each with the name of a theme's colour."""
    if lexer is None or len(text) > _LONGEST_COLOURED_LINE:
        return [(text, "foreground")]
    tokens = lexer.get_tokens_unprocessed(f"{text}\n")
    parts = [
        ("".join(part for _, _, part in run).replace("\n", ""), colour)
        for colour, run in groupby(tokens, lambda token: _colour_of(token[1].split()))
    ]
    # Some lexers drop what they do not expect, and the person must see all of the line.
    return parts if "".join(part for part, _ in parts) == text else [(text, "foreground")]


def _colour_of(kinds: Sequence[object]) -> str:
    return next((colour for kind, colour in _COLOURS.items() if kind in kinds), "foreground")


@lru_cache(maxsize=1024)
def _lexer_named(name: str) -> Lexer | None:
    kind = find_lexer_class_for_filename(name)
    return kind() if kind else None
