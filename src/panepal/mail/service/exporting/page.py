"""The conversation as one HTML page that runs no script and loads nothing."""

import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from importlib.resources import files

from pygments import highlight
from pygments.formatters import HtmlFormatter

from panepal.mail.model.bodies import (
    Block,
    Code,
    Line,
    Span,
    Table,
    lexer_for,
    markup_of,
    parse_body,
)
from panepal.mail.model.message import SHORT_ID
from panepal.mail.model.types import Entry
from panepal.mail.service.exporting import facts
from panepal.mail.service.exporting.flow import Hues, picture
from panepal.mail.service.exporting.markdown import LONGEST_PARSED
from panepal.names import ALL, HUMAN
from panepal.text import one_line, visible

_LONGEST_HIGHLIGHTED = 20_000
_CHUNK = 64 * 1024
_FORMATTER = HtmlFormatter(nowrap=True)


def page(channel: str, entries: Iterable[Entry]) -> Iterator[str]:
    """The summary comes first but is known last, so the messages wait in a temporary file."""
    counts: Counter[tuple[str, str]] = Counter()
    hues = Hues()
    days: list[str] = []
    with tempfile.TemporaryFile("w+", encoding="utf-8") as waiting:
        for entry in entries:
            message = entry.message
            day = f"{message.timestamp.astimezone():%Y-%m-%d}"
            if days[-1:] != [day]:
                days.append(day)
                waiting.write(f'<h2 class="day">{day}</h2>\n')
            if not message.parse_error:
                counts[message.sender, message.recipient or ALL] += 1
            waiting.write(_article(entry, hues[message.sender]))
        yield _head(channel)
        yield _summary(channel, counts, days, hues)
        waiting.seek(0)
        while chunk := waiting.read(_CHUNK):
            yield chunk
    yield "</main>\n</body>\n</html>\n"


def _head(channel: str) -> str:
    code = HtmlFormatter(style="github-dark").get_token_style_defs("pre")  # type: ignore[no-untyped-call]
    style = "\n".join([(files(__package__) / "page.css").read_text("utf-8"), *code])
    return (
        '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        '<meta http-equiv="Content-Security-Policy" '
        "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
        '<meta name="referrer" content="no-referrer">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{channel} · panepal</title>\n<style>\n{style}\n</style>\n</head>\n<body>\n<main>\n"
    )


def _summary(channel: str, counts: Counter[tuple[str, str]], days: list[str], hues: Hues) -> str:
    title = f'<p class="brand">panepal</p>\n<h1>{channel}</h1>\n'
    if not counts:
        return f'{title}<p class="summary">No messages.</p>\n'
    total = counts.total()
    senders = len({sender for sender, _ in counts})
    span = " to ".join(dict.fromkeys([min(days), max(days)]))
    rows = "".join(
        f"<tr><td>{_text(sender)}</td><td>{_text(recipient)}</td><td>{count:,}</td></tr>"
        for (sender, recipient), count in counts.most_common()
    )
    return (
        f'{title}<p class="summary">{total:,} message{"s" * (total != 1)} '
        f"from {senders:,} sender{'s' * (senders != 1)}, {span}</p>\n"
        '<figure class="flow"><figcaption><span>From</span><b>Who talks to whom</b>'
        f"<span>To</span></figcaption>{picture(counts, hues)}"
        "<details><summary>As a table</summary><table>"
        f"<tr><th>From</th><th>To</th><th>Messages</th></tr>{rows}</table></details></figure>\n"
    )


def _article(entry: Entry, hue: int) -> str:
    message = entry.message
    marks = "".join(f'<span class="mark">{_text(mark)}</span>' for mark in facts.marks(entry))
    notes = [f"<span>{name}: {_text(value)}</span>" for name, value in facts.details(entry)]
    if parent := message.in_reply_to:
        notes.insert(0, f'<a href="#{_text(parent)}">Reply to {_text(parent[SHORT_ID])}</a>')
    subject = f'<p class="subject">{_text(message.subject)}</p>' if message.subject else ""
    if len(message.body) <= LONGEST_PARSED:
        shown = "".join(map(_block, parse_body(message.body, markup_of(message))))
    else:
        shown = f"<pre>{escape(visible(message.body))}</pre>"
    kind = ' class="person"' if message.sender == HUMAN else ""
    return (
        f'<article id="{message.id}"{kind} style="--hue:{hue}"><header>'
        f"<b>{_text(message.sender or '?')}</b><span>→ {_text(message.recipient or ALL)}</span>"
        f'{marks}<a href="#{message.id}"><time datetime="{message.timestamp.isoformat()}" '
        f'title="{facts.time_of(message.timestamp)}">{message.timestamp.astimezone():%H:%M:%S}'
        f"</time> · {message.short_id}</a></header>"
        f'{subject}<div class="body">{shown}</div><footer>{"".join(notes)}</footer></article>\n'
    )


def _text(text: str) -> str:
    return escape(one_line(text))


def _block(block: Block) -> str:
    match block:
        case Line(spans):
            return f"{_spans(spans)}\n"
        case Code(code, language):
            lexer = lexer_for(language) if len(code) <= _LONGEST_HIGHLIGHTED else None
            shown = highlight(code, lexer, _FORMATTER) if lexer else escape(code)
            return f"<pre><code>{shown}</code></pre>"
        case Table():
            head, *rows = block.rows
            return f"<table>{_row(head, 'th')}{''.join(_row(row, 'td') for row in rows)}</table>"


def _row(cells: Sequence[Sequence[Span]], tag: str) -> str:
    return f"<tr>{''.join(f'<{tag}>{_spans(cell)}</{tag}>' for cell in cells)}</tr>"


def _spans(spans: Sequence[Span]) -> str:
    parts = []
    for span in spans:
        html = f"<code>{escape(span.text)}</code>" if span.code else escape(span.text)
        html = f"<strong>{html}</strong>" if span.bold else html
        parts.append(f'<a href="{escape(span.url)}">{html}</a>' if span.url else html)
    return "".join(parts)
