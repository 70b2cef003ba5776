"""Input events, whichever protocol carried them. `raw` is the bytes that were read."""

from dataclasses import dataclass, field
from typing import Literal

SHIFT = 1
ALT = 2
CTRL = 4
SUPER = 8
HYPER = 16
META = 32
CAPS_LOCK = 64
NUM_LOCK = 128
LOCKS = CAPS_LOCK | NUM_LOCK

MODIFIER_NAMES = {
    "ctrl": CTRL,
    "alt": ALT,
    "shift": SHIFT,
    "super": SUPER,
    "hyper": HYPER,
    "meta": META,
}
MODIFIER_KEYS = (
    *(
        f"{side}_{name}"
        for side in ("left", "right")
        for name in ("shift", "control", "alt", "super", "hyper", "meta")
    ),
    "iso_level3_shift",
    "iso_level5_shift",
)
LOCK_KEYS = ("caps_lock", "scroll_lock", "num_lock")
UNKNOWN = "unknown"


@dataclass(frozen=True, slots=True)
class Key:
    """
    `key` is the key's unshifted character, or a word such as "enter". `shifted` is its character
    with Shift, and `base` is the character in its place on a US keyboard, where those are known.
    """

    key: str
    modifiers: int = 0
    text: str | None = None
    shifted: str | None = None
    base: str | None = None
    keypad: bool = False
    repeated: bool = False
    released: bool = False
    raw: bytes = field(default=b"", compare=False)

    @property
    def is_modifier(self) -> bool:
        return self.key in MODIFIER_KEYS or self.key in LOCK_KEYS

    @property
    def shortcut_key(self) -> str:
        """On a layout such as Russian, shortcuts go by the Latin letter in the key's place."""
        is_shortcut = self.modifiers & ~(SHIFT | LOCKS)
        return self.base if self.base and is_shortcut and not self.key.isascii() else self.key

    @property
    def name(self) -> str:
        key = self.shortcut_key
        held = self.modifiers & ~LOCKS
        if held & SHIFT and self.shifted and (held == SHIFT or not key.isalpha()):
            key = self.shifted
            held &= ~SHIFT
        prefix = "".join(f"{name}+" for name, bit in MODIFIER_NAMES.items() if held & bit)
        return prefix + ("space" if key == " " else key)


@dataclass(frozen=True, slots=True)
class Paste:
    data: bytes
    raw: bytes = field(default=b"", compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class Mouse:
    """
    `x` and `y` count from 0. Buttons are 0 left, 1 middle, 2 right, 3 none, and 8 to 11 for extra
    ones. The wheel's are 0 up, 1 down, 2 left and 3 right.
    """

    x: int
    y: int
    button: int
    action: Literal["press", "release", "move", "wheel"]
    shift: bool = False
    alt: bool = False
    ctrl: bool = False
    raw: bytes = field(default=b"", compare=False)

    @property
    def modifier_bits(self) -> int:
        """Shift, Alt and Ctrl, as a mouse report has them."""
        return self.shift << 2 | self.alt << 3 | self.ctrl << 4


@dataclass(frozen=True, slots=True)
class Focus:
    gained: bool
    raw: bytes = field(default=b"", compare=False)


@dataclass(frozen=True, slots=True)
class Reply:
    """The outer terminal's answer to a query."""

    raw: bytes


InputEvent = Key | Paste | Mouse | Focus | Reply
