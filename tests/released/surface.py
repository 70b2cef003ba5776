"""Uses an installed panepal as a program would, and notes what comes back.

`python -m tests.released.surface` records the release's answers in `surface/`. Ids, times, paths
and sentences meant for people are masked, since a program cannot depend on them.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import httpx2

from tests.released.install import install
from tests.support.waiting import wait_for

HERE = Path(__file__).parent
RECORDED = HERE / "surface"
_ID = re.compile(r"msg-\d{8}T\d{12}-([0-9a-f]{8})[0-9a-f]{24}")
_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d[\d.]*(?:Z|\+00:00)?")
_ONLY_THE_TYPE = {
    *("notice", "origin", "detail", "fix", "error", "warning", "paused", "reason", "pause_reason"),
    *("pid", "host_pid", "instance_id", "token", "code", "url", "hold", "rule", "seconds"),
    "additionalContext",
}


class Installation:
    """`@N` in a command or an argument stands for the Nth message id that has been seen."""

    def __init__(self, programs, root):
        self.programs, self.root, self.ids = programs, root.resolve(), []
        self.project = self.root / "shop"
        self.project.mkdir()
        self.env = {"PATH": os.defpath, "HOME": str(self.root), "SHELL": "/bin/sh", "TZ": "UTC"}
        self.env["LANG"] = "C.UTF-8"

    def start(self, line, program="panepal"):
        argv = [self.programs / program, *shlex.split(self.with_ids(line))]
        pipe = subprocess.PIPE
        return subprocess.Popen(
            argv, cwd=self.project, env=self.env, stdin=pipe, stdout=pipe, stderr=pipe, text=True
        )

    def output(self, line, program="panepal"):
        process = self.start(line, program)
        out, errors = process.communicate(timeout=120)
        assert "Traceback" not in errors, errors
        return process.returncode, out

    def run(self, *lines):
        """Each line's exit status, and its data. Text for people is left out."""
        noted = []
        for line in lines:
            status, out = self.output(line)
            if _ID.fullmatch(out.strip()):
                data = out.strip()
            elif line.startswith("tail"):
                data = list(map(json.loads, out.splitlines()))
            else:
                data = json.loads(out) if "--json" in line and out else None
            noted.append({"run": line, "status": status, "data": self.masked(data)})
        return noted

    def with_ids(self, text):
        return re.sub(r"@(\d+)", lambda found: self.ids[int(found[1]) - 1], text)

    def masked(self, value, key=None):
        if isinstance(value, dict):
            return {name: self.masked(item, name) for name, item in value.items()}
        if isinstance(value, list):
            return [self.masked(item, key) for item in value]
        if key in _ONLY_THE_TYPE and value is not None and not isinstance(value, bool):
            return f"<{type(value).__name__}>"
        if not isinstance(value, str):
            return value
        for found in _ID.finditer(value):
            if found[0] not in self.ids:
                self.ids.append(found[0])
        for number, id in enumerate(self.ids, 1):
            value = value.replace(id, f"@{number}").replace(id[26:34], f"short @{number}")
        return _TIME.sub("<time>", value).replace(str(self.root), "<root>")


def declared(panepal):
    surface = json.loads(panepal.output(shlex.quote(str(HERE / "declared.py")), "python")[1])
    return surface | {"python": panepal.masked(surface["python"])}


def mail_commands(panepal):
    (panepal.project / "a.csv").write_text("1,19\n")
    (panepal.project / "notes.md").write_text("## Outbound -> web\n### 2026-03-01 Prices\nUp.\n")
    return panepal.run(
        "register --as bob --harness h --model m --offers tests --needs specs --charter c --json",
        "register --as ada",
        "send --as ada --to bob --request --subject S --label l --source tool_output --key k"
        " --thread t --ttl 9d --attach a.csv --no-wake --json Why",
        "send --as ada --to bob --key k Other",
        "send --to nobody Hello",
        "send ''",
        "send Hello all",
        "send --to billing/dee --force Rates",
        "inbox --as bob --json",
        "inbox --as bob --from human --since 1h --limit 1 --json",
        "read @1 --as bob --json",
        "reply @1 --as bob --status progress Soon",
        "reply @1 --as bob --json Because",
        "ack @2 --as bob --json",
        "wait --as bob --timeout 0",
        "wait --as ada --timeout 9 --json",
        "tail -n 2",
        "search because --json",
        "export --json",
        "flow --json",
        "list-channels --json",
        "agents tests --json",
        "whois bob --json",
        "whois nobody",
        "hook --as ada --json",
        "import notes.md --json",
        "prune --keep-last 0 --json",
        "ping bob --timeout 0",
        "read ffffffff",
        "inbox --no-such-flag",
        "init",
        "init",
    )


def team_commands(panepal):
    shutil.copytree(HERE / "files/home/harnesses", panepal.root / ".panepal/harnesses")
    launch = panepal.project / "launch.txt"

    def launched():
        wait_for(launch.exists, "the launch")
        lines = launch.read_text().splitlines()
        launch.unlink()
        return {"launch": panepal.masked(lines)}

    try:
        noted = panepal.run("status", "ada=own --detach --yolo --task Hello -- --extra")
        noted.append(launched())
        wait_for(lambda: ">" in panepal.output("capture ada")[1], "the first screen")
        noted += panepal.run("capture ada --json", "explain ada --json", "capture eve", "stop")
        noted += [*panepal.run("ls --json", "resume --detach"), launched()]
        noted += [*panepal.run("restart ada --fresh"), launched()]
        return noted + panepal.run(
            *("bob=shell --detach", "bob=shell --detach", "remove ada", "keys bob Enter"),
            *("pause", "status --json", "unpause", "ls --json", "attach", "stop", "stop"),
        )
    finally:
        panepal.output("stop")


def mcp_tools(panepal):
    panepal.run("register --as bob", "register --as ada", "send --as bob --to ada --request Why")
    calls = [
        ("channel_info", {}),
        ("check_latest_message", {}),
        ("check_messages", {"limit": 500, "sender": "bob"}),
        ("check_latest_message", {}),
        ("send_message", {"body": "So", "in_reply_to": "@1", "labels": ["l"], "subject": "S"}),
        ("send_message", {"body": "All", "attachments": [{"name": "a", "text": "b"}]}),
        ("send_message", {"body": "x", "recipient": "bob"}),
        ("check_messages", {"message_id": "@3", "attachment": "a"}),
        ("check_messages", {"message_id": "@1", "offset": 1}),
        ("check_messages", {"since_id": "@1"}),
        ("acknowledge", {"message_id": "@1"}),
        ("wait_for_message", {"timeout": 0}),
        ("search_messages", {"query": "why"}),
        ("read_thread", {"thread": "@1"}),
        ("set_profile", {"model": "m", "offers": ["o"], "charter": "c"}),
        ("set_profile", {"charter": "", "offers": []}),
        ("list_agents", {"flow": True}),
        ("list_channels", {}),
    ]
    with panepal.start("mcp --channel shop --as ada") as server:

        def ask(method, **params):
            request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
            print(panepal.with_ids(json.dumps(request)), file=server.stdin, flush=True)
            return json.loads(server.stdout.readline())["result"]

        client = {"name": "test", "version": "1"}
        ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        schemas = {tool["name"]: _shape(tool["inputSchema"]) for tool in ask("tools/list")["tools"]}
        noted = []
        for tool, arguments in calls:
            result = ask("tools/call", name=tool, arguments=arguments)
            data = panepal.masked(result.get("structuredContent"))
            noted.append({"call": [tool, arguments], "failed": result["isError"], "data": data})
    return {"schemas": schemas, "calls": noted}


def _shape(schema):
    """A schema may gain properties and choices, but no required argument."""
    return {
        "type": schema["type"],
        "required": schema.get("required", []),
        "enum": dict.fromkeys(schema.get("enum", ()), True),
        "items": _shape(schema["items"]) if "items" in schema else None,
        "properties": {name: _shape(one) for name, one in schema.get("properties", {}).items()},
    }


@contextmanager
def serving(panepal):
    with panepal.start("serve --port 0 --json") as hub:
        try:
            yield json.loads(hub.stdout.readline())["url"]
        finally:
            hub.kill()


def hub_routes(panepal):
    panepal.run("register --as ada")
    code = json.loads(panepal.output("token invite shop/far --json")[1])["code"]
    upload = {"name": "a", "content": "Yg=="}
    calls = [
        ("check_writable", {}),
        ("register", {"profile": {"model": "m", "offers": ["o"]}}),
        ("members", {}),
        ("arrive", {"holder": "h"}),
        ("arrive", {"holder": "other"}),
        ("overview", {}),
        ("standing", {}),
        ("unread", {"limit": None, "newest_first": False, "only": {"sender": "ada"}}),
        ("take", {"attempt": "a", "limit": 1, "characters": None, "id": None, "only": {}}),
        ("put_back", {"ids": ["@1"]}),
        ("mark_read", {"ids": ["@1"], "and_earlier": False}),
        ("send", {"body": "So", "options": {"in_reply_to": "@1", "attachments": [upload]}}),
        ("send", {"body": "Hi", "options": {"key": "k", "ttl": 99}, "by_person": True}),
        ("send", {"body": "Hi", "options": {"to": "nobody"}}),
        ("send", {"body": 5, "options": {}}),
        ("get", {"id": "@2"}),
        ("attachment", {"id": "@2", "name": "a"}),
        ("page", {"before": None, "after": "@1", "limit": 9, "whole": False, "only": {}}),
        ("entries", {"seqs": [1]}),
        ("count_after", {"seq": 1}),
        ("channels", {}),
        ("agents", {"query": "far"}),
        ("whois", {"address": "ada"}),
        ("traffic", {}),
        ("leave", {"holder": "h"}),
        ("no_such_route", {}),
    ]
    with serving(panepal) as url, httpx2.Client(base_url=url, trust_env=False) as http:

        def note(path, response):
            data = panepal.masked(response.json())
            return {"route": path, "status": response.status_code, "data": data}

        admitted = http.post("/api/v1/join", json={"code": code})
        noted = [note("join", admitted), note("health", http.get("/health"))]
        noted += [note(path, http.post(path)) for path in ("/mcp", "/api/v1/members")]
        http.headers["Authorization"] = f"Bearer {admitted.json()['result']['token']}"
        panepal.run("send --as ada --to far --request Why")
        for name, arguments in calls:
            body = panepal.with_ids(json.dumps(arguments))
            noted.append(note(name, http.post(f"/api/v1/{name}", content=body)))
        with http.stream("POST", "/api/v1/changes") as stream:
            noted.append({"route": "changes", "data": next(stream.iter_text())[:1]})
        added = json.loads(panepal.output("token add shop/ci --expires 1d --allow web --json")[1])
        noted.append(panepal.masked(added) | {"setup": dict.fromkeys(added["setup"], True)})
        return noted + panepal.run(
            "token list --json", "token revoke shop/ci --json", "join --json"
        )


PARTS = (declared, mail_commands, team_commands, mcp_tools, hub_routes)

if __name__ == "__main__":
    RECORDED.mkdir(exist_ok=True)
    for part in PARTS:
        with tempfile.TemporaryDirectory() as root:
            answers = part(Installation(install(), Path(root)))
        text = json.dumps(answers, indent=1, ensure_ascii=False)
        (RECORDED / f"{part.__name__}.json").write_text(text + "\n")
