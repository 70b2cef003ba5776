"""Every use of Textual's private parts. Check this module when Textual is upgraded."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

from rich.color import ColorSystem
from textual._styles_cache import StylesCache
from textual._xterm_parser import XTermParser
from textual.app import App
from textual.driver import Driver
from textual.filter import Monochrome
from textual.keys import _character_to_key
from textual.message import Message

T = TypeVar("T")


class HostedApp(App[T], inherit_bindings=False):
    """An app that shares its process with others, and whose terminal is somewhere else."""

    _own_driver: Driver | None = None

    @property
    def is_exiting(self) -> bool:
        return self._exit

    @property
    def failure(self) -> Exception | None:
        """The exception that ended the app."""
        return self._exception

    def use_terminal(self, driver: Driver, *, monochrome: bool) -> None:
        """Draw through this driver. Textual has set up its colours for the host's terminal."""
        self._own_driver = driver
        self.console._color_system = ColorSystem.TRUECOLOR
        self._filters = [one for one in self._filters if not isinstance(one, Monochrome)]
        if monochrome:
            self._filters.append(Monochrome())

    def set_own_clipboard(self, text: str) -> None:
        """Set what Textual's text fields paste, without writing to the terminal."""
        self._clipboard = text

    @contextmanager
    def error_boundary(self) -> Iterator[None]:
        """Wrap each call from the host into the app, so that a failure ends only the app."""
        with self._context():
            try:
                yield
            except Exception as error:
                self._handle_exception(error)

    async def _shutdown(self) -> None:
        """An app that ends without a call to `exit` also takes its widgets apart."""
        self._exit = True
        await super()._shutdown()

    def _build_driver(
        self, headless: bool, inline: bool, mouse: bool, size: tuple[int, int] | None
    ) -> Driver:
        return self._own_driver or super()._build_driver(headless, inline, mouse, size)


class MouseParser:
    def __init__(self) -> None:
        self._parser = XTermParser()

    def parse(self, sgr_report: str) -> Message | None:
        return self._parser.parse_mouse_code(sgr_report)


def key_name_of(character: str) -> str:
    return _character_to_key(character)


def release_drawn_lines() -> None:
    """A cache in Textual holds on to every line that a closed app ever drew."""
    StylesCache.get_inner_outer.cache_clear()
