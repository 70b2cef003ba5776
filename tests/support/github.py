"""A mock of GitHub on a socket, for the real `gh`."""

import json
import socketserver
import tempfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler

from tests.support.repository import write

REMOTE = "http://github.localhost/maker/shop.git"
ADDRESS = "http://github.localhost/maker/shop/pull/1"
LOGGED_OUT = 401, "Bad credentials"
RATE_LIMIT = 403, "API rate limit exceeded for user ID 1."


class GitHub(socketserver.ThreadingUnixStreamServer):
    def __init__(self, path):
        super().__init__(path, _Handler)
        self.created = []
        self.existing = []
        self.issues = {}
        self.refusal = None
        """The status and the message with which every call is answered."""

    def answer_query(self, query, variables):
        if "createPullRequest" in query:
            self.created.append(variables["input"])
            return {"data": {"createPullRequest": {"pullRequest": {"id": "2", "url": ADDRESS}}}}
        if "pullRequests(" in query:
            return {"data": {"repository": {"pullRequests": {"nodes": self.existing}}}}
        if "issueOrPullRequest" in query:
            issue = self.issues.get(variables["number"])
            data = {"repository": {"hasIssuesEnabled": True, "issue": issue}}
            missing = {
                "type": "NOT_FOUND",
                "path": ["repository", "issue"],
                "message": "Could not resolve to an issue or pull request with that number.",
            }
            return {"data": data} if issue else {"data": data, "errors": [missing]}
        repository = {
            "id": "1",
            "name": "shop",
            "owner": {"login": "maker"},
            "defaultBranchRef": {"name": "main"},
            "viewerPermission": "WRITE",
        }
        return {"data": {"repository": repository}}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.server.refusal:
            self._refuse(*self.server.refusal)
        else:
            self._reply(200, self.server.answer_query(asked["query"], asked.get("variables")))

    def _refuse(self, status, message):
        self._reply(status, {"message": message})

    def _reply(self, status, value):
        body = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *words):
        pass


@contextmanager
def mock_github(monkeypatch):
    """Every `gh` that is started meanwhile talks to the server that this yields."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, GitHub(f"{folder}/socket") as server:
        write(folder, {"config.yml": f"version: 1\nhttp_unix_socket: {folder}/socket\n"})
        made_up = dict.fromkeys(["GH_TOKEN", "GH_ENTERPRISE_TOKEN"], "made-up")
        settings = {"GH_CONFIG_DIR": folder, "GH_HOST": "github.localhost"}
        for name, value in (made_up | settings).items():
            monkeypatch.setenv(name, value)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()
