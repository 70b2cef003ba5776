"""How a diff is drawn, and how its lines are found again, with diffs from real git."""

import operator
import os

import pytest

from panepal.config.themes import BUILTIN, load_theme
from panepal.git.command import Git
from panepal.git.diffs import diff_between
from panepal.tasks.model import Comment
from panepal.tasks.snapshots import write_tree
from panepal.views.comment_lines import edits_for
from panepal.window.review.comments import by_row
from panepal.window.review.document import Outline
from panepal.window.review.drawing import Marks, Pen, RowDrawer
from panepal.window.review.sections import sections_of
from tests.support.repository import TAX, make_repository


@pytest.fixture
def change(project):
    git = Git(make_repository(project))

    def change(files, side_by_side=False):
        for name, text in files.items():
            (project / name).write_bytes(os.fsencode(text))
        sections = sections_of(diff_between(git, "HEAD", write_tree(git)[0]).files)
        return Outline().document(sections, side_by_side=side_by_side)

    return change


def drawn(home, document, width):
    drawer = RowDrawer(Pen(load_theme(home, "dark").colors), document, width, "End")
    strips = [strip for row in document.rows for strip in drawer.draw(row, (), Marks())]
    assert {sum(segment.cell_length for segment in strip) for strip in strips} == {width}
    return "\n".join(strip.text.rstrip() for strip in strips)


@pytest.mark.parametrize("side_by_side", [False, True])
def test_unusual_files_and_lines_are_shown_as_text(home, project, change, side_by_side):
    (project / "tax.py").rename(project / "l'impôt [b].py")
    (project / ".gitignore").chmod(0o755)
    files = {
        "notes.md": "[bold]a[/]\x1b[2J\r\n\t日本\tx\n\udcff end",
        "e\x1b[31m\n.bin": "\0\1",
        "big.txt": "x\n" * 20_001,
    }
    text = drawn(home, change(files, side_by_side), 91)
    for wanted in (
        "tax.py → l'impôt [b].py  renamed",
        ".gitignore  mode 100755",
        "e␛[31m␊.bin  new binary",
        "big.txt  new +20,001\n  Too long",
        "1 + [bold]a[/]␛[2J␍",
        "2 + →   日本→   x",
        "3 + ‹U+DCFF› end",
        "No newline at end of file",
    ):
        assert wanted in text
    assert "\x1b" not in text


@pytest.mark.parametrize("width", [30, 31])
def test_a_long_line_wraps_and_loses_no_character(home, change, width):
    line = "x='" + "日本語e\u0301" * 40 + "'"
    text = drawn(home, change({"a.py": f"{line}\n"}), width)
    assert line in "".join(one[7:] for one in text.split("\n"))


def test_a_line_is_found_again_among_others_like_it(change):
    before = change({"a.py": "one\n\ntwo\n\nthree\n"})
    after = change({"0.py": "new\n", "a.py": "zero\n\none\n\ntwo\n\nthree\n"}, side_by_side=True)
    index = next(index for index, line in before.lines_of(0, removed=False) if line.new == 4)
    assert after.rows[after.find_again(before, index, prefer_old=False)].new.new == 6


def test_a_comment_follows_its_line_and_none_replaces_another(change):
    document = change({"tax.py": TAX.replace("line 5\n", "first\nsecond\n")})
    moved, gone = (
        Comment("tax.py", 5, "Moved", code="second"),
        Comment("tax.py", 6, "Gone", code="x"),
    )
    other = Comment("other.py", 1, "Elsewhere", code="y")
    rows = {
        one.text: document.rows[i] for i, (one,) in by_row(document, [moved, gone, other]).items()
    }
    assert (rows["Moved"].new.new, rows["Gone"].kind, rows["Elsewhere"].kind) == (6, "file", "end")
    edits = edits_for(document.files, [moved, gone], [moved, gone])
    assert [(one.line, one.text) for one in edits] == [(6, "Moved\nGone"), (5, "")]


def test_a_comment_between_the_hunks_does_not_move_to_a_line_like_its_own(change):
    document = change({"tax.py": TAX.replace("line 5\n", "line 25\n")})
    comment = Comment("tax.py", 25, "Here", code="line 25")
    assert edits_for(document.files, [comment], [comment]) == []


def test_a_range_grows_with_the_lines_that_come_within_it(change):
    document = change({"tax.py": "new\n" + TAX.replace("line 3\n", "line 3\nmore\n")})
    comment = Comment("tax.py", 2, "Here", code="line 2\nline 4", end_line=4)
    assert edits_for(document.files, [comment], [comment])[0].numbers == "3-6"


@pytest.mark.parametrize("theme", sorted(path.stem for path in BUILTIN.glob("*.toml")))
def test_changed_words_and_matches_can_be_read_in_each_theme(home, theme):
    def luminance(colour):
        shares = (value / 255 for value in colour.triplet)
        linear = (one / 12.92 if one < 0.04 else ((one + 0.055) / 1.055) ** 2.4 for one in shares)
        return sum(map(operator.mul, linear, (0.2126, 0.7152, 0.0722))) + 0.05

    def contrast(*colours):
        dark, light = sorted(map(luminance, colours))
        return light / dark

    pen = Pen(load_theme(home, theme).colors)
    for highlight, ground in (("+", "+"), ("-", "-"), ("match", "+")):
        style = pen.style(highlight, ground)
        assert contrast(style.color, style.bgcolor) >= 4.5
        assert contrast(style.bgcolor, pen.style("muted", ground).bgcolor) >= 1.25
