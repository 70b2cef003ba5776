"""Play files: ready-made ways for agents to work together, as roles and a list of steps."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from panepal.errors import BadInput, did_you_mean
from panepal.names import ALL, HUMAN
from panepal.tomlfile import Table, read_toml, toml_files

T = TypeVar("T")
BUILTIN = Path(__file__).parent / "plays"


@dataclass(frozen=True)
class Step:
    """A message from panepal, and who must speak before the next one."""

    title: str
    to: Sequence[str]
    say: str
    wait_for: Sequence[str]
    until: str | None
    sealed: bool


@dataclass(frozen=True)
class Play:
    name: str
    roles: Mapping[str, str]
    steps: Sequence[Step]
    lead: str | None = None
    reviewed: str | None = None
    """The role that is assigned the task, for the others to review. Such a play has no steps."""


@dataclass(frozen=True)
class AssignedPlay:
    """A play with agents' names in place of its roles."""

    briefs: Mapping[str, str]
    steps: Sequence[Step]
    lead: str | None = None


def play_files(home: Path) -> dict[str, Path]:
    return toml_files(BUILTIN) | toml_files(home / "plays")


def is_path(name: str) -> bool:
    return name.lower().endswith(".toml") or "/" in name


def load_play(home: Path, name: str) -> Play:
    """`name` is a play's name, or the path of its file."""
    files = play_files(home)
    path = Path(name) if is_path(name) else files.get(name.lower())
    if path is None:
        hint = did_you_mean(name, files) or f" Use one of: {', '.join(files)}."
        raise BadInput(f"{name!r} is not a known play.{hint}")
    file = read_toml(path).allow_only("roles", "steps", "lead", "reviewed")
    written = file.table("roles")
    roles = {role.lower(): written.require(role, str).strip() for role in written}
    if not roles:
        raise file.error("roles", 'is missing. Add a [roles] table, such as writer = "…".')
    steps = [step for table in file.tables("steps") for step in _read_steps(table, roles)]
    lead = file.choice("lead", roles, "") if "lead" in file else None
    reviewed = file.choice("reviewed", roles, "") if "reviewed" in file else None
    return Play(path.stem.lower(), roles, steps, lead, None if steps else reviewed)


def players_of(play: Play, agents: Sequence[T]) -> dict[str, list[T]]:
    """Roles go to the agents in order, and the last role to all that are left."""
    roles = list(play.roles)
    if len(agents) < len(roles):
        raise BadInput(
            f"The play {play.name!r} needs {len(roles)} agents ({', '.join(roles)}). "
            f"Name that many, as in: panepal {'HARNESS ' * len(roles)}--play {play.name}"
        )
    players = {role: [agent] for role, agent in zip(roles, agents, strict=False)}
    players[roles[-1]] = list(agents[len(roles) - 1 :])
    return players


def assign_roles(play: Play, agents: Sequence[str]) -> AssignedPlay:
    roles = list(play.roles)
    players = players_of(play, agents)
    words = {role: " and ".join(names) for role, names in players.items()}
    groups = players | {ALL: list(agents), HUMAN: [HUMAN]}

    def names(wanted: Sequence[str]) -> list[str]:
        return list(dict.fromkeys(name for role in wanted for name in groups[role]))

    return AssignedPlay(
        {name: _fill(play.roles[role], words) for role in roles for name in players[role]},
        [
            Step(s.title, names(s.to), _fill(s.say, words), names(s.wait_for), s.until, s.sealed)
            for s in play.steps
        ],
        lead=play.lead and players[play.lead][0],
    )


def _read_steps(table: Table, roles: Mapping[str, str]) -> list[Step]:
    table.allow_only("title", "to", "say", "wait_for", "until", "sealed", "rounds")
    to = _read_roles(table, "to", [*roles, ALL, HUMAN]) or [ALL]
    if "wait_for" in table:
        wait_for = _read_roles(table, "wait_for", [*roles, ALL, HUMAN])
    else:
        wait_for = [role for role in to if role != HUMAN]
    until = table.optional("until", str)
    try:
        re.compile(until or "")
    except re.error as error:
        raise table.error("until", f"is not a valid regular expression: {error}.") from error
    title = table.get("title", str, "under way")
    say = table.require("say", str).strip()
    sealed = table.get("sealed", bool, False)
    rounds = table.number("rounds", 1, 1, 100)
    counts = ({"round": str(n), "rounds": str(rounds)} for n in range(1, rounds + 1))
    return [Step(_fill(title, c), to, _fill(say, c), wait_for, until, sealed) for c in counts]


def _read_roles(table: Table, key: str, known: Sequence[str]) -> list[str]:
    roles = [role.lower() for role in table.strings(key)]
    for role in roles:
        if role not in known:
            hint = did_you_mean(role, known) or f" Use one of: {', '.join(known)}."
            raise table.error(key, f"names {role!r}, which is not a role.{hint}")
    return roles


def _fill(text: str, words: Mapping[str, str]) -> str:
    return re.sub(r"\{([\w-]+)\}", lambda match: words.get(match[1].lower(), match[0]), text)
