"""Theme files: the window's colours and the panes' sixteen."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from panepal.errors import BadInput, did_you_mean
from panepal.names import is_name
from panepal.terminal import Palette
from panepal.tomlfile import Table, read_toml, toml_files

AUTO = "auto"
WINDOW_COLORS = (
    *("background", "surface", "panel", "foreground", "muted", "border"),
    *("primary", "accent", "success", "warning", "error"),
)
_HUES = ("black", "red", "green", "yellow", "blue", "magenta", "cyan", "white")
ANSI_COLORS = (*_HUES, *(f"bright_{hue}" for hue in _HUES))

_PACKAGE = Path(__file__).parent.parent
# A wheel carries the themes inside the package; a checkout has them at its top level.
BUILTIN = _PACKAGE / "themes" if (_PACKAGE / "themes").is_dir() else _PACKAGE.parents[1] / "themes"


@dataclass(frozen=True)
class Theme:
    name: str
    colors: Mapping[str, str]
    palette: Palette


def theme_files(home: Path) -> dict[str, Path]:
    files = toml_files(BUILTIN) | toml_files(home / "themes")
    return {name: path for name, path in files.items() if is_name(name)}


def theme_choices(home: Path) -> list[str]:
    return list(dict.fromkeys([AUTO, *theme_files(home)]))


def load_theme(home: Path, name: str, auto: str = "dark") -> Theme:
    files = theme_files(home)
    name = auto if name == AUTO else name
    if name not in files:
        choices = theme_choices(home)
        hint = did_you_mean(name, choices) or f" Use one of: {', '.join(choices)}."
        raise BadInput(f"{name!r} is not a known theme.{hint}")
    colors = _read_colors(read_toml(files[name]))
    foreground, background, cursor, *ansi = (
        int(colors[key][1:], 16) for key in ("foreground", "background", "primary", *ANSI_COLORS)
    )
    return Theme(name, colors, Palette(foreground, background, cursor, ansi))


def _read_colors(file: Table) -> dict[str, str]:
    """What a file leaves out comes from the built-in theme that it names as its base."""
    file.allow_only("base", "window", "terminal")
    builtin = toml_files(BUILTIN)
    base = builtin[file.choice("base", builtin, "dark")]
    colors = {} if base == file.path else _read_colors(read_toml(base))
    for section, keys in (("window", WINDOW_COLORS), ("terminal", ANSI_COLORS)):
        table = file.table(section).allow_only(*keys)
        colors |= {key: _read_color(table, key) for key in keys if key in table}
    return colors


def _read_color(table: Table, key: str) -> str:
    written = table.require(key, str)
    match = re.fullmatch(r"#?([0-9a-f]{3}|[0-9a-f]{6})", written.strip().lower())
    if not match:
        raise table.error(key, f'cannot be {written!r}. Write a colour as "#rrggbb".')
    return "#" + (match[1] if len(match[1]) == 6 else "".join(digit * 2 for digit in match[1]))
