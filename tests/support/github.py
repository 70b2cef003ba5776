"""A mock of GitHub on a socket, for the real `gh`."""

import json
import socketserver
import tempfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qs, urlsplit

from tests.support.repository import write

REMOTE = "http://github.localhost/maker/shop.git"
ADDRESS = "http://github.localhost/maker/shop/pull/1"
LOGGED_OUT = 401, "Bad credentials"
RATE_LIMIT = 403, "API rate limit exceeded for user ID 1."
_PAGE = 2


class GitHub(socketserver.ThreadingUnixStreamServer):
    def __init__(self, path):
        super().__init__(path, _Handler)
        self.created = []
        self.existing = []
        self.issues = {}
        self.pull = {"state": "open", "merged": False, "base": {"ref": "main"}}
        self.paths = {}
        """What a GET gives, by its path in the repository. A list comes in pages of two."""
        self.permissions = {"maker": "admin", "colleague": "write", "reader": "read"}
        self.refusal = None
        """The status and the message with which every call is answered."""

    def comment(self, path, login, body, /, **fields):
        """Everyone claims to be a member, which says nothing of what they may do."""
        comments = self.paths.setdefault(path, [])
        comment = {"id": len(comments) + 1, "user": {"login": login}, "body": body}
        comments.append(comment | {"author_association": "MEMBER"} | fields)

    def find(self, path):
        match path.split("/"):
            case _ if path in self.paths:
                return self.paths[path]
            case ["pulls", "1"]:
                return self.pull
            case ["collaborators", login, "permission"] if login in self.permissions:
                return {"permission": self.permissions[login]}
            case [*_, "comments" | "reviews" | "check-runs" | "status"]:
                return []
        return None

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

    def do_GET(self):
        url = urlsplit(self.path)
        found = self.server.find(url.path.partition("/maker/shop/")[2])
        if self.server.refusal or found is None:
            self._refuse(*self.server.refusal or (404, "Not Found"))
        elif isinstance(found, list):
            page = int(parse_qs(url.query).get("page", ["1"])[0])
            items = found[(page - 1) * _PAGE :][:_PAGE]
            key = {"check-runs": "check_runs", "status": "statuses"}.get(url.path.split("/")[-1])
            following = f'<http://{self.headers["Host"]}{url.path}?page={page + 1}>; rel="next"'
            self._reply(200, {key: items} if key else items, found[page * _PAGE :] and following)
        else:
            self._reply(200, found)

    def _refuse(self, status, message):
        self._reply(status, {"message": message})

    def _reply(self, status, value, link=None):
        is_text = isinstance(value, str)
        body = (value if is_text else json.dumps(value)).encode()
        self.send_response(status)
        self.send_header("Content-Type", "text/plain" if is_text else "application/json")
        if link:
            self.send_header("Link", link)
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
