import json
import tracemalloc
from collections import Counter
from html.parser import HTMLParser

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from panepal.cli.main import dispatch
from panepal.mail.model.types import Upload
from panepal.mail.service.exporting import FORMATS, export
from panepal.mail.service.exporting.markdown import _quotation
from tests.cli.in_process import panepal
from tests.support.channel import Channel

TRICKS = (
    "<script>alert(1)</script> <img src=x onerror=alert(2)> </article> [bold]b[/]\n"
    "![pixel](https://example.invalid/p.png) [run](javascript:alert(3)) &#x202e;\n"
    "\x1b[31mred \u202eolleh\n\n[hidden]: https://example.invalid\n\n## human → all\n```\nopen"
)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = Counter(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags[tag] += 1
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


def exported(channel, format):
    return export(channel.name, channel.page(99, whole=True), format)


@pytest.fixture
def shop(home, monkeypatch):
    monkeypatch.setenv("PANEPAL_CHANNEL", "shop")
    channel = Channel(home, "shop")
    channel.join("bob")
    files = [Upload("<b>.txt", b"abc")]
    asked = channel.send("ada", "Why?", to="bob", request=True, subject="Tax", attachments=files)
    channel.send("bob", "```python\ndef tax(): ...\n```", in_reply_to=asked.message.id)
    channel.send("ada", "Merged.", to="bob", labels=["done"])
    return channel


def test_json_is_a_list_of_messages_with_their_states(shop):
    asked, answer, _ = json.loads(panepal("export", "--format", "json").stdout)
    assert (asked["sender"], asked["recipient"], asked["body"]) == ("ada", "bob", "Why?")
    assert (asked["request"], asked["states"]) == ("answered", {"bob": "answered"})
    assert answer["in_reply_to"] == asked["id"]
    assert len(shop.unread("bob").messages) == 1


def test_markdown_has_a_section_for_each_message(shop):
    text = panepal("export").stdout
    headings = [line for line in text.splitlines() if line.startswith("#")]
    assert headings == ["# shop", "## ada → bob: Tax", "## bob → ada", "## ada → bob"]
    assert "> ```python\n> def tax(): ...\n> ```" in text


def test_the_page_has_highlighted_code_and_the_flow(shop, tmp_path):
    panepal("export", "-o", tmp_path / "talk.html")
    html = (tmp_path / "talk.html").read_text()
    assert '<span class="k">def</span>' in html
    assert "<title>ada → bob: 2</title>" in html
    assert "<title>bob → ada: 1</title>" in html
    assert Page(html).tags["article"] == 3


@pytest.mark.parametrize("format", ["md", "html"])
def test_what_agents_write_stays_text(shop, format):
    line = "<script>x</script> ![a](https://example.invalid/b)"
    shop.send("ada", TRICKS, subject=line, labels=[line], thread=line)
    shop.send("bob", "Last.")
    text = panepal("export", "--format", format).stdout
    page = Page(text if format == "html" else MarkdownIt().render(text))
    assert not page.tags.keys() & {"script", "img", "link", "iframe"}
    assert not [value for name, value in page.attributes if name == "src" or name.startswith("on")]
    assert all(value[0] == "#" or "https:" in value for n, value in page.attributes if n == "href")
    for shown in ("<script>alert(1)</script>", "[bold]b[/]", "[hidden]:", "<b>.txt", "Last."):
        assert shown in page.text
    assert "\x1b" not in page.text
    assert "\u202e" not in page.text
    assert page.tags["article" if format == "html" else "blockquote"] == 5


@pytest.mark.parametrize("format", ["md", "html"])
def test_names_paths_and_indentation_survive(shop, format):
    bodies = ["see __init__.py", "a*b*c", r"\\server\share\_x", 'Error:\n  File "x"\n    f()']
    for body in bodies:
        shop.send("ada", body)
    text = "".join(exported(shop, format))
    page = Page(text if format == "html" else MarkdownIt().render(text))
    assert [body for body in bodies if body not in page.text] == []


def test_the_page_shows_an_agents_markdown_and_the_persons_text_as_typed(shop):
    shop.send("ada", "**Hers** [x](https://example.org)\n|a|b|\n|-|-|\n|1|`2`|")
    shop.send("human", "**Mine** `code`")
    html = "".join(exported(shop, "html"))
    assert '<strong>Hers</strong> <a href="https://example.org">x</a>' in html
    assert "<tr><td>1</td><td><code>2</code></td></tr>" in html
    assert "**Mine** <code>code</code>" in html


PIECES = ["\n", "\t", " ", "```", "~~~", "`", "- ", "> ", "<i>", "<div>", "![a](b)", "x", "\r"]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_no_body_gets_out_of_its_quotation(body):
    html = MarkdownIt().render(f"{_quotation(body)}\n\nAfter")
    assert html.endswith("</blockquote>\n<p>After</p>\n")
    assert not Page(html).tags.keys() & {"i", "div", "img"}


@pytest.mark.parametrize("format", ["md", "html"])
def test_a_cancelled_request_says_so(shop, format):
    shop.cancel(shop.send("ada", "Well?", to="bob", request=True).message.id, "ada")
    assert "request: cancelled" in "".join(exported(shop, format))


def test_filters_narrow_the_messages_and_the_flow(shop):
    html = panepal("export", "--format", "html", "--label", "done").stdout
    assert Page(html).tags["article"] == Page(html).tags["path"] == 1


def test_an_agent_cannot_export_what_is_sealed_from_it(shop):
    shop.seal(["ada", "bob"])
    shop.send("ada", "My sealed answer")
    assert "sealed answer" in panepal("export").stdout
    assert "sealed answer" not in panepal("export", "--as", "bob").stdout


@pytest.mark.parametrize("format", FORMATS)
def test_a_damaged_file_is_listed_and_hides_no_other(shop, home, format):
    (home / f"channels/shop/msg-20260101T000000000000-{'a' * 32}.json").write_text("{")
    text = panepal("export", "--format", format).stdout
    assert "malformed JSON" in text
    assert "Merged." in text


@pytest.mark.parametrize("format", FORMATS)
def test_memory_does_not_grow_with_the_history(home, tmp_path, monkeypatch, format):
    monkeypatch.setattr("panepal.cli.mail.import_export._EXPORT_PAGE", 10)
    output = tmp_path / "export"

    def peak(count):
        channel = Channel(home, f"c{count}")
        for number in range(count):
            channel.send("ada", f"```\n{number} {'x' * 20_000}\n```")
        tracemalloc.start()
        try:
            dispatch(["export", "--channel", channel.name, "--format", format, "-o", str(output)])
            assert output.stat().st_size > count * 20_000
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(1)  # The imports must not count.
    assert peak(20) * 1.5 > peak(60)


def test_an_empty_channel_exports_as_an_empty_list(tmp_path):
    assert json.loads(panepal("export", "--json", cwd=tmp_path).stdout) == []
    assert "No messages." in panepal("export", "--format", "html", cwd=tmp_path).stdout


def test_mistakes_get_one_line_and_keep_the_earlier_file(shop, tmp_path):
    kept = tmp_path / "kept.md"
    kept.write_text("earlier")
    for words, status, cause in [
        (["--channel", "shpo", "-o", kept], 3, "Did you mean 'shop'?"),
        (["-o", tmp_path / "no/such.md"], 1, "Cannot write"),
        (["--json", "--format", "md", "-o", kept], 2, "conflicts with"),
    ]:
        result = panepal("export", *words, check=False)
        assert (result.returncode, result.stderr.count("\n")) == (status, 1)
        assert cause in result.stderr
    assert kept.read_text() == "earlier"


def test_flow_draws_each_pair_with_its_count(shop):
    shop.send("ada", "Hello")
    assert panepal("flow", env={"COLUMNS": "21"}).stdout.splitlines() == [
        "ada ─┬─▶ bob  2 █████",
        "     └─▶ all  1 ██▌",
        "bob ───▶ ada  1 ██▌",
    ]
    first = json.loads(panepal("flow", "--json").stdout)[0]
    assert first == {"sender": "ada", "recipient": "bob", "count": 2}


def test_the_picture_folds_the_quietest_of_many_senders(shop):
    for number in range(14):
        shop.send(f"agent{number}", "Hello")
    assert "<title>(others) → all: 6</title>" in panepal("export", "--format", "html").stdout
