"""The manual, from the Markdown files that come with panepal."""

import asyncio
import re
from functools import cache, lru_cache
from pathlib import Path
from urllib.parse import urlsplit

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup
from starlette.responses import Response

from panepal.errors import NotFound, did_you_mean
from panepal.hub.web.visit import Route, View, Visit

_PACKAGE = Path(__file__).parents[3]
# A wheel carries the docs inside the package; a checkout has them at its top level.
_DOCS = _PACKAGE / "docs" if (_PACKAGE / "docs").is_dir() else _PACKAGE.parents[1] / "docs"
_PICTURES = {".png": "image/png", ".svg": "image/svg+xml"}
_FIRST = (
    "first-day",
    "web",
    "window",
    "tasks",
    "projects",
    "turns",
    "mail",
    "hub",
    "configuration",
    "harnesses",
)
_markdown = MarkdownIt("commonmark", {"html": False}).enable("table")


@cache
def _contents() -> dict[str, tuple[str, list[str]]]:
    """Each page's title and the headings of its sections, in the order of reading."""
    pages = {path.stem: _markdown.parse(path.read_text("utf-8")) for path in _DOCS.glob("*.md")}
    found = {}
    for name in dict.fromkeys([*filter(pages.__contains__, _FIRST), *sorted(pages)]):
        tokens = pages[name]
        title, *sections = (
            _text_of(tokens[place + 1])
            for place, token in enumerate(tokens)
            if token.type == "heading_open" and token.tag in ("h1", "h2")
        )
        found[name] = title, sections
    return found


async def contents(visit: Visit) -> View:
    pages = await asyncio.to_thread(_contents)
    return View("guide.html", "Guide", {"pages": pages, "html": None, "live": None})


async def page(visit: Visit, name: str) -> View | Response:
    pictures = {path.name: path for path in _DOCS.iterdir() if path.suffix in _PICTURES}
    if picture := pictures.get(name):
        return Response(picture.read_bytes(), media_type=_PICTURES[picture.suffix])
    pages = await asyncio.to_thread(_contents)
    name = name.removesuffix(".md")
    if name not in pages:
        hint = did_you_mean(name, pages) or " See its contents."
        raise NotFound(f"The guide has no page {name[:40]!r}.{hint}")
    html = await asyncio.to_thread(_render, name, visit.link("guide"))
    return View("guide.html", pages[name][0], {"pages": pages, "html": html, "live": None})


@lru_cache(maxsize=64)
def _render(name: str, guide: str) -> Markup:
    text = (_DOCS / f"{name}.md").read_text("utf-8")
    tokens = _markdown.parse(re.sub(r"(?m)^<!--.*-->$", "", text))
    for place, token in enumerate(tokens):
        token.attrs.pop("style", None)  # A column's alignment, which the policy would refuse.
        if token.type == "heading_open":
            words = re.sub(r"[^\w\- ]", "", _text_of(tokens[place + 1]).lower())
            token.attrs["id"] = words.replace(" ", "-")
        for child in token.children or ():
            for attribute in child.attrs.keys() & {"href", "src"}:
                child.attrs[attribute] = _address(str(child.attrs[attribute]), guide)
    html = _markdown.renderer.render(tokens, _markdown.options, {})
    # What can scroll sideways must be within reach of the keyboard.
    return Markup(re.sub("<(pre|table)>", r'<\1 tabindex="0">', html))


def _text_of(inline: Token) -> str:
    return "".join(child.content for child in inline.children or ())


def _address(written: str, guide: str) -> str:
    parts = urlsplit(written)
    if parts.scheme or not parts.path:
        return written
    if not (_DOCS / Path(parts.path).name).is_file():
        return guide
    name = Path(parts.path).name.removesuffix(".md")
    return f"{guide}/{name}#{parts.fragment}" if parts.fragment else f"{guide}/{name}"


ROUTES = [Route("GET", "/guide", contents), Route("GET", "/guide/{name}", page)]
