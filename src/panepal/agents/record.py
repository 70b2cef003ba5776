"""What is kept of a team's agents, so that they can be started again. It is part of `team.json`."""

from dataclasses import dataclass, field

from panepal.agents.turns.model import Usage
from panepal.config.play import Step

# The reason of a pause is stored, and this is how the one for the budget begins.
BUDGET_REACHED = "The team has reached its budget"


@dataclass
class AgentRecord:
    name: str
    harness: str
    folder: str
    role: str | None = None
    args: list[str] = field(default_factory=list)
    yolo: bool = False
    size: list[int] = field(default_factory=lambda: [100, 30])
    mark: str | None = None
    """Identifies the processes of its last launch, should a host die and leave them."""
    model: str | None = None
    label: str | None = None
    """What the user has renamed its pane to. Mail and commands still use its name."""


@dataclass
class PlayProgress:
    name: str
    steps: list[Step]
    run: str
    done: int = 0


@dataclass
class AgentsRecord:
    project: str
    seats: list[AgentRecord] = field(default_factory=list)
    """The agents. The name is part of the stored format."""
    shells: list[AgentRecord] = field(default_factory=list)
    play: PlayProgress | None = None
    busy: list[str] = field(default_factory=list)
    """The agents whose turn has not ended."""
    set_aside: dict[str, list[str]] = field(default_factory=dict)
    """For each agent, the user's messages whose turn they interrupted."""
    typed_commands: dict[str, list[str]] = field(default_factory=dict)
    """For each agent, the messages whose slash command has been typed."""
    usage: dict[str, Usage] = field(default_factory=dict)
    paused_at_cost: float = 0.0
    """The team's estimated cost when the budget last paused delivery."""
