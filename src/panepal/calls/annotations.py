"""Notes on an operation's parameters. pydantic reads them, but need not be imported for them."""

from typing import Annotated, Any


class Doc:
    """What a model is told about an argument of a tool."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> Any:
        return handler(schema) | {"description": self._text}


class _FitsSqlite:
    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        return handler(source) | {"ge": 0, "lt": 2**62}


Count = Annotated[int, _FitsSqlite()]
