"""Fills `{name}` placeholders in one pass, so that a value is never itself expanded."""

import json
import re
from collections.abc import Iterable, Mapping

Values = Mapping[str, str | tuple[str, ...]]

_PLACEHOLDER = re.compile(r"(?<!\$)\{([a-z_]+|env\.\w+)(?:(:json)|\|((?:\{\w+\}|[^{}])*))?\}")


def fill(template: str, values: Values) -> str:
    """Braces around anything but a known name stay as they are."""

    def value_of(found: re.Match[str]) -> str:
        value = values.get(found[1])
        if found[1].startswith("env."):
            value = value or fill(found[3] or "", values)
        if value is None:
            return found[0]
        return value if isinstance(value, str) and not found[2] else to_json(value)

    return _PLACEHOLDER.sub(value_of, template)


def fill_words(templates: Iterable[str], values: Values) -> list[str]:
    return [word for template in templates for word in _words(template, values)]


def fill_data(data: object, values: Values) -> object:
    if isinstance(data, dict):
        return {fill(key, values): fill_data(item, values) for key, item in data.items()}
    if isinstance(data, list):
        return [
            filled
            for item in data
            for filled in (
                _words(item, values) if isinstance(item, str) else [fill_data(item, values)]
            )
        ]
    return fill(data, values) if isinstance(data, str) else data


def to_json(data: object) -> str:
    # Without ASCII escapes, JSON texts and lists are valid TOML too.
    return json.dumps(data, ensure_ascii=False, default=str)


def _words(template: str, values: Values) -> tuple[str, ...]:
    """A word that is only a list's placeholder becomes that list's words."""
    whole = _PLACEHOLDER.fullmatch(template)
    value = values.get(whole[1]) if whole and not whole[2] else None
    return value if isinstance(value, tuple) else (fill(template, values),)
