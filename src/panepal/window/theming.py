"""Gives Textual the colours of a theme file."""

from typing import Any

from rich.terminal_theme import TerminalTheme
from textual.app import App
from textual.theme import Theme as TextualTheme

from panepal.config.themes import Theme
from panepal.terminal.palette import channels

_OWN_VARIABLES = ("muted", "border")


def apply_theme(app: App[Any], theme: Theme) -> None:
    colors = theme.colors
    palette = theme.palette
    ansi = [channels(color) for color in palette.ansi]
    app.ansi_theme_dark = app.ansi_theme_light = TerminalTheme(
        channels(palette.background), channels(palette.foreground), ansi[:8], ansi[8:]
    )
    # Textual applies a theme only when the name changes, so the name stands for the colours.
    name = f"panepal-{hash((*colors.values(),)) & 0xFFFFFFFF:x}"
    app.register_theme(
        TextualTheme(
            name=name,
            primary=colors["primary"],
            secondary=colors["accent"],
            accent=colors["accent"],
            success=colors["success"],
            warning=colors["warning"],
            error=colors["error"],
            foreground=colors["foreground"],
            background=colors["background"],
            surface=colors["surface"],
            panel=colors["panel"],
            dark=palette.dark,
            variables={key: colors[key] for key in _OWN_VARIABLES},
        )
    )
    app.theme = name
