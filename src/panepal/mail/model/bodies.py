"""Reads the little Markdown that cannot be mistaken for a name, a path or pasted output.

Agents write `__init__.py`, `a*b*c`, `\\\\server\\share`, diffs and tracebacks without fences, and
CommonMark would eat parts of each. So each line here stays a line, with every character but the
marks of code, bold text, web links, tables and deeper headings. The window and the HTML export
both show bodies through this.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

from panepal.mail.model.addresses import is_person
from panepal.mail.model.message import Message
from panepal.text import visible

Markup = Literal["all", "code", "none"]


class Span(NamedTuple):
    text: str
    bold: bool = False
    code: bool = False
    url: str | None = None


class Line(NamedTuple):
    spans: Sequence[Span]


class Code(NamedTuple):
    text: str
    language: str


class Table(NamedTuple):
    """The first row is the heading, and all rows have as many cells as it has."""

    rows: Sequence[Sequence[Sequence[Span]]]


Block = Line | Code | Table

# Every repetition is bounded, so that no line takes quadratic time.
_FENCE = re.compile(r"( *)(`{3,}|~~~(?=[A-Za-z]|$))[ \t]*+([\w+#.-]*+)[ \t]*+")
_HEADING = re.compile(r"(?:#{2,6} +|(?=# ))(?=\S)")
_TABLE_RULE = re.compile(r" *+:?-++:? *+")
_CELL_BORDER = re.compile(r"(?<!\\)\|")
_CODE_SPAN = r"(?<!`)(?P<ticks>`{1,3})(?!`)(?P<code>.{1,500}?)(?<!`)(?P=ticks)(?!`)"
_BOLD = r"(?<![\w*/\\.])\*\*(?![\s*/.,)])(?P<bold>.{1,500}?)(?<![\s*/\\(])\*\*(?![\w*/\\]|\.\w)"
_LINK = r"(?<![\w!\]])\[(?P<label>[^\[\]]{1,300}+)\]\((?P<url>https?://[^\s()]{1,2000}+)\)"
_INLINE = {"code": re.compile(_CODE_SPAN), "all": re.compile(f"{_CODE_SPAN}|{_BOLD}|{_LINK}")}
_LONGEST_MARKED_LINE = 4000


def markup_of(message: Message) -> Markup:
    """The person's text shows as typed, but for code in backticks."""
    return "code" if is_person(message.sender) else "all"


def parse_body(body: str, markup: Markup) -> Iterator[Block]:
    lines = visible(body).strip("\n").split("\n")
    at = 0
    while at < len(lines):
        block, at = _next_block(lines, at, markup)
        yield block


def _next_block(lines: list[str], at: int, markup: Markup) -> tuple[Block, int]:
    line = lines[at]
    if markup != "none" and (found := _code(lines, at, markup) or _table(lines, at, markup)):
        return found
    if markup == "all" and (heading := _HEADING.match(line)):
        return Line(_spans(line[heading.end() :], markup, bold=True)), at + 1
    return Line(_spans(line, markup)), at + 1


def _code(lines: list[str], at: int, markup: Markup) -> tuple[Code, int] | None:
    if not (opening := _FENCE.fullmatch(lines[at])):
        return None
    indent, fence, language = opening.groups()
    # Bare tildes underline a word in a traceback or a compiler's message.
    if fence == "~~~" and (markup != "all" or not language):
        return None
    end = at + 1
    while end < len(lines) and not _closes(lines[end], fence, len(indent)):
        end += 1
    text = "\n".join(line.removeprefix(indent) for line in lines[at + 1 : end])
    return (Code(text, language.lower()), end + 1) if text.strip() else None


def _closes(line: str, fence: str, indent: int) -> bool:
    marks = line.strip()
    return marks.startswith(fence) and not marks.strip(fence[0]) and line.find(fence) < indent + 4


def _table(lines: list[str], at: int, markup: Markup) -> tuple[Table, int] | None:
    if markup != "all" or "|" not in lines[at] or at + 1 == len(lines):
        return None
    head = _cells(lines[at])
    rule = _cells(lines[at + 1])
    if len(head) < 2 or len(head) != len(rule) or not all(map(_TABLE_RULE.fullmatch, rule)):
        return None
    rows = [head]
    end = at + 2
    while end < len(lines) and len(row := _cells(lines[end])) == len(head):
        rows.append(row)
        end += 1
    return Table([[_spans(cell, markup) for cell in row] for row in rows]), end


def _cells(line: str) -> list[str]:
    cells = _CELL_BORDER.split(line.strip().removeprefix("|"))
    return [cell.strip().replace("\\|", "|") for cell in (cells if cells[-1] else cells[:-1])]


def _spans(text: str, markup: Markup, *, bold: bool = False) -> list[Span]:
    if markup == "none" or len(text) > _LONGEST_MARKED_LINE:
        return [Span(text, bold)]
    spans = []
    at = 0
    for found in _INLINE[markup].finditer(text):
        spans.append(Span(text[at : found.start()], bold))
        if found["code"]:
            spans.append(Span(found["code"], bold, code=True))
        elif found["bold"]:
            spans += _spans(found["bold"], markup, bold=True)
        else:
            spans += [one._replace(url=found["url"]) for one in _spans(found["label"], "code")]
        at = found.end()
    return [span for span in (*spans, Span(text[at:], bold)) if span.text]


@lru_cache(maxsize=256)
def lexer_for(language: str) -> Lexer | None:
    try:
        return get_lexer_by_name(language, stripnl=False)
    except ClassNotFound:
        return None
