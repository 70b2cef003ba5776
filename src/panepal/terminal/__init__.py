"""A terminal as plain functions: bytes in, a screen out; events in, bytes out."""

from panepal.terminal.input.decoder import InputDecoder
from panepal.terminal.input.encoder import encode
from panepal.terminal.input.events import Focus, InputEvent, Key, Mouse, Paste, Reply
from panepal.terminal.input.keys import key_name, parse_key
from panepal.terminal.modes import InputModes
from panepal.terminal.painting import paint
from panepal.terminal.reading import (
    Position,
    capture,
    capture_in_parts,
    find,
    text_between,
    word_at,
)
from panepal.terminal.screen import Bell, Copy, Event, Notify
from panepal.terminal.style import (
    BLINK,
    BOLD,
    DEFAULT_PALETTE,
    DIM,
    HIDDEN,
    ITALIC,
    OVERLINE,
    REVERSE,
    STRIKE,
    TRUE_COLOR,
    UNDERLINE,
    Palette,
    Run,
    Style,
)
from panepal.terminal.terminal import Cursor, Terminal
