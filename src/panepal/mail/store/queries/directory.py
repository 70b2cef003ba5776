"""Who is on which channel, and their profiles."""

import json
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime

from panepal.errors import NotFound, did_you_mean
from panepal.mail.model.addresses import is_foreign
from panepal.mail.model.types import Agent, ChannelSummary
from panepal.mail.store import pid_files, workspaces
from panepal.mail.store.channels import Store
from panepal.mail.store.ledger import Ledger
from panepal.names import RESERVED, is_name


def join(ledger: Ledger, name: str, profile: Mapping[str, object]) -> None:
    """`profile` has the checked fields to change."""
    if name in ledger.state.members and not profile:
        return
    old = _profile(ledger, name)[1]
    if name not in ledger.state.members or any(old.get(key) != profile[key] for key in profile):
        event = {"op": "join", "name": name, **({"profile": profile} if profile else {})}
        ledger.record(event, durable=True)


def names(ledger: Ledger) -> list[str]:
    """Members, and letterbox's agents, which are known only by speaking or running."""
    known = {name for (name,) in ledger.rows("SELECT name FROM names") if is_name(name)}
    return sorted(known.union(pid_files.present_names(ledger.layout)) - RESERVED)


def ended(ledger: Ledger) -> set[str]:
    """The agents that ended with their tasks, and whose names have not been reused."""
    found = {name for (name,) in ledger.rows("SELECT name FROM names WHERE joined = 0")}
    return found.difference(pid_files.present_names(ledger.layout)) if found else found


def agents(store: Store, query: str | None) -> list[Agent]:
    wanted = (query or "").casefold().split()
    found = [agent for channel in store.channel_names() for agent in store.read(channel, _agents)]
    found += _of_connected_workspaces(store)
    return [agent for agent in found if all(word in _text_of(agent) for word in wanted)]


def is_public(ledger: Ledger, name: str) -> bool:
    is_listed = name not in RESERVED and "public" in _profile(ledger, name)[1]
    return is_listed and name not in ended(ledger)


def _of_connected_workspaces(store: Store) -> list[Agent]:
    own = workspaces.of_home(store.home)
    stores = {name: Store(workspaces.home_of(own.root, name)) for name in own.record.connected}
    return [
        replace(agent, channel=f"{workspace}:{channel}", last_activity=None)
        for workspace, other in sorted(stores.items())
        for channel in other.channel_names()
        for agent in other.read(channel, _agents)
        if agent.public
    ]


def whois(store: Store, here: str, address: str) -> Agent:
    channel, name = store.parse_address(address, here)

    def find(ledger: Ledger) -> Agent | None:
        return _agent(ledger, name) if name in names(ledger) else None

    if store.has(channel) and (found := store.read(channel, find)):
        return found
    everyone = agents(store, None)
    namesakes = [agent for agent in everyone if agent.name == name]
    if foreign := [agent for agent in namesakes if agent.channel == channel]:
        return foreign[0]
    # A bare name never leads out of the workspace.
    local = [agent for agent in namesakes if not is_foreign(agent.address)]
    if len(local) == 1 and "/" not in address:
        return local[0]
    spellings = [agent.address.removeprefix(f"{here}/") for agent in everyone]
    hint = did_you_mean(address, spellings)
    if namesakes:
        hint = f" Did you mean {' or '.join(repr(agent.address) for agent in namesakes[:5])}?"
    raise NotFound(
        f"There is no agent {address!r}.{hint or ' List the agents to see their names.'}"
    )


def channels(store: Store) -> list[ChannelSummary]:
    return [store.read(channel, _summary) for channel in store.channel_names()]


def _summary(ledger: Ledger) -> ChannelSummary:
    last = ledger.rows("SELECT at FROM messages ORDER BY seq DESC LIMIT 1")
    return ChannelSummary(ledger.layout.channel, _time(last[0][0] if last else None))


def _agents(ledger: Ledger) -> list[Agent]:
    gone = ended(ledger)
    return [_agent(ledger, name) for name in names(ledger) if name not in gone]


def _profile(ledger: Ledger, name: str) -> tuple[float | None, dict[str, object]]:
    rows = ledger.rows("SELECT active, coalesce(profile, '{}') FROM names WHERE name = ?", (name,))
    return (rows[0][0], json.loads(rows[0][1])) if rows else (None, {})


def _agent(ledger: Ledger, name: str) -> Agent:
    active, profile = _profile(ledger, name)
    texts = {key: str(profile[key]) for key in ("harness", "model", "charter") if key in profile}
    lists = {key: tuple(value) for key, value in profile.items() if isinstance(value, list)}
    return Agent(
        ledger.layout.channel,
        name,
        pid_files.is_present(ledger.layout, name),
        _time(active),
        harness=texts.get("harness"),
        model=texts.get("model"),
        offers=lists.get("offers", ()),
        needs=lists.get("needs", ()),
        charter=texts.get("charter"),
        public="public" in profile,
    )


def _text_of(agent: Agent) -> str:
    parts = (agent.address, agent.harness, agent.model, agent.charter, *agent.offers, *agent.needs)
    return " ".join(filter(None, parts)).casefold()


def _time(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)
