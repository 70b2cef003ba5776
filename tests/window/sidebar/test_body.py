import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len

from panepal.window.sidebar.body import body_lines

TRACEBACK = """Traceback (most recent call last):
  File "/srv/__main__.py", line 3, in <module>
    total = a*b*c
            ~~~
            ~~^~~
    # a comment
TypeError: f(*args, **kwargs) and g(**more)"""


def shown(body, markup="all", width=60):
    return ["".join(part.text for part in line) for line in body_lines(body, markup, width)]


@pytest.mark.parametrize(
    "body",
    [
        r"see __init__.py, a*b*c and \\server\share\_x",
        TRACEBACK,
        "--- a/x\n+++ b/x\n- old\n+ new\n* starred\n3. three\n7. seven",
        "*.py, src/**/*.py, **/x/** and 2**8 + 3**2",
        ">>> x[0](1)\n<div>kept</div> ![a](x.png) &#x202e;\n[a]: kept\n# kept\nend\\",
        "a | b\nc | d",
    ],
)
def test_what_is_not_plainly_markdown_shows_as_typed(body):
    assert shown(body) == body.split("\n")


def test_an_agents_markdown_is_shown_and_the_persons_is_not():
    body = "## Plan\n**Do `this`** at [the docs](https://example.org)"
    assert shown(body) == ["Plan", "Do this at the docs (https://example.org)"]
    assert shown(body, "code") == body.replace("`", "").split("\n")
    assert shown(body, "none") == body.split("\n")


def test_a_wrapped_item_hangs_under_its_first_word():
    assert shown("  - one two three four", width=14) == ["  - one two ", "    three four"]


def test_a_table_has_columns_that_shrink_to_fit():
    table = "| Name | Note |\n|---|--:|\n| a\\|b | one two three |\n| too | many | cells |"
    assert [line.rstrip() for line in shown(table, width=14)][:4] == [
        "Name  Note",
        "─" * 14,
        "a|b   one two",
        "      three",
    ]
    assert shown(table)[-1] == "| too | many | cells |"


def test_code_is_highlighted():
    (line,) = body_lines("```python\nreturn 'x'\n```", "all", 40)
    colors = {part.text: part.style.color for part in line if part.style}
    assert colors["return"] != colors["x"]


PIECES = ["\n", " ", "   ", "\t", "```", "`", "**", "|", "|-|-|", "- ", "word", "项目", "x" * 30]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=16).map("".join), st.integers(8, 40))
def test_any_body_fits_its_width_and_its_source_loses_nothing(body, width):
    assert all(cell_len(line) <= width for line in shown(body, width=width))
    assert "".join("".join(shown(body, "none", width)).split()) == "".join(body.split())
