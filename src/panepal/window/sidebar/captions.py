"""The short lines around the conversation and the composer."""

from collections.abc import Sequence

from textual.content import Content

from panepal.config.keys import Action
from panepal.mail.model.message import Message
from panepal.mail.model.types import ALL_MAIL, MailFilter, OpenRequest, Pause
from panepal.names import ANY
from panepal.tasks.status import TaskView
from panepal.text import one_line
from panepal.times import age_of
from panepal.window import task_labels as labels
from panepal.window.commands import (
    CompleteAddress,
    LinkTarget,
    ShowMessage,
    SidebarCommand,
    ToggleStory,
    key_links,
    link,
)

BROWSING_HINT = Content.styled("↑↓ · enter fold · v wide · esc", "$muted")
READING_HINT = Content.styled("↑↓ scroll · r reply · c copy · v narrow · esc back", "$muted")

_PLAIN_PAUSE = "The user paused message delivery."
_MOST_LISTED = 4
_COMPLETIONS_SHOWN = 6
_NARROWEST_WITH_WIDE = 36


def heading(
    only: MailFilter,
    width: int,
    task: TaskView | None,
    *,
    is_reading: bool,
    follows_task: bool | None,
) -> Content:
    """`follows_task` is None if there is no task to follow."""
    parts = [
        task.title if task else None,
        only.thread and "One thread",
        only.agent and f"With {only.agent}",
        only.query and f"“{only.query}”",
    ]
    title = Content.styled(one_line(" ".join(filter(None, parts))) or "Conversation", "bold")
    clear = ("clear", SidebarCommand.SHOW_ALL)
    narrow = ("filter", SidebarCommand.FILTER)
    commands: list[tuple[str, LinkTarget]] = [("search", SidebarCommand.SEARCH)]
    if only != ALL_MAIL or follows_task is None:
        commands.append(narrow if only == ALL_MAIL else clear)
    else:
        commands.append(("all" if follows_task else "one task", ToggleStory()))
    if width >= _NARROWEST_WITH_WIDE:
        commands.append(("narrow" if is_reading else "wide", Action.READ))
    links = labels.joined(*(link(text, "$primary", command) for text, command in commands))
    return (
        title.truncate(max(width - links.cell_length - 1, 1), ellipsis=True, pad=True) + " " + links
    )


def hold_reason(pause: Pause | None, trouble: str | None, keys: str) -> Content:
    """Why no mail is delivered, in full: the status line has room for only the start of it."""
    if trouble:
        return Content.styled(one_line(trouble), "$error")
    if not pause:
        return Content()
    reason = f"{one_line(pause.reason)} " if pause.reason != _PLAIN_PAUSE else ""
    return Content.assemble(
        ("‖ Paused. ", "bold $warning"), reason, link(f"{keys} resumes.", "$primary", Action.PAUSE)
    )


def open_requests(requests: Sequence[OpenRequest], width: int) -> Content:
    lines = _first([request_line(one, width) for one in requests], SidebarCommand.LIST_REQUESTS)
    title = f"Open requests ({len(requests)})" if requests[_MOST_LISTED:] else "Open requests"
    return Content("\n").join([Content.styled(title, "bold $muted"), *lines])


def _first(lines: list[Content], show_all: LinkTarget) -> list[Content]:
    """A single extra line is shown, since "and 1 more" would take the same room."""
    if len(lines) <= _MOST_LISTED + 1:
        return lines
    more = link(f"and {len(lines) - _MOST_LISTED} more…", "$primary", show_all)
    return [*lines[:_MOST_LISTED], more]


def request_line(request: OpenRequest, width: int) -> Content:
    message = request.message
    line = Content.assemble(
        (f"{age_of(message.timestamp):>3} ", "$warning"),
        one_line(f"{message.sender} → {request.holder or message.recipient or ANY} ", 80),
        ("" if request.status == "open" else f"{request.status} ", "bold $warning"),
        (one_line(message.subject or message.body, 80), "$muted"),
    )
    return link(line.truncate(width, ellipsis=True), "", ShowMessage(message.id))


def addressing(addresses: Sequence[str], reply_to: Message | None) -> Content:
    if reply_to:
        return Content(one_line(f"Reply to {', '.join(addresses) or reply_to.sender}", 80))
    return Content(one_line(f"To {', '.join(addresses) or 'everyone'}", 80))


def writing_hint(
    completions: Sequence[str], width: int, *, replying: bool, is_kept: bool, can_interrupt: bool
) -> Content:
    if completions:
        names = (
            link(f"@{n}", "$primary", CompleteAddress(n)) for n in completions[:_COMPLETIONS_SHOWN]
        )
        return Content(" ").join([Content.styled("tab", "$muted"), *names])
    if replying:
        last = "esc", "no reply", SidebarCommand.CANCEL_REPLY
    elif is_kept:
        last = "@all", "everyone", SidebarCommand.TO_EVERYONE
    else:
        last = "^g", "editor", SidebarCommand.OPEN_EDITOR
    send = "enter", "send", SidebarCommand.SEND
    if not can_interrupt:
        return key_links(send, last)
    long = "^s", "interrupt and send", SidebarCommand.INTERRUPT_AND_SEND
    short = "^s", "interrupt+send", SidebarCommand.INTERRUPT_AND_SEND
    hints = (key_links(send, long, last), key_links(send, long), key_links(send, short))
    return next((hint for hint in hints if hint.cell_length <= width), key_links(long))
