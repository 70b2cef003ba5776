"""The short lines around the conversation and the composer."""

from collections.abc import Sequence

from textual.content import Content

from panepal.mail.model.message import Message
from panepal.mail.model.types import MailFilter, OpenRequest, Pause
from panepal.names import ANY
from panepal.text import one_line
from panepal.window.links import link
from panepal.window.sidebar.wording import age_of

BROWSING_HINT = Content.styled("↑↓ choose · enter fold · esc", "$muted")

_REQUESTS_SHOWN = 4
_COMPLETIONS_SHOWN = 6


def heading(only: MailFilter, width: int) -> Content:
    parts = [
        only.thread and "One thread",
        only.agent and f"With {only.agent}",
        only.query and f"“{only.query}”",
    ]
    title = Content.styled(one_line(" ".join(filter(None, parts))) or "Conversation", "bold")
    verbs = ("search", "clear" if only else "filter")
    links = Content(" ").join(link(verb, "$primary", verb) for verb in verbs)
    return (
        title.truncate(max(width - links.cell_length - 1, 1), ellipsis=True, pad=True) + " " + links
    )


def standstill(pause: Pause | None, trouble: str | None, keys: str) -> Content:
    """Why no mail moves, in full: the status line has room for only the start of it."""
    if trouble:
        return Content.styled(one_line(trouble), "$error")
    if not pause:
        return Content()
    reason = f"{one_line(pause.reason)} " if pause.by_guard else ""
    return Content.assemble(
        ("‖ Paused. ", "bold $warning"), reason, link(f"{keys} goes on.", "$primary", "pause")
    )


def open_requests(requests: Sequence[OpenRequest], width: int) -> Content:
    lines = [_request(one, width) for one in requests[:_REQUESTS_SHOWN]]
    more = len(requests) - len(lines)
    title = f"Open requests ({len(requests)})" if more else "Open requests"
    return Content("\n").join([Content.styled(title, "bold $muted"), *lines])


def _request(request: OpenRequest, width: int) -> Content:
    message = request.message
    line = Content.assemble(
        (f"{age_of(message.timestamp):>3} ", "$warning"),
        one_line(f"{message.sender} → {request.holder or message.recipient or ANY} ", 80),
        ("" if request.status == "open" else f"{request.status} ", "bold $warning"),
        (one_line(message.subject or message.body, 80), "$muted"),
    )
    return link(line.truncate(width, ellipsis=True), "", f"message {message.id}")


def addressing(addresses: Sequence[str], reply_to: Message | None) -> Content:
    if reply_to:
        return Content(one_line(f"Reply to {', '.join(addresses) or reply_to.sender}", 80))
    return Content(one_line(f"To {', '.join(addresses) or 'everyone'}", 80))


def writing_hint(completions: Sequence[str], replying: bool) -> Content:
    if completions:
        names = (
            link(f"@{n}", "$primary", f"complete {n}") for n in completions[:_COMPLETIONS_SHOWN]
        )
        return Content(" ").join([Content.styled("tab", "$muted"), *names])
    last = ("esc", "no reply", "unreply") if replying else ("^g", "editor", "edit")
    return Content("  ").join(
        link(Content.assemble((key, "$muted"), f" {text}"), "", verb)
        for key, text, verb in (("enter", "send", "send"), last)
    )
