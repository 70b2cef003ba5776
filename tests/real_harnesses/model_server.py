"""A scripted model on loopback. `script(request)` gives each reply, such as a `Say`."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from tests.real_harnesses.fixture import all_fixtures
from tests.real_harnesses.model_apis import BY_PATH_END, Refuse, Request, Say


class ModelServer:
    """A context manager. As a proxy it refuses everything, so nothing else is reached."""

    def __init__(self, script):
        self.script = script
        self.requests: list[Request] = []
        self.refused: list[str] = []
        self.usage: dict | None = {}
        """Counts that each reply reports beside the usual ones. With None, it reports none."""
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.model = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()

    def reply_to(self, request):
        # A request with no tools only asks for a title or a summary.
        if not request.tools:
            return Say("Scripted talk")
        if reply := request.harness.side_reply(request):
            return reply
        self.requests.append(request)
        return self.script(request)


def _with_usage(event, usage):
    changed = {}
    for key, value in event.items():
        if key not in ("usage", "usageMetadata"):
            changed[key] = _with_usage(value, usage) if isinstance(value, dict) else value
        elif usage is not None:
            changed[key] = value | usage
    return changed


class _Handler(BaseHTTPRequestHandler):
    def handle(self):
        # A harness hangs up when it is interrupted or ended.
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        address = urlsplit(self.path)
        harness = None if address.netloc else all_fixtures().get(address.path.split("/")[1])
        if harness and (answer := harness.side_answer(address.path)) is not None:
            return self._send_json(answer)
        api = next((api for end, api in BY_PATH_END.items() if address.path.endswith(end)), None)
        if api is None or harness is None:
            self.server.model.refused.append(self.path)
            return self.send_error(404)
        body = json.loads(raw)
        reply = self.server.model.reply_to(Request(*api.parse(body), raw, harness))
        if isinstance(reply, Refuse):
            return self._send_json(reply.body, reply.status, reply.headers)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in api.stream(reply, body.get("model")):
            if event is not None:
                event = _with_usage(event, self.server.model.usage)
                name = f"event: {event['type']}\n" if "type" in event else ""
                self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
            elif isinstance(reply, Say) and reply.until:
                reply.until.wait(300)
        if address.path.endswith("/chat/completions"):
            self.wfile.write(b"data: [DONE]\n\n")
        return None

    def _send_json(self, body, status=200, headers=None):
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def do_GET(self):
        harness = all_fixtures().get(self.path.partition("/")[2].partition("/")[0])
        if harness and (answer := harness.side_answer(urlsplit(self.path).path)) is not None:
            return self._send_json(answer)
        self.server.model.refused.append(self.path)
        return self.send_error(404)

    do_HEAD = do_CONNECT = do_GET

    def log_message(self, *_):
        pass
