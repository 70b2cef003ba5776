import pytest

from panepal.config.themes import BUILTIN, load_theme
from panepal.errors import BadInput

TEXT_COLORS = ("foreground", "muted", "primary", "accent", "success", "warning", "error")


def contrast(one, other):
    """The ratio that WCAG defines."""

    def luminance(color):
        parts = [int(color[at : at + 2], 16) / 255 for at in (1, 3, 5)]
        linear = [p / 12.92 if p <= 0.04045 else ((p + 0.055) / 1.055) ** 2.4 for p in parts]
        return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]

    low, high = sorted((luminance(one), luminance(other)))
    return (high + 0.05) / (low + 0.05)


@pytest.mark.parametrize("name", sorted(path.stem for path in BUILTIN.glob("*.toml")))
def test_a_built_in_themes_text_is_readable(home, name):
    colors, least = load_theme(home, name).colors, 7 if name == "high-contrast" else 4.5
    for text in (*TEXT_COLORS, "red", "green", "yellow", "blue", "magenta", "cyan"):
        for ground in ("background", "surface"):
            assert contrast(colors[text], colors[ground]) >= least, (text, ground)


def test_a_users_theme_takes_what_it_leaves_out_from_its_base(home):
    (home / "themes").mkdir(parents=True)
    (home / "themes/Mine.toml").write_text('base = "Light"\n[Terminal]\nBright-Red = "#F00"')
    mine, light = load_theme(home, "mine"), load_theme(home, "light")
    assert mine.colors == {**light.colors, "bright_red": "#ff0000"}
    assert mine.palette.ansi[9] == 0xFF0000


def test_a_bad_colour_names_the_file_and_the_key(home):
    (home / "themes").mkdir(parents=True)
    (home / "themes/dark.toml").write_text('[window]\nprimary = "blue"')
    with pytest.raises(BadInput, match=r"dark.toml: 'window.primary' cannot be 'blue'"):
        load_theme(home, "dark")
