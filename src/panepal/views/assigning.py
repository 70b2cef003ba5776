"""What the window and the console offer when a task is assigned, and what they make of the form."""

import itertools
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from panepal.config import Settings
from panepal.errors import BadInput
from panepal.harness import Harness, load_harnesses, locate
from panepal.names import ANY
from panepal.text import one_line
from panepal.views.team_view import TeamView


def installed_harnesses(
    home: Path, settings: Settings, environ: Mapping[str, str]
) -> list[Harness]:
    harnesses = load_harnesses(home).values()
    return [one for one in harnesses if one.wakeable and locate(settings.applied_to(one), environ)]


def assignees(team: TeamView, harnesses: Sequence[Harness]) -> dict[str, str]:
    """A label for each agent that `assign` would take."""
    labels = {name: f"To {name}" for name in team.agents}
    labels[ANY] = "To any: the first agent to claim it"
    taken = {*team.agents, *(name for task in team.tasks for name in task.agents)}
    for harness in harnesses:
        # A harness's bare name would mean the running agent of that name.
        names = (f"{harness.name}-{number}" for number in itertools.count(2))
        name = next(one for one in names if one not in taken)
        value = f"{name}={harness.name}" if harness.name in team.agents else harness.name
        labels[value] = f"To a new agent: {one_line(harness.title, 30)}"
    return labels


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
