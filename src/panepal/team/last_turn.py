"""What the team knows of an agent's last turn, beside the turn itself."""

from dataclasses import dataclass


@dataclass
class LastTurn:
    started_at: float | None = None
    is_seen: bool = False
    is_passed_on: bool | None = None
    """Whether the agent sent mail in it. None until that is known."""
    continues: float | None = None
    """When the cut-off work began that this turn goes on with."""
