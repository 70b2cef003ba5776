"""The console's ASGI application. A request passes these in order: login, CSRF token, --control."""

import asyncio
import hmac
import logging
import os
import re
from hashlib import sha256
from pathlib import Path
from typing import cast

from starlette.datastructures import FormData
from starlette.formparsers import MultiPartException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import (
    HTMLResponse,
    JSONResponse,
    RedirectResponse,
    Response,
    StreamingResponse,
)
from starlette.routing import compile_path
from starlette.types import Receive, Scope, Send

from panepal.errors import BadInput, NotAllowed, PanepalError
from panepal.hub.server.calls import Waits
from panepal.hub.server.limits import MIB, Refused, Site
from panepal.hub.web import responses
from panepal.hub.web.home import ConsoleHome
from panepal.hub.web.live import Stream
from panepal.hub.web.logins import LINK_MINUTES, Logins, csrf_token
from panepal.hub.web.pages import ROUTES
from panepal.hub.web.rendering import prepare_first_page, render_main, render_page
from panepal.hub.web.visit import Done, Options, Route, View, Visit
from panepal.mail.store import workspaces
from panepal.mail.store.attachments import MAX_ATTACHMENTS, MAX_BYTES

_LARGEST_FORM = MAX_ATTACHMENTS * MAX_BYTES + 4 * MIB
_PATTERNS = [(compile_path(route.path)[0], route) for route in ROUTES]
# The first name that a User-Agent header has is the right one, as each browser claims the later.
_BROWSERS = {"Edg": "Edge", "Firefox": "Firefox", "FxiOS": "Firefox", "CriOS": "Chrome"}
_BROWSERS |= {"Chrome": "Chrome", "Safari": "Safari"}
_SYSTEMS = ("iPhone", "iPad", "Android", "Windows", "Mac", "Linux")

log = logging.getLogger(__name__)


class Console:
    """The hub has checked Host and Origin, and has taken any slash off the end of the path."""

    def __init__(self, home: Path, options: Options, waits: Waits) -> None:
        self._root, self._options, self._waits = workspaces.of_home(home).root, options, waits
        self._opened: dict[Path, ConsoleHome] = {}
        # Cookies know no ports, so two homes' consoles on one machine need a name each.
        self._cookie = f"panepal-{sha256(os.fsencode(home.resolve())).hexdigest()[:8]}"
        prepare_first_page()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            response = responses.static_response(request) or await self._respond(request)
        except PanepalError as error:
            response = responses.error_response(error, request, self._options)
        except ClientDisconnect:
            return
        except Exception:
            log.exception("The console failed on a request.")
            failure = Refused(500, "panepal failed on this. Its terminal has the details.")
            response = responses.error_response(failure, request, self._options)
        finally:
            await request.close()
        await responses.send_response(response, scope, receive, send)

    async def _respond(self, request: Request) -> Response:
        if (request.method, request.scope["path"]) == ("GET", "/login"):
            return await self._log_in(request)
        visit, found = self._visit(request), _find_route(request)
        if found is None and "text/html" not in request.headers.get("accept", ""):
            hint = " MCP is at /mcp." if self._options.has_hub else " This is only the console."
            return JSONResponse({"error": f"There is no such route.{hint}"}, 404)
        try:
            if found is None:
                raise Refused(404, "There is no page at this address. It may be mistyped, or old.")
            if visit is None:
                raise Refused(401, "This browser is not logged in, or its login has ended.")
            return await self._run(visit, *found)
        except PanepalError as error:
            return responses.error_response(error, request, self._options, visit)

    def _visit(self, request: Request) -> Visit | None:
        """Where the login is stored alone decides which data it gets."""
        secret = request.cookies.get(self._cookie, "")
        logins = Logins.named_by(secret, self._root)
        if not (login := logins.find(secret)):
            return None
        for removed in [path for path in self._opened if not path.exists()]:
            self._opened.pop(removed).close()
        if logins.home not in self._opened:
            self._opened[logins.home] = ConsoleHome(logins.home, self._options.environ)
        return Visit(request, self._options, login, csrf_token(secret), self._opened[logins.home])

    async def _log_in(self, request: Request) -> Response:
        code, browser = request.query_params.get("code", ""), _browser_of(request)
        logins = Logins.named_by(code, self._root)
        secret = await asyncio.to_thread(logins.trade, code, browser)
        response = RedirectResponse(self._options.link(), 303)
        if secret and (login := logins.find(secret)):
            response.set_cookie(
                self._cookie,
                secret,
                max_age=round(login.access.login_lifetime),
                path=self._options.link(),
                secure=request.url.scheme == "https" or self._options.url.startswith("https:"),
                httponly=True,
                # No GET changes anything, and a link from another app must find the login.
                samesite="lax",
            )
        elif not self._visit(request):
            raise Refused(
                401,
                "That link has been used, or is too old. "
                f"A link works once, within {LINK_MINUTES} minutes.",
            )
        return response

    async def _run(self, visit: Visit, route: Route, parts: dict[str, str]) -> Response:
        if route.method == "POST":
            visit.form = await _read_form(visit.request)
            _check_change(visit, route)
        await visit.home.refresh()
        if route.method == "GET" and visit.is_stream:
            return self._stream(visit, route, parts)
        outcome = await route.handler(visit, **parts)
        if isinstance(outcome, View):
            return HTMLResponse(await asyncio.to_thread(render_page, outcome, self._options, visit))
        if isinstance(outcome, Done):
            visit.home.notify()
            return self._report(visit, outcome)
        return outcome

    def _stream(self, visit: Visit, route: Route, parts: dict[str, str]) -> Response:
        async def make_view() -> View:
            if not isinstance(view := await route.handler(visit, **parts), View):
                raise BadInput("This address has no live page. Open it as a page.")
            return view

        return StreamingResponse(
            Stream(visit, make_view, self._waits).events(),
            headers={"X-Accel-Buffering": "no"},
            media_type="text/event-stream",
        )

    def _report(self, visit: Visit, done: Done) -> Response:
        response: Response
        if responses.wants_json(visit.request):
            result = done.result and render_main(done.result, visit)
            response = JSONResponse({"notice": done.notice, "result": result})
        elif done.result:
            response = HTMLResponse(render_page(done.result, self._options, visit))
        else:
            response = RedirectResponse(done.back, 303)
        if not visit.login.is_valid:
            response.delete_cookie(self._cookie, self._options.link(), httponly=True)
        return response


class ConsoleServer:
    """The console with no hub beside it, under the hub's rules for Host and Origin."""

    def __init__(self, home: Path, options: Options, site: Site) -> None:
        self.waits = Waits()
        self._site, self._options = site, options
        self._console = Console(home, options, self.waits)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        try:
            self._site.check(request.headers.get("host", ""), request.headers.get("origin"))
        except Refused as refused:
            response = responses.error_response(refused, request, self._options)
            await responses.send_response(response, scope, receive, send)
        else:
            await self._console({**scope, "path": scope["path"].rstrip("/")}, receive, send)


def _find_route(request: Request) -> tuple[Route, dict[str, str]] | None:
    method = "GET" if request.method == "HEAD" else request.method
    for pattern, route in _PATTERNS:
        if route.method == method and (found := pattern.fullmatch(request.scope["path"] or "/")):
            return route, cast(dict[str, str], found.groupdict())
    return None


async def _read_form(request: Request) -> FormData:
    length = request.headers.get("content-length", "0")
    if "transfer-encoding" in request.headers or not re.fullmatch("[0-9]{1,18}", length):
        raise Refused(411, "The request does not say how long it is. Send Content-Length.")
    if int(length) > _LARGEST_FORM:
        raise Refused(
            413,
            f"That is too much to send. Attach at most {MAX_ATTACHMENTS} files "
            f"of {MAX_BYTES // MIB} MiB each.",
        )
    try:
        return await request.form(max_part_size=_LARGEST_FORM)
    except (MultiPartException, ValueError) as error:
        raise BadInput("The form cannot be read. Load the page again.") from error


def _check_change(visit: Visit, route: Route) -> None:
    if not visit.login.is_valid:
        raise Refused(401, "This browser's login has ended.")
    if not hmac.compare_digest(visit.field("csrf").encode(errors="replace"), visit.csrf.encode()):
        raise NotAllowed("That did not come from a page of this login. Load the page again.")
    if route.needs_control and not visit.options.control:
        raise NotAllowed("This console may not do that. Start it with --control.")


def _browser_of(request: Request) -> str:
    header = request.headers.get("user-agent", "")
    browser = next((name for word, name in _BROWSERS.items() if word in header), "A browser")
    system = next((f" on {name}" for name in _SYSTEMS if name in header), "")
    return browser + system
