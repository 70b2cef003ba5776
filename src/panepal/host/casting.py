"""Turns the agents that were asked for into seats, or says why one cannot start."""

import itertools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from panepal.config import AgentPlan, Settings
from panepal.errors import BadInput
from panepal.harness import Harness, find_harness, locate
from panepal.host.record import Seat
from panepal.names import check_agent_name

MOST_PANES = 9


@dataclass(frozen=True)
class Catalog:
    """Harnesses as the user's settings change them."""

    home: Path
    extra: Mapping[str, Harness] = field(default_factory=dict)

    def find(self, name: str, settings: Settings) -> Harness:
        return self.adapt(self.extra.get(name) or find_harness(self.home, name), settings)

    @staticmethod
    def adapt(harness: Harness, settings: Settings) -> Harness:
        for known_as in (harness.name, *harness.aliases):
            if override := settings.harnesses.get(known_as):
                changes = {key: value for key, value in vars(override).items() if value is not None}
                return replace(harness, **changes)
        return harness


def seats_for(
    plans: Sequence[AgentPlan], harnesses: Sequence[Harness], taken: Collection[str], project: Path
) -> list[Seat]:
    if len(taken) + len(plans) > MOST_PANES:
        raise BadInput(
            f"A team has at most {MOST_PANES} panes. Remove one, or use another --channel."
        )
    chosen = [check_agent_name(plan.name) for plan in plans if plan.name is not None]
    for name in chosen:
        if name in taken:
            raise BadInput(
                f"{name!r} is already in this team. Choose another name, or run 'panepal attach'."
            )
        if chosen.count(name) > 1:
            raise BadInput(f"Two agents are named {name!r}. Give each its own name.")
    used = {*taken, *chosen}
    seats = []
    for plan, harness in zip(plans, harnesses, strict=True):
        name = check_agent_name(plan.name or _free_name(harness.name, used))
        used.add(name)
        folder = plan.folder or str(project)
        yolo = plan.yolo and harness.has_yolo
        seats.append(Seat(name, harness.name, folder, plan.role, list(plan.args), yolo))
    return seats


def check_startable(seat: Seat, harness: Harness, environ: Mapping[str, str]) -> None:
    if not Path(seat.folder).is_dir():
        raise BadInput(f"The folder of {seat.name}, {seat.folder}, does not exist. Create it.")
    if locate(harness, environ, Path(seat.folder)) is None:
        fix = harness.install_hint or f"Install it, or correct `command` in {harness.path}."
        raise BadInput(f"Cannot start {seat.name}: {harness.command[0]!r} was not found. {fix}")


def _free_name(stem: str, used: Collection[str]) -> str:
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return next(name for name in names if name not in used)
