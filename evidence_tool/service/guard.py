"""What stands before every route: the token, the size of the body, and the log."""

import base64
import time

from fastapi import HTTPException, Response
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from evidence_tool.common import limits
from evidence_tool.common.errors import EvidenceError
from evidence_tool.service.backend import Backend
from evidence_tool.service.responses import error_response, log, unavailable
from evidence_tool.service.tokens import TOKEN

HEALTH = "/healthz"
PAGES = ("/", "/report", "/lineage")

# An answer that a proxy kept could be a yes for data that has been recalled since.
_HEADERS = [
    (b"cache-control", b"no-store"),
    (b"x-content-type-options", b"nosniff"),
    (b"x-frame-options", b"DENY"),
]


class Guard:
    """It stands outside the router, so that a new route needs a token without having to ask for one."""

    def __init__(self, app: ASGIApp, backend: Backend) -> None:
        self._app, self._backend = app, backend

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] == HEALTH:
            return await self._app(scope, receive, send)
        began, status = time.monotonic(), 0

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, message["headers"] = message["status"], [*message["headers"], *_HEADERS]
            await send(message)

        try:
            await (await self._refusal(scope) or self._app)(scope, _limited(receive), send_with_headers)
        except Exception:
            log.exception("A request failed")
            if not status:
                await error_response(500)(scope, receive, send_with_headers)
        finally:
            _log_request(scope, status, time.monotonic() - began)

    async def _refusal(self, scope: Scope) -> Response | None:
        headers, is_page = Headers(scope=scope), scope["path"] in PAGES
        secret = _secret(headers.get("authorization", ""), is_page)
        try:
            token = await self._backend.authenticate(secret) if TOKEN.fullmatch(secret) else None
        except EvidenceError as error:
            return unavailable(error)
        if token is None:
            how = "as the password, with any user name" if is_page else "as `Authorization: Bearer TOKEN`"
            return error_response(
                401,
                "The token is unknown or revoked." if secret else f"Send a token {how}.",
                {"WWW-Authenticate": 'Basic realm="evidence_tool"' if is_page else "Bearer"},
            )
        scope.setdefault("state", {}).update(token=token, secret=secret)
        return None


def _limited(receive: Receive) -> Receive:
    """Starlette has such a limit too, but its refusal is not JSON."""
    size = 0

    async def receive_within_limit() -> Message:
        nonlocal size
        message = await receive()
        if (size := size + len(message.get("body", b""))) > limits.REQUEST_BYTES:
            raise HTTPException(413, f"The body is over the limit of {limits.REQUEST_BYTES:,} bytes.")
        return message

    return receive_within_limit


def _secret(authorization: str, is_page: bool) -> str:
    """A browser adds a password to every request, whichever site asks for it. So only pages take one."""
    scheme, _, value = authorization.partition(" ")
    if scheme.lower() == "basic" and is_page:
        try:
            return base64.b64decode(value).decode("latin-1").rpartition(":")[2].strip()
        except ValueError:
            return ""
    return value.strip() if scheme.lower() == "bearer" else ""


def _log_request(scope: Scope, status: int, seconds: float) -> None:
    """The route, and nothing of the URL: a careless client may have put a token there."""
    route, token = getattr(scope.get("route"), "path", "-"), scope.get("state", {}).get("token")
    method = scope["method"] if scope["method"] in ("GET", "POST") else "-"
    log.info("%s %s %d %.0f ms %s", method, route, status, seconds * 1000, token.name if token else "-")
