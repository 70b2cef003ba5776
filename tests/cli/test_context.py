import subprocess
from argparse import Namespace
from pathlib import Path

import pytest

from panepal.cli.context import channel_of, home_of, name_of
from panepal.errors import BadInput

NO_FLAGS = Namespace(home=None, channel=None, as_name=None)


@pytest.fixture
def channel_in(tmp_path, monkeypatch):
    def channel_in(folder, **options):
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
        monkeypatch.chdir(tmp_path / folder)
        return channel_of(NO_FLAGS, **options)

    return channel_in


def test_projects_with_the_same_folder_name_get_channels_of_their_own(channel_in):
    assert channel_in("zeroth/My API", claim=False) == "my-api"
    assert channel_in("first/My API") == "my-api"
    second = channel_in("second/my-api")
    assert second.startswith("my-api-")
    assert (channel_in("first/My API"), channel_in("second/my-api")) == ("my-api", second)
    assert channel_in("all") != "all"


def test_a_subfolder_a_link_and_a_worktree_belong_to_their_project(channel_in, tmp_path):
    git = ["git", "-C", tmp_path / "shop", "-c", "user.name=t", "-c", "user.email=t@example.com"]
    (tmp_path / "shop").mkdir()
    for command in ("init", "commit --allow-empty -m start", "worktree add ../feature"):
        subprocess.run([*git, *command.split()], check=True, capture_output=True)
    (tmp_path / "link").symlink_to("shop")
    assert {channel_in(folder) for folder in ("feature/src", "shop/src", "link")} == {"shop"}
    (tmp_path / "shop" / "panepal.toml").write_text('channel = "store"')
    assert channel_in("feature") == "store"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_the_project_file_names_the_channel_however_it_was_saved(channel_in, tmp_path, encoding):
    (tmp_path / "panepal.toml").write_bytes('# é\r\nChannel = "Billing"\r\n'.encode(encoding))
    assert channel_in(".") == "billing"


def test_a_bad_channel_in_the_project_file_names_the_file_and_the_key(channel_in, tmp_path):
    (tmp_path / "panepal.toml").write_text('channel = "../up"')
    with pytest.raises(BadInput, match=r"panepal\.toml: 'channel'"):
        channel_in(".")


def test_letterboxs_variables_count_where_ours_are_absent(monkeypatch, home):
    for name, value in (("HOME", "/theirs"), ("CHANNEL", "theirs"), ("SENDER", "lb")):
        monkeypatch.setenv(f"LETTERBOX_{name}", value)
    assert (home_of(NO_FLAGS), channel_of(NO_FLAGS), name_of(NO_FLAGS)) == (home, "theirs", "lb")
    monkeypatch.delenv("PANEPAL_HOME")
    monkeypatch.setenv("PANEPAL_CHANNEL", "ours")
    assert (home_of(NO_FLAGS), channel_of(NO_FLAGS)) == (Path("/theirs"), "ours")
    assert name_of(Namespace(home=None, channel=None, as_name="Ada")) == "ada"


def test_letterboxs_state_dir_is_the_home_where_none_is_named(monkeypatch, tmp_path):
    monkeypatch.delenv("PANEPAL_HOME")
    monkeypatch.chdir(tmp_path)
    assert home_of(NO_FLAGS) == Path.home() / ".panepal"
    (Path.home() / ".letterbox").mkdir()
    for path in (
        Path.home() / ".letterbox/config.toml",
        Path("letterbox.toml"),
        Path("named.toml"),
    ):
        path.write_text(f'[letterbox]\nstate_dir = "~/{path.stem}"')
        if path.stem == "named":
            monkeypatch.setenv("LETTERBOX_CONFIG", str(path))
        assert home_of(NO_FLAGS) == Path.home() / path.stem
    path.write_text('[letterbox]\nstatedir = "x"')
    with pytest.raises(BadInput, match="Did you mean 'state_dir'"):
        home_of(NO_FLAGS)
