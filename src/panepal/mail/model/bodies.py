"""Parses the subset of Markdown that cannot be mistaken for a name, a path or pasted output.

Agents write `__init__.py`, `a*b*c`, `\\\\server\\share`, diffs and tracebacks without fences, and
full CommonMark would eat parts of each. So markdown-it runs with only its rules for code, bold
text, web links, tables and headings, each where it is unambiguous. Every other line is kept as it
was typed. The window, the console and the HTML export all show bodies through this.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache, partial
from typing import Literal, NamedTuple

from markdown_it import MarkdownIt, rules_block, rules_inline
from markdown_it.parser_inline import RuleFuncInlineType
from markdown_it.rules_block import StateBlock
from markdown_it.rules_block.table import escapedSplit, getLine
from markdown_it.token import Token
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

# Bare tildes underline a word in a traceback or a compiler's message.
_FENCE_START = {
    "code": re.compile(r"`{3,} *[\w+#.-]*( [^`]*)?"),
    "all": re.compile(r"(`{3,} *|~~~(?=[A-Za-z]))[\w+#.-]*( [^`]*)?"),
}
# Two stars inside a word or beside a slash are a power or a glob.
_BOLD_MARK = r"(?<![\w*/\\.])\*\*(?![\s*/.,)])|(?<![\s*/\\(])\*\*(?![\w*/\\]|\.\w)"
_WEB_LINK = r"(?<![\w!\]])\[[^\[\]]{1,300}+\]\(https?://[^\s()]++\)"
_LONGEST_MARKED_LINE = 4000
_NESTED_INDENT = 4


def markup_of(message: Message) -> Markup:
    """The user's text is shown as typed, except for code in backticks."""
    return "code" if is_person(message.sender) else "all"


def parse_body(body: str, markup: Markup) -> Iterator[Block]:
    lines = visible(body).strip("\n").split("\n")
    tokens: list[Token] = []
    if markup != "none":
        _parser(markup).block.parse("\n".join(lines) + "\n", _parser(markup), {}, tokens)
    blocks = {start: (end, block) for start, end, block in _blocks(tokens, lines, markup)}
    number = 0
    while number < len(lines):
        if number in blocks:
            number, block = blocks[number]
            yield block
        else:
            # A single hash may also begin a comment, so it is not removed.
            is_title = markup == "all" and lines[number].startswith("# ")
            yield Line(_spans(lines[number], markup, bold=is_title))
            number += 1


def _blocks(
    tokens: Sequence[Token], lines: Sequence[str], markup: Markup
) -> Iterator[tuple[int, int, Block]]:
    """The code, headings and tables, each with its first line and the line after its last."""
    rows: list[list[Sequence[Span]]] = []
    start = 0
    end = 0
    for index, token in enumerate(tokens):
        if token.map and not token.level:
            start, end = token.map
        if token.type == "fence" and token.content.strip():
            # The token's content may have spaces in place of a tab, so the lines are used instead.
            indent = lines[start].partition(token.markup)[0]
            code = lines[start + 1 : start + 1 + token.content.count("\n")]
            text = "\n".join(line.removeprefix(indent) for line in code)
            yield start, end, Code(text, token.info.strip().partition(" ")[0].lower())
        elif token.type == "heading_open":
            yield start, end, Line(_spans(tokens[index + 1].content, markup, bold=True))
        elif token.type == "tr_open":
            rows.append([])
        elif token.type in ("th_open", "td_open"):
            rows[-1].append(_spans(tokens[index + 1].content, markup))
        elif token.type == "table_close":
            yield start, end, Table(rows)
            rows = []


def _spans(text: str, markup: Markup, *, bold: bool = False) -> list[Span]:
    if markup == "none" or len(text) > _LONGEST_MARKED_LINE:
        return [Span(text, bold)]
    spans = []
    bold_depth = int(bold)
    url = None
    for token in _parser(markup).inline.parse(text, _parser(markup), {}, []):
        if token.tag == "strong":
            bold_depth += token.nesting
        elif token.tag == "a":
            url = str(token.attrs.get("href", "")) or None
        elif token.content:
            spans.append(Span(token.content, bold_depth > 0, token.type == "code_inline", url))
    return spans


@cache
def _parser(markup: Markup) -> MarkdownIt:
    parser = MarkdownIt("zero").enable(["fence", "backticks"])
    parser.block.ruler.at("fence", partial(_fence, _FENCE_START[markup]))
    parser.block.ruler.at("paragraph", _skip_line)
    if markup == "all":
        parser.enable(["table", "heading", "emphasis", "link"])
        parser.block.ruler.at("table", _table)
        parser.block.ruler.at("heading", _heading)
        parser.inline.ruler.at("emphasis", _only_at(_BOLD_MARK, rules_inline.emphasis.tokenize))
        parser.inline.ruler.at("link", _only_at(_WEB_LINK, rules_inline.link))
    return parser


def _skip_line(state: StateBlock, start: int, _end: int, _silent: bool) -> bool:
    state.line = start + 1
    return True


def _fence(opening: re.Pattern[str], state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """A block may be indented by any amount. A fence that is indented further is part of it."""
    if not opening.fullmatch(getLine(state, start)):
        return False
    deeper = state.sCount[start] + _NESTED_INDENT
    state.is_code_block = lambda line: state.sCount[line] >= deeper  # type: ignore[method-assign]
    try:
        return rules_block.fence(state, start, end, silent)
    finally:
        del state.is_code_block


def _heading(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    is_heading = not state.tShift[start] and re.match(r"##+ +[^\s#]", getLine(state, start))
    return bool(is_heading) and rules_block.heading(state, start, end, silent)


def _table(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """The table ends at a row with another number of cells, which GFM would pad or cut."""

    def cells(line: int) -> int:
        return len(escapedSplit(getLine(state, line).strip().removeprefix("|").removesuffix("|")))

    if not rules_block.table(state, start, end, True) or (columns := cells(start)) < 2:
        return False
    end = next((line for line in range(start + 2, end) if cells(line) != columns), end)
    return rules_block.table(state, start, end, silent)


def _only_at(pattern: str, rule: RuleFuncInlineType) -> RuleFuncInlineType:
    matches = re.compile(pattern).match
    return lambda state, silent: bool(matches(state.src, state.pos)) and rule(state, silent)


@lru_cache(maxsize=256)
def lexer_for(language: str) -> Lexer | None:
    try:
        return get_lexer_by_name(language, stripnl=False)
    except ClassNotFound:
        return None
