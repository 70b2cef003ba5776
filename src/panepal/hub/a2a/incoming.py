"""Turns an A2A message into a message's body and options."""

import json
import mimetypes
from hashlib import sha256

from a2a import types
from a2a.utils.errors import ContentTypeNotSupportedError, InvalidParamsError
from google.protobuf.json_format import MessageToDict

from panepal.mail.model.message import A2A_KEY
from panepal.mail.model.types import Upload
from panepal.mail.service.drafts import MAX_KEY, MAX_THREAD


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
    value = _with_whole_numbers(MessageToDict(part.data))
    # The keys are sorted, or a repeated message might not have the same body.
    return json.dumps(value, ensure_ascii=False, indent=2, sort_keys=True)


def _with_whole_numbers(value: object) -> object:
    """Protobuf has only floats, and an agent should not read the id 42 as 42.0."""
    if isinstance(value, dict):
        return {key: _with_whole_numbers(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_with_whole_numbers, value))
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) <= 2**53
    return int(value) if isinstance(value, float) and is_whole else value


def _name_of(part: types.Part, number: int) -> str:
    name = part.filename.replace("\\", "/").rpartition("/")[2]
    return name or f"file-{number}{mimetypes.guess_extension(part.media_type) or ''}"
