"""Lines of text with parts that can be clicked. Text goes in as text, never as markup."""

from textual import events
from textual.content import Content
from textual.message import Message
from textual.style import Style
from textual.widgets import Static

from panepal.window.commands import LinkTarget


class LinkClicked(Message):
    def __init__(self, target: LinkTarget) -> None:
        super().__init__()
        self.target = target


def link(text: str | Content, look: str, target: LinkTarget) -> Content:
    content = Content(text) if isinstance(text, str) else text
    return content.stylize_before(look).stylize(Style.from_meta({"target": target}))


def key_links(*keys: tuple[str, str, LinkTarget]) -> Content:
    return Content("  ").join(
        link(Content.assemble((key, "$muted"), f" {text}"), "", command)
        for key, text, command in keys
    )


class LinkLabel(Static):
    ALLOW_SELECT = False

    def __init__(self, *, id: str) -> None:
        super().__init__(id=id, markup=False)
        self._shown = Content()

    def show(self, *parts: str | Content | tuple[str, str]) -> None:
        content = Content.assemble(*parts)
        if not content.is_same(self._shown):
            self._shown = content
            self.update(content, layout=not self.styles.height or self.styles.height.is_auto)

    def on_click(self, event: events.Click) -> None:
        if target := event.style.meta.get("target"):
            event.stop()
            self.post_message(LinkClicked(target))
