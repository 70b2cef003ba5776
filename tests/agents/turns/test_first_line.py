import pytest

from panepal.agents.wake.notice import MAX_LENGTH, task_prompt, with_first_line
from tests.agents.wake.store import Mail

NOTICE = "panepal: mail from human."


def shown(line, columns=80, notice=NOTICE):
    return with_first_line(notice, [Mail("1", "human", first_line=line), Mail("2")], columns)


@pytest.mark.parametrize(
    ("line", "typed"),
    [
        ("fix the parser", "fix the parser"),
        ("stop\x1b[201~\r\x03now\x9b", "stop [201~ now…"),
        ("/clear", "clear"),
        ("  !rm -r build", "rm -r build"),
        ("\x00# remember this", "remember this"),
        ("see @src and $skill\\", "see src and skill"),
        ("ship it 👩‍👩‍👧 now", "ship it … now"),
        ("🚀/clear", "clear"),
        ("修复解析器。", "修复解析器。"),
        ("cafe\u0301", "café"),
        ("say שלום or مرحبا \u202eto them", "say … or … …to them"),
    ],
)
def test_the_line_loses_what_a_box_would_act_on_or_draw_otherwise(line, typed):
    assert shown(line) == f"{typed} | {NOTICE}"


@pytest.mark.parametrize("line", [None, "", "  ", "/!@", "🚀🚀", "שלום עולם"])
def test_a_line_with_nothing_left_is_left_out(line):
    assert shown(line) == NOTICE


@pytest.mark.parametrize(
    ("line", "columns", "typed"),
    [("a" * 100_000, 40, "a" * 39), ("a" * 500, 400, "a" * 121), ("修" * 100, 40, "修" * 19)],
    ids=["narrow", "wide", "double width"],
)
def test_a_long_line_takes_one_row_at_most(line, columns, typed):
    assert shown(line, columns) == f"{typed}… | {NOTICE}"


def test_the_line_never_makes_a_notice_too_long():
    assert len(shown("a" * 100, notice="n" * 130)) == 150
    assert shown("a" * 100, notice="n" * MAX_LENGTH) == "n" * MAX_LENGTH


REST = " (the whole task is in your panepal mail)"


@pytest.mark.parametrize(
    ("task", "typed"),
    [
        ("Fix the rounding\n", "Fix the rounding "),
        ("修复解析器。", "修复解析器。 "),
        ("Fix it\nin two places", f"Fix it{REST}"),
        ("!rm -r build", f"rm -r build{REST}"),
        ("see @src", f"see src{REST}"),
        ("stop\x1b[201~\r\x03now", f"stop [201~ now{REST}"),
        ("exit", f"exit{REST}"),
        ("Match /tmp/shot.PNG", f"Match /tmp/shot.PNG{REST}"),
        ("a " * 50_000, f"{'a ' * 53}a…{REST}"),
        ("🚀\nLaunch it", None),
    ],
    ids=lambda text: repr(text)[:20],
)
def test_a_task_is_typed_alone_only_if_that_is_all_of_it(task, typed):
    assert task_prompt(task) == typed
