"""Turns a request and its replies into an A2A task."""

import mimetypes
from datetime import datetime
from pathlib import Path
from typing import Any

from a2a import types
from a2a.types import TaskState

from panepal.errors import NotFound
from panepal.mail.model.exchanges import Exchange
from panepal.mail.model.message import A2A_KEY, Message
from panepal.mail.model.types import RequestStatus
from panepal.mail.store import attachments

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
