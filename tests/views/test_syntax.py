"""Colours and changed words, for diffs from real git."""

import os

import pytest

from panepal.git.command import Git
from panepal.git.diffs import LARGEST_WHOLE_FILE, diff_between
from panepal.tasks.snapshots import write_tree
from panepal.views import syntax
from panepal.views.syntax import FileSyntax
from tests.support.repository import commit, make_repository

PROSE = "".join(f"if it is {number}\n" for number in range(20))


@pytest.fixture
def edit(project):
    git = Git(make_repository(project))

    def edit(old, new, name="a.py"):
        commit(project, {name: old})
        (project / name).write_bytes(os.fsencode(new))
        (file,) = diff_between(git, "HEAD", write_tree(git)[0]).files
        return file

    return edit


def colours(file, sign):
    found = FileSyntax(file)
    parts = [part for line in file.lines if line.sign == sign for part in found.parts(line)]
    return {part.colour for part in parts}


def changed(file):
    found = FileSyntax(file)
    lines = (line for line in file.lines if line.sign in "+-")
    return ["|".join(line.text[a:b] for a, b in found.changed_words(line)) for line in lines]


def test_a_line_deep_inside_a_string_has_the_colour_of_a_string(edit):
    old = f'text = """\n{PROSE}"""\n'
    file = edit(old, old.replace("is 10", "is not 10"))
    assert [colours(file, sign) for sign in "-+ "] == [{"success"}] * 3


def test_each_side_is_coloured_by_its_own_file(edit):
    file = edit(f'"""\n{PROSE}"""\n', PROSE.replace("is 10", "is not 10"))
    assert colours(file, "-") == {"success"}
    assert colours(file, "+") == {"accent", "foreground", "warning"}


def test_a_file_over_the_limit_is_coloured_hunk_by_hunk(edit):
    padding = "# padding\n" * (LARGEST_WHOLE_FILE // 10)
    file = edit(f"{padding}x = 1\n", f"{padding}x = 2\n")
    assert file.new_text is None
    assert colours(file, "+") == colours(file, "-") == {"foreground", "warning"}


def test_no_more_is_lexed_than_was_asked_for(edit, monkeypatch):
    file = edit("x = 0\n", "".join(f"x = {number}\n" for number in range(5000)))
    tokens = []
    monkeypatch.setattr(syntax, "_colour_of", lambda kind: tokens.append(kind) or "muted")
    FileSyntax(file).parts(file.lines[10])
    assert 10 < len(tokens) < 100


@pytest.mark.parametrize("name", ["a.py", "a.md", "a.json", "a.c", "a.rst", "a.yaml", "no-lexer"])
def test_the_parts_add_up_to_the_line(edit, name):
    text = "\ufeffa\r\n\tb\x0c\x1b[2J\rc\n\udcff\u2028 '\n" + "long " * 300 + "\n\nend"
    file = edit("a\nb\n", text, name)
    found = FileSyntax(file)
    assert ["".join(part.text for part in found.parts(line)) for line in file.lines] == [
        line.text for line in file.lines
    ]


def test_only_the_words_that_differ_are_marked(edit):
    file = edit("total = round(price * rate, 2)\n", "total = round(net * rate, 4)")
    assert changed(file) == ["price|2", "net|4"]
    added = next(line for line in file.lines if line.sign == "+")
    marked = [part for part in FileSyntax(file).parts(added) if part.is_changed]
    assert marked == [("net", "foreground", True), ("4", "warning", True)]


def test_a_line_is_compared_with_the_one_that_is_like_it(edit):
    file = edit("    return price * rate\n", "    check(it)\n    return price * new_rate\n")
    assert changed(file) == ["rate", "", "new_rate"]


def test_nothing_is_marked_in_a_line_that_was_rewritten(edit):
    assert changed(edit("        import os\n", "        x = compute(1)\n")) == ["", ""]
