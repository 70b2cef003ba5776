import pytest

from panepal.mail.model.bodies import Code, Line, Span, parse_body

AFTER = Line([Span("after")])


@pytest.mark.parametrize("markup", ["all", "code"])
def test_a_fence_that_is_indented_further_does_not_end_the_block(markup):
    code = 'def f():\n    """\n    ```\n    f()\n    ```\n    """'
    assert list(parse_body(f"```py\n{code}\n```\nafter", markup)) == [Code(code, "py"), AFTER]


def test_a_block_in_a_list_item_loses_only_the_items_indentation():
    body = "    ```make\n    all:\n    \tcc a.c\n\tcc b.c\n    ```\nafter"
    assert list(parse_body(body, "all")) == [Code("all:\n\tcc a.c\n\tcc b.c", "make"), AFTER]


def test_a_block_that_never_ends_keeps_its_last_line():
    assert list(parse_body("```\na\n\nb", "all")) == [Code("a\n\nb", "")]


@pytest.mark.parametrize("markup", ["all", "code"])
def test_words_after_the_language_of_a_fence_do_not_keep_it_from_opening(markup):
    code, after = parse_body("```python title=x\na = 1\n```\nProse", markup)
    assert (code, after.spans[0].text) == (Code("a = 1", "python"), "Prose")
