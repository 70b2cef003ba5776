"""Answers a program's queries, and runs its OSC commands: titles, links, copies and reports."""

import binascii
import re
from types import MappingProxyType

from pyte.modes import IRM, LNM

from panepal.terminal.modes import ALTERNATE_MODES, CELL_HEIGHT, CELL_WIDTH, KNOWN_MODES, Mode
from panepal.terminal.screen import Copy, Notify, Screen
from panepal.terminal.style import LINK_SHIFT, LOOKS, channels, style_of, write_sgr
from panepal.text import one_line

_GRAPHEME_CLUSTERS = 2027
_UNKNOWN, _SET, _RESET, _ALWAYS_SET = range(4)
_CAPABILITIES = {
    "TN": "xterm-256color",
    "name": "xterm-256color",
    "Co": "256",
    "colors": "256",
    "RGB": "8/8/8",
    "Tc": "",
    "Su": "",
    "Ms": "\x1b]52;%p1%s;%p2%s\x07",
    "Smulx": "\x1b[4:%p1%dm",
    "Ss": "\x1b[%p1%d q",
    "Se": "\x1b[0 q",
}
_HEX_CAPABILITIES = {
    name.encode().hex().upper(): value.encode().hex().upper()
    for name, value in _CAPABILITIES.items()
}
_LONGEST_TEXT = 1024
_LONGEST_REPORT = 16_384
_CONEMU_COMMAND = re.compile(r"[0-9]{1,2}(;|$)")  # Shares OSC 9 with notices: progress and such.
_INDEX = re.compile(r"[0-9]{1,3}")


def primary_attributes(screen: Screen, which: int = 0) -> None:
    if not which:
        screen.write_process_input("\x1b[?62;22;52c")  # A VT220 with colour and a clipboard.


def secondary_attributes(screen: Screen, which: int = 0) -> None:
    if not which:
        screen.write_process_input("\x1b[>1;10;0c")


def tertiary_attributes(screen: Screen) -> None:
    screen.write_process_input("\x1bP!|00000000\x1b\\")


def version(screen: Screen) -> None:
    screen.write_process_input("\x1bP>|panepal\x1b\\")


def status(screen: Screen, what: int = 0) -> None:
    if what == 5:
        screen.write_process_input("\x1b[0n")
    elif what == 6:
        screen.write_process_input(f"\x1b[{_cursor(screen)}R")


def private_status(screen: Screen, what: int = 0) -> None:
    if what == 6:
        screen.write_process_input(f"\x1b[?{_cursor(screen)}R")
    elif what == 996:
        color_scheme(screen)


def _cursor(screen: Screen) -> str:
    top = screen.region.top if Mode.ORIGIN in screen.mode else 0
    return f"{screen.cursor.y - top + 1};{min(screen.cursor.x + 1, screen.columns)}"


def color_scheme(screen: Screen) -> None:
    screen.write_process_input(f"\x1b[?997;{1 if screen.palette.dark else 2}n")


def ansi_mode(screen: Screen, number: int = 0) -> None:
    state = _UNKNOWN
    if number in (IRM, LNM):
        state = _SET if number in screen.mode else _RESET
    screen.write_process_input(f"\x1b[{number};{state}$y")


def private_mode(screen: Screen, number: int = 0) -> None:
    mode = number << 5
    if mode in KNOWN_MODES:
        on = screen.alternate if mode in ALTERNATE_MODES else mode in screen.mode
        state = _SET if on else _RESET
    else:
        state = _ALWAYS_SET if number == _GRAPHEME_CLUSTERS else _UNKNOWN
    screen.write_process_input(f"\x1b[?{number};{state}$y")


def kitty_flags(screen: Screen) -> None:
    screen.write_process_input(f"\x1b[?{screen.side.kitty_flags}u")


def modify_keys(screen: Screen, resource: int = 0) -> None:
    if resource == 4:
        screen.write_process_input(f"\x1b[>4;{screen.modify_other_keys}m")


def window(screen: Screen, operation: int = 0, target: int = 0) -> None:
    """The title is never reported: it would let any output type into the program."""
    sizes = {
        14: (screen.lines * CELL_HEIGHT, screen.columns * CELL_WIDTH),
        16: (CELL_HEIGHT, CELL_WIDTH),
        18: (screen.lines, screen.columns),
        19: (screen.lines, screen.columns),
    }
    if operation in sizes:
        screen.write_process_input("\x1b[{};{};{}t".format(operation - 10, *sizes[operation]))
    elif operation == 22 and target != 1:
        screen.push_title()
    elif operation == 23 and target != 1:
        screen.pop_title()


def device_control(screen: Screen, body: str) -> None:
    if body.startswith("+q"):
        for name in body[2:].split(";", 64)[:64]:
            screen.write_process_input(f"\x1bP{_capability(name)}\x1b\\")
    elif body.startswith("$q"):
        setting = {
            "m": write_sgr(style_of(screen.pen)),
            "r": f"{screen.region.top + 1};{screen.region.bottom + 1}",
            " q": str(screen.cursor_shape),
        }.get(body[2:])
        answer = "0$r" if setting is None else f"1$r{setting}{body[2:]}"
        screen.write_process_input(f"\x1bP{answer}\x1b\\")


def _capability(name: str) -> str:
    value = _HEX_CAPABILITIES.get(name.upper())
    if value is not None:
        return f"1+r{name}={value}" if value else f"1+r{name}"
    # Only hex digits are echoed, so that output cannot choose what the program reads.
    is_hex = len(name) <= 64 and not name.strip("0123456789abcdefABCDEF")
    return f"0+r{name}" if is_hex else "0+r"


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
