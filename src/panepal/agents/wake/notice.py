"""The text of a wake: a template, checked names and the user's words, but no agent's text."""

import re
import unicodedata
from collections.abc import Sequence

from panepal.agents.wake.history import WaitingMail
from panepal.names import is_name

DEFAULT_TEMPLATE = "panepal: mail from {sender}. Call the panepal tool check_messages."
DEFAULT_WITH_MAIL = (
    "panepal: mail from {sender} is attached. If not, call the panepal tool check_messages."
)
_WITHOUT_TOOLS = "If you have no such tool, run: panepal read"
_REST_OF_TASK = "(the whole task is in your panepal mail)"
MAX_LENGTH = 300
# A harness may show a longer paste as a placeholder, which would pass for a draft.
LONGEST_SHOWN = 150
_LONGEST_COMMAND = 480
_COMMAND_ROWS = 4
_SHORTEST_SCROLLED = 20
_MAX_SENDERS_LENGTH = 36
_RIGHT_TO_LEFT = ("R", "AL", "AN")
# A lone word may be a command, such as `exit`, and a pasted path of a picture is attached.
_MORE_THAN_TEXT = re.compile(r"\A[!-~]+\Z|\.(?:png|jpe?g|gif|webp|bmp|pdf)\W*\Z", re.IGNORECASE)
_ID = re.compile(r"[A-Za-z0-9_-]{1,80}")
_SHORT_ID = re.compile(r"msg-\d{8}T\d{12}-([0-9a-f]{8})")
_ID_TIME = re.compile(r"msg-(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)")


def mail_notice(
    template: str | None, channel: str, waiting: Sequence[WaitingMail], *, lacks_tools: bool = False
) -> str:
    newest = _safe_id(waiting[-1])
    time = _ID_TIME.match(newest)
    values = {
        "channel": channel,
        "sender": _senders(waiting),
        "message_id": newest,
        "timestamp": "{}-{}-{}T{}:{}:{}Z".format(*time.groups()) if time else "just now",
    }
    text = re.sub(r"\{(\w+)\}", lambda name: values.get(name[1], name[0]), template or "")
    text = _sanitized(text) or _sanitized(DEFAULT_TEMPLATE.format(**values))
    return _sanitized(f"{text} {_WITHOUT_TOOLS}") if lacks_tools else text


def with_first_line(notice: str, waiting: Sequence[WaitingMail], columns: int) -> str:
    """The line takes one more row of the box at most, since a longer text may scroll there."""
    line = next((one.first_line for one in reversed(waiting) if one.first_line), "")
    line = _fitted(line, min(columns, LONGEST_SHOWN - len(notice) - len(" | ")))
    return f"{line} | {notice}" if line else notice


def with_task_id(notice: str, request: WaitingMail) -> str:
    named = f"Task {_short_id(request)} | {notice}"
    return named if len(named) <= LONGEST_SHOWN else notice


def task_prompt(text: str) -> str | None:
    """The user's task if a box shows it as it is, or else its title. None if nothing can be shown.

    A harness names a conversation after its first prompt. A blank after its last word closes any
    menu that the word has opened.
    """
    text = text.strip()
    if text and _fitted(text, LONGEST_SHOWN - 1) == text and not _MORE_THAN_TEXT.search(text):
        return f"{text} "
    title = _fitted(text.partition("\n")[0], LONGEST_SHOWN - len(_REST_OF_TASK) - 2)
    return f"{title} {_REST_OF_TASK}" if title else None


def typed_command(line: str, columns: int) -> str | None:
    """The user's own command as it is pasted, or None if a box might not show it as it is."""
    line = unicodedata.normalize("NFC", line).replace("\t", " ")
    longest = min(max(LONGEST_SHOWN, _COMMAND_ROWS * columns), _LONGEST_COMMAND)
    is_plain = line.isprintable() and "".join(map(_as_typed, line)) == line
    if not is_plain or len(line) > longest:
        return None
    # The blank closes the menu of commands or files, in which Enter would pick an entry.
    return f"{line} "


def reminder(waiting: Sequence[WaitingMail]) -> str:
    return _sanitized(
        f"panepal: your answer has not reached {_senders(waiting)}. Send it with the panepal "
        f"tool send_message, with in_reply_to {_short_id(waiting[0])}."
    )


def same_text(shown: str | None, notice: str) -> bool:
    """Whether a box shows exactly the notice, however it wraps it."""
    return shown is not None and "".join(shown.split()) == "".join(notice.split())


def is_scrolled(shown: str | None, notice: str) -> bool:
    """Whether a box that is too small for the notice shows its end, with any scroll marks."""
    end = re.sub(r"\W", "", shown or "")
    whole = re.sub(r"\W", "", notice)
    return _SHORTEST_SCROLLED <= len(end) < len(whole) and whole.endswith(end)


def has_argument_hint(shown: str | None, command: str) -> bool:
    """After a command with no arguments, a harness may describe them in the box."""
    is_bare = command.startswith("/") and len(command.split()) == 1
    return is_bare and (shown or "").startswith(command)


def times_shown(screen: str, notice: str) -> int:
    """How often the notice is on a screen, whatever borders run through it."""
    return re.sub(r"\W", "", screen).count(re.sub(r"\W", "", notice))


def _fitted(line: str, room: int) -> str:
    """The user's line without what a box would act on or draw otherwise. It may be left empty."""
    line = unicodedata.normalize("NFC", line[: 2 * MAX_LENGTH])
    line = _sanitized(re.sub("…+", "…", "".join(map(_as_typed, line))))
    if not line.isascii():
        room //= 2
    if len(line) > room:
        line = line[: max(room - 1, 0)].rstrip() + "…"
    return line if line.strip("…") else ""


def _as_typed(character: str) -> str:
    """A box may draw symbols, marks and right-to-left text differently, as if it had a draft."""
    if character.isascii() or character.isspace():
        return character
    is_plain = unicodedata.category(character)[0] in "LNP"
    if is_plain and unicodedata.bidirectional(character) not in _RIGHT_TO_LEFT:
        return character
    return "…"


def _senders(waiting: Sequence[WaitingMail]) -> str:
    names = [
        sender
        for sender in dict.fromkeys(mail.sender for mail in waiting)
        if all(is_name(part) for part in sender.split("/", 1))
    ]
    listed = ", ".join(names)
    if 0 < len(listed) <= _MAX_SENDERS_LENGTH:
        return listed
    return "several agents" if len(names) > 1 else "an agent"


def _safe_id(mail: WaitingMail) -> str:
    return mail.id if _ID.fullmatch(mail.id) else "the message id"


def _short_id(mail: WaitingMail) -> str:
    return found[1] if (found := _SHORT_ID.match(mail.id)) else _safe_id(mail)


def _sanitized(text: str) -> str:
    # `@` and `$` open pickers, a backslash escapes the Enter, and leading signs switch modes.
    if not text.isprintable():
        text = "".join(c if c.isprintable() else " " for c in text)
    plain = re.sub(r"[@$\\]", " ", text)
    return re.sub(r"^[\W_]+", "", " ".join(plain.split()))[:MAX_LENGTH].rstrip()
