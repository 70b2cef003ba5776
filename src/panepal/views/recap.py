"""What a team did in a stretch of time, from its turn logs, its repository and its open needs."""

import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from panepal.agents import turn_log
from panepal.agents.turns.model import Turn, TurnState, Usage, iso_time
from panepal.errors import PanepalError
from panepal.git.changes import Commit, commits_since
from panepal.git.command import Git
from panepal.ipc.address import TeamAddress
from panepal.team.needs import Need
from panepal.team.record import TeamRecord, load_record
from panepal.text import one_line
from panepal.times import time_at
from panepal.views.team_view import TeamView

_WITHOUT_A_LOOK = 24 * 3600
_COMMITS_SHOWN = 10
_LONGEST_ANSWER = 200


class Section(NamedTuple):
    heading: str
    lines: list[str]


@dataclass(frozen=True)
class AgentWork:
    name: str
    turns: list[Turn]
    """Those that have ended, oldest first."""
    usage: Usage | None

    def __str__(self) -> str:
        counts = [
            f"{count} {state}"
            for state in TurnState
            if (count := sum(turn.state is state for turn in self.turns))
        ]
        facts = " · ".join(filter(None, [", ".join(counts), str(self.usage or "")]))
        if not self.turns:
            return f"{self.name}: none yet · {facts}"
        last = self.turns[-1]
        said = f"stopped on {last.failure}" if last.failure else last.answer or last.state.value
        said = one_line(said.strip(), _LONGEST_ANSWER)
        return f"{self.name}: {facts} · last at {time_at(last.since)}: {said}"

    def to_json(self) -> dict[str, object]:
        usage = self.usage and self.usage.to_json()
        turns = [one.to_json() for one in self.turns]
        return {"name": self.name, "turns": turns, "usage": usage}


@dataclass(frozen=True)
class Recap:
    channel: str
    since: float
    agents: list[AgentWork]
    commits: list[Commit]
    needs: tuple[Need, ...]
    trouble: str | None

    @property
    def usage(self) -> Usage | None:
        used = [agent.usage for agent in self.agents if agent.usage]
        return sum(used, Usage()) if used else None

    @property
    def title(self) -> str:
        return f"{self.channel} since {time_at(self.since)}"

    @property
    def sections(self) -> list[Section]:
        """Only those that have something to say. The lines are safe to show."""
        commits = [
            one_line(f"{one.id[:7]} {one.subject} ({one.branch})", 200)
            for one in self.commits[:_COMMITS_SHOWN]
        ]
        if more := len(self.commits) - len(commits):
            commits.append(f"and {more} more")
        blocked = [_waiting(need) for need in self.needs if need.blocks]
        sections = [
            Section("Trouble", [one_line(self.trouble)] if self.trouble else []),
            Section("Blocked", blocked),
            Section("Turns", [str(agent) for agent in self.agents]),
            Section("Commits", commits),
            Section("Also for you", [_waiting(need) for need in self.needs if not need.blocks]),
            Section("Cost", [_cost(self.usage)] if self.usage else []),
        ]
        return [section for section in sections if section.lines]

    def to_json(self) -> dict[str, object]:
        return {
            "channel": self.channel,
            "since": iso_time(self.since),
            "agents": [agent.to_json() for agent in self.agents],
            "commits": [vars(one) | {"at": iso_time(one.at)} for one in self.commits],
            "needs": [need.to_json() | {"blocks": need.blocks} for need in self.needs],
            "usage": self.usage and self.usage.to_json(),
            "trouble": self.trouble,
        }


def read_recap(address: TeamAddress, team: TeamView | None, since: float | None) -> Recap:
    """`team` is None if it is not running. By default it starts at the last look. It blocks."""
    record = load_record(address)
    if since is None:
        since = (team.looked_at if team else None) or (record.looked_at if record else None)
    since = since if since is not None else time.time() - _WITHOUT_A_LOOK
    agents = [
        AgentWork(path.stem, *work)
        for path in turn_log.log_paths(address)
        if any(work := turn_log.read_since(path, since))
    ]
    needs = team.needs if team else ()
    trouble = team.trouble if team else None
    return Recap(address.channel, since, agents, _commits(record, since), needs, trouble)


def _commits(record: TeamRecord | None, since: float) -> list[Commit]:
    """An agent may work in another repository than the project's."""
    found: dict[str, Commit] = {}
    if record:
        for folder in dict.fromkeys([record.project, *(one.folder for one in record.seats)]):
            with suppress(PanepalError):  # Without git there are no commits.
                found |= {one.id: one for one in commits_since(Git(Path(folder)), since)}
    return sorted(found.values(), key=lambda one: -one.at)


def _waiting(need: Need) -> str:
    return f"since {time_at(need.since)}: {one_line(need.text, 200)}"


def _cost(usage: Usage) -> str:
    if usage.cost_usd is not None:
        return f"{usage} (an estimate)"
    known = f"at least ~${usage.known_cost:.2f}" if usage.known_cost else "cost unknown"
    return f"{usage}, {known}: a model has no known price"
