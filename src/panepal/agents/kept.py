"""Marks the attributes that the next host needs, and turns them into plain values and back.

The next host may be of a later release, and finds each value by its attribute's name. So a new name
starts at its first value, and an attribute whose meaning changes needs a new name.
"""

import logging
from functools import cache
from typing import Annotated, Any, TypeVar, get_args, get_type_hints

import msgspec

_T = TypeVar("_T")
_MARK = object()
Kept = Annotated[_T, _MARK]
"""Annotates an attribute in a class's body, or the result of a property that has a setter."""

log = logging.getLogger(__name__)


def kept_state(owner: object) -> dict[str, Any]:
    state: dict[str, Any] = msgspec.to_builtins(_gather(owner))
    return state


def restore_state(owner: object, state: dict[str, Any]) -> None:
    for name, (kind, is_part) in _kept_attributes(type(owner)).items():  # type: ignore[arg-type]
        if name not in state:
            continue
        if is_part:
            restore_state(getattr(owner, name), state[name])
            continue
        try:
            setattr(owner, name, msgspec.convert(state[name], kind))
        except msgspec.ValidationError as error:
            log.warning("%s.%s was not taken over: %s", type(owner).__name__, name, error)


def _gather(owner: object) -> dict[str, Any]:
    attributes = _kept_attributes(type(owner))  # type: ignore[arg-type]
    return {
        name: _gather(getattr(owner, name)) if is_part else getattr(owner, name)
        for name, (_, is_part) in attributes.items()
    }


@cache
def _kept_attributes(owner: type) -> dict[str, tuple[Any, bool]]:
    """Each one's type, and whether that has kept attributes of its own."""
    hints = get_type_hints(owner, include_extras=True)
    for name, member in vars(owner).items():
        if isinstance(member, property) and member.fset:
            hints[name] = get_type_hints(member.fget, include_extras=True)["return"]
    kinds = {name: get_args(hint)[0] for name, hint in hints.items() if _MARK in get_args(hint)}
    return {
        name: (kind, type(kind) is type and bool(_kept_attributes(kind)))
        for name, kind in kinds.items()
    }
