"""An operation is a function: its signature, its docstring and who may call it declare it whole.

The first parameter is what it works on, and is never given by a caller. The others, and the result,
are values that msgspec can convert.
"""

import importlib
import inspect
import json
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Annotated, Any, NamedTuple, TypeVar

from panepal.calls.callers import Caller, Role
from panepal.errors import NotAllowed


class Doc:
    """Describes a tool's argument. pydantic reads this, but need not be imported to declare it."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> Any:
        return handler(schema) | {"description": self._text}


class _FitsSqlite:
    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        return handler(source) | {"ge": 0, "lt": 2**62}


Count = Annotated[int, _FitsSqlite()]


class Parameter(NamedTuple):
    type: Any
    default: Any
    """`inspect.Parameter.empty` if the argument is required."""


class Operation:
    def __init__(self, handler: Callable[..., Any], callers: Role) -> None:
        self.handler = handler
        self.callers = callers
        self.name = handler.__name__

    @property
    def summary(self) -> str:
        """The docstring's first paragraph, on one line."""
        return " ".join((self.handler.__doc__ or "").partition("\n\n")[0].split())

    @cached_property
    def parameters(self) -> Mapping[str, Parameter]:
        return {
            name: Parameter(each.annotation, each.default)
            for name, each in self._signature.parameters.items()
        }

    @property
    def result_type(self) -> Any:
        return self._signature.return_annotation

    def bind(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        """Every argument by its name, with the defaults filled in."""
        bound = self._signature.bind(*args, **kwargs)
        bound.apply_defaults()
        return bound.arguments

    def given(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        return self._signature.bind(*args, **kwargs).arguments

    def convert(self, given: object) -> dict[str, Any]:
        """Check arguments that came as JSON. Raises ValueError or TypeError if they are wrong."""
        import msgspec  # Only the servers need it.

        json.dumps(given, allow_nan=False)
        arguments = self.given(**msgspec.convert(given, dict[str, Any]))
        for name, value in arguments.items():
            arguments[name] = msgspec.convert(value, self.parameters[name].type)
        return self.bind(**arguments)

    def check(self, caller: Caller) -> None:
        if caller.role in self.callers:
            return
        if caller.role is Role.TOKEN:
            raise NotAllowed(f"'{self.name}' only works on the hub's machine. Run it there.")
        who = "the user" if Role.PERSON in self.callers else "panepal itself"
        raise NotAllowed(
            f"Only {who} may use '{self.name}', not the agent {caller.name!r}. Ask the user to "
            "do it."
        )

    @cached_property
    def _signature(self) -> inspect.Signature:
        whole = inspect.signature(self.handler)
        return whole.replace(parameters=list(whole.parameters.values())[1:])


T = TypeVar("T", bound=Operation)


def declared_in(package: str, kind: type[T]) -> dict[str, T]:
    """Find the operations in a package's modules, so that a new one needs no registering."""
    import pkgutil  # Only the servers need the whole list.

    found = pkgutil.iter_modules(importlib.import_module(package).__path__, f"{package}.")
    values = (
        value for each in found for value in vars(importlib.import_module(each.name)).values()
    )
    return {value.name: value for value in values if isinstance(value, kind)}
