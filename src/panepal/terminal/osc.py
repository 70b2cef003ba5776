"""Operating system commands: titles, links, colours, the clipboard, notices and state reports."""

import binascii
import re
from types import MappingProxyType

from panepal.terminal.palette import channels
from panepal.terminal.screen import Copy, Notify, Screen
from panepal.terminal.style import LINK_SHIFT, LOOKS
from panepal.text import one_line

_LONGEST_TEXT = 1024
_LONGEST_REPORT = 16_384
_CONEMU_COMMAND = re.compile(r"[0-9]{1,2}(;|$)")  # Shares OSC 9 with notices: progress and such.
_INDEX = re.compile(r"[0-9]{1,3}")


def run_osc(screen: Screen, body: str, terminator: str) -> None:
    command, _, rest = body.partition(";")
    match command:
        case "0" | "2":
            screen.set_title(one_line(rest, _LONGEST_TEXT))
        case "4":
            _answer_indexed(screen, rest, terminator)
        case "8":
            link = screen.links.number(rest.partition(";")[2])
            screen.pen = screen.pen & LOOKS | link << LINK_SHIFT
        case "9" if not _CONEMU_COMMAND.match(rest):
            _notify(screen, rest)
        case "10" | "11" | "12":
            palette = screen.palette
            colors = (palette.foreground, palette.background, palette.cursor)
            for number, request in zip(range(int(command), 13), rest.split(";", 3), strict=False):
                if request == "?":
                    _answer_color(screen, str(number), colors[number - 10], terminator)
        case "52":
            _copy(screen, rest.partition(";")[2])
        case "99":
            _kitty_notify(screen, rest)
        case "777" if rest.startswith("notify;"):
            _notify(screen, ": ".join(filter(None, rest.split(";", 2)[1:])))
        case "7501" if rest == "?":
            screen.write_process_input(f"\x1b]7501;?{terminator}")
        case "7501":
            pairs = (field.partition("=") for field in rest[:_LONGEST_REPORT].split(":"))
            report = {key: value for key, equals, value in pairs if equals}
            screen.report = MappingProxyType(report) if report else None


def _answer_indexed(screen: Screen, requests: str, terminator: str) -> None:
    fields = requests.split(";", 512)
    for index, request in zip(fields[::2], fields[1::2], strict=False):
        if request == "?" and _INDEX.fullmatch(index) and int(index) < 256:
            _answer_color(screen, f"4;{index}", screen.palette.indexed(int(index)), terminator)


def _answer_color(screen: Screen, name: str, rgb: int, terminator: str) -> None:
    color = "/".join(f"{channel:02x}" * 2 for channel in channels(rgb))
    screen.write_process_input(f"\x1b]{name};rgb:{color}{terminator}")


def _decode(encoded: str) -> str:
    """Anything that is not base64 gives no text. That includes `?`, the request to read."""
    encoded = "".join(encoded.split()).rstrip("=")
    try:
        data = binascii.a2b_base64(encoded + "=" * (-len(encoded) % 4), strict_mode=True)
    except ValueError:
        return ""
    return data.decode(errors="replace")


def _copy(screen: Screen, encoded: str) -> None:
    if text := _decode(encoded):
        screen.events.append(Copy(text))


def _notify(screen: Screen, text: str) -> None:
    if text:
        screen.events.append(Notify(one_line(text, _LONGEST_TEXT)))


def _kitty_notify(screen: Screen, request: str) -> None:
    metadata, _, payload = request.partition(";")
    fields = metadata.split(":")
    if all(field in ("p=title", "p=body") for field in fields if field.startswith("p=")):
        _notify(screen, _decode(payload) if "e=1" in fields else payload)
