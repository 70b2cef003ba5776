"""Whatever is in a file that panepal parses, a command works or fails with one line."""

import random
import shutil
from pathlib import Path

import pytest

from panepal.config import load_settings
from panepal.config.play import load_play
from panepal.config.themes import load_theme
from panepal.errors import PanepalError
from panepal.harness import LaunchRequest, find_harness, prepare_launch
from tests.cli.in_process import panepal
from tests.mail import letterbox
from tests.mail.service.importing.test_import import NOTES, letter
from tests.support.channel import Channel
from tests.support.fuzzing import damaged

STORED = Path(__file__).with_name("stored")
MAIL_COMMANDS = ("inbox --as bob", "tail --format rich", "export --format html", "agents --json")


@pytest.fixture(autouse=True)
def no_waiting_for_the_disk(monkeypatch):
    monkeypatch.setattr("os.fsync", lambda _: None)


def fuzz(path, rounds, attempt):
    """`attempt` must work on the intact file, and some damage must change what it returns.

    Otherwise it never read the file, as after a usage error.
    """
    intact = path.read_bytes()
    expected = attempt()
    assert attempt() == expected
    outcomes = []
    for seed in range(rounds):
        path.write_bytes(damaged(random.Random(seed), intact))
        try:
            outcomes.append(attempt())
        except PanepalError as error:
            assert "--help" not in str(error)
            outcomes.append(error)
    assert any(outcome != expected for outcome in outcomes), f"{path.name} is never read"


def command(*words):
    def attempt():
        result = panepal(*words, check=False)
        if result.returncode:
            raise PanepalError(result.stderr)
        return result.stdout, result.stderr

    return attempt


def test_fuzzing_fails_on_a_usage_error_and_on_a_file_that_is_never_read(tmp_path):
    path = tmp_path / "unread.json"
    path.write_text("{}")
    with pytest.raises(PanepalError, match="--help"):
        fuzz(path, 3, command("token", "lsit"))
    with pytest.raises(AssertionError, match="never read"):
        fuzz(path, 3, command("token", "list"))


@pytest.mark.parametrize(
    "pattern", ["channels/shop/msg-*", "receipts/shop.jsonl", "channels/shop/.read/*"]
)
def test_a_damaged_file_of_the_store_hides_no_new_mail(tmp_path, pattern):
    source = tmp_path / "source"
    others = shutil.ignore_patterns("studio*", "press*")
    for folder in ("channels", "receipts"):
        shutil.copytree(STORED / "v1" / folder, source / folder, ignore=others)
    letterbox.mark(source, "lb", min(source.glob("channels/shop/msg-*")).stem, "shop")
    for seed in range(15):
        chance = random.Random(seed)
        home = shutil.copytree(source, tmp_path / str(seed))
        path = chance.choice(sorted(home.glob(pattern)))
        path.write_bytes(damaged(chance, path.read_bytes()))
        if b'"v": 1180591620717411303424' in path.read_bytes():
            continue  # A higher version is refused on purpose.
        shop = Channel(home, "shop")
        shop.send("human", "new", to="dee", force=True)
        assert [message.body for message in shop.unread("dee").messages] == ["new"]
        shop.overview(["ada", "bob"])
        for line in MAIL_COMMANDS:
            panepal(*line.split(), "--home", home, "--channel", "shop")


@pytest.mark.parametrize(
    ("pattern", "line"),
    [
        ("teams/*/team.json", "ls"),
        ("teams/*/team.json", "ls --json"),
        ("hub/tokens/*", "token list"),
        ("hub/tokens/*", "token list --json"),
        ("joined.json", "join"),
        ("joined.json", "inbox --channel shop"),
        ("imports.v1.jsonl", "import --dry-run notes.md"),
        ("projects/*", "import --dry-run notes.md"),
    ],
)
def test_a_damaged_file_of_the_home_gives_no_traceback(home, tmp_path, monkeypatch, pattern, line):
    shutil.copytree(STORED / "v1", home, ignore=shutil.ignore_patterns("channels"))
    studio = shutil.copytree(STORED / "v1-project", tmp_path / "studio")
    (home / "projects/studio").write_text(f"1\n{studio}")
    monkeypatch.chdir(studio)
    (path,) = home.glob(pattern)
    fuzz(path, 40, command(*line.split()))


def settings(home):
    return load_settings(home, home.with_name("project"))


def launch(home):
    request = LaunchRequest(home, "c", "a", home, home / "state", ("mcp",), resume=True)
    harness = find_harness(home, "own")
    return harness.title, prepare_launch(harness, request).argv


@pytest.mark.parametrize(
    ("name", "load"),
    [
        ("home/config.toml", settings),
        ("project/panepal.toml", settings),
        ("home/plays/own.toml", lambda home: load_play(home, "own")),
        ("home/themes/own.toml", lambda home: load_theme(home, "own").colors),
        ("home/harnesses/own.toml", launch),
        ("home/harnesses/extended.toml", lambda home: find_harness(home, "extended").command),
    ],
)
def test_a_damaged_file_that_users_edit_gives_no_traceback(tmp_path, name, load):
    files = shutil.copytree(STORED / "v1-config", tmp_path / "files")
    fuzz(files / name, 35, lambda: load(files / "home"))


@pytest.mark.parametrize(
    "text", [NOTES, letter("id-01", labels="[a, b]", subject="S")], ids=["notes", "cpmail"]
)
def test_a_damaged_file_to_import_gives_no_traceback(project, text):
    path = project / "mail.md"
    path.write_text(text)
    fuzz(path, 40, command("import", "--dry-run", path))
