"""What goes into the full-text index, and queries for it. A user's text is never FTS5 syntax."""

import re
from collections.abc import Callable
from functools import lru_cache
from hashlib import blake2b

from panepal.mail.model.message import Message

# These scripts put no spaces between words, so each character is indexed as one.
_UNSPACED = "([\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff])"
_TERM = re.compile(r'"([^"]+)"|(\S+)')
_SHORTEST_PREFIX = 3
_MOST_TERMS = 32


def text_of(message: Message) -> str:
    names = (attachment.name for attachment in message.attachments)
    return _spaced("\n".join((message.subject or "", message.body, *names)))


def tags_of(message: Message, thread: str) -> str:
    """Filters are words too, so that SQLite intersects them with the text in one step."""
    tags = [_tag("sender", message.sender), _tag("thread", thread)]
    tags += [_tag("label", label.lower()) for label in message.labels]
    if message.recipient:
        tags.append(_tag("recipient", message.recipient))
    if message.source:
        tags.append(_tag("source", message.source))
    if message.is_request:
        tags.append(_tag("request", ""))
    return " ".join(tags)


@lru_cache(maxsize=256)
def _tag(kind: str, value: str) -> str:
    """It ends in a digit, so that the stemmer leaves it alone."""
    digest = blake2b(f"{kind} {value}".encode(errors="replace"), digest_size=8)
    return f"0{digest.hexdigest()}0"


def match_tag(kind: str, value: str) -> str:
    return f"tags : {_tag(kind, value)}"


def match_text(query: str, occurs: Callable[[str], bool]) -> str:
    """Every word must be there, in some form; words in quotes must stand together.

    A word that ends in `*`, or occurs nowhere, matches as the start of a word. Matching all
    that way would be slow: the start of a common word is the start of thousands.
    """
    terms = []
    for phrase, word in _TERM.findall(query.replace("\0", " "))[:_MOST_TERMS]:
        if any(map(str.isalnum, text := phrase or word)):
            term = 'text : "' + _spaced(text).replace('"', '""') + '"'
            if word.endswith("*") or (len(word) >= _SHORTEST_PREFIX and not occurs(term)):
                term += "*"
            terms.append(term)
    return " AND ".join(terms) or 'text : ""'


def _spaced(text: str) -> str:
    if text.isascii():
        return text.replace("\0", " ")
    return re.sub(_UNSPACED, r" \1 ", text.encode(errors="replace").decode()).replace("\0", " ")
