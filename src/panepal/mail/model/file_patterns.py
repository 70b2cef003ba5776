"""Patterns for a project's files, as in a reservation: a path, a folder or a glob."""

import posixpath
from fnmatch import fnmatchcase

from panepal.errors import BadInput

_LONGEST = 300


def check_pattern(pattern: str) -> str:
    plain = posixpath.normpath(pattern.strip() or "/")
    if (
        plain.startswith("/")
        or plain.partition("/")[0] == ".."
        or len(plain) > _LONGEST
        or not plain.isprintable()
    ):
        raise BadInput(
            f"{pattern[:60]!r} is not a path in the project. Write it relative to the root, like "
            "src/*.py."
        )
    return plain


def matches(pattern: str, path: str) -> bool:
    """A `*` crosses folders too."""
    globs = {pattern, pattern.replace("**/", "")}
    is_literal = pattern in (".", path) or path.startswith(f"{pattern}/")
    return is_literal or any(
        fnmatchcase(path, one) or fnmatchcase(path, f"{one}/*") for one in globs
    )


def may_overlap(one: str, other: str) -> bool:
    return matches(one, other) or matches(other, one)
