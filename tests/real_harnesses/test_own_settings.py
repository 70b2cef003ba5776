"""The harnesses with the flags, settings and services that their users have."""

import json
import re
from contextlib import suppress

import psutil
import pytest

from tests.real_harnesses.headless import run_line, trust_codex_hooks
from tests.real_harnesses.team import OWN_SERVER

pytestmark = [pytest.mark.real_harness, pytest.mark.timeout(600)]

OWN_SERVERS = {"mcpServers": {"own": {"command": OWN_SERVER[0], "args": OWN_SERVER[1:]}}}
VIM_MODE = {
    "claude": (".claude/settings.json", "{", '{"editorMode": "vim"'),
    "codex": (".codex/config.toml", "analytics.", "tui.vim_mode_default = true\nanalytics."),
    "gemini": (".gemini/settings.json", '"general": {', '"general": {"vimMode": true, '),
}


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new, 1))


def both_hold_and_it_resumes(team, name, *flags):
    team.run(name, "--detach", "--role", "counts sheep", "--task", "count 1 of 2", "--", *flags)
    team.wait_message(name, "count 2 of 2")
    assert team.asked("Be brief.") and team.asked("Your role: counts sheep")
    team.wait_status(name, state="ready")
    team.run("stop")
    team.run("resume", "--detach")
    team.run("send", "count 3 of 4")
    team.wait_message(name, "count 4 of 4")
    last = team.model.requests[-1].raw
    assert all(text in last for text in ("count 1 of 2", "Be brief.", "Your role: counts sheep"))


def test_claude_code_takes_the_users_flags_beside_ours(team):
    team.set_up("claude")
    (team.project / "more.md").write_text("Always rhyme.")
    both_hold_and_it_resumes(
        team,
        "claude",
        *("--append-system-prompt", "Be brief.", "--append-system-prompt-file", "more.md"),
        *("--mcp-config", json.dumps(OWN_SERVERS), "--strict-mcp-config"),
        *("--allowedTools", "mcp__own", "--permission-mode", "manual"),
    )
    assert team.asked("Always rhyme.")
    team.prompt("claude", "call own ping")
    team.wait("claude", lambda: team.asked("ping was called"), "the user's own tool to be called")


def test_codex_takes_the_users_instructions_from_a_flag_beside_ours(team):
    team.set_up("codex")
    both_hold_and_it_resumes(team, "codex", "-c", 'developer_instructions="Be brief."')


def test_codex_takes_the_users_instructions_and_hooks_from_its_config_beside_ours(team):
    team.set_up("codex")
    edit(team.home / ".codex/config.toml", "\n", '\ndeveloper_instructions = "Be brief."\n')
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": "echo Always rhyme."}]}]}
    (team.home / ".codex/hooks.json").write_text(json.dumps({"hooks": hooks}))
    trust_codex_hooks(team)
    both_hold_and_it_resumes(team, "codex")
    assert team.asked("Always rhyme.")


def test_vibe_takes_the_users_added_folder_beside_ours(team, tmp_path):
    team.set_up("vibe")
    (tmp_path / "more").mkdir()
    (tmp_path / "more/AGENTS.md").write_text("Be brief.")
    both_hold_and_it_resumes(team, "vibe", "--add-dir", str(tmp_path / "more"))


def test_opencode_takes_the_users_variables_beside_ours(team):
    team.set_up("opencode")
    (team.project / "more.md").write_text("Be brief.")
    team.env["OPENCODE_CONFIG_CONTENT"] = json.dumps({"instructions": ["more.md"]})
    team.env["npm_config_fetch_retries"] = "7"
    both_hold_and_it_resumes(team, "opencode")
    team.prompt("opencode", "create retries-$npm_config_fetch_retries")
    made = team.wait("opencode", lambda: list(team.project.glob("retries-*")), "the file")
    assert [path.name for path in made] == ["retries-7"]


def test_opencode_with_no_network_does_not_wait_for_retries_of_the_registry(team):
    team.set_up("opencode")
    team.run("opencode", "--detach", "--task", "count 1 of 2")
    team.wait_message("opencode", "count 2 of 2")
    assert team.model.refused.count("registry.npmjs.org:443") == 1, team.model.refused


@pytest.mark.parametrize("name", VIM_MODE)
def test_mail_is_delivered_in_both_modes_of_a_vim_editor(team, name):
    team.set_up(name)
    path, old, new = VIM_MODE[name]
    edit(team.home / path, old, new)
    team.run(name, "--detach", "--task", "count 1 of 2")
    team.wait_message(name, "count 2 of 2")
    team.wait_status(name, state="ready")

    def is_inserting():
        return bool(re.search(r"-- INSERT|INSERT ·|for NORMAL mode", team.screen(name)))

    team.wait(name, is_inserting, "insert mode")
    team.run("keys", name, "Escape")
    team.wait(name, lambda: not is_inserting(), "normal mode")
    team.run("send", "count 3 of 4")
    team.wait_message(name, "count 4 of 4")


def test_a_gemini_that_does_not_load_our_tools_is_reported_and_told_the_command(team):
    """The single executable is not on npm. It differs in that it ignores NODE_OPTIONS."""
    team.set_up("gemini")
    (team.home / ".panepal/harnesses").mkdir(parents=True)
    (team.home / ".panepal/harnesses/gemini.toml").write_text(
        'extends = "gemini"\ncommand = ["env", "-u", "NODE_OPTIONS", "gemini"]'
    )
    team.open_window("gemini", "--task", "count 1 of 2", cols=160, rows=40)
    team.wait("gemini", lambda: team.asked("run: panepal read"), "the other way in")
    team.wait("gemini", lambda: "tools never arrived" in team.window_text(), "the window to tell")
    assert "single executable" in team.run("doctor", check=False)


@pytest.fixture
def processes(team):
    """Finds the processes in this test's HOME by their command line, and ends them afterwards."""

    def find(pattern=""):
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                is_ours = process.environ().get("HOME") == str(team.home)
                if is_ours and re.search(pattern, " ".join(process.cmdline())):
                    found.append(process)
        return found

    yield find
    team.close()
    for process in find():
        with suppress(psutil.NoSuchProcess):
            process.kill()


def test_stop_spares_claude_codes_background_service_and_an_unrelated_job(team, processes):
    team.set_up("claude")
    team.run("claude", "--detach")
    team.wait_status("claude", state="ready")
    team.run("keys", "claude", "Left")
    (service,) = team.wait("claude", lambda: processes(" daemon run "), "the service")
    assert "PANEPAL_PANE" in service.environ()
    job_id = re.search(r"[0-9a-f]{8}", run_line(team, "claude --bg 'take your time'"))[0]
    team.wait("claude", lambda: team.asked("take your time"), "the job to begin")
    listed = json.loads(run_line(team, "claude agents --json"))
    (job,) = (psutil.Process(one["pid"]) for one in listed if job_id in json.dumps(one))
    team.run("stop")
    assert {service, job} <= set(processes())


def test_stop_spares_the_server_that_codex_started_in_a_shell_pane(team, processes):
    team.set_up("codex")
    team.run("sh=shell", "--detach")
    team.run("keys", "sh", "--literal", "codex\r")
    team.wait("sh", lambda: "for shortcuts" in team.screen("sh"), "Codex to start")
    team.wait("sh", lambda: processes("--managed-daemon"), "the server")
    team.run("stop")
    assert processes("--managed-daemon") and not processes(r"\.bin/codex$")
