"""A message's body as lines of Markdown. Colours are the theme's sixteen, by name."""

import io
from collections.abc import Iterator
from functools import lru_cache
from typing import ClassVar

from markdown_it import MarkdownIt
from markdown_it.token import Token
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.markdown import CodeBlock, Heading, Markdown, MarkdownElement
from rich.segment import Segment
from rich.syntax import Syntax
from rich.text import Text
from rich.theme import Theme

from panepal.text import visible

Lines = tuple[tuple[Segment, ...], ...]

# With HTML on, Markdown would drop `<T>` and anything else that looks like a tag.
_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"])
_PARSER.disable(["image", "reference", "entity"])
_STYLES = {
    **{f"markdown.h{level}": "bold" for level in range(1, 7)},
    "markdown.code": "cyan",
    "markdown.block_quote": "italic",
    "markdown.link": "blue",
    "markdown.link_url": "underline blue",
    "markdown.item.bullet": "blue",
    "markdown.item.number": "blue",
}


class _Code(CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        code = Syntax(str(self.text).rstrip(), self.lexer_name, theme="ansi_dark", word_wrap=True)
        for line in console.render_lines(code, options.update_width(max(options.max_width - 2, 1))):
            yield from (Segment("│ ", console.get_style("bright_black")), *line, Segment.line())


class _Heading(Heading):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield self.text


class _Body(Markdown):
    elements: ClassVar[dict[str, type[MarkdownElement]]] = {
        **Markdown.elements,
        "fence": _Code,
        "code_block": _Code,
        "heading_open": _Heading,
    }

    def __init__(self, text: str) -> None:
        super().__init__("", hyperlinks=False)
        self.parsed = _PARSER.parse(text)
        for token in _inline_tokens(self.parsed):
            if token.type == "softbreak":  # In a chat, a new line is meant.
                token.type = "hardbreak"


def _inline_tokens(tokens: list[Token]) -> Iterator[Token]:
    for token in tokens:
        yield from token.children or ()


@lru_cache(maxsize=256)
def body_lines(body: str, width: int) -> Lines:
    text = visible(body)
    console = Console(
        file=io.StringIO(), width=width, theme=Theme(_STYLES), color_system="standard"
    )
    # Markdown drops what is nested too deep, and a body of marks alone can come out empty.
    lines = () if _is_too_deep(text) else _lines(console, _Body(text))
    return lines or _lines(console, Text(text))


def _is_too_deep(text: str) -> bool:
    return any(token.level >= _PARSER.options.maxNesting - 2 for token in _PARSER.parse(text))


def _lines(console: Console, renderable: RenderableType) -> Lines:
    lines = [
        tuple(Segment(visible(text), style) for text, style, _ in line)
        for line in console.render_lines(renderable, pad=False)
    ]
    filled = [n for n, line in enumerate(lines) if any(part.text.strip() for part in line)]
    return tuple(lines[filled[0] : filled[-1] + 1]) if filled else ()
