"""Recognises a deleted message in text that quotes it, whole or in part."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

MARK = "(deleted)"
_WORD = re.compile(r"\w+")
_CHUNK = re.compile(r"\S+")
# Less than these would also match text that only happens to be alike.
_WORDS_IN_A_QUOTE = 6
_SHORTEST_TEXT = 8
_SHORTEST_KEY = 6
_SHORTEST_START_OF_A_KEY = 4
_LONGEST_PLAIN_WORD = 19
_CHANGES_IN_A_KEY = 4
"""From a letter to a digit, or back."""
_ANNOUNCES_A_KEY = re.compile(r"(?:key|token|secret|password|passphrase|\bpin)\b", re.IGNORECASE)

_Words = tuple[str, ...]


class DeletedText:
    """Words are compared, so a quote is found however it was wrapped, formatted or cut short.

    A quote is a whole text, its first line, six words in a row, or anything that looks like a key.
    """

    def __init__(self, texts: Sequence[str]) -> None:
        self._whole = {text.strip() for text in texts} - {""}
        self._keys: set[_Words] = set()
        self._quotes: set[_Words] = set()
        for text in self._whole:
            words = _words(text)
            starts = range(len(words) - _WORDS_IN_A_QUOTE + 1)
            self._quotes.update(words[at : at + _WORDS_IN_A_QUOTE] for at in starts)
            for part in (text, text.partition("\n")[0]):
                if len(part) >= _SHORTEST_TEXT:
                    self._quotes.add(_words(part)[:_WORDS_IN_A_QUOTE])
            for chunk in _keys_in(text):
                self._keys.add(_words(chunk)[:_WORDS_IN_A_QUOTE])
        self._quotes |= self._keys
        self._first_words = {quote[0] for quote in self._quotes if quote}

    @cached_property
    def keys_only(self) -> "DeletedText":
        return DeletedText([f"key {key}" for text in self._whole for key in _keys_in(text)])

    def is_in(self, text: str) -> bool:
        return self.removed_from(text) != text

    def removed_from(self, text: str) -> str:
        """The result is never longer, so it can be written over the original."""
        if text.strip() in self._whole:
            return _mark_for(text)
        quoted = set(self._quoted_places(text))
        if not quoted:
            return text
        spans: list[tuple[int, int]] = []
        is_in_quote = False
        for chunk in _CHUNK.finditer(text):
            if not quoted.isdisjoint(range(*chunk.span())):
                start = spans.pop()[0] if is_in_quote else chunk.start()
                spans.append((start, chunk.end()))
                is_in_quote = True
            elif _WORD.search(chunk[0]):
                is_in_quote = False
        parts = []
        done = 0
        for start, end in spans:
            parts += [text[done:start], _mark_for(text[start:end])]
            done = end
        return "".join([*parts, text[done:]])

    def _quoted_places(self, text: str) -> Iterator[int]:
        """Where each quoted word starts."""
        found = list(_WORD.finditer(text))
        words = tuple(word[0] for word in found)
        end_of_quote = -1
        for at, word in enumerate(found):
            if word[0] in self._first_words:
                for end in range(at + 1, min(at + _WORDS_IN_A_QUOTE, len(words)) + 1):
                    if words[at:end] in self._quotes:
                        end_of_quote = max(end_of_quote, end)
            is_cut_short = text.startswith("…", word.end())
            if at < end_of_quote or (
                is_cut_short and (at == end_of_quote or self._starts_a_key(word[0]))
            ):
                yield word.start()

    def _starts_a_key(self, start: str) -> bool:
        return len(start) >= _SHORTEST_START_OF_A_KEY and any(
            word.startswith(start) for key in self._keys for word in key
        )

    def removed_from_json(self, value: Any, keys: Sequence[str]) -> Any:
        """Only the texts under these keys are changed, at any depth."""
        if isinstance(value, list | tuple):
            return [self.removed_from_json(item, keys) for item in value]
        if not isinstance(value, dict):
            return value
        return {
            key: self.removed_from(item)
            if key in keys and isinstance(item, str)
            else self.removed_from_json(item, keys)
            for key, item in value.items()
        }


def _words(text: str) -> _Words:
    return tuple(_WORD.findall(text))


def _keys_in(text: str) -> Iterator[str]:
    """A short one counts only after a word such as `password`, since `sha256` is none."""
    chunks = text.split()
    for at, chunk in enumerate(chunks):
        is_announced = _ANNOUNCES_A_KEY.search(" ".join(chunks[max(at - 2, 0) : at + 1]))
        for part in (chunk, *_words(chunk)):
            has_digit = len(part) >= _SHORTEST_KEY and any(map(str.isdigit, part))
            if _looks_random(part) or (is_announced and has_digit):
                yield part


def _looks_random(text: str) -> bool:
    if text.isalpha():
        return len(text) > _LONGEST_PLAIN_WORD
    changes = len(re.findall(r"(?<=\d)[^\W\d]|(?<=[^\W\d])\d", text))
    return changes >= _CHANGES_IN_A_KEY or (changes > 0 and len(text) > _LONGEST_PLAIN_WORD)


def _mark_for(quote: str) -> str:
    return MARK if len(quote) >= len(MARK) else "*" * len(quote)
