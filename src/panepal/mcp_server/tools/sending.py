import base64
from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import BaseModel

from panepal.calls.operation import Doc
from panepal.errors import BadInput
from panepal.mail.model.types import SendOptions, UnreadFollowUp, Upload
from panepal.mail.operations import mailbox
from panepal.mail.store.attachments import check_count, upload_from
from panepal.mcp_server import results
from panepal.mcp_server.results import Result
from panepal.mcp_server.tool import NONE, AnyCase, Refusal, Source, ToolCall, chosen, tool

_ADDRESSES = (
    "A name, human, any (first reader claims it), or channel/name, channel/all, channel/any, "
    "all/all. Omit for everyone here."
)
_Status = Annotated[
    Literal["none", "progress", "blocked"], AnyCase, Doc("Reply without closing the request")
]


class _File(BaseModel, extra="forbid"):
    path: str | None = None
    name: str | None = None
    text: str | None = None
    base64: str | None = None


@tool
def send_message(
    call: ToolCall,
    body: str,
    to: Annotated[str, Doc(_ADDRESSES)] = "",
    in_reply_to: Annotated[str, Doc("Message id. A reply closes a request.")] = "",
    request: Annotated[bool, Doc("Stays open until answered")] = False,
    status: _Status = NONE,
    subject: str = "",
    labels: Sequence[str] = (),
    thread: str = "",
    source: Source = NONE,
    ttl: Annotated[float, Doc("Seconds until it expires unread")] = 0,
    wake: Annotated[bool, Doc("Default true")] = True,
    key: Annotated[str, Doc("Idempotency key")] = "",
    attachments: Annotated[
        Sequence[_File], Doc("Up to 3: {path} in your project, or {name, text} or {name, base64}")
    ] = (),
    force: Annotated[bool, Doc("Send even if the recipient is unknown")] = False,
) -> Result:
    """Send a message to other agents or the user. Send no thanks or acknowledgements."""
    files = [file for file in attachments if any(dict(file).values())]
    check_count(len(files))
    options = SendOptions(
        to=to,
        in_reply_to=in_reply_to,
        request=request,
        # Some models fill in a status where it reports on nothing.
        status=chosen(status) if in_reply_to else None,
        subject=subject,
        labels=labels,
        thread=thread,
        source=chosen(source),
        ttl=ttl or None,
        wake=wake,
        key=key,
        attachments=[_upload(call, file) for file in files],
        force=force,
    )
    try:
        return results.sent(mailbox.send(call.mail, body, options))
    except UnreadFollowUp as refused:
        raise Refusal(str(refused), {"messages": call.hand_over(refused.follow_ups)}) from refused


def _upload(call: ToolCall, file: _File) -> Upload:
    if sum(map(bool, (file.path, file.text, file.base64))) > 1 or not (file.path or file.name):
        raise BadInput("An attachment is {path}, {name, text} or {name, base64}.")
    if file.path:
        if call.client.project is None:
            raise BadInput("You cannot name a path here. Use {name, text} or {name, base64}.")
        upload = upload_from(file.path, call.client.project)
        return Upload(file.name or upload.name, upload.content)
    if file.text is None and file.base64 is None:
        raise BadInput(f"The attachment {file.name!r} has no content. Give its text or base64.")
    try:
        encoded = "".join((file.base64 or "").split())
        content = file.text.encode() if file.text else base64.b64decode(encoded, validate=True)
    except ValueError as error:
        raise BadInput(f"Cannot decode the attachment {file.name!r}: {error}.") from error
    return Upload(file.name or "", content)
