"""A frozen dataclass that is quick to define.

`dataclass` compiles each method anew for each class, and builds a missing docstring from the
signature. That was a fifth of a mail command's time, so these classes share three methods.
"""

from dataclasses import dataclass
from typing import TypeVar, dataclass_transform

T = TypeVar("T")


def _equals(one: object, other: object) -> bool:
    return vars(one) == vars(other) if type(one) is type(other) else NotImplemented


def _hash(one: object) -> int:
    return hash(tuple(vars(one).values()))


def _describe(one: object) -> str:
    fields = ", ".join(f"{name}={value!r}" for name, value in vars(one).items())
    return f"{type(one).__qualname__}({fields})"


@dataclass_transform(frozen_default=True)
def frozen(cls: type[T]) -> type[T]:
    for name, method in (("__eq__", _equals), ("__hash__", _hash), ("__repr__", _describe)):
        setattr(cls, name, method)
    cls.__doc__ = cls.__doc__ or cls.__name__
    return dataclass(frozen=True, eq=False, repr=False)(cls)
