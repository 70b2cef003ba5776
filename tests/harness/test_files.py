import re
from pathlib import Path

import pytest

from panepal.errors import BadInput
from panepal.harness import broken_harness_files, find_harness, load_harness_file, load_harnesses
from panepal.harness.file import BUILTIN
from tests.real_harnesses import results
from tests.real_harnesses.fixture import all_fixtures


@pytest.fixture
def write(home):
    def write(name, text):
        path = home / "harnesses" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write


def test_the_built_in_harnesses_load(home):
    harnesses = load_harnesses(home)
    assert set(harnesses) == {path.stem for path in BUILTIN.glob("*.toml")}
    assert [name for name, one in harnesses.items() if not one.wakeable] == ["shell"]
    assert all(one.resume.args for one in harnesses.values() if one.tested_version)
    assert find_harness(home, "AGY").name == "antigravity"


def test_an_unknown_name_gets_the_nearest_or_the_list(home):
    with pytest.raises(BadInput, match="Did you mean 'claude'"):
        find_harness(home, "cluade")
    with pytest.raises(BadInput, match=r"Use one of .*, shell"):
        find_harness(home, "../zzz")


def test_a_command_is_enough_however_the_file_is_saved(home, write):
    write("Mine.TOML", b'\xef\xbb\xbfCommand = ["cat", "-v"]\r\n')
    mine = find_harness(home, "mine")
    assert (mine.command, mine.title, mine.wakeable) == (("cat", "-v"), "mine", False)


def test_a_secret_is_refused_as_an_account_variable(write):
    path = write("mine.toml", 'command = ["cat"]\naccount_variables = ["MY_HOME", "MY_API_KEY"]')
    with pytest.raises(BadInput, match="MY_API_KEY, which looks like a secret"):
        load_harness_file(path)


def test_a_users_file_replaces_the_built_in_one(home, write):
    write("claude.toml", 'command = ["other"]')
    assert not find_harness(home, "claude").wakeable


def test_a_users_file_can_extend_a_built_in_one(home, write):
    built_in = find_harness(home, "agy")
    rule = '[[rules]]\nname = "interrupt hint"\nstate = "busy"\nscreen = "x"'
    write("fast.toml", f'extends = "antigravity"\nargs = ["-f"]\ninput.enter_delay_ms = 5\n{rule}')
    fast = find_harness(home, "fast")
    assert (fast.command, fast.args, fast.launch) == (("agy",), ("-f",), built_in.launch)
    assert (fast.box.pattern, fast.box.enter_delay) == (built_in.box.pattern, 0.005)
    assert len(fast.rules) == len(built_in.rules)
    assert fast.rules[0].patterns[0][1].pattern == "x"
    assert find_harness(home, "agy").name == "antigravity"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("command = [", "not valid TOML"),
        ("", "'command' must name a program"),
        ('command = "cat"', "must be a list"),
        ('command = ["a\\u0000"]', "NUL"),
        ('comand = ["cat"]', "Did you mean 'command'"),
        ('extends = "cloude"', "Did you mean 'claude'"),
        ('command = ["a"]\ninput.box = "("', "not a valid regular expression"),
        ('command = ["a"]\ninput.box = ">"', "(?P<text>"),
        ('command = ["a"]\nrules = [{state = "ready", screen = "x"}]', "cannot be 'ready'"),
        ('command = ["a"]\nrules = [{state = "busy"}]', "Give a pattern"),
        ('command = ["a"]\nlaunch.files."../x" = ""', "must be a plain path"),
        ('command = ["a"]\nlaunch.env."A=B" = ""', "not a valid variable name"),
        ('command = ["a"]\nresume.files = "*"', "(?P<id>"),
    ],
)
def test_a_broken_file_gets_one_line_and_hides_no_other(home, write, text, words):
    path = write("mine.toml", text)
    with pytest.raises(BadInput) as raised:
        find_harness(home, "mine")
    message = str(raised.value)
    assert words in message and str(path) in message and "\n" not in message
    assert "claude" in load_harnesses(home) and "mine" not in load_harnesses(home)
    assert list(broken_harness_files(home)) == ["mine"]


def test_the_examples_in_the_docs_load(home, write):
    page = Path(__file__).parents[2] / "docs/harness-files.md"
    for number, text in enumerate(re.findall(r"```toml\n(.*?)```", page.read_text(), re.DOTALL)):
        write(f"example{number}.toml", text)
    harnesses = load_harnesses(home)
    assert [harnesses[f"example{number}"].wakeable for number in range(2)] == [True, True]


@pytest.mark.parametrize("fixture", all_fixtures().values(), ids=lambda one: one.name)
def test_each_spelling_of_skipping_permissions_is_known(home, fixture):
    for words in (" ".join(fixture.harness.launch.yolo), *fixture.other_yolo_flags):
        assert fixture.harness.skips_permissions(words.split()) is bool(words)
        assert not find_harness(home, "shell").skips_permissions(words.split())


def test_the_value_of_a_flag_that_skips_permissions_must_follow_it(home, write):
    write("mine.toml", 'command = ["a"]\nlaunch.yolo_aliases = ["--mode all"]')
    skips = find_harness(home, "mine").skips_permissions
    assert skips(["--mode", "all"]) and skips(["--mode=all"])
    assert not skips(["--mode", "plan", "all"])


def test_every_built_in_expression_is_valid(home, write):
    for name, harness in load_harnesses(home).items():
        copy = load_harness_file(write(f"{name}-copy.toml", harness.path.read_text()))
        assert (copy.turns.hooks, copy.turns.transcript) == (
            harness.turns.hooks,
            harness.turns.transcript,
        )


@pytest.mark.parametrize(
    ("rule", "complaint"),
    [
        ('event = "step"\nwhen = "a =="', r"turns.hooks\[1\].when.* is not a JMESPath"),
        ('event = "stop"\nwhen = "a"', "Did you mean 'step'"),
        ('event = "done"', "when' is missing"),
        ('event = "done"\nwhen = "a"\noutput = "mail"', "only for the events"),
    ],
)
def test_a_wrong_rule_for_turns_is_named(write, rule, complaint):
    with pytest.raises(BadInput, match=complaint):
        load_harness_file(write("mine.toml", f'command = ["cat"]\n[[turns.hooks]]\n{rule}'))


def test_the_manuals_tables_are_those_of_the_suites_results():
    page = results.PAGE.read_text()
    assert results.with_tables(page) == page, "Run `make harness-table`."
