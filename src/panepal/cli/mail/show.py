"""Messages as text for a terminal."""

import os
import sys
from datetime import UTC, datetime
from pathlib import Path

from panepal.cli.output import print_table, warn
from panepal.mail.model.addresses import is_foreign
from panepal.mail.model.message import Message
from panepal.mail.model.types import Agent, Pause
from panepal.mail.store.layout import attachment_path
from panepal.names import HUMAN
from panepal.text import one_line, visible

_PREVIEW = 72


def use_color(when: str = "auto") -> bool:
    if when == "auto":
        return sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    return when == "always"


def styled(text: str, code: int, color: bool) -> str:
    return f"\x1b[{code}m{text}\x1b[0m" if color else text


def local_time(when: datetime) -> str:
    return f"{when.astimezone():%Y-%m-%d %H:%M:%S}"


def age(when: datetime | None) -> str:
    if when is None:
        return "never"
    seconds = max(0, (datetime.now(UTC) - when).total_seconds())
    units = (("d", 86400), ("h", 3600), ("m", 60))
    unit, size = next(((unit, size) for unit, size in units if seconds >= size), ("s", 1))
    return f"{seconds // size:.0f}{unit} ago"


def last_active(agent: Agent) -> str:
    return "unknown" if is_foreign(agent.address) else age(agent.last_activity)


def print_message(message: Message, reader: str, home: Path, color: bool) -> None:
    """Print each line of the body behind a bar, so that a body cannot pose as anything else."""
    route = one_line(f"{message.sender or '?'} → {message.recipient or 'all'}")
    heading = f"{message.short_id}  {local_time(message.timestamp)}"
    print(styled(heading, 2, color), "", styled(route, 1, color), *_marks(message))
    if message.parse_error:
        print(one_line(f"{message.id}.json is damaged: {message.parse_error}"), end="\n\n")
        return
    if reader != HUMAN:
        print(one_line(message.origin))
    details = {
        "Subject": message.subject,
        "Reply to": message.in_reply_to and message.in_reply_to[26:34],
        "Thread": None if (message.thread or "").startswith("msg-") else message.thread,
        "Labels": ", ".join(message.labels),
        "Source": message.source,
        "Expires": message.expires_at and local_time(message.expires_at),
    }
    lines = [f"{name}: {value}" for name, value in details.items() if value]
    for each in message.attachments:
        path = attachment_path(home, each.sha256)
        where = f" {path}" if path.exists() else ""
        lines.append(f"Attached: {each.name} ({each.size} bytes){where}")
    for line in lines:
        print(one_line(line))
    print("│ " + visible(message.body).rstrip("\n").replace("\n", "\n│ "), end="\n\n")


def print_list(messages: list[Message]) -> None:
    if messages:
        print_table(("ID", "TIME", "FROM", "TO", "MESSAGE"), list(map(_row, messages)))


def print_agent(agent: Agent) -> None:
    fields = {
        "Agent": agent.address,
        "Presence": "present" if agent.present else "offline",
        "Active": last_active(agent),
        "Harness": agent.harness,
        "Model": agent.model,
        "Offers": ", ".join(agent.offers),
        "Needs": ", ".join(agent.needs),
        "Charter": agent.charter,
        "Public": "yes" if agent.public else None,
    }
    print("\n".join(f"{key + ':':<10}{one_line(text)}" for key, text in fields.items() if text))


def warn_if_paused(pause: Pause | None) -> None:
    if pause:
        warn(f"Message delivery is paused: {pause.reason.rstrip('.')}. Agents' mail is held.")


def _row(message: Message) -> tuple[str, ...]:
    text = message.subject or message.body
    if message.parse_error:
        text = f"(damaged: {message.parse_error})"
    preview = " ".join([*_marks(message), one_line(text.strip(), _PREVIEW)])
    when = local_time(message.timestamp)
    return message.short_id, when, message.sender or "?", message.recipient or "all", preview


def _marks(message: Message) -> list[str]:
    marks = ["request", *message.marks] if message.is_request else message.marks
    return [f"[{mark}]" for mark in marks]
