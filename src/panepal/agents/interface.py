"""All that tasks and agents know of each other. It names no pane and no terminal."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from panepal.agent_spec import AgentSpec
from panepal.agents.record import AgentRecord
from panepal.calls.callers import Caller
from panepal.config import Settings
from panepal.harness import Harness
from panepal.mail.model.briefing import Duty


@dataclass(frozen=True)
class AgentState:
    is_working: bool = False
    """Whether a turn is running."""
    turn_began: float = 0
    """The Unix time at which its last turn began."""
    trouble: str | None = None
    """Why it cannot work, as a sentence with its name."""
    setup: Literal["running", "passed", "failed"] | None = None
    """Set while a worktree's setup has the agent's place."""
    is_at_limit: bool = False
    """Whether a usage limit is its trouble."""
    was_cut_off: bool = False
    """Whether its last turn failed, was interrupted, or ended with its team."""
    owes_an_answer: bool = False
    """Whether it has left a request unanswered, even after a reminder."""


class AgentControl(Protocol):
    """What tasks can do with agents. They ask them for work by mail."""

    environ: Mapping[str, str]
    """The environment of the user's last command, for the steps that nobody asks for."""

    @property
    def has_run(self) -> bool:
        """Whether this host has had an agent. One that only serves a command has not."""

    @property
    def running_names(self) -> Collection[str]: ...

    @property
    def records(self) -> Sequence[AgentRecord]:
        """How each agent of the team is started, whether or not the team is running."""

    def state(self, name: str) -> AgentState | None:
        """None if it is not running."""

    def harness(self, name: str, settings: Settings) -> Harness: ...

    async def names_for(self, specs: Sequence[AgentSpec], environ: Mapping[str, str]) -> list[str]:
        """Check that the agents could start, and return the names that they would get."""

    async def start(self, specs: Sequence[AgentSpec], environ: Mapping[str, str]) -> list[str]: ...

    async def resume(self, environ: Mapping[str, str]) -> list[str]: ...

    async def restart(self, name: str, *, fresh: bool = False) -> None: ...

    def holding_wakes(self, name: str) -> AbstractContextManager[None]: ...

    async def finish_turns(self, name: str) -> None:
        """Wait until all that follows from its turns so far has been done."""

    async def stop(self, name: str) -> None:
        """End its processes and take it out of the team. Its mail stays."""

    def has_editor_in(self, folder: Path) -> bool: ...

    async def end_those_in(self, folder: Path, owner: str | None = None) -> None: ...


@dataclass(frozen=True)
class Workplace:
    """What an agent's task changes about its start."""

    harness: Harness
    environ: Mapping[str, str]
    worktree: Path | None = None
    setup: str | None = None
    """A command that has to run at the worktree's root, in the agent's place."""
    duty: Duty | None = None
    rivals: Collection[str] = ()
    """The agents that it is not told of."""


class Workplaces(Protocol):
    """What the start of an agent asks of tasks."""

    def check_may_start_agents(self, caller: Caller) -> None: ...

    async def names_to_avoid(self, starting: Sequence[AgentSpec]) -> list[str]: ...

    async def open_worktree(self, agent: AgentRecord, settings: Settings) -> Path:
        """Give the agent a worktree of its own, and return the folder that it is to start in."""

    async def restore_worktree(self, agent: AgentRecord) -> None: ...

    async def workplace_of(
        self, agent: AgentRecord, harness: Harness, environ: Mapping[str, str]
    ) -> Workplace: ...

    async def follow_agents(self, agents: Sequence[AgentRecord]) -> None:
        """The team now has these agents."""

    def choosing_lead(
        self, name: str | None, is_new_team: bool
    ) -> AbstractAsyncContextManager[None]:
        """The lead must be known as its agent starts, and only counts if that succeeds."""
