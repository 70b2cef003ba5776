"""The operations on tasks. A task is named by the start of its id, or by its agent."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol

from panepal.calls.callers import Caller

if TYPE_CHECKING:
    from panepal.agents.changes import Changes
    from panepal.tasks.runner import TaskRunner


class TaskSession(Protocol):
    @property
    def caller(self) -> Caller: ...
    @property
    def report(self) -> Callable[[str], None]: ...
    @property
    def tasks(self) -> "TaskRunner": ...
    @property
    def changes(self) -> "Changes": ...
