"""A tool's schema and argument checks, both derived from its signature.

Every agent pays for the tool list on every turn, so it stays under 6 KB, in the simplest JSON
Schema. A misspelt argument is an error and is never dropped.
"""

from functools import cache
from inspect import Parameter
from typing import Any

from pydantic import ValidationError

from panepal.calls.operation import Operation
from panepal.calls.validation import arguments_model
from panepal.errors import BadInput, did_you_mean

Schema = dict[str, Any]
_KEPT = ("type", "description", "enum", "required")


@cache
def input_schema(operation: Operation) -> Schema:
    whole = arguments_model(operation).model_json_schema()
    return _plain(whole, whole.get("$defs", {}))


def _plain(schema: Schema, definitions: Schema) -> Schema:
    """Without references, titles, defaults and nulls, which some models' servers refuse."""
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]]
    if "anyOf" in schema:
        schema = schema["anyOf"][0] | {key: schema[key] for key in schema if key != "anyOf"}
        return _plain(schema, definitions)
    plain = {key: schema[key] for key in _KEPT if key in schema}
    if "items" in schema:
        plain["items"] = _plain(schema["items"], definitions)
    if "properties" in schema:
        fields = schema["properties"].items()
        plain["properties"] = {name: _plain(field, definitions) for name, field in fields}
    return plain


# Harnesses add these to every call for their own use.
_ADDED_BY_HARNESSES = ("wait_for_previous",)
# Wrong names that are nothing like the right one in spelling.
_MEANT = {
    "to": ("recipient", "recipients", "addressee", "address", "target", "agent", "channel"),
    "body": ("message", "text", "content"),
    "message_id": ("id",),
    "in_reply_to": ("parent", "message_id"),
    "query": ("q", "text"),
}


def checked(tool: str, operation: Operation, given: dict[str, Any]) -> dict[str, Any]:
    schema = input_schema(operation)
    meant = {
        key: value
        for key, value in given.items()
        if key not in schema["properties"] or _is_given(value, operation.parameters[key].default)
        if key not in _ADDED_BY_HARNESSES
    }
    try:
        return dict(arguments_model(operation).model_validate(meant))
    except ValidationError as error:
        raise BadInput(_explain(tool, schema, error)) from error


def _is_given(value: object, default: object) -> bool:
    """Some models fill in every argument, so an empty value gives way to a default but None."""
    return value is not None and (default in (None, Parameter.empty) or value not in ("", [], {}))


def _explain(tool: str, schema: Schema, error: ValidationError) -> str:
    # A misspelt name is the likelier cause of one that is missing.
    first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    *path, name = [str(part)[:60] for part in first["loc"] if isinstance(part, str)] or [tool]
    if first["type"] == "missing":
        return f"{tool} needs the argument {name!r}."
    if first["type"] != "extra_forbidden":
        return f"{name!r} is invalid: {first['msg']}."
    for part in path:
        schema = schema["properties"][part].get("items", schema["properties"][part])
    return f"{path[-1] if path else tool} has no argument {name!r}.{_hint(name, schema)}"


def _hint(wrong: str, schema: Schema) -> str:
    known = schema["properties"]
    if wrong in ("sender", "from", "as"):
        return " Your name is set by how you were started."
    for right, wrongs in _MEANT.items():
        if wrong in wrongs and right in known:
            return f" Did you mean {right!r}?"
    return did_you_mean(wrong, known) or f" It takes: {', '.join(known) or 'no arguments'}."
