import subprocess
from argparse import Namespace
from hashlib import sha256
from pathlib import Path

import pytest

from panepal.cli.context import channel_of, home_of, name_of
from panepal.errors import BadInput
from panepal.mail.service.projects import move_project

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


def git(folder, *commands):
    Path(folder).mkdir(parents=True, exist_ok=True)
    settings = ("user.name=t", "user.email=t@example.com", "protocol.file.allow=always")
    start = ["git", "-C", folder, *(word for one in settings for word in ("-c", one))]
    for command in commands:
        subprocess.run([*start, *command.split()], check=True, capture_output=True)


def claimed_by_the_release(home, channel, project):
    (home / "projects").mkdir(parents=True, exist_ok=True)
    (home / "projects" / channel).write_text(f"1\n{project}")


def test_a_name_in_another_script_gives_a_readable_channel(channel_in):
    folders = ("Données été", "mac/Donne\u0301es e\u0301te\u0301", "项目", "Проект")
    french, namesake, *others = map(channel_in, folders)
    assert [french, namesake[:-7], *others] == ["donnees-ete", "donnees-ete", "xiangmu", "proekt"]


def test_a_project_keeps_the_channel_that_the_release_gave_it(channel_in, home, tmp_path):
    claimed_by_the_release(home, "project", tmp_path / "项目")
    suffixed = f"project-{sha256(bytes(tmp_path / '结算')).hexdigest()[:6]}"
    (home / "channels" / suffixed).mkdir(parents=True)
    assert [channel_in(folder) for folder in ("项目", "结算")] == ["project", suffixed]


def test_a_dotfiles_repository_does_not_join_the_folders_below_it(
    channel_in, monkeypatch, tmp_path
):
    monkeypatch.setenv("HOME", str(tmp_path))
    git(tmp_path, "init")
    assert [channel_in(folder) for folder in ("notes", "work/shop")] == ["notes", "shop"]


@pytest.mark.parametrize("channel", ["shop", "bare"])
def test_the_worktrees_of_a_bare_layout_are_one_project(channel_in, home, tmp_path, channel):
    git(tmp_path / "origin", "init", "commit --allow-empty -m start")
    git(tmp_path / "shop", "clone --bare ../origin .bare")
    (tmp_path / "shop/.git").write_text("gitdir: ./.bare\n")
    git(tmp_path / "shop", "worktree add one", "worktree add two")
    if channel == "bare":
        claimed_by_the_release(home, "bare", tmp_path / "shop/.bare")
    assert {channel_in(folder) for folder in ("shop/one", "shop", "shop/two/src")} == {channel}


def test_a_submodule_and_its_worktree_are_one_project(channel_in, tmp_path):
    git(tmp_path / "origin", "init", "commit --allow-empty -m start")
    git(tmp_path / "shop", "init", "submodule add ../origin vendor/till")
    git(tmp_path / "shop/vendor/till", "worktree add ../../../feature")
    folders = ("feature", "shop/vendor/till", "shop")
    assert [channel_in(folder) for folder in folders] == ["till", "till", "shop"]


def test_a_moved_project_takes_its_channel_along(channel_in, home, tmp_path):
    assert channel_in("shop") == "shop"
    for folder in ("first", "second"):
        move_project(home, "shop", tmp_path / folder)
    assert [channel_in(folder)[:5] for folder in ("second", "first", "shop")] == [
        "shop",
        "first",
        "shop-",
    ]


def test_two_hidden_repositories_in_one_folder_are_two_projects(channel_in, tmp_path):
    git(tmp_path / "origin", "init", "commit --allow-empty -m start")
    for name in ("one", "two"):
        git(tmp_path / "both", f"clone --bare ../origin .{name}.git")
        git(tmp_path / f"both/.{name}.git", f"worktree add ../{name}")
    assert channel_in("both/one") != channel_in("both/two")
