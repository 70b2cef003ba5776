"""A tool is declared like an operation, but is designed for a model and may call several."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from panepal.calls.callers import Role
from panepal.calls.operation import Doc, Operation
from panepal.errors import PanepalError
from panepal.mail.model.message import Message
from panepal.mail.operations.connection import Connection
from panepal.mcp_server import results
from panepal.mcp_server.client import ToolClient
from panepal.mcp_server.results import Result

DEFAULT_LIMIT = 20
HIGHEST_LIMIT = 100
LONGEST_WAIT_SECONDS = 25

# Some models fill in every argument, so each choice has a value that means "not given".
NONE: Literal["none"] = "none"
AnyCase = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
Limit = Annotated[int, Doc(f"1-{HIGHEST_LIMIT}, default {DEFAULT_LIMIT}")]
Source = Annotated[
    Literal["none", "human", "ai_summary", "web_fetch_quoted", "tool_output"], AnyCase
]


class Refusal(PanepalError):
    """An error that comes with data."""

    def __init__(self, text: str, result: Result) -> None:
        super().__init__(text)
        self.result = {"error": text, **result}


@dataclass(frozen=True)
class ToolCall:
    client: ToolClient
    expect_receipt: Callable[[Sequence[str]], None]
    """Called with the ids of the messages that the result will contain."""

    @property
    def mail(self) -> Connection:
        return self.client.mail

    def hand_over(self, messages: Sequence[Message]) -> list[Result]:
        """As many of the messages as fit in a result. They count as read once it has arrived."""
        shown = results.fitting(results.message(self.client, each) for each in messages)
        self.expect_receipt([each["id"] for each in shown])
        return shown


def tool(handler: Callable[..., Any]) -> Operation:
    """The model reads the docstring's first paragraph. A plain function runs in a thread."""
    return Operation(handler, Role.AGENT | Role.TOKEN)


def chosen(choice: str) -> str | None:
    return None if choice == NONE else choice


def clamped(limit: int) -> tuple[int, Result]:
    allowed = max(1, min(limit, HIGHEST_LIMIT))
    warning = f"The limit must be from 1 to {HIGHEST_LIMIT}; it was clamped to {allowed}."
    return allowed, {} if allowed == limit else {"warning": warning}
