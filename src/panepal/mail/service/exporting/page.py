"""The conversation as one HTML page that runs no script and loads nothing."""

import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from pygments import highlight
from pygments.formatters import HtmlFormatter

from panepal.mail.model import bodies
from panepal.mail.model.message import SHORT_ID, Message
from panepal.mail.model.types import Entry
from panepal.mail.service.exporting import details, flow, marks, time_of
from panepal.mail.service.exporting.markdown import LONGEST_PARSED
from panepal.names import ALL
from panepal.text import one_line, visible

_LONGEST_HIGHLIGHTED = 20_000
_CHUNK = 64 * 1024
_FORMATTER = HtmlFormatter(nowrap=True, style="github-dark")


def page(channel: str, entries: Iterable[Entry]) -> Iterator[str]:
    """The summary comes first but is known last, so the messages wait in a temporary file."""
    macros: Any = _environment.get_template("message.html").module
    counts: Counter[tuple[str, str]] = Counter()
    hues = flow.Hues()
    days: list[str] = []
    with tempfile.TemporaryFile("w+", encoding="utf-8") as articles:
        for entry in entries:
            message = entry.message
            day = f"{message.timestamp.astimezone():%Y-%m-%d}"
            if not days or days[-1] != day:
                days.append(day)
                articles.write(macros.heading(day))
            if not message.parse_error:
                counts[message.sender, message.recipient or ALL] += 1
            articles.write(macros.article(entry, hues[message.sender]))
        articles.seek(0)
        yield from _environment.get_template("page.html").generate(
            channel=channel,
            counts=counts,
            days=days,
            hues=hues,
            picture=flow.picture(counts) if counts else None,
            code_styles=_FORMATTER.get_token_style_defs("pre"),  # type: ignore[no-untyped-call]
            articles=map(Markup, iter(partial(articles.read, _CHUNK), "")),
        )


def _blocks(message: Message) -> Iterable[bodies.Block]:
    if len(message.body) > LONGEST_PARSED:
        return [bodies.Code(visible(message.body), "")]
    return bodies.parse_body(message.body, bodies.markup_of(message))


def _highlighted(code: bodies.Code) -> str:
    lexer = bodies.lexer_for(code.language)
    if lexer is None or len(code.text) > _LONGEST_HIGHLIGHTED:
        return code.text
    return Markup(highlight(code.text, lexer, _FORMATTER))


_environment = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_environment.filters |= {
    "blocks": _blocks,
    "details": details,
    "full_time": time_of,
    "highlighted": _highlighted,
    "marks": marks,
    "number": "{:,}".format,
    "one_line": one_line,
    "short_id": lambda id: id[SHORT_ID],
    "short_name": flow.short_name,
}
_environment.tests |= {
    "code": lambda block: isinstance(block, bodies.Code),
    "table": lambda block: isinstance(block, bodies.Table),
}
