"""The web server: routes, threads and the listening socket."""

import asyncio
import base64
import hashlib
import re
import socket
from collections.abc import Awaitable, Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple
from weakref import WeakValueDictionary

import anyio
import msgspec
import uvicorn
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from agents._app.web import answers
from agents._app.web.cookie import Browser, new_cookie
from agents._app.web.guard import COOKIE, LARGEST_REQUEST, Guard, secret_of
from agents._app.web.lobby import LONGEST_NAME, Lobby, Refused, Terms, log
from agents._app.web.pricing import Stopped
from agents._support.runtime.output_folder import OutputFolder
from bezique_env import BeziqueError
from bezique_env.render.browser import table_page

MOST_AT_ONCE = 128  # visitors being answered; more wait their turn
_MOST_REVIEWS = 2  # at once, so that pricing never crowds out moves
_MOST_CONNECTIONS = 900
_COOKIE_SECONDS = 365 * 24 * 3600
_HEADERS = {
    "cache-control": "no-store",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}

_STOPPING = "The server is stopping. Your game is saved."

_Answer = Callable[..., answers.Json | str]


class Listening(NamedTuple):
    link: str
    run: Callable[[], None]  # serves until Ctrl-C, or until `server.should_exit` is set
    server: uvicorn.Server


class _WebServer(uvicorn.Server):
    """Calls `stopping` before it waits for the requests in hand."""

    def __init__(self, config: uvicorn.Config, stopping: Callable[[], None]) -> None:
        super().__init__(config)
        self._stopping = stopping

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._stopping()
        await super().shutdown(sockets)


@contextmanager
def listening(folder: Path, terms: Terms, host: str | None, port: int) -> Iterator[Listening]:
    """Take the port and the folder. Any `host` makes the link's secret needed."""
    taken = OutputFolder(folder, "bezique play --web")
    with _bound(host or "127.0.0.1", port) as listener, taken:
        taken.create()
        secret = None if host is None else secret_of(folder)
        lobby = Lobby(folder, terms)
        taken.enter_context(closing(lobby.pricer))
        config = uvicorn.Config(
            Guard(_Routes(lobby).app, secret),
            ws="none",
            lifespan="off",
            log_level="error",
            proxy_headers=False,
            server_header=False,
            headers=list(_HEADERS.items()),
            limit_concurrency=_MOST_CONNECTIONS,
            timeout_graceful_shutdown=3,
        )
        server = _WebServer(config, lobby.pricer.stop)
        yield Listening(_link(listener, host, secret), lambda: server.run([listener]), server)


def _bound(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server(socket.getaddrinfo(host, port, family)[0][4], family=family)
    except (OSError, UnicodeError) as error:
        cause = "no such host"
        # A resolver has error numbers of its own, which on macOS are also the system's.
        if isinstance(error, OSError) and not isinstance(error, socket.gaierror):
            cause = (error.strerror or str(error)).partition(" (while")[0]
        raise BeziqueError(
            f"cannot listen on {host}, port {port}: {cause}. Choose another --port or --host"
        ) from None
    # Connections inherit it. Without it, each answer's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _link(listener: socket.socket, host: str | None, secret: str | None) -> str:
    address, port = listener.getsockname()[:2]
    name = socket.gethostname() if address in ("0.0.0.0", "::") else host or address
    name = f"[{name}]" if ":" in name else name
    return f"http://{name}:{port}/" + (f"?key={secret}" if secret else "")


class _Routes:
    def __init__(self, lobby: Lobby) -> None:
        self.lobby = lobby
        self.page = table_page(__package__, "play", "Bezique", longest_name=str(LONGEST_NAME))
        self.queues: WeakValueDictionary[tuple[str, anyio.CapacityLimiter], asyncio.Lock]
        self.queues = WeakValueDictionary()
        moves, reviews = anyio.CapacityLimiter(MOST_AT_ONCE), anyio.CapacityLimiter(_MOST_REVIEWS)
        post = partial(Route, methods=["POST"])
        routes = [
            Route("/", self.open_page),
            post("/leave", self.answering(answers.leave, None, moves)),
            Route("/state", self.answering(answers.state, answers.StateRequest, moves)),
            post("/start", self.answering(answers.start, answers.StartRequest, moves)),
            post("/move", self.answering(answers.move, answers.MoveRequest, moves)),
            post("/hint", self.answering(answers.hint, answers.TurnRequest, moves)),
            Route("/review", self.answering(answers.deal_review, answers.DealRequest, reviews)),
            Route("/replay", self.answering(answers.replay, answers.DealRequest, reviews)),
        ]
        self.app = Starlette(routes=routes, max_body_size=LARGEST_REQUEST)

    async def open_page(self, request: Request) -> Response:
        return _with_cookie(_html(self.page), request.cookies.get(COOKIE) or new_cookie())

    def answering(
        self, answer: _Answer, form: type | None, threads: anyio.CapacityLimiter
    ) -> Callable[[Request], Awaitable[Response]]:
        """An endpoint that calls `answer` in a thread, so that nobody else waits for it."""

        async def endpoint(request: Request) -> Response:
            try:
                browser = self._browser(request, needs_cookie=answer is not answers.leave)
                asked = [await _read(request, form)] if form else []
                async with self.queues.setdefault((browser.token, threads), asyncio.Lock()):
                    respond = partial(_respond, answer, self.lobby, browser, *asked)
                    return await anyio.to_thread.run_sync(respond, limiter=threads)
            except Refused as refusal:
                return PlainTextResponse(str(refusal), refusal.status)
            except asyncio.CancelledError:  # the server has waited long enough for an agent
                return PlainTextResponse(_STOPPING, 503)

        return endpoint

    def _browser(self, request: Request, needs_cookie: bool) -> Browser:
        cookie = request.cookies.get(COOKIE)
        if needs_cookie and not cookie:
            raise Refused(401, "The table needs its cookie: allow it, and reload the page.")
        browser = Browser(cookie or new_cookie(), self.lobby.ledger.table)
        # Tabs share the cookie, so a page says whom it is showing.
        if request.query_params.get("visitor", browser.visitor) != browser.visitor:
            raise Refused(409, "The player was changed in another tab, so nothing was done.")
        return browser


def _respond(answer: _Answer, lobby: Lobby, browser: Browser, *asked: object) -> Response:
    visitor = browser.visitor
    try:
        content = answer(lobby, browser, *asked)
    except Refused as refusal:
        return PlainTextResponse(str(refusal), refusal.status)
    except Stopped:
        return PlainTextResponse(_STOPPING, 503)
    except (Exception, SystemExit) as error:
        # An agent's error may name its cards, so only the terminal gets it.
        log.error("error: %s", error, exc_info=not isinstance(error, BeziqueError | OSError))
        return PlainTextResponse("The server failed, and its terminal says why.", 500)
    response = _html(content) if isinstance(content, str) else _json(content)
    # Only then, since a slow answer must not undo a change that another tab has made meanwhile.
    has_changed = answer is answers.leave or browser.visitor != visitor
    return _with_cookie(response, browser.cookie) if has_changed else response


async def _read(request: Request, form: type) -> object:
    try:
        if request.method != "POST":
            return msgspec.convert(dict(request.query_params), form, strict=False)
        if request.headers.get("content-type", "").partition(";")[0] != "application/json":
            raise Refused(415, "A request is sent as application/json.")
        return msgspec.json.decode(await request.body(), type=form)
    except (msgspec.DecodeError, UnicodeError, RecursionError, ClientDisconnect) as error:
        raise Refused(400, f"The request is malformed: {error}") from None


def _with_cookie(response: Response, cookie: str) -> Response:
    response.set_cookie(COOKIE, cookie, _COOKIE_SECONDS, httponly=True, samesite="lax")
    return response


def _json(content: answers.Json) -> Response:
    return Response(msgspec.json.encode(content), media_type="application/json")


def _html(page: str) -> Response:
    """A page that may run only its own script and style, and talk only to this server."""

    def digest(tag: str) -> str:
        [code] = re.findall(f"<{tag}>(.*?)</{tag.split()[0]}>", page, re.DOTALL)
        return f"'sha256-{base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()}'"

    script, style = digest('script type="module"'), digest("style")
    policy = (
        f"default-src 'none'; script-src {script}; style-src {style}; img-src data:; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    )
    return HTMLResponse(page, headers={"content-security-policy": policy})
