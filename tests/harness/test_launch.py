import json
import os
import re

import pytest

from panepal.config import Settings
from panepal.errors import BadInput, PanepalError
from panepal.harness import (
    find_harness,
    load_harness_file,
)
from tests.harness.launching import BRIEFING, BUILT_IN, SERVER, launcher

NAMES = list(BUILT_IN)
ID = "01234567-89ab-cdef-0123-456789abcdef"


@pytest.fixture
def launch(home, tmp_path):
    return launcher(home, tmp_path)


def everything_given(launch, folder):
    files = [path.read_text() for path in folder.rglob("*") if path.is_file()]
    return "\n".join([*launch.argv, *launch.env.values(), *files])


def mark_of(launch):
    return re.search(r"panepal-conversation-\w+", " ".join(launch.argv))[0]


def save_claude_transcript(home, text, id=ID):
    path = home.parent / ".claude/projects/work" / f"{id}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


@pytest.mark.parametrize("name", NAMES)
def test_each_harness_gets_the_server_and_briefing_and_nothing_else_is_written(
    launch, home, tmp_path, name
):
    given = everything_given(launch(name), home / "ada")
    assert json.dumps(SERVER[0], ensure_ascii=False) in given
    assert BRIEFING in given or json.dumps(BRIEFING)[1:-1] in given
    assert not re.search(r"(?<!\$)\{(mcp_\w+|state_\w+|mark|briefing|env\.\w+)\b", given)
    assert list(home.parent.iterdir()) == [home]
    assert not list((tmp_path / "project").iterdir())
    assert all(path.stat().st_mode & 0o077 == 0 for path in home.rglob("*"))


@pytest.mark.parametrize("name", [name for name in NAMES if BUILT_IN[name].has_yolo])
def test_permissions_are_skipped_only_with_yolo_and_extra_arguments_come_last(launch, name):
    harness = BUILT_IN[name]
    flags = harness.launch.yolo
    assert not harness.skips_permissions(launch(name).argv)
    assert launch(name, yolo=True, extra_args=("{name}",)).argv[-1 - len(flags) :] == [
        *flags,
        "{name}",
    ]
    assert launch(name, yolo=True, extra_args=flags).argv.count(flags[-1]) == 1


@pytest.mark.parametrize(
    "users",
    [
        ("--append-system-prompt", "Be {name}.", "hi"),
        ("--append-system-prompt=Lost.", "hi", "--append-system-prompt=Be {name}."),
    ],
)
def test_the_users_value_of_a_flag_that_counts_once_is_joined_to_ours(launch, users):
    argv, flag = launch("claude", extra_args=users).argv, "--append-system-prompt"
    value = argv[argv.index(flag) + 1]
    assert (argv[-1], argv.count(flag)) == ("hi", 1)
    assert value.startswith(BRIEFING) and value.endswith(")\n\nBe {name}.")


def test_a_joined_flag_that_we_do_not_give_stays_the_users(launch, tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text('extends = "claude"\nargs = ["--append-system-prompt", "x"]\nlaunch.args = []')
    assert launch(load_harness_file(path)).argv[1:] == ["--append-system-prompt", "x"]


def test_a_flag_that_a_managed_config_forbids_is_left_out(launch, tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text('extends = "claude"\nlaunch.forbidden_flags."--mcp-config" = ["{folder}/m"]')
    assert launch(load_harness_file(path)).argv[1] == "--mcp-config"
    (tmp_path / "project/m").touch()
    assert launch(load_harness_file(path)).argv[1] == "--allowedTools"


def test_a_script_beside_the_harness_file_is_copied_unchanged(launch, home, tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text('command = ["sh"]\nlaunch.scripts."bin/hook.sh" = "hook.sh"')
    with pytest.raises(PanepalError, match=r"hook\.sh"):
        launch(load_harness_file(path))
    (tmp_path / "hook.sh").write_text("echo {name}")
    launch(load_harness_file(path))
    assert (home / "ada/bin/hook.sh").read_text() == "echo {name}"


def test_a_relative_part_of_the_path_starts_at_the_agents_folder(launch, tmp_path):
    assert launch("codex", env={"PATH": ".."}).argv[0] == str(tmp_path / "codex")


def test_the_environment_describes_the_pane_and_not_the_outer_terminal(launch, home):
    outer = {"TMUX": "x", "CLAUDECODE": "1", "KITTY_PID": "1", "TERM": "dumb", "OWN": "kept"}
    env = launch("shell", env=outer | {"PANEPAL_NAME": "outer"}).env
    assert not {"TMUX", "CLAUDECODE", "KITTY_PID"} & set(env)
    assert (env["TERM"], env["COLORTERM"], env["OWN"]) == ("xterm-256color", "truecolor", "kept")
    identity = [env[f"PANEPAL_{key}"] for key in ("HOME", "CHANNEL", "NAME")]
    assert identity == [str(home), "work", "ada"]


def test_the_shell_is_the_users_own(launch):
    assert launch("shell", env={"SHELL": "/bin/cat"}).argv == ["/bin/cat"]
    assert launch("shell").argv == ["/bin/sh"]


def test_a_missing_program_is_named_with_its_fix(launch):
    with pytest.raises(BadInput, match=r"'codex' was not found.*npm install -g @openai/codex"):
        launch("codex", env={"PATH": "/nonexistent"})


def test_placeholders_are_filled_in_launch_only_and_other_braces_stay(launch, tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text(
        'command = ["sh", "{name}"]\n'
        'launch.args = ["{name}", "${name}", "{print}", "{mcp_args}", "{env.NO|{channel}}"]'
    )
    argv = launch(load_harness_file(path)).argv
    assert argv[1:] == ["{name}", "ada", "${name}", "{print}", *SERVER[1:], "work"]


def test_each_agent_resumes_its_own_newest_conversation(launch, home):
    ada, bob = mark_of(launch("claude")), mark_of(launch("claude", "bob"))
    older = save_claude_transcript(home, ada, ID.replace("0", "a"))
    os.utime(older, (0, older.stat().st_mtime - 60))
    save_claude_transcript(home, ada)
    save_claude_transcript(home, f"{bob} ran ps and saw {ada}", ID.replace("0", "b"))
    assert launch("claude", resume=True).argv[1:3] == ["--resume", ID]
    assert launch("claude", "bob", resume=True).argv[1:3] == ["--resume", ID.replace("0", "b")]
    assert launch("claude", resume=True).argv[1:3] == ["--resume", ID]


@pytest.mark.parametrize("name", NAMES)
def test_with_nothing_to_resume_it_starts_fresh(launch, name):
    fresh = len(launch(name, resume=True).argv)
    assert len(launch(name).argv) == fresh == len(launch(name, resume=True).argv)


def test_a_fresh_start_another_folder_or_the_users_flag_forgets_the_conversation(
    launch, home, tmp_path
):
    for change in (
        {},
        {"resume": True, "folder": tmp_path},
        {"resume": True, "extra_args": ("-c",)},
    ):
        save_claude_transcript(home, mark_of(launch("claude")))
        assert "--resume" not in launch("claude", **change).argv
        assert "--resume" not in launch("claude", resume=True).argv


def test_a_corrupt_note_of_the_conversation_starts_fresh(launch, home):
    launch("claude")
    (home / "ada/conversation.json").write_text("[")
    assert "--resume" not in launch("claude", resume=True).argv


@pytest.mark.parametrize("name", [name for name in NAMES if BUILT_IN[name].turns.hooks])
def test_switching_hooks_off_leaves_none_of_an_earlier_launch_behind(launch, home, name):
    harness, command = find_harness(home, name), "our-hook"
    assert command in everything_given(launch(harness, hook_command=command), home / "ada")
    without = launch(Settings(hooks=False).applied_to(harness), hook_command=command)
    assert command not in everything_given(without, home / "ada")


def test_with_hooks_off_a_file_that_the_hooks_would_replace_is_written(launch, home, tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text(
        'command = ["sh"]\nlaunch.files.settings = "plain"\nturns.launch.files.settings = "hooks"'
    )
    harness = load_harness_file(path)
    for hooks, text in [(True, "hooks"), (False, "plain")]:
        launch(Settings(hooks=hooks).applied_to(harness))
        assert (home / "ada/settings").read_text() == text


def test_the_agents_model_replaces_that_of_the_arguments_also_on_resume(launch):
    chosen = {"model": "{name}-2", "extra_args": ("-m", "old", "--model=older", "--search")}
    for resume in (False, True):
        assert launch("codex", resume=resume, **chosen).argv[-3:] == [
            *("--model", "{name}-2", "--search")
        ]
    assert launch("codex", extra_args=("-m", "own")).argv[-2:] == ["-m", "own"]
