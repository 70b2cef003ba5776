"""The responses that need no login, and the headers that every response has."""

from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.types import Receive, Scope, Send

from panepal.errors import BadInput, NotAllowed, NotFound, PanepalError
from panepal.hub.server.limits import Refused
from panepal.hub.web.rendering import STATIC_TYPES, render_page, static_file
from panepal.hub.web.visit import Options, View, Visit

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": POLICY,
    "X-Content-Type-Options": "nosniff",
    # With no-referrer, a form's Origin would be "null", which the hub refuses.
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_STATUSES = {BadInput: 400, NotAllowed: 403, NotFound: 404}
_TITLES = {
    400: "Invalid request",
    401: "Log in with a link",
    403: "Not allowed",
    404: "Not found",
    421: "Wrong address",
}


async def send_response(response: Response, scope: Scope, receive: Receive, send: Send) -> None:
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
    await response(scope, receive, send)


def static_response(request: Request) -> Response | None:
    """Its address has a version of its content, so a browser may keep it."""
    folder, _, name = request.scope["path"].rpartition("/")
    if folder != "/static" or name not in STATIC_TYPES or request.method == "POST":
        return None
    keep = {"Cache-Control": "max-age=31536000, immutable"}
    return Response(static_file(name), headers=keep, media_type=STATIC_TYPES[name])


def wants_page(request: Request) -> bool:
    return "text/html" in request.headers.get("accept", "")


def wants_json(request: Request) -> bool:
    return "application/json" in request.headers.get("accept", "") and not wants_page(request)


def error_response(
    error: PanepalError, request: Request, options: Options, visit: Visit | None = None
) -> Response:
    by_kind = (status for kind, status in _STATUSES.items() if isinstance(error, kind))
    status = error.status if isinstance(error, Refused) else next(by_kind, 409)
    if wants_json(request):
        return JSONResponse({"error": str(error)}, status)
    values = {"text": str(error), "status": status, "live": None}
    view = View("error.html", _TITLES.get(status, "Request failed"), values)
    return HTMLResponse(render_page(view, visit.options if visit else options, visit), status)


class NoConsole:
    """Tells a browser what it has reached, and how to get the console."""

    def __init__(self, url: str) -> None:
        self._options = Options(url)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        if not (response := static_response(request)):
            if not wants_page(request):
                raise Refused(404, "There is no such route. MCP is at /mcp.")
            view = View("no_console.html", "This is a panepal hub", {})
            response = HTMLResponse(render_page(view, self._options, None), 404)
        await send_response(response, scope, receive, send)
