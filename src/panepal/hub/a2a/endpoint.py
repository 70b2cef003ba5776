"""One address as one caller sees it: its Agent Card, and its tasks, which are stored requests.

All of this runs off the event loop.
"""

import json
from collections.abc import Sequence
from hashlib import sha256
from importlib.metadata import version

from a2a import types
from a2a.utils import errors
from a2a.utils.constants import (
    DEFAULT_LIST_TASKS_PAGE_SIZE,
    PROTOCOL_VERSION_1_0,
    TERMINAL_TASK_STATES,
    TransportProtocol,
)
from a2a.utils.task import ListTasksCursor, decode_list_tasks_cursor, encode_list_tasks_cursor
from google.protobuf.json_format import MessageToDict
from starlette.requests import Request
from starlette.responses import Response

from panepal.errors import BadInput, NotFound
from panepal.hub.a2a import messages
from panepal.hub.a2a.messages import TaskView, state_of
from panepal.hub.urls import A2A, AGENT_CARD, OWN_CHANNEL
from panepal.mail.model.addresses import Address
from panepal.mail.model.message import A2A_LABEL
from panepal.mail.model.types import Agent, Conflict, SendOptions
from panepal.mail.operations import directory, mailbox
from panepal.mail.operations.connection import MOST_CHARACTERS
from panepal.mail.operations.local import LocalConnection
from panepal.mail.store import attachments
from panepal.mail.store.queries import exchanges, lookup
from panepal.mail.store.queries.exchanges import Exchange
from panepal.names import ANY, slug


class Endpoint:
    def __init__(self, mail: LocalConnection, channel: str, name: str) -> None:
        self.mail = mail
        self._caller = Address(mail.channel, mail.caller.name)
        address = f"{mail.channel if channel == OWN_CHANNEL else channel}/{name}"
        self._unknown = NotFound(f"There is no agent {address[:140]!r} that your token reaches.")
        self._handed_over: set[str] = set()
        try:
            self._to = mail.store.parse_address(address, mail.channel)
        except BadInput as error:
            raise self._unknown from error

    def card(self, base_url: str) -> types.AgentCard:
        if agent := self._agent():
            return _agent_card(agent, base_url)
        channel = self._to.channel
        agents = [one for one in directory.agents(self.mail) if one.channel == channel]
        return _any_card(channel, agents, base_url)

    def send(self, message: types.Message) -> TaskView:
        body, files = messages.content_of(message)
        key = messages.key_of(message.message_id)
        thread = messages.thread_of(message)
        if message.task_id:
            self._check_takes_follow_up(self.get(message.task_id), thread, key)
        elif not self._was_sent(key):
            self._agent()
        options = SendOptions(
            to=self._to.seen_from(self.mail.channel),
            in_reply_to=message.task_id or None,
            request=not message.task_id,
            thread=None if message.task_id else thread,
            labels=[A2A_LABEL],
            key=key,
            attachments=files,
        )
        sent = mailbox.send(self.mail, body, options)
        return self.get(message.task_id or sent.message.id)

    def get(self, id: str) -> TaskView:
        """Another caller's task, or another endpoint's, is one that does not exist."""
        for summary in exchanges.summaries(self.mail.store, self._caller, self._to, id):
            return self._view(summary)
        raise errors.TaskNotFoundError(f"You have no task {id[:70]!r} at this endpoint.")

    def cancel(self, id: str) -> TaskView:
        if self.get(id).exchange.failure:
            raise errors.TaskNotCancelableError("The task has already failed.")
        try:
            if self.get(id).exchange.status != "cancelled":
                mailbox.cancel(self.mail, id)
        except Conflict as error:
            if self.get(id).exchange.status != "cancelled":
                raise errors.TaskNotCancelableError("The task has already ended.") from error
        return self.get(id)

    def page(self, asked: types.ListTasksRequest) -> types.ListTasksResponse:
        """The most recently changed come first. A page ends early rather than grow too large."""
        size = asked.page_size if asked.HasField("page_size") else DEFAULT_LIST_TASKS_PAGE_SIZE
        length = asked.history_length if asked.HasField("history_length") else None
        matching = sorted(self._matching(asked), key=_place, reverse=True)
        rest = matching
        if asked.page_token:
            if (cursor := decode_list_tasks_cursor(asked.page_token)) is None:
                raise errors.InvalidParamsError("That pageToken is not from this list.")
            rest = [one for one in rest if _place(one) < (cursor.timestamp_ns or 0, cursor.task_id)]
        tasks = list[types.Task]()
        room = MOST_CHARACTERS
        while len(tasks) < min(size, len(rest)) and room > 0:
            view = self._view(rest[len(tasks)])
            tasks.append(view.task(length, with_artifacts=asked.include_artifacts))
            room -= tasks[-1].ByteSize()
        last = _place(rest[len(tasks) - 1]) if len(tasks) < len(rest) else None
        return types.ListTasksResponse(
            tasks=tasks,
            next_page_token=encode_list_tasks_cursor(ListTasksCursor(*last)) if last else "",
            page_size=size,
            total_size=len(matching),
        )

    def hand_over(self, view: TaskView) -> None:
        """The view's replies are about to go to the caller."""
        self._handed_over.update(one.id for one in view.replies)

    @property
    def has_handed_over(self) -> bool:
        return bool(self._handed_over)

    def mark_read(self) -> None:
        """Call this once what was handed over has been written to the caller."""
        ids = sorted(self._handed_over)
        self._handed_over = set()
        mailbox.mark_read(self.mail, ids)

    def _agent(self) -> Agent | None:
        """None for `any`."""
        if self._to.name == ANY and self.mail.store.has(self._to.channel):
            return None
        if self._to == self._caller:
            raise BadInput("That endpoint is your token's own name. Address another agent.")
        try:
            return directory.whois(self.mail, "/".join(self._to))
        except NotFound as error:
            raise self._unknown from error

    def _was_sent(self, key: str) -> bool:
        return bool(self.mail.read(lambda ledger: lookup.with_key(ledger, self._caller.name, key)))

    def _check_takes_follow_up(self, task: TaskView, thread: str | None, key: str) -> None:
        if thread not in (None, task.exchange.thread):
            raise errors.InvalidParamsError("That contextId is not the task's. Leave it out.")
        if task.state in TERMINAL_TASK_STATES and not self._was_sent(key):
            raise errors.UnsupportedOperationError(
                "The task has ended. Leave out taskId to start another in its context."
            )

    def _view(self, summary: Exchange) -> TaskView:
        name = self._caller.name
        exchange = self.mail.read(lambda ledger: exchanges.with_messages(ledger, summary, name))
        return TaskView(self.mail.store.home, name, exchange)

    def _matching(self, asked: types.ListTasksRequest) -> list[Exchange]:
        found = exchanges.summaries(self.mail.store, self._caller, self._to)
        found = [one for one in found if asked.context_id in ("", one.thread)]
        # Only its messages tell an open task's state, a failure, or whether an answer is held back.
        held_back = self.mail.read(lambda ledger: exchanges.held_back(ledger, self._caller.name))
        found = [
            self._view(one).exchange
            if one.status in ("open", "progress", "blocked", "cancelled") or one.id in held_back
            else one
            for one in found
        ]
        if asked.HasField("status_timestamp_after"):
            since = asked.status_timestamp_after.ToNanoseconds()
            found = [one for one in found if _place(one)[0] >= since]
        return [one for one in found if asked.status in (0, state_of(one))]


def _place(exchange: Exchange) -> tuple[int, str]:
    return round(exchange.updated.timestamp() * 1e6) * 1000, exchange.id


_BINDINGS = (TransportProtocol.JSONRPC, TransportProtocol.HTTP_JSON)
_MODES = ("text/plain", "application/json", "application/octet-stream")
_MOST_SKILLS = 100
_FRESH_SECONDS = 60
_LIMITS = (
    f"Send up to {attachments.MAX_ATTACHMENTS} files of {attachments.MAX_BYTES >> 20} MiB each as "
    "raw parts; a URL is never fetched."
)


def hub_card(base_url: str) -> types.AgentCard:
    description = (
        f"A panepal hub. Each of its coding agents is at {base_url}{A2A}/CHANNEL/NAME, and has its "
        f"card at {AGENT_CARD} below that. The name '{ANY}' stands for the first agent of a "
        f"channel that reads the task, and the channel '{OWN_CHANNEL}' for that of your token. "
        "Cards and calls need a token from the hub's owner. This card's own interfaces give a "
        "task to any agent on your token's channel."
    )
    return _card("panepal hub", description, f"{base_url}{A2A}/{OWN_CHANNEL}/{ANY}", ())


def _agent_card(agent: Agent, base_url: str) -> types.AgentCard:
    runs_on = " on ".join(filter(None, (agent.harness, agent.model)))
    parts = (
        agent.charter or f"The agent {agent.name} of the project {agent.channel}.",
        runs_on and f"It runs {runs_on}.",
        agent.needs and f"It needs: {'; '.join(agent.needs)}.",
    )
    description = "\n".join(part for part in parts if part)
    return _card(agent.address, description, f"{base_url}{A2A}/{agent.address}", agent.offers)


def _any_card(channel: str, agents: Sequence[Agent], base_url: str) -> types.AgentCard:
    description = f"Whichever agent of the project {channel} reads the task first."
    offers = [offer for agent in agents for offer in agent.offers]
    return _card(f"{channel}/{ANY}", description, f"{base_url}{A2A}/{channel}/{ANY}", offers)


def card_response(card: types.AgentCard, request: Request) -> Response:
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
