"""The conversation as Markdown. Each body is a quotation that it cannot get out of."""

import re
from collections.abc import Iterable, Iterator

from markdown_it import MarkdownIt

from panepal.mail.model.message import SHORT_ID
from panepal.mail.model.types import Entry
from panepal.mail.service.exporting import details, marks, time_of
from panepal.names import ALL
from panepal.text import one_line, visible

LONGEST_PARSED = 200_000
# The starts of HTML, an image, a link's definition, and a link that is not to the web.
_ACTIVE = re.compile(r"<[A-Za-z/!?]|!\[|\]:|\]\((?!https?://)")
# What a viewer would take for marks and drop: backslashes, `__init__`, `a*b`, and indentation.
_LOSSY = re.compile(r"\\|(?<!\w)_\w|\w\*+\w|~~|(?<!\*)\*[./]|^[ \t]++(?![-*+] |\d+\. )\S", re.M)
_CODE = re.compile(r"^ *```[^`\n]*+\n(?s:.*?)(?:^ *```|\Z)|`[^`\n]++`", re.M)
_SYNTAX = re.compile(r"[\\`*\[\]<>&#|~$]|(?<![^\W_])_|_(?![^\W_])")
_BLOCKS = MarkdownIt("commonmark").disable("inline")


def document(channel: str, entries: Iterable[Entry]) -> Iterator[str]:
    yield f"# {_plain(channel)}\n"
    for entry in entries:
        yield _section(entry)


def _section(entry: Entry) -> str:
    message = entry.message
    route = f"{message.sender or '?'} → {message.recipient or ALL}"
    about = [time_of(message.timestamp), message.short_id, *marks(entry)]
    if message.in_reply_to:
        about.append(f"reply to {message.in_reply_to[SHORT_ID]}")
    about += [f"{name}: {value}" for name, value in details(entry)]
    title = f"{route}: {message.subject}" if message.subject else route
    return f"\n## {_plain(title)}\n\n{_plain(' · '.join(about))}\n\n{_quotation(message.body)}\n"


def _plain(text: str) -> str:
    return _SYNTAX.sub(r"\\\g<0>", one_line(text))


def _quotation(body: str) -> str:
    """A body that a viewer might run, load or drop a part of is shown as its source."""
    body = visible(body).rstrip("\n")
    if _is_inert(_quoted(body)) and not _LOSSY.search(_CODE.sub("x", body)):
        return _quoted(body)
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", body)), default=0))
    return _quoted(f"{fence}text\n{body}\n{fence}")


def _quoted(text: str) -> str:
    return "\n".join(f"> {line}" if line else ">" for line in text.split("\n"))


def _is_inert(markdown: str) -> bool:
    if not _ACTIVE.search(markdown):
        return True
    if len(markdown) > LONGEST_PARSED:
        return False
    blocks = _BLOCKS.parse(markdown)
    # Viewers disagree on code spans, in tables above all, so only code blocks count as code.
    found_in_code = sum(len(_ACTIVE.findall(b.content)) for b in blocks if b.type == "fence")
    return found_in_code == len(_ACTIVE.findall(markdown))
