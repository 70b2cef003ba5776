import re

import pytest

from panepal.config import load_settings
from panepal.config.play import load_play
from panepal.errors import BadInput

CONFIG = 'theme = "paper"\nloop_guard = 5\n\n[keys]\nzoom = "f"\n'


@pytest.fixture
def config(home):
    home.mkdir()
    return home / "config.toml"


def test_flags_beat_the_environment_which_beats_the_project_and_then_the_user(config, project):
    config.write_text('theme = "user"\nlayout = "rows"\nscrollback = 1\nloop_guard = 1')
    (project / "panepal.toml").write_text('layout = "grid"\nscrollback = 2\nloop_guard = 2')
    environ = {"PANEPAL_SCROLLBACK": "3", "PANEPAL_LOOP_GUARD": "3"}
    got = load_settings(config.parent, project, {"loop_guard": 0}, environ)
    assert (got.theme, got.layout, got.scrollback, got.loop_guard) == ("user", "grid", 3, 0)


@pytest.mark.parametrize(
    "saved",
    [
        CONFIG.encode("utf-8-sig"),
        CONFIG.encode("utf-16"),
        CONFIG.replace("\n", "\r\n").encode(),
        CONFIG.replace("\n", "\r").encode(),
        b'Theme = "Paper"\nLOOP-GUARD = 5\n[Keys]\nZoom = "f"',
    ],
)
def test_a_config_works_however_it_was_saved(config, project, saved):
    config.write_bytes(saved)
    got = load_settings(config.parent, project)
    assert (got.theme, got.loop_guard, got.keys["zoom"]) == ("paper", 5, "f")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("them = 1", "'them' is not a known key. Did you mean 'theme'?"),
        ('layout = "colums"', "'layout' cannot be 'colums'. Did you mean 'columns'?"),
        ('scrollback = "many"', "'scrollback' must be a whole number"),
        ("scrollback = true", "'scrollback' must be a whole number"),
        ("loop_guard = -1", "'loop_guard' must be from 0"),
        ('prefix = "a"', "which you need for typing"),
        ('prefix = "ctrl+nothing"', "Name a key"),
        ('[keys]\nzom = "f"', "'keys.zom' is not a known key. Did you mean 'zoom'?"),
        ('[keys]\nzoom = "f"\nhelp = "f"', "which is already bound"),
        ("[harness.claude]\ncommand = []", "'harness.claude.command' is empty"),
        ('theme = "a"\nTheme = "b"', "given twice"),
        ('theme =\u00a0"a"', "Retype the no-break space"),
        ("\ntheme = “a”", "Retype the left double quotation mark"),
        ("theme =\n", "Fix that line"),
        ("version = 2", "Upgrade panepal"),
    ],
)
def test_a_mistake_names_the_file_the_key_and_the_fix(config, project, text, expected):
    config.write_text(text)
    with pytest.raises(BadInput) as refusal:
        load_settings(config.parent, project)
    assert str(config) in str(refusal.value)
    assert expected in str(refusal.value)


def test_an_action_whose_key_is_given_away_has_none(config, project):
    config.write_text('[keys]\nzoom = "m"')
    keys = load_settings(config.parent, project).keys
    assert (keys["zoom"], keys.get("write")) == ("m", None)


def test_letterboxs_config_is_honoured_where_ours_is_silent(config, project):
    letterbox = config.parent.parent / ".letterbox"
    letterbox.mkdir()
    (letterbox / "config.toml").write_text(
        '[harness.claude]\ncommand = "theirs"\n[harness.gemini]\ncommand = "theirs"\n'
        '[[channels]]\nname = "c"'
    )
    config.write_text('[harness.claude]\ncommand = ["ours"]')
    (project / "letterbox.toml").write_text('[harness.vibe]\ndefault_args = ["--yolo"]')
    got = load_settings(config.parent, project)
    assert got.harnesses["claude"].command == ("ours",)
    assert got.harnesses["gemini"].command == ("theirs",)
    assert got.harnesses["vibe"].args == ("--yolo",)
    assert list(got.project_commands) == [project / "letterbox.toml"]
    assert load_settings(letterbox, project).harnesses["claude"].command == ("theirs",)


@pytest.mark.parametrize(
    ("answer", "ends"),
    [("**DONE**", True), ("DONE. Why not sooner?", True), ("**DONE**? No.", False)],
)
def test_a_question_does_not_end_a_step(home, answer, ends):
    assert bool(re.search(load_play(home, "pair").steps[0].until, answer)) is ends


def test_a_project_can_lower_the_budget_but_cannot_raise_it_or_spend_unasked(config, project):
    config.write_text("budget = 5\nauto_continue = true")
    for asked, budget in ((2.5, 2.5), (50, 5), (0, 5)):
        (project / "panepal.toml").write_text(f"budget = {asked}")
        assert load_settings(config.parent, project).budget == budget
    got = load_settings(config.parent, project, {}, {"PANEPAL_BUDGET": "7.5", "PANEPAL_HOOKS": "0"})
    assert (got.budget, got.hooks, got.auto_continue) == (7.5, False, True)
    for wrong in ("auto_continue = true", "budget = -1", "budget = nan", 'budget = "$5"'):
        (project / "panepal.toml").write_text(wrong)
        with pytest.raises(BadInput, match=wrong.split()[0]):
            load_settings(config.parent, project)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[prices.gpt-6.3]\ninput = 1\noutput = 2", 'needs quotes: [prices."gpt-6.3"]'),
        ("prices.mine = 5", "must be a table, such as { input = 5, output = 25 }"),
        ("prices.mine.input = 1", "'prices.mine.output' is missing"),
        ('prices.mine = { input = "$1", output = 2 }', "'prices.mine.input' must be a number"),
        ("prices.mine = { input = 1, output = nan }", "'prices.mine.output' must be from 0"),
        ("prices.mine = { input = 1, output = 2, cache_red = 1 }", "Did you mean 'cache_read'"),
    ],
)
def test_a_mistake_in_a_price_is_named(config, project, text, expected):
    config.write_text(text)
    with pytest.raises(BadInput, match=re.escape(expected)):
        load_settings(config.parent, project)


def test_a_project_cannot_set_prices(config, project):
    (project / "panepal.toml").write_text("prices.mine = { input = 0, output = 0 }")
    with pytest.raises(BadInput, match="'prices' decides what your budget counts"):
        load_settings(config.parent, project)
