"""The console's ASGI application. A request passes these in order: login, CSRF token, --control."""

import asyncio
import hmac
import math
import os
import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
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

from panepal.errors import BadInput, NotAllowed, NotFound, PanepalError
from panepal.hub.server.calls import Waits
from panepal.hub.server.limits import MIB, Refused, Site
from panepal.hub.web.home import ConsoleHome
from panepal.hub.web.live import Stream
from panepal.hub.web.logins import LINK_MINUTES, Logins, csrf_token, login_path
from panepal.hub.web.pages import ROUTES
from panepal.hub.web.progress import Action, Tap, internal_error
from panepal.hub.web.rendering import (
    STATIC_TYPES,
    prepare_first_page,
    render_main,
    render_page,
    static_file,
)
from panepal.hub.web.visit import Done, Options, Route, View, Visit
from panepal.mail.store import workspaces
from panepal.mail.store.attachments import MAX_ATTACHMENTS, MAX_BYTES

_LARGEST_FORM = MAX_ATTACHMENTS * MAX_BYTES + 4 * MIB
_LARGEST_LOGIN_FORM = 1024
# A merge has up to two fields for each held file.
_MOST_FIELDS = 20_000
# After this, the request ends and the action goes on. The script waits twice as long.
_ACTION_SECONDS = 15
_ABOUT_THE_PAGE = ("csrf", "page", "known-until")
_COOKIE = "panepal-login"
_LOGIN_PATH = re.compile(r"/in/[0-9a-f]+(?=/|\Z)")
_PATTERNS = [(compile_path(route.path)[0], route) for route in ROUTES]
# The first name that a User-Agent header has is the right one, as each browser claims the later.
_BROWSERS = {"Edg": "Edge", "Firefox": "Firefox", "FxiOS": "Firefox", "CriOS": "Chrome"}
_BROWSERS |= {"Chrome": "Chrome", "Safari": "Safari"}
_SYSTEMS = ("iPhone", "iPad", "Android", "Windows", "Mac", "Linux")


class Console:
    """The hub has checked Host and Origin, and has taken any slash off the end of the path."""

    def __init__(self, home: Path, options: Options, waits: Waits) -> None:
        self._root = workspaces.of_home(home).root
        self._options = options
        self._waits = waits
        self._opened: dict[Path, ConsoleHome] = {}
        self._whole_host_cookie = f"panepal-{sha256(os.fsencode(home.resolve())).hexdigest()[:8]}"
        prepare_first_page()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        found = _LOGIN_PATH.match(scope["path"])
        below = found[0] if found else ""
        request = Request({**scope, "path": scope["path"].removeprefix(below)}, receive)
        try:
            response = static_response(request) or await self._respond(request, below)
        except PanepalError as error:
            response = error_response(error, request, self._options)
        except ClientDisconnect:
            return
        except Exception:
            response = error_response(internal_error(), request, self._options)
        finally:
            await request.close()
        await send_response(response, scope, receive, send)

    async def _respond(self, request: Request, below: str) -> Response:
        if request.scope["path"] == "/login":
            if request.method == "POST":
                return await self._log_in(request)
            return self._offer_login(request)
        visit = self._visit(request, below)
        if visit is None and (renewed := await self._renew_login(request)):
            return renewed
        found = _find_route(request)
        if found is None and not wants_page(request):
            hint = " MCP is at /mcp." if self._options.has_hub else " This is only the console."
            return JSONResponse({"error": f"There is no such route.{hint}"}, 404)
        try:
            if found is None:
                raise Refused(
                    404, "There is no page at this address. It may be mistyped or out of date."
                )
            if visit is None:
                raise Refused(401, "This browser is not logged in, or its login has ended.")
            return await self._run(visit, *found)
        except PanepalError as error:
            return error_response(error, request, self._options, visit)

    def _visit(self, request: Request, below: str) -> Visit | None:
        """Where the login is stored alone decides which data it gets."""
        secret = request.cookies.get(_COOKIE, "")
        if not hmac.compare_digest(below, login_path(secret)):
            return None
        logins = Logins.named_by(secret, self._root)
        if not (login := logins.find(secret)):
            return None
        for removed in [path for path in self._opened if not path.exists()]:
            self._opened.pop(removed).close()
        if logins.home not in self._opened:
            self._opened[logins.home] = ConsoleHome(logins.home, self._options.environ)
        options = replace(self._options, login_path=below)
        return Visit(request, options, login, csrf_token(secret), self._opened[logins.home])

    def _offer_login(self, request: Request) -> Response:
        """Chat apps fetch a link for its preview, so only the page's button spends it."""
        code = request.query_params.get("code", "")
        if not Logins.named_by(code, self._root).has_link(code):
            raise _link_has_lapsed()
        view = View("login.html", "Log in", {"code": code})
        return HTMLResponse(render_page(view, self._options, None))

    async def _log_in(self, request: Request) -> Response:
        code = str((await _read_form(request, _LARGEST_LOGIN_FORM)).get("code", ""))
        logins = Logins.named_by(code, self._root)
        secret = await asyncio.to_thread(logins.trade, code, _browser_of(request))
        if not (response := self._enter(request, logins, secret, [], {})):
            raise _link_has_lapsed()
        return response

    async def _renew_login(self, request: Request) -> Response | None:
        """Only a page can remember its new path, so a stream must not spend the old secret."""
        old = request.cookies.get(self._whole_host_cookie)
        if not old or request.method != "GET" or not wants_page(request):
            return None
        logins = Logins.named_by(old, self._root)
        secret = await asyncio.to_thread(logins.renew, old)
        parts = request.scope["path"].split("/")[1:]
        if response := self._enter(request, logins, secret, parts, request.query_params):
            response.delete_cookie(self._whole_host_cookie, self._options.link(), httponly=True)
        return response

    def _enter(
        self,
        request: Request,
        logins: Logins,
        secret: str | None,
        parts: Sequence[str],
        query: Mapping[str, str],
    ) -> Response | None:
        """Give the browser the login's cookie, and send it to one of that login's pages."""
        if not secret or not (login := logins.find(secret)):
            return None
        options = replace(self._options, login_path=login_path(secret))
        response = RedirectResponse(options.link(*parts, **query), 303)
        response.set_cookie(
            _COOKIE,
            secret,
            max_age=math.ceil(login.access.expires - time.time()),
            path=options.link(),
            secure=request.url.scheme == "https" or options.url.startswith("https:"),
            httponly=True,
            # No GET changes anything, and a link from another app must find the login.
            samesite="lax",
        )
        return response

    async def _run(self, visit: Visit, route: Route, parts: dict[str, str]) -> Response:
        if route.method == "POST":
            visit.form = await _read_form(visit.request, _LARGEST_FORM)
            _check_change(visit, route)
        await visit.home.refresh()
        if route.method == "GET" and visit.is_stream:
            return self._stream(visit, route, parts)
        if route.doing:
            return await self._run_long(visit, route, parts)
        outcome = await route.handler(visit, **parts)
        if isinstance(outcome, View):
            return HTMLResponse(await asyncio.to_thread(render_page, outcome, visit.options, visit))
        if isinstance(outcome, Done):
            visit.home.notify()
            return self._report(visit, outcome)
        return outcome

    async def _run_long(self, visit: Visit, route: Route, parts: dict[str, str]) -> Response:
        async def work() -> Done:
            return cast(Done, await route.handler(visit, **parts))

        page = visit.field("page")
        fields = [one for one in visit.form.multi_items() if one[0] not in _ABOUT_THE_PAGE]
        tap = Tap(visit.page, parts["channel"], sha256(ascii(fields).encode()).hexdigest())
        action = Action(tap, page, route.doing.format(**parts))
        action = visit.home.progress.start(action, _known_until(visit), work)
        with suppress(TimeoutError):
            await asyncio.wait_for(action.ended.wait(), _ACTION_SECONDS)
        is_on_page = action.page == page and not action.is_dismissed
        if action.error and wants_json(visit.request):
            error = visit.options.worded(str(action.error))
            return JSONResponse({"error": error, "isOnPage": is_on_page}, _status_of(action.error))
        if action.error:
            raise action.error
        if action.done is None and wants_json(visit.request):
            return JSONResponse({"isUnderWay": True}, 202)
        done = action.done or Done(visit.link_to(page))
        goes_elsewhere = done.leaves_page and done.back != visit.link_to(page)
        if goes_elsewhere and not await visit.request.is_disconnected():
            action.is_dismissed = True
        return self._report(visit, done, is_on_page)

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

    def _report(self, visit: Visit, done: Done, is_on_page: bool = False) -> Response:
        response: Response
        if wants_json(visit.request):
            result = done.result and render_main(done.result, visit)
            notice = visit.options.worded(done.notice)
            go_to = done.back if done.leaves_page else None
            response = JSONResponse(
                {"notice": notice, "result": result, "goTo": go_to, "isOnPage": is_on_page}
            )
        elif done.result:
            response = HTMLResponse(render_page(done.result, visit.options, visit))
        else:
            response = RedirectResponse(done.back, 303)
        if not visit.login.is_valid:
            response.delete_cookie(_COOKIE, visit.link(), httponly=True)
        return response


class ConsoleServer:
    """The console with no hub beside it, under the hub's rules for Host and Origin."""

    def __init__(self, home: Path, options: Options, site: Site) -> None:
        self.waits = Waits()
        self._site = site
        self._options = options
        self._console = Console(home, options, self.waits)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        try:
            self._site.check(request.headers.get("host", ""), request.headers.get("origin"))
        except Refused as refused:
            response = error_response(refused, request, self._options)
            await send_response(response, scope, receive, send)
        else:
            await self._console({**scope, "path": scope["path"].rstrip("/")}, receive, send)


def _find_route(request: Request) -> tuple[Route, dict[str, str]] | None:
    method = "GET" if request.method == "HEAD" else request.method
    for pattern, route in _PATTERNS:
        if route.method == method and (found := pattern.fullmatch(request.scope["path"] or "/")):
            return route, cast(dict[str, str], found.groupdict())
    return None


async def _read_form(request: Request, largest: int) -> FormData:
    length = request.headers.get("content-length", "0")
    if "transfer-encoding" in request.headers or not re.fullmatch("[0-9]{1,18}", length):
        raise Refused(411, "The request does not say how long it is. Send Content-Length.")
    if int(length) > largest:
        raise Refused(
            413,
            f"The request is too large. Attach at most {MAX_ATTACHMENTS} files of "
            f"{MAX_BYTES // MIB} MiB each.",
        )
    try:
        return await request.form(max_fields=_MOST_FIELDS, max_part_size=largest)
    except (MultiPartException, ValueError) as error:
        raise BadInput("The form cannot be read. Reload the page.") from error


def _check_change(visit: Visit, route: Route) -> None:
    if not visit.login.is_valid:
        raise Refused(401, "This browser's login has ended.")
    if not hmac.compare_digest(visit.field("csrf").encode(errors="replace"), visit.csrf.encode()):
        raise NotAllowed("That request did not come from this login's pages. Reload the page.")
    if route.needs_control and not visit.options.control:
        raise NotAllowed("This console is not allowed to do that. Restart it with --control.")


def _known_until(visit: Visit) -> float:
    """A form that does not say is taken to know of every outcome so far."""
    try:
        return float(visit.field("known-until"))
    except ValueError:
        return math.inf


def _link_has_lapsed() -> Refused:
    return Refused(
        401,
        f"That link has been used or has expired. A link works once, within {LINK_MINUTES} "
        "minutes.",
    )


def _browser_of(request: Request) -> str:
    header = request.headers.get("user-agent", "")
    browser = next((name for word, name in _BROWSERS.items() if word in header), "A browser")
    system = next((f" on {name}" for name in _SYSTEMS if name in header), "")
    return browser + system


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


def _status_of(error: PanepalError) -> int:
    by_kind = (status for kind, status in _STATUSES.items() if isinstance(error, kind))
    return error.status if isinstance(error, Refused) else next(by_kind, 409)


def error_response(
    error: PanepalError, request: Request, options: Options, visit: Visit | None = None
) -> Response:
    status = _status_of(error)
    if wants_json(request):
        return JSONResponse({"error": options.worded(str(error))}, status)
    values = {"text": options.worded(str(error)), "status": status, "live": None}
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
