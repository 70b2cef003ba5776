"""Translates an A2A message into mail, and a request with its replies into an A2A task."""

import json
import mimetypes
from datetime import datetime
from hashlib import sha256
from pathlib import Path
from typing import Any

from a2a import types
from a2a.types import TaskState
from a2a.utils.errors import ContentTypeNotSupportedError, InvalidParamsError
from google.protobuf.json_format import MessageToJson

from panepal.errors import NotFound
from panepal.mail.model.message import A2A_KEY, Message
from panepal.mail.model.types import RequestStatus, Upload
from panepal.mail.service.drafts import MAX_KEY, MAX_THREAD
from panepal.mail.store import attachments
from panepal.mail.store.queries.exchanges import Exchange


def key_of(message_id: str) -> str:
    """A message's id is its idempotency key. One that a key cannot hold is hashed."""
    key = A2A_KEY + message_id
    if len(key) > MAX_KEY or key != key.strip():
        return A2A_KEY + sha256(message_id.encode()).hexdigest()
    return key


def thread_of(message: types.Message) -> str | None:
    context = message.context_id
    if len(context) > MAX_THREAD or context != context.strip():
        raise InvalidParamsError(
            f"A contextId has at most {MAX_THREAD} characters, and no space at either end."
        )
    return context or None


def content_of(message: types.Message) -> tuple[str, list[Upload]]:
    """Text and data go into the body, unless they have a file's name."""
    if message.role != types.Role.ROLE_USER:
        raise InvalidParamsError("A caller's message has the role ROLE_USER.")
    texts = []
    files = list[Upload]()
    for part in message.parts:
        kind = part.WhichOneof("content")
        if kind == "url":
            raise ContentTypeNotSupportedError(
                "The hub fetches no URL. Send the file's content in a part's 'raw' field."
            )
        if kind is None:
            raise InvalidParamsError("A part is empty. Give its 'text', 'raw' or 'data'.")
        text = _as_json(part) if kind == "data" else part.text
        if kind == "raw" or part.filename:
            files.append(Upload(_name_of(part, len(files) + 1), part.raw or text.encode()))
        else:
            texts.append(f"```json\n{text}\n```" if kind == "data" else text)
    if message.reference_task_ids:
        texts.append(f"This refers to: {', '.join(message.reference_task_ids)}")
    return "\n\n".join(texts), files


def _as_json(part: types.Part) -> str:
    value = json.loads(MessageToJson(part.data), parse_float=_number)
    # The keys are sorted, or a repeated message might not have the same body.
    return json.dumps(value, ensure_ascii=False, indent=2, sort_keys=True)


def _number(text: str) -> float:
    """Protobuf has only floats, and an agent should not read the id 42 as 42.0."""
    value = float(text)
    return int(value) if value.is_integer() and abs(value) <= 2**53 else value


def _name_of(part: types.Part, number: int) -> str:
    name = part.filename.replace("\\", "/").rpartition("/")[2]
    return name or f"file-{number}{mimetypes.guess_extension(part.media_type) or ''}"


_STATES: dict[RequestStatus, TaskState] = {
    "open": TaskState.TASK_STATE_WORKING,
    "progress": TaskState.TASK_STATE_WORKING,
    "blocked": TaskState.TASK_STATE_INPUT_REQUIRED,
    "answered": TaskState.TASK_STATE_COMPLETED,
    "cancelled": TaskState.TASK_STATE_CANCELED,
    "expired": TaskState.TASK_STATE_FAILED,
}


def state_of(exchange: Exchange) -> TaskState:
    if exchange.failure:
        return TaskState.TASK_STATE_FAILED
    is_waiting = exchange.status == "open" and not exchange.is_read
    return TaskState.TASK_STATE_SUBMITTED if is_waiting else _STATES[exchange.status]


class TaskView:
    """One exchange in A2A's words. Its methods read attachments, so call them off the loop."""

    def __init__(self, home: Path, caller: str, exchange: Exchange) -> None:
        self._home = home
        self._caller = caller
        self.exchange = exchange
        self.state = state_of(exchange)
        self.replies = [one for one in exchange.messages if one.sender != caller]

    def task(self, history_length: int | None, *, with_artifacts: bool = True) -> types.Task:
        exchange = self.exchange
        history = [one for one in exchange.messages if one is not exchange.answer]
        if history_length is not None:
            history = history[max(0, len(history) - history_length) :]
        return types.Task(
            id=exchange.id,
            context_id=exchange.thread,
            status=self._status(self.state, self._current_note(), exchange.updated),
            artifacts=self._artifacts() if with_artifacts else (),
            history=[self._message(one, with_files=one.sender != self._caller) for one in history],
        )

    def updates_since(
        self, earlier: "TaskView"
    ) -> list[types.TaskStatusUpdateEvent | types.TaskArtifactUpdateEvent]:
        """Each new reply gets an event, also if several have come since the last look."""
        exchange = self.exchange
        seen = {one.id for one in earlier.replies}
        ids: dict[str, Any] = {"task_id": exchange.id, "context_id": exchange.thread}
        notes = [one for one in self.replies if one.id not in seen and one is not exchange.answer]
        current = self._current_note()
        before = [
            self._status(TaskState.TASK_STATE_WORKING, one, one.timestamp)
            for one in notes
            if one is not current
        ]
        is_new = self.state != earlier.state or current in notes
        last = [self._status(self.state, current, exchange.updated)] if is_new else []
        return [
            *(types.TaskStatusUpdateEvent(status=one, **ids) for one in before),
            *(
                types.TaskArtifactUpdateEvent(artifact=one, last_chunk=True, **ids)
                for one in self._artifacts()
            ),
            *(types.TaskStatusUpdateEvent(status=one, **ids) for one in last),
        ]

    def _current_note(self) -> Message | None:
        """The reply that the present state is about."""
        if self.exchange.failure:
            return self.exchange.failure
        if self.exchange.status == "blocked":
            return next((one for one in self.replies[::-1] if one.status == "blocked"), None)
        is_last = self.replies and self.replies[-1] is self.exchange.messages[-1]
        return self.replies[-1] if is_last and self.exchange.status == "progress" else None

    def _status(self, state: TaskState, note: Message | None, when: datetime) -> types.TaskStatus:
        message = self._message(note, with_files=True) if note else None
        return types.TaskStatus(state=state, message=message, timestamp=when)

    def _artifacts(self) -> list[types.Artifact]:
        if (answer := self.exchange.answer) is None:
            return []
        parts = self._parts(answer, with_files=True)
        about = {"sender": answer.sender}
        return [types.Artifact(artifact_id=answer.id, name="answer", parts=parts, metadata=about)]

    def _message(self, message: Message, *, with_files: bool) -> types.Message:
        is_own = message.sender == self._caller
        key = message.key or ""
        has_own_id = is_own and key.startswith(A2A_KEY)
        return types.Message(
            message_id=key.removeprefix(A2A_KEY) if has_own_id else message.id,
            task_id=self.exchange.id,
            context_id=self.exchange.thread,
            role=types.Role.ROLE_USER if is_own else types.Role.ROLE_AGENT,
            parts=self._parts(message, with_files=with_files),
            metadata=None if is_own else {"sender": message.sender},
        )

    def _parts(self, message: Message, *, with_files: bool) -> list[types.Part]:
        text = "\n\n".join(filter(None, (message.subject, message.body)))
        parts = [types.Part(text=text, media_type="text/plain")] if text else []
        for name in (each.name for each in message.attachments):
            parts.append(self._file(message, name) if with_files else _named_only(name))
        return parts

    def _file(self, message: Message, name: str) -> types.Part:
        try:
            content = attachments.content(self._home, message, name)
        except NotFound as error:
            return types.Part(text=str(error), media_type="text/plain")
        media_type, packing = mimetypes.guess_type(name)
        media_type = media_type if media_type and not packing else "application/octet-stream"
        return types.Part(raw=content, filename=name, media_type=media_type)


def _named_only(name: str) -> types.Part:
    """A caller's own files are not sent back with each look at the task."""
    return types.Part(text=f"Attached: {name}", media_type="text/plain")
