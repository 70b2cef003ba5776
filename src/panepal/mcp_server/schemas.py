"""A tool's schema follows from its signature.

Every agent pays for the list on every turn, so it stays under 6 KB, in the plainest JSON Schema.
"""

from functools import cache
from typing import Any

from panepal.calls.operation import Operation
from panepal.calls.validation import arguments_model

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
