"""What the window and the console offer when a task is assigned, and what they make of the form."""

import itertools
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from panepal.config import Settings
from panepal.errors import BadInput
from panepal.harness import Harness, load_harnesses, locate
from panepal.names import ANY
from panepal.tasks.project_check import runnable_check
from panepal.team.view_state import Choices
from panepal.text import one_line
from panepal.views.team_view import TeamView


def installed_harnesses(
    home: Path, settings: Settings, environ: Mapping[str, str]
) -> list[Harness]:
    harnesses = load_harnesses(home).values()
    found = [one for one in harnesses if one.wakeable and locate(settings.applied_to(one), environ)]
    return sorted(found, key=lambda one: not one.tested_version)


class Offer(NamedTuple):
    harnesses: Sequence[Harness]
    is_repository: bool
    choices: Choices
    check: str
    """The form starts with these two."""


def offer_for(
    home: Path,
    project: Path,
    settings: Settings,
    last: Choices,
    chosen_check: str | None,
    environ: Mapping[str, str],
) -> Offer:
    """The user's last choices as far as they still hold, or else what suits a first task."""
    harnesses = installed_harnesses(home, settings, environ)
    names = [one.name for one in harnesses]
    harness = last.harness if last.harness in names else next(iter(names), None)
    reviewer = last.reviewer
    is_unchosen = last.harness is None and not settings.tasks.review
    if is_unchosen or (reviewer and reviewer not in names):
        reviewer = next((name for name in names if name != harness), None)
    check = runnable_check(project, environ) if chosen_check is None else chosen_check
    choices = replace(last, harness=harness, reviewer=reviewer)
    return Offer(
        harnesses, (project / ".git").exists(), choices, settings.tasks.check or check or ""
    )


def assignees(team: TeamView, harnesses: Sequence[Harness]) -> dict[str, str]:
    """A label for each agent that `assign` would take."""
    labels = {}
    taken = {*team.agents, *(name for task in team.tasks for name in task.agents)}
    for harness in harnesses:
        # A harness's bare name would mean the running agent of that name.
        names = (f"{harness.name}-{number}" for number in itertools.count(2))
        name = next(one for one in names if one not in taken)
        value = f"{name}={harness.name}" if harness.name in team.agents else harness.name
        labels[value] = f"New: {one_line(harness.title, 30)}"
    labels |= {f"@{name}": f"Running: {name}" for name in team.agents}
    labels[ANY] = "Any: the first running agent to claim it"
    return labels


def new_harness(assignee: str) -> str | None:
    """None for a running agent. One may have taken a harness's name since the form was opened."""
    is_running = assignee == ANY or assignee.startswith("@")
    return None if is_running else assignee.rpartition("=")[2]


def check_is_running(team: TeamView, assignee: str) -> None:
    """The host would start an agent of that name, in the user's own checkout."""
    if assignee.startswith("@") and assignee[1:] not in team.agents:
        raise BadInput(f"{assignee[1:65]} is no longer running. Choose another agent.")


def first_assignee(team: TeamView, offer: Offer) -> str:
    labels = assignees(team, offer.harnesses)
    return next((one for one in labels if new_harness(one) == offer.choices.harness), ANY)


def in_effect(written: Choices) -> Choices:
    """A form hides the fields that need a worktree while there is none, and they have no effect."""
    if written.harness and written.worktree:
        return written
    return Choices(written.harness, False, plan=written.plan)


def check_to_set(written: str, offered: str, chosen: str | None) -> str | None:
    """A form that was opened earlier must not undo a check that has been chosen since."""
    return written.strip() if chosen is None or written.strip() != offered else None


def text_or_issue(written: str) -> tuple[str, int | None]:
    """A text such as `#12` stands for that GitHub issue."""
    if not (text := written.strip()):
        raise BadInput("Describe the task first.")
    issue = re.fullmatch(r"#([1-9][0-9]{0,9})", text)
    return ("", int(issue[1])) if issue else (text, None)


def split_arguments(written: str) -> tuple[str, ...]:
    try:
        return tuple(shlex.split(written))
    except ValueError as error:
        raise BadInput("The arguments have a quote that is not closed. Close it.") from error
