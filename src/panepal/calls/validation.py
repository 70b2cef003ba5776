"""Checks the arguments that come from other programs, for the servers that have pydantic loaded."""

from functools import cache
from inspect import Parameter
from typing import Any

from pydantic import BaseModel, ConfigDict, create_model

from panepal.calls.operation import Operation


@cache
def arguments_model(operation: Operation, base: type[BaseModel] = BaseModel) -> type[BaseModel]:
    """`base` has the fields that a transport adds to every call."""
    fields: dict[str, Any] = {
        name: (each.type, ... if each.default is Parameter.empty else each.default)
        for name, each in operation.parameters.items()
    }
    config = ConfigDict(extra="forbid", allow_inf_nan=False, val_json_bytes="base64")
    return create_model(operation.name, __base__=base, __config__=config, **fields)
