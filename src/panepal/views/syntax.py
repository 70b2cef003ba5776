"""The colours of a diff's lines, and the words that have changed within them.

    syntax = FileSyntax(file)
    for line in file.lines:
        for text, colour, is_changed in syntax.parts(line):
            ...

The old and the new file are each lexed from their start, so a line inside a long string or comment
gets that colour. The texts are as they are in the file, and so unsafe to show.
"""

import re
import time
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from functools import cache, cached_property, lru_cache
from itertools import groupby, pairwise
from pathlib import PurePosixPath
from typing import NamedTuple

from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_for_filename
from pygments.token import Comment, Generic, Keyword, Name, Number, Operator, String, _TokenType

from panepal.git.diffs import DiffLine, FileDiff

PLAIN = "foreground"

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
_KNOWN_BY_NAME = ("Makefile", "Dockerfile", "CMakeLists.txt", "Gemfile", "Rakefile", "BUILD")
# A lexer's patterns, and difflib, can take quadratic time.
_LONGEST_LINE = 1000
_MOST_PAIRS_TRIED = 200
_LEAST_LIKENESS = 0.5
_TOKENS_AT_ONCE = 50
_WORD = re.compile(r"\w+|\s+|.")

Span = tuple[int, int]
"""The start and the end of some characters of a line."""


class Part(NamedTuple):
    text: str
    colour: str
    """The name of one of a theme's colours."""
    is_changed: bool = False
    """Whether the line's other version lacks these words."""


class FileSyntax:
    """It does no work until it is asked for a line, and then lexes only as far as that."""

    def __init__(self, file: FileDiff) -> None:
        self._file = file
        self._partners: dict[DiffLine, DiffLine | None] = {}

    def parts(self, line: DiffLine) -> list[Part]:
        """Their texts add up to the line's. This blocks, and is for one thread at a time.

        The line may also be one of the new file's that lies between the hunks.
        """
        if line.new is not None:
            parts = self._new.parts(line.new)
        elif line.old is not None:
            parts = self._old.parts(line.old)
        else:
            return [Part(line.text, "muted")]
        code = line.text.removesuffix("\r")
        # Some lexers drop what they do not expect, and the user must see all of the line.
        if "".join(part.text for part in parts) != code:
            parts = [Part(code, PLAIN)]
        if code != line.text:
            parts = [*parts, Part("\r", "muted")]
        return _with_changes(parts, self.changed_words(line))

    def changed_words(self, line: DiffLine) -> Sequence[Span]:
        """There are none if the line is new, gone, or hardly like the one that it replaces."""
        if line not in self._partners and (block := self._blocks.get(line)):
            self._partners |= dict.fromkeys(block)
            for old, new in _pairs_in(block):
                self._partners |= {old: new, new: old}
        if (partner := self._partners.get(line)) is None:
            return ()
        if line.sign == "-":
            return _compare(line.text, partner.text).old
        return _compare(partner.text, line.text).new

    @cached_property
    def _blocks(self) -> dict[DiffLine, list[DiffLine]]:
        """For each changed line, the run of changed lines that it is in."""
        code = (line for line in self._file.lines if line.sign != "\\")
        blocks: dict[DiffLine, list[DiffLine]] = {}
        for is_changed, run in groupby(code, lambda line: line.sign in "+-"):
            if is_changed:
                block = list(run)
                blocks |= dict.fromkeys(block, block)
        return blocks

    @cached_property
    def _new(self) -> "_Side":
        file = self._file
        texts = dict(enumerate(file.new_lines(), 1))
        texts = texts or {line.new: line.text for line in file.lines if line.new}
        return _Side(texts, _lexer_of(file.stat.path))

    @cached_property
    def _old(self) -> "_Side":
        file = self._file
        texts = {line.old: line.text for line in file.whole_lines() if line.old}
        return _Side(texts, _lexer_of(file.stat.old_path or file.stat.path))


class _Side:
    """One version of a file. Where only hunks are known of it, each is lexed by itself."""

    def __init__(self, texts: dict[int, str], lexer: Lexer | None) -> None:
        self._lexed: dict[int, list[Part]] = {}
        self._rest = _lex_runs(texts, lexer) if lexer else iter(())

    def parts(self, number: int) -> list[Part]:
        while number not in self._lexed and (found := next(self._rest, None)):
            self._lexed[found[0]] = found[1]
        return self._lexed.get(number, [])


def _lex_runs(texts: dict[int, str], lexer: Lexer) -> Iterator[tuple[int, list[Part]]]:
    for _, run in groupby(enumerate(texts), lambda pair: pair[1] - pair[0]):
        numbers = [number for _, number in run]
        lines = (texts[number].removesuffix("\r") for number in numbers)
        code = "".join(f"{line}\n" if len(line) <= _LONGEST_LINE else "\n" for line in lines)
        yield from zip(numbers, _lex(code, lexer), strict=False)


def _lex(code: str, lexer: Lexer) -> Iterator[list[Part]]:
    line: list[Part] = []
    for count, (_, kind, token) in enumerate(lexer.get_tokens_unprocessed(code)):
        if count % _TOKENS_AT_ONCE == 0:
            time.sleep(0)  # This hands the GIL to the event loop, which may have a key waiting.
        colour = _colour_of(kind)
        for place, text in enumerate(token.split("\n")):
            if place:
                yield line
                line = []
            if line and line[-1].colour == colour:
                line[-1] = Part(line[-1].text + text, colour)
            elif text:
                line.append(Part(text, colour))


@cache
def _colour_of(kind: _TokenType) -> str:
    kinds = kind.split()
    return next((colour for parent, colour in _COLOURS.items() if parent in kinds), PLAIN)


def _lexer_of(path: str) -> Lexer | None:
    file = PurePosixPath(path)
    return _lexer_named(file.name if file.name in _KNOWN_BY_NAME else f"file{file.suffix}")


@lru_cache(maxsize=1024)
def _lexer_named(name: str) -> Lexer | None:
    kind = find_lexer_class_for_filename(name)
    return kind() if kind else None


class _Comparison(NamedTuple):
    likeness: float
    old: Sequence[Span] = ()
    new: Sequence[Span] = ()


def _pairs_in(block: Sequence[DiffLine]) -> Iterator[tuple[DiffLine, DiffLine]]:
    """Each removed line with the added one that is most like it, keeping their order."""
    removed = [line for line in block if line.sign == "-"]
    added = [line for line in block if line.sign == "+"]
    if len(removed) == len(added) or len(removed) * len(added) > _MOST_PAIRS_TRIED:
        yield from zip(removed, added, strict=False)
        return
    for old in removed:
        likeness = [_compare(old.text, new.text).likeness for new in added]
        if any(likeness):
            best = likeness.index(max(likeness))
            yield old, added[best]
            added = added[best + 1 :]


@lru_cache(maxsize=1024)
def _compare(old: str, new: str) -> _Comparison:
    if max(len(old), len(new)) > _LONGEST_LINE:
        return _Comparison(0)
    old_words = _WORD.findall(old)
    new_words = _WORD.findall(new)
    edits = SequenceMatcher(None, old_words, new_words).get_opcodes()
    same = "".join("".join(old_words[a:b]) for tag, a, b, _, _ in edits if tag == "equal")
    size = _ink(old) + _ink(new)
    likeness = 2 * _ink(same) / size if size else 1
    if likeness < _LEAST_LIKENESS:
        return _Comparison(0)
    changes = [edit for edit in edits if edit[0] != "equal"]
    return _Comparison(
        likeness,
        _spans(old_words, [(start, end) for _, start, end, _, _ in changes]),
        _spans(new_words, [(start, end) for _, _, _, start, end in changes]),
    )


def _ink(text: str) -> int:
    """Indentation does not make two lines alike."""
    return len("".join(text.split()))


def _spans(words: Sequence[str], ranges: Sequence[Span]) -> list[Span]:
    """Changes that only a blank separates are one."""
    spans: list[Span] = []
    text = "".join(words)
    for first, last in ranges:
        start = len("".join(words[:first]))
        end = len("".join(words[:last]))
        if start == end:
            continue
        if spans and text[spans[-1][1] : start].isspace():
            start = spans.pop()[0]
        spans.append((start, end))
    return spans


def cut_at(parts: Sequence[Part], spans: Sequence[Span]) -> Iterator[tuple[Part, bool]]:
    """The parts, cut at the edges of the spans, each with whether it is inside one."""
    start = 0
    for part in parts:
        end = start + len(part.text)
        near = [span for span in spans if span[0] < end and span[1] > start]
        edges = {start, end, *(edge for span in near for edge in span if start < edge < end)}
        for left, right in pairwise(sorted(edges)):
            is_inside = any(first <= left < last for first, last in near)
            yield part._replace(text=part.text[left - start : right - start]), is_inside
        start = end


def _with_changes(parts: list[Part], spans: Sequence[Span]) -> list[Part]:
    if not spans:
        return parts
    return [part._replace(is_changed=is_inside) for part, is_inside in cut_at(parts, spans)]
