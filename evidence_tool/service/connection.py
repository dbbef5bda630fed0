"""One request to the service. Whatever is not the answer that was expected raises `EvidenceError`."""

import os
import uuid
from collections.abc import Mapping
from datetime import datetime
from typing import Any, TypeVar
from urllib.parse import urlencode

import msgspec
import urllib3
from urllib3 import exceptions

from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.times import stamp
from evidence_tool.publish.http import parse_address, pool_for
from evidence_tool.service.messages import ErrorMessage
from evidence_tool.service.tokens import TOKEN
from evidence_tool.store.errors import LedgerDownError
from evidence_tool.version import __version__

T = TypeVar("T")

_CONNECT_SECONDS, ANSWER_SECONDS = 10, 600
# A POST may be sent twice, since it has an Idempotency-Key.
_ONCE_MORE = urllib3.Retry(total=1, allowed_methods=None, respect_retry_after_header=False)


class UnreachableError(LedgerDownError):
    """The service, or its ledger, gives no answer just now."""


class Connection:
    def __init__(self, url: str, token: str | None = None) -> None:
        address = parse_address(url, "The server's address")
        if address.auth or address.query or address.fragment or TOKEN.search(url):
            raise EvidenceError(
                "The server's address is https://HOST[:PORT][/PATH], with no more. "
                "The token goes in $EVIDENCE_TOKEN."
            )
        token = (token or os.environ.get("EVIDENCE_TOKEN", "")).strip()
        if not TOKEN.fullmatch(token):
            fault = "is not a token" if token else "is not set"
            raise EvidenceError(f"$EVIDENCE_TOKEN {fault}. Set it to what `token create` printed.")
        self.url, self._pool = address.url.rstrip("/"), pool_for(address)
        self._headers = {"Authorization": f"Bearer {token}", "User-Agent": f"evidence_tool/{__version__}"}

    def get(self, path: str, shape: type[T], timeout: float = ANSWER_SECONDS, /, **query: object) -> T:
        return self._decoded(self._request("GET", f"{path}?{_query(query)}", timeout).data, shape)

    def page(self, path: str, **query: object) -> str:
        page = self._request("GET", f"{path}?{_query(query)}", ANSWER_SECONDS).data.decode(errors="replace")
        if '<script id="data"' not in page:
            raise self.unexpected()
        return page

    def post(self, path: str, shape: type[T], **fields: object) -> T:
        body = msgspec.json.encode(_given(fields))
        headers = {"Content-Type": "application/json", "Idempotency-Key": uuid.uuid4().hex}
        try:
            answer = self._request("POST", path, ANSWER_SECONDS, body, headers)
        except UnreachableError as error:
            raise UnreachableError(f"{error} If the request arrived, it may have been recorded.") from None
        return self._decoded(answer.data, shape)

    def unexpected(self) -> EvidenceError:
        return EvidenceError(f"What {self.url} answered is not the service's answer. Check --server.")

    def _request(
        self,
        method: str,
        path: str,
        seconds: float,
        body: bytes | None = None,
        headers: Mapping[str, str] = {},
    ) -> urllib3.BaseHTTPResponse:
        try:
            answer = self._pool.urlopen(
                method,
                self.url + path,
                redirect=False,  # the token must go nowhere else
                body=body,
                headers={**self._headers, **headers},
                timeout=urllib3.Timeout(connect=_CONNECT_SECONDS, read=seconds),
                retries=_ONCE_MORE,
            )
        except exceptions.HTTPError as error:
            raise self._connection_error(getattr(error, "reason", error)) from None
        if answer.status != 200:
            raise self._status_error(answer)
        return answer

    def _decoded(self, body: bytes, shape: type[T]) -> T:
        try:
            return msgspec.json.decode(body, type=shape)
        except (msgspec.DecodeError, UnicodeError):
            raise self.unexpected() from None

    def _connection_error(self, cause: object) -> EvidenceError:
        if isinstance(cause, exceptions.SSLError):
            return EvidenceError(
                f"TLS failed with {self.url}. Check --server, and that $SSL_CERT_FILE holds a private CA."
            )
        if isinstance(cause, exceptions.ReadTimeoutError):
            return UnreachableError(f"The server {self.url} did not answer in time.")
        return UnreachableError(f"The server {self.url} cannot be reached. Check --server.")

    def _status_error(self, answer: urllib3.BaseHTTPResponse) -> EvidenceError:
        said = f"The server {self.url} answered {answer.status}."
        kind = UnreachableError if answer.status >= 500 or answer.status in (408, 429) else EvidenceError
        try:
            message = msgspec.json.decode(answer.data, type=ErrorMessage).message
        except (msgspec.DecodeError, UnicodeError):
            hint = "Redirects are not followed. " * (300 <= answer.status < 400)
            return kind(f"{said} {hint}Check --server, and any proxy before the service.")
        if answer.status == 401:
            return kind(f"{said} {message} Check $EVIDENCE_TOKEN.")
        # What the function itself refused reads as it does without a server.
        return kind(message if answer.status in (400, 404) else f"{said} {message}")


def _given(fields: Mapping[str, object]) -> dict[str, Any]:
    return {
        name: stamp(value) if isinstance(value, datetime) else value
        for name, value in fields.items()
        if value is not None
    }


def _query(fields: Mapping[str, object]) -> str:
    """A flag that is off is left out, so that an older service refuses only what it really lacks."""
    spelt = {
        name: "true" if value is True else value
        for name, value in _given(fields).items()
        if value is not False
    }
    return urlencode(spelt, doseq=True)
