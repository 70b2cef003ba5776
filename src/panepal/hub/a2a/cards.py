"""Agent Cards: the hub's own, and one for each agent from its profile."""

import json
from collections.abc import Sequence
from hashlib import sha256
from importlib.metadata import version

from a2a import types
from a2a.utils.constants import PROTOCOL_VERSION_1_0, TransportProtocol
from google.protobuf.json_format import MessageToDict
from starlette.requests import Request
from starlette.responses import Response

from panepal.hub.urls import A2A, AGENT_CARD, OWN_CHANNEL
from panepal.mail.model.types import Agent
from panepal.mail.store import attachments
from panepal.names import ANY, slug

_BINDINGS = (TransportProtocol.JSONRPC, TransportProtocol.HTTP_JSON)
_MODES = ("text/plain", "application/json", "application/octet-stream")
_MOST_SKILLS = 100
_FRESH_SECONDS = 60
_LIMITS = (
    f"Send up to {attachments.MAX_ATTACHMENTS} files of {attachments.MAX_BYTES >> 20} MiB each as "
    "raw parts; a URL is never fetched."
)


def of_hub(base_url: str) -> types.AgentCard:
    description = (
        f"A panepal hub. Each of its coding agents is at {base_url}{A2A}/CHANNEL/NAME, and has its "
        f"card at {AGENT_CARD} below that. The name '{ANY}' stands for the first agent of a "
        f"channel that reads the task, and the channel '{OWN_CHANNEL}' for that of your token. "
        "Cards and calls need a token from the hub's owner. This card's own interfaces give a "
        "task to any agent on your token's channel."
    )
    return _card("panepal hub", description, f"{base_url}{A2A}/{OWN_CHANNEL}/{ANY}", ())


def of_agent(agent: Agent, base_url: str) -> types.AgentCard:
    runs_on = " on ".join(filter(None, (agent.harness, agent.model)))
    parts = (
        agent.charter or f"The agent {agent.name} of the project {agent.channel}.",
        runs_on and f"It runs {runs_on}.",
        agent.needs and f"It needs: {'; '.join(agent.needs)}.",
    )
    description = "\n".join(part for part in parts if part)
    return _card(agent.address, description, f"{base_url}{A2A}/{agent.address}", agent.offers)


def of_any(channel: str, agents: Sequence[Agent], base_url: str) -> types.AgentCard:
    description = f"Whichever agent of the project {channel} reads the task first."
    offers = [offer for agent in agents for offer in agent.offers]
    return _card(f"{channel}/{ANY}", description, f"{base_url}{A2A}/{channel}/{ANY}", offers)


def response(card: types.AgentCard, request: Request) -> Response:
    body = json.dumps(MessageToDict(card), sort_keys=True).encode()
    tag = f'"{sha256(body).hexdigest()[:32]}"'
    headers = {
        "ETag": tag,
        "Cache-Control": f"private, max-age={_FRESH_SECONDS}",
        "Vary": "Authorization",
    }
    if tag in request.headers.get("if-none-match", ""):
        return Response(status_code=304, headers=headers)
    return Response(body, headers=headers, media_type="application/json")


def _card(name: str, description: str, url: str, offers: Sequence[str]) -> types.AgentCard:
    bearer = types.HTTPAuthSecurityScheme(scheme="Bearer", description="From 'panepal token add'")
    return types.AgentCard(
        name=name,
        description=description,
        version=version("panepal"),
        supported_interfaces=[
            types.AgentInterface(
                url=url, protocol_binding=binding.value, protocol_version=PROTOCOL_VERSION_1_0
            )
            for binding in _BINDINGS
        ],
        capabilities=types.AgentCapabilities(
            streaming=True, push_notifications=False, extended_agent_card=False
        ),
        security_schemes={"token": types.SecurityScheme(http_auth_security_scheme=bearer)},
        security_requirements=[types.SecurityRequirement(schemes={"token": types.StringList()})],
        default_input_modes=_MODES,
        default_output_modes=(_MODES[0], _MODES[2]),
        skills=_skills(offers),
    )


def _skills(offers: Sequence[str]) -> list[types.AgentSkill]:
    general = types.AgentSkill(
        id="task",
        name="Any task",
        description=f"Takes a task in plain words, and answers with text and files. {_LIMITS}",
        tags=["coding"],
    )
    return [general] + [
        types.AgentSkill(
            id=f"offer-{sha256(offer.encode()).hexdigest()[:8]}",
            name=offer,
            description=offer,
            tags=[slug(offer, "offer")],
        )
        for offer in list(dict.fromkeys(offers))[:_MOST_SKILLS]
    ]
