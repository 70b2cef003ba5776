"""A running team moves from one installed wheel to another."""

import json
import shutil
import subprocess
import tomllib

import psutil
import pytest

from panepal.ipc.installation import RELEASE
from tests.support.command import panepal
from tests.support.hooked_team import HookedAgent, bodies
from tests.support.releases import CHECKOUT, LATER_RELEASE, install_alone, later_wheel, wheel
from tests.support.teams import crash_host, status

pytestmark = pytest.mark.usefixtures("start")
needs_uv = pytest.mark.skipif(not shutil.which("uv"), reason="needs uv; run `make test`")


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    old, new = (tmp_path_factory.mktemp(name) for name in ("old", "new"))
    return wheel(old, "--wheel"), later_wheel(new)


class ToolServer:
    """The MCP server, as the agent's harness would start it."""

    def __init__(self, agent):
        command = json.loads(psutil.Process(agent.status["pid"]).environ()["SERVER"])
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True)
        client = {"name": "test", "version": "1"}
        self.ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        self.send(method="notifications/initialized")
        self.tools = [tool["name"] for tool in self.ask("tools/list")["tools"]]

    def send(self, **message):
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self.process.stdin, flush=True)

    def ask(self, method, **params):
        self.send(id=1, method=method, params=params)
        while "id" not in (answer := json.loads(self.process.stdout.readline())):
            pass
        return answer["result"]

    def call(self, tool, **arguments):
        result = self.ask("tools/call", name=tool, arguments=arguments)
        assert not result.get("isError"), result
        return json.dumps(result)

    def close(self):
        self.process.communicate()


def host_program():
    return psutil.Process(status()["host_pid"]).cmdline()[0]


def run(*words):
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def test_the_release_is_the_packages_version():
    assert tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["version"] == RELEASE


@needs_uv
def test_a_newer_command_reloads_an_older_host_and_never_the_reverse(probes, tmp_path, wheels):
    panepal("a=probe", "-d")
    pid = status()["agents"][0]["pid"]
    run(install_alone(tmp_path / "new", wheels[1]), "status")
    assert host_program() == str(tmp_path / "new/bin/python")
    crash_host(status()["host_pid"])
    assert (host_program(), status()["agents"][0]["pid"]) == (str(tmp_path / "new/bin/python"), pid)


@needs_uv
def test_hooks_tools_and_a_window_go_on_without_the_old_installation(start, home, tmp_path, wheels):
    old = install_alone(tmp_path / "old", wheels[0])
    new = install_alone(tmp_path / "new", wheels[1])
    ada = HookedAgent(home, "ada")
    user = start("ada", "--lead", "ada", program=old)
    user.sees("you>")
    server = ToolServer(ada)
    try:
        panepal("send", "--to", "ada", "Before.")
        ada.next("started")
        shutil.rmtree(tmp_path / "old")
        assert LATER_RELEASE in run(new, "reload")

        panepal("send", "--to", "ada", "After.")
        user.sees("After.")
        assert bodies(ada.step()) == ["After."]
        panepal("register", "--as", "bob")
        panepal("send", "--as", "bob", "--to", "ada", "--no-wake", "From bob.")
        assert "From bob." in server.call("check_messages")
        server.call("send_message", body="By the old server.", to="human")
        user.sees("old server")
        assert "timed_out" in server.call("wait_for_message", timeout=1)
        assert "Before." in server.call("search_messages")
        for tool in ("list_agents", "channel_info", "reserve_files", "list_tasks"):
            server.call(tool)
    finally:
        server.close()
    again = ToolServer(ada)
    again.close()
    assert again.tools == server.tools
