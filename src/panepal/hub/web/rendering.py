"""Turns a view into HTML. Whatever a template prints is escaped, with its controls spelled out."""

from datetime import UTC, datetime
from functools import cache, lru_cache
from hashlib import sha256
from importlib.resources import files
from typing import Any
from urllib.parse import quote
from zlib import crc32

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from panepal.hub.web.visit import Options, View, Visit
from panepal.mail.model import bodies
from panepal.mail.model.addresses import is_address
from panepal.mail.model.message import Message
from panepal.mail.service.exporting import marks
from panepal.names import ALL, HUMAN, PANEPAL
from panepal.text import counted, one_line, visible
from panepal.views import words

STATIC_TYPES = {
    "console.css": "text/css",
    "console.js": "text/javascript",
    "diff.js": "text/javascript",
    "find-login.js": "text/javascript",
    "forms.js": "text/javascript",
    "icon.svg": "image/svg+xml",
}
_HUES = 7
_HUE_SEED = 116  # With this one, no two of the built-in harnesses share a hue.
_LAST_SECOND = 2**37


@cache
def static_file(name: str) -> bytes:
    return (files(__package__) / "static" / name).read_bytes()


@cache
def _static_version() -> str:
    return sha256(b"".join(map(static_file, STATIC_TYPES))).hexdigest()[:12]


def prepare_first_page() -> None:
    """Compiling its templates takes longer than all the rest of the first request."""
    frame = ("layout", "main", "icons", "parts", "progress")
    for name in (*frame, "needs", "mail_parts", "screen_parts"):
        _environment.get_template(f"{name}.html")


def render_page(view: View, options: Options, visit: Visit | None) -> str:
    return _environment.get_template(view.template).render(_values(view, options, visit))


def render_main(view: View, visit: Visit) -> str:
    """The part of the page that a stream keeps current."""
    template = _environment.get_template(view.template)
    return template.render(_values(view, visit.options, visit) | {"layout": "main.html"})


def _values(view: View, options: Options, visit: Visit | None) -> dict[str, Any]:
    def mailbox_link(channel: str, address: str) -> str | None:
        """Another program can write any text as a sender, and such a name has no page."""
        other, _, name = address.rpartition("/")
        has_page = is_address(address) and name != ALL
        return options.link("agents", other or channel, name, "mailbox") if has_page else None

    live = None
    if visit and visit.request.method != "POST":
        parts = visit.page.split("/")[1:]
        live = options.link(*parts, **{**visit.request.query_params, **view.pinned})
    return {
        "layout": "layout.html",
        "title": view.title,
        "visit": visit,
        "link": options.link,
        "base_path": options.base_path,
        "mailbox_link": mailbox_link,
        "control": options.control,
        "worded": options.worded,
        "live": live,
        "static_version": _static_version(),
        **view.values,
    }


def digest(text: str) -> str:
    """A form gives this back, to say which text the user has read."""
    return sha256(text.encode(errors="replace")).hexdigest()


def _as_text(value: object) -> object:
    return visible(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _in_words(name: str | None) -> str:
    """An agent that calls itself "you" must not pass for the user."""
    if name in ("you", "everyone"):
        return f"the agent {name}"
    return {HUMAN: "you", ALL: "everyone"}.get(name := name or ALL, name)


def _hue(name: str) -> str:
    """A name has the same colour on every page."""
    if name in (HUMAN, PANEPAL, ALL):
        return f"hue-{name}"
    return f"hue-{crc32(name.encode(errors='replace'), _HUE_SEED) % _HUES}"


def _moment(when: datetime | float) -> datetime:
    seconds = when.timestamp() if isinstance(when, datetime) else when
    return datetime.fromtimestamp(int(min(max(seconds, 0), _LAST_SECOND)), UTC)


@lru_cache(maxsize=512)
def _parsed(text: str, markup: bodies.Markup) -> tuple[bodies.Block, ...]:
    return tuple(bodies.parse_body(text, markup))


def _blocks(source: Message | str) -> tuple[bodies.Block, ...]:
    if isinstance(source, Message):
        return _parsed(source.body, bodies.markup_of(source))
    return _parsed(source, "all")


_environment = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    finalize=_as_text,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_environment.globals["words"] = words
_environment.filters |= {
    "blocks": _blocks,
    "counted": counted,
    "digest": digest,
    "hue": _hue,
    "marks": marks,
    "moment": _moment,
    "number": "{:,}".format,
    "one_line": one_line,
    "quoted": lambda path: quote(path, errors="surrogateescape"),
    "you": _in_words,
}
_environment.tests |= {
    "code": lambda block: isinstance(block, bodies.Code),
    "table": lambda block: isinstance(block, bodies.Table),
}
