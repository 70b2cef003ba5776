"""Reads a hand-kept Markdown file: dated entries under `## Outbound → a, b` headings."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from panepal.errors import BadInput
from panepal.mail.model.addresses import Address
from panepal.mail.service.importing.parsed import (
    NAMELESS,
    ImportedMessage,
    Problem,
    channel_for,
    fitted,
)
from panepal.names import ANY

# Not a Markdown parser's idea of a heading: by hand, the space is often left out, and `---`
# under a line of text is meant as a rule.
_HEADING = re.compile(r" {0,3}(#{1,3})(?:\s+|(?<=##)(?=[^\s#]))(.*)")
_FENCE = re.compile(r"\s*(`{3,}(?!.*`)|~{3,})(.*)")
_DIRECTION = re.compile(r"(?i)(?<![a-z])(?:in|out)(?=-?bound)")
_ARROW = re.compile(r"→|⟶|➔|➜|[-–—=]+>")
_ENTRY = re.compile(r"[*_\[]*(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?!\d)[*_\]]*\s*[-–—:]*\s*(.*)")
_RULE_AT_END = re.compile(r"(?:\A|\n)(?:-{3,}|\*{3,}|_{3,})\Z")


class _Part(NamedTuple):
    line: int
    level: int
    title: str
    lines: list[str]


def has_sections(text: str) -> bool:
    return re.search(r"(?im)^ {0,3}##(?!#).*(?:in|out)-?bound", text) is not None


def read(path: Path, text: str, home: Path, channel: str) -> Iterator[ImportedMessage | Problem]:
    if not has_sections(text):
        raise BadInput(
            "It has neither cpmail's front matter nor a '## Outbound → project' heading."
        )
    parts, open_fence = _parts(text)
    seen: Counter[str] = Counter()
    targets: list[str] | None = None  # None outside both kinds of section.
    for part in parts:
        where = f"{path}:{part.line}"
        try:
            if part.level < 3:
                targets = []  # If the heading is wrong, that is said once, not for each entry.
                targets = _targets(home, part.title) if part.level == 2 else None
                if targets and (lost := next(filter(_ENTRY.match, _bare(part.lines)), None)):
                    raise BadInput(f"{lost[:40]!r} is not an entry. Start its line with '### '.")
            elif targets is None and _ENTRY.match(part.title):
                raise BadInput("This entry is not under an Outbound or Inbound heading.")
            elif targets:
                yield from _messages(part, where, channel, targets, seen)
        except BadInput as error:
            yield Problem(where, str(error))
    if open_fence:
        yield Problem(f"{path}:{open_fence}", "This code block never ends. Close it.")


def _parts(text: str) -> tuple[list[_Part], int | None]:
    """The headings with their text, and the line of a code block that is never closed.

    Its part is left out, since it has swallowed whatever entries follow.
    """
    parts = [_Part(0, 1, "", [])]
    fence = ""
    opened = 0
    for number, line in enumerate(text.split("\n"), 1):
        if found := _FENCE.match(line):
            if not fence:
                fence = found[1]
                opened = number
            elif found[1].startswith(fence) and not found[2].strip():
                fence = ""
        heading = None if fence else _HEADING.fullmatch(line)
        if heading:
            title = re.sub(r" #+$", "", " ".join(heading[2].split()))
            parts.append(_Part(number, len(heading[1]), unicodedata.normalize("NFC", title), []))
        else:
            parts[-1].lines.append(line)
    return (parts[:-1], opened) if fence else (parts, None)


def _bare(lines: list[str]) -> Iterator[str]:
    return (line.lstrip("#-* \t") for line in lines)


def _targets(home: Path, title: str) -> list[str] | None:
    direction = _DIRECTION.search(title)
    if direction is None:
        return None
    if direction[0].lower() == "in":
        return []
    _, *after = _ARROW.split(re.sub(r"\]\([^)]*\)", "]", title))
    listed = re.sub(r"\([^)]*\)", "", after[-1]) if after else ""
    names = [name.strip() for name in re.split(r"[,;&+]| and | / ", listed) if name.strip()]
    if not names:
        raise BadInput("This heading names no project, so its entries were skipped. Add '→ a, b'.")
    return list(dict.fromkeys(channel_for(home, name) for name in names))


def _messages(
    part: _Part, where: str, channel: str, targets: list[str], seen: Counter[str]
) -> Iterator[ImportedMessage]:
    entry = _ENTRY.match(part.title)
    if entry is None:
        raise BadInput(f"{part.title[:60]!r} has no date. Write '### YYYY-MM-DD — title'.")
    try:
        # Noon is on the same day in nearly every time zone.
        day = datetime(int(entry[1]), int(entry[2]), int(entry[3]), 12, tzinfo=UTC)
    except ValueError as error:
        raise BadInput(f"{part.title[:10]!r} is not a date: {error}.") from error
    text = re.sub(r"\A\s*\n", "", "\n".join(part.lines)).rstrip()
    subject, body = fitted(entry[4], _RULE_AT_END.sub("", text).rstrip())
    for target in targets:
        # Without the body, so that correcting an entry does not send it again.
        identity = f"notes {channel} {target} {day:%Y-%m-%d} {entry[4].casefold()}"
        seen[identity] += 1
        sender = Address(channel, NAMELESS)
        recipient = Address(target, ANY)
        yield ImportedMessage(
            where, f"{identity} {seen[identity]}", sender, recipient, day, subject, body
        )
