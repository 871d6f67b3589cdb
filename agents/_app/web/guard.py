"""Who may ask, and how often."""

import secrets
import time
from collections import Counter
from pathlib import Path

import msgspec
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from agents._app.web.lobby import Refused
from bezique_env import BeziqueError
from bezique_env.files import check_format, read_text, validated, write_json

COOKIE = "bezique-visitor"
LARGEST_REQUEST = 1024  # bytes of body
WINDOW = 10  # seconds, in which there may be so many requests:
MOST_FROM_A_VISITOR, MOST_FROM_AN_ADDRESS = 300, 10_000
_LOOPBACK_NAMES = ("localhost", "127.0.0.1")
_LINK_FILE, _LINK_FORMAT = ".link.json", "bezique-link"


def secret_of(folder: Path) -> str:
    """The folder's secret, which is kept so that links outlast a restart."""
    path = folder / _LINK_FILE
    if not path.exists() or not path.stat().st_size:
        path.touch(0o600)
        write_json(path, {"format": _LINK_FORMAT, "version": 1, "secret": secrets.token_hex(16)})
    try:
        stored = msgspec.json.decode(read_text(path))
    except (BeziqueError, msgspec.DecodeError) as error:
        raise BeziqueError(f"{path}: {error}. Delete it to get a new link") from None
    check_format(path, stored, _LINK_FORMAT, 1)
    return validated(path, stored.get("secret"), str)


class Guard:
    """Lets through the table's own page. With no `secret`, only by a loopback name."""

    def __init__(self, app: ASGIApp, secret: str | None) -> None:
        self.app, self.secret = app, secret
        self._since, self._counts = time.monotonic(), Counter[tuple[str, str]]()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app, request = self.app, Request(scope)
        try:
            self._check_link(request)
            _check_site(request)
            self._count(request)
        except Refused as refusal:
            app = PlainTextResponse(str(refusal), refusal.status)
        await app(scope, receive, send)

    def _check_link(self, request: Request) -> None:
        if self.secret is None:
            # Another site can point its own name at this machine, but cannot send ours.
            if request.headers.get("host", "").lower().partition(":")[0] not in _LOOPBACK_NAMES:
                raise Refused(403, "Open the link that bezique play printed.")
        elif not secrets.compare_digest(
            request.query_params.get("key", "").encode(), self.secret.encode()
        ):
            raise Refused(403, "Open the whole link that bezique play printed, with its key.")

    def _count(self, request: Request) -> None:
        if time.monotonic() - self._since >= WINDOW:
            self._since, self._counts = time.monotonic(), Counter()
        limits = {("address", request.client.host if request.client else ""): MOST_FROM_AN_ADDRESS}
        if COOKIE in request.cookies:
            limits = {("visitor", request.cookies[COOKIE][:32]): MOST_FROM_A_VISITOR, **limits}
        for source, most in limits.items():
            if self._counts[source] >= most:
                raise Refused(429, f"Too many requests: wait {WINDOW} seconds.")
        self._counts.update(limits.keys())


def _check_site(request: Request) -> None:
    """A link from anywhere may open the page. All else must come from the page itself."""
    headers = request.headers
    is_opening = (request.method, request.scope["path"]) == ("GET", "/")
    if is_opening and headers.get("sec-fetch-dest", "document") == "document":
        return
    if "sec-fetch-site" in headers:
        is_ours = headers["sec-fetch-site"] in ("same-origin", "none")
    else:  # browsers send that header only to loopback and over HTTPS
        origin = headers.get("origin")
        is_ours = origin is None or origin.partition("://")[2] == headers.get("host")
    if not is_ours:
        raise Refused(403, "Requests from other sites are refused.")
