from dataclasses import replace

from panepal.agent_spec import AgentSpec
from panepal.errors import BadInput
from panepal.hub.client.joined import joined_name
from panepal.ipc.address import TeamAddress


def with_hub_names(
    specs: list[AgentSpec], address: TeamAddress, play: str | None
) -> list[AgentSpec]:
    """On a machine that has joined a hub, the tokens decide which names there are."""
    if joined_name(address.home, address.channel) is None:
        return specs
    if play:
        raise BadInput("Plays run only on the hub's own machine. Start it there, or drop --play.")
    named: list[AgentSpec] = []
    for spec in specs:
        taken = [one.name for one in (*specs, *named) if one.name]
        name = spec.name or joined_name(address.home, address.channel, spec.harness, taken)
        named.append(replace(spec, name=name))
    return named
