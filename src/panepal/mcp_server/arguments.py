"""Checks a call's arguments. One that is misspelt is an error, never silently dropped."""

from typing import Any

from panepal.errors import BadInput, did_you_mean
from panepal.mcp_server.schemas import NEUTRAL, Schema

_KINDS: dict[str, tuple[type, ...]] = {
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "array": (list,),
    "object": (dict,),
}
# Wrong names that are nothing like the right one in spelling.
_MEANT = {
    "to": ("recipient", "recipients", "addressee", "address", "target", "agent", "channel"),
    "body": ("message", "text", "content"),
    "message_id": ("id",),
    "in_reply_to": ("parent", "message_id"),
    "query": ("q", "text"),
}
# Harnesses add these to every call for their own use.
_ADDED_BY_HARNESSES = ("wait_for_previous",)
# For these tools an empty value is meant: it clears a field.
_KEEP_EMPTY = ("set_profile",)


def checked(name: str, schema: Schema, value: Any) -> Any:
    """The value, without what is not given, and with numbers and booleans in text converted."""
    kind = schema["type"]
    value = _converted(kind, value)
    if type(value) not in _KINDS[kind]:
        raise BadInput(f"{name!r} must be of type {kind}.")
    if kind == "array":
        items = (checked(f"{name}[]", schema["items"], item) for item in value if item is not None)
        return [item for item in items if item != {}]
    if kind != "object":
        return value
    known = schema["properties"]
    if unknown := [key for key in value if key not in (*known, *_ADDED_BY_HARNESSES)]:
        raise BadInput(f"{name} has no argument {unknown[0][:60]!r}.{_hint(unknown[0], known)}")
    required = schema.get("required", ())
    given = {
        key: checked(key, known[key], item)
        for key, item in value.items()
        if key in known and item is not None
        if key in required or name in _KEEP_EMPTY or not _is_empty(key, known[key], item)
    }
    if missing := [key for key in required if key not in given]:
        raise BadInput(f"{name} needs the argument {missing[0]!r}.")
    return given


def _is_empty(key: str, schema: Schema, value: Any) -> bool:
    is_neutral = "enum" in schema and value == NEUTRAL
    return value in ("", [], {}) or is_neutral or (key == "ttl" and value in (0, "0"))


def _converted(kind: str, value: Any) -> Any:
    if kind in ("integer", "number") and isinstance(value, str):
        try:
            value = float(value)
        except ValueError:
            return value
    if kind == "integer" and isinstance(value, float) and value.is_integer():
        return int(value)
    if kind == "boolean" and value in ("true", "false"):
        return value == "true"
    return value


def _hint(wrong: str, known: Schema) -> str:
    if wrong in ("sender", "from", "as"):
        return " Your name is set by how you were started."
    for right, wrongs in _MEANT.items():
        if wrong in wrongs and right in known:
            return f" Did you mean {right!r}?"
    return did_you_mean(wrong[:60], known) or f" It takes: {', '.join(known) or 'no arguments'}."
