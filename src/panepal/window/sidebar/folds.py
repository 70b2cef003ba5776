"""Replaces long texts in the composer with short labels, since it is slow with megabytes."""

import re

_LONGEST_SHOWN = 5000
_MOST_LINES_SHOWN = 100
_LABEL = re.compile(r"\[Text \d+: [\d,]+ (?:lines|characters)\]")


class Folds:
    def __init__(self) -> None:
        self._texts: dict[str, str] = {}

    def fold(self, text: str) -> str:
        """The label that stands for a long text, or a short text itself."""
        lines = text.count("\n") + (not text.endswith("\n"))
        if len(text) <= _LONGEST_SHOWN and lines <= _MOST_LINES_SHOWN:
            return text
        size = f"{lines:,} lines" if lines > 1 else f"{len(text):,} characters"
        label = f"[Text {len(self._texts) + 1}: {size}]"
        self._texts[label] = text
        return label

    def unfold(self, text: str) -> str:
        return _LABEL.sub(lambda label: self._texts.get(label[0], label[0]), text)

    def label_ending(self, text: str) -> str | None:
        return next((label for label in self._texts if text.endswith(label)), None)

    def clear(self) -> None:
        self._texts.clear()
