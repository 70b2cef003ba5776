"""Names of agents and channels. A checked name is safe in a path and in a typed notice."""

import re

from panepal.errors import BadInput

HUMAN = "human"
PANEPAL = "panepal"
ALL = "all"
ANY = "any"
RESERVED = frozenset({HUMAN, PANEPAL, ALL, ANY})
DEFAULT_WORKSPACE = "default"
MAX_LENGTH = 64

_NAME = re.compile(r"[a-z0-9][a-z0-9_-]*")


def is_name(text: str) -> bool:
    return len(text) <= MAX_LENGTH and _NAME.fullmatch(text) is not None


def check_name(text: str, kind: str = "name") -> str:
    """Return the name in lower case."""
    if len(text) > MAX_LENGTH:
        raise BadInput(
            f"The {kind} {text[:20]!r}… is too long. Use at most {MAX_LENGTH} characters."
        )
    if not text.isascii() or not is_name(text.lower()):
        raise BadInput(
            f"{text!r} is not a valid {kind}. Use letters, digits, '-' and '_', "
            "starting with a letter or digit."
        )
    return text.lower()


def check_agent_name(text: str) -> str:
    name = check_name(text, "agent name")
    if name in RESERVED:
        raise BadInput(f"{name!r} is a reserved name. Choose another name for the agent.")
    return name


def check_channel_name(text: str) -> str:
    name = check_name(text, "channel name")
    if name == ALL:
        raise BadInput("'all' is reserved for every channel. Choose another channel name.")
    return name


def slug(text: str, fallback: str) -> str:
    """Turn free text, such as a folder's name, into a valid name. Other scripts are romanised."""
    if not text.isascii():
        import unicodedata  # Few names pay for these imports.

        from anyascii import anyascii

        text = anyascii(unicodedata.normalize("NFC", text))
    return ascii_slug(text, fallback)


def ascii_slug(text: str, fallback: str) -> str:
    """Drop every character that is not ASCII. Channels named by this rule keep their names."""
    words = re.sub(r"[^a-z0-9_-]+", "-", text.lower()).strip("-_")
    return words[: MAX_LENGTH - 10] or fallback
