"""Whatever is in a file that panepal parses, a command works or fails with one line."""

import random
import shutil
from contextlib import suppress
from pathlib import Path

import pytest

from panepal.cli.main import dispatch
from panepal.config import load_settings
from panepal.config.play import load_play
from panepal.config.themes import load_theme
from panepal.errors import PanepalError
from panepal.harness import LaunchRequest, find_harness, prepare_launch
from tests.mail import letterbox
from tests.mail.service.importing.test_import import NOTES, letter
from tests.support.channel import Channel
from tests.support.fuzzing import damaged

TESTS = Path(__file__).parent
MAIL_COMMANDS = ("inbox --as bob", "tail --format rich", "export --format html", "agents --json")


@pytest.fixture(autouse=True)
def no_waiting_for_the_disk(monkeypatch):
    monkeypatch.setattr("os.fsync", lambda _: None)


def rounds(count, source, pattern, folder):
    """Copies of the source, in each of which one file that matches the pattern is damaged."""
    for seed in range(count):
        chance, copy = random.Random(seed), shutil.copytree(source, folder / str(seed))
        path = chance.choice(sorted(copy.glob(pattern)))
        path.write_bytes(damaged(chance, path.read_bytes()))
        yield copy


def run(home, *lines):
    for line in lines:
        with suppress(PanepalError):
            dispatch([*line.split(), "--home", str(home), "--channel", "shop"])


@pytest.mark.parametrize(
    "pattern", ["channels/shop/msg-*", "receipts/shop.jsonl", "channels/shop/.read/*"]
)
def test_a_damaged_file_of_the_store_hides_no_new_mail(tmp_path, pattern):
    source = tmp_path / "source"
    for folder in ("channels", "receipts"):
        shutil.copytree(TESTS / "stored/v1" / folder, source / folder, ignore=_other_channels)
    letterbox.mark(source, "lb", min(source.glob("channels/shop/msg-*")).stem, "shop")
    for home in rounds(30, source, pattern, tmp_path):
        if b'"v": 1180591620717411303424' in (home / "receipts/shop.jsonl").read_bytes():
            continue  # A higher version is refused on purpose.
        shop = Channel(home, "shop")
        shop.send("human", "new", to="dee", force=True)
        assert [message.body for message in shop.unread("dee").messages] == ["new"]
        shop.overview(["ada", "bob"])
        for line in MAIL_COMMANDS:
            assert dispatch([*line.split(), "--home", str(home), "--channel", "shop"]) == 0


def _other_channels(folder, names):
    return [name for name in names if name.startswith(("studio", "press"))]


@pytest.mark.parametrize(
    ("pattern", "lines"),
    [
        ("teams/*/team.json", ["ls", "ls --json", "stop studio"]),
        ("hub/tokens/*", ["token list", "token list --json"]),
        ("joined.json", ["join", "inbox"]),
        ("imports.v1.jsonl", [f"import --dry-run {TESTS}/stored/v1-project/notes.md"]),
        ("projects/*", [f"import --dry-run {TESTS}/stored/v1-project/notes.md"]),
    ],
)
def test_a_damaged_file_of_the_home_gives_no_traceback(tmp_path, pattern, lines):
    source = tmp_path / "source"
    shutil.copytree(TESTS / "stored/v1", source, ignore=shutil.ignore_patterns("channels"))
    for home in rounds(50, source, pattern, tmp_path):
        run(home, *lines)


def test_a_damaged_file_that_users_edit_gives_no_traceback(tmp_path):
    def launch(home):
        request = LaunchRequest(home, "c", "a", home, home / "state", ("mcp",), resume=True)
        prepare_launch(find_harness(home, "own"), request)

    for files in rounds(200, TESTS / "stored/v1-config", "**/*.toml", tmp_path):
        for load in (
            lambda home: load_settings(home, home.with_name("project")),
            lambda home: load_play(home, "own"),
            lambda home: load_theme(home, "own"),
            launch,
        ):
            with suppress(PanepalError):
                load(files / "home")


def test_a_damaged_file_to_import_gives_no_traceback(tmp_path):
    source = tmp_path / "source"
    source.mkdir()
    (source / "notes.md").write_text(NOTES)
    (source / "letter.md").write_text(letter("id-01", labels="[a, b]", subject="S"))
    for folder in rounds(80, source, "*.md", tmp_path):
        run(folder / "home", f"import --dry-run {folder}")
