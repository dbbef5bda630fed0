"""JSON answers, and the one form in which every error is given."""

import logging
from collections.abc import Mapping
from typing import Any

import msgspec
from fastapi import HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException as RoutingError

from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.text import printable
from evidence_tool.service.messages import ErrorMessage
from evidence_tool.store.ledger import LedgerError
from evidence_tool.store.view import UnknownDatasetError

# Each status, with its word for programs and what it means.
ERRORS = {
    400: ("bad_request", "The request cannot be used. Where the command line exits 2, this is the status."),
    401: ("unauthorized", "The token is missing, unknown or revoked."),
    403: ("forbidden", "The token may not do this."),
    404: ("not_found", "There is no such dataset or route."),
    405: ("method_not_allowed", "The route takes another method."),
    409: ("conflict", "The Idempotency-Key was used for another request."),
    413: ("too_large", "The body is over the limit."),
    415: ("not_json", "The body is not sent as application/json."),
    500: ("internal", "The service failed. Its log says why."),
    503: ("unavailable", "The ledger cannot be used just now. The service's log says why. Try again."),
}

_NOT_JSON = "The body is not valid JSON."

log = logging.getLogger("evidence_tool.service")


def json_response(value: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(value), status, headers, media_type="application/json")


def error_response(status: int, message: str = "", headers: Mapping[str, str] | None = None) -> Response:
    word, meaning = ERRORS.get(status, ERRORS[500])
    return json_response(ErrorMessage(word, printable(message or meaning)), status, headers)


def unavailable(error: Exception) -> Response:
    """The cause names the ledger's host or file, so it goes only to the log."""
    log.error("%s", printable(str(error)))
    return error_response(503, headers={"Retry-After": "1"})


async def handle_error(request: Request, error: Exception) -> Response:
    if isinstance(error, LedgerError):
        return unavailable(error)
    if isinstance(error, RoutingError):
        unread = _NOT_JSON if error.status_code == 400 else ""
        message = error.detail if isinstance(error, HTTPException) else unread
        return error_response(error.status_code, message, error.headers)
    if isinstance(error, RequestValidationError):
        if isinstance(error.body, bytes):
            return error_response(415, "Send the body with the header `Content-Type: application/json`.")
        return error_response(400, " ".join(map(_describe, error.errors()[:5])))
    return error_response(404 if isinstance(error, UnknownDatasetError) else 400, str(error))


HANDLED = (EvidenceError, RoutingError, RequestValidationError)


def _describe(fault: Mapping[str, Any]) -> str:
    """No value is repeated: it could be a token that was put in the wrong place."""
    place, *path = fault["loc"]
    if fault["type"] == "json_invalid":
        return _NOT_JSON
    name = ".".join(map(str, path))[:60]
    if fault["type"] == "extra_forbidden":
        return f"This route takes no `{name}` in its {place}."
    return f"`{name}`: {fault['msg']}." if name else f"The {place}: {fault['msg']}."
