"""Single HTTP requests with a time-out. Retrying is left to the caller, who must read the state again."""

import logging
import math
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from http.client import responses
from typing import TypeVar
from urllib.parse import unquote, urlencode
from urllib.request import getproxies, proxy_bypass

import msgspec
import urllib3
from urllib3 import exceptions
from urllib3.util import Url, parse_url

from evidence_tool.common.errors import EvidenceError
from evidence_tool.config.settings import TargetSettings
from evidence_tool.publish.errors import RefusedError, TargetError, UnavailableError
from evidence_tool.version import __version__

T = TypeVar("T")

_AGAIN = "Publish again when it is back."


def from_environment(setting: str, variable: str) -> str:
    if value := os.environ.get(variable, "").strip():
        return value
    if re.fullmatch(r"[A-Z_][A-Z0-9_]*", variable):
        raise EvidenceError(f"`{setting}` names ${variable}, which is not set. Set it.")
    # It may be the secret itself, so it is not repeated.
    raise EvidenceError(f"`{setting}` names no variable that is set. Give a variable's name, not its value.")


def header_text(token: str) -> str:
    if not (token.isascii() and token.isprintable()):
        raise EvidenceError("Its token has a line break or a character outside ASCII. Correct it.")
    return token


class Http:
    """Requests under one address. `headers` go with each of them."""

    def __init__(self, settings: TargetSettings) -> None:
        url, seconds = _address(settings), settings.timeout.total_seconds()
        if not seconds:
            raise EvidenceError("`timeout` leaves no time for an answer. Lengthen it.")
        self.headers = {"User-Agent": f"evidence_tool/{__version__}", "Content-Type": "application/json"}
        if url.auth:
            self.headers["Authorization"] = _basic(url.auth)
        self._url, self._timeout = url._replace(auth=None, fragment=None), urllib3.Timeout(total=seconds)
        self._pool = pool_for(url)

    def get(self, path: str, shape: type[T], **query: object) -> T:
        return _decoded(self.request("GET", path, query=query), shape)

    def post(self, path: str, body: object, shape: type[T]) -> T:
        return _decoded(self.request("POST", path, msgspec.json.encode(body)), shape)

    def request(
        self,
        method: str,
        path: str,
        body: bytes | None = None,
        headers: Mapping[str, str] | None = None,
        query: Mapping[str, object] | None = None,
    ) -> bytes:
        """The body of a successful answer. A redirect is an error, so that credentials go nowhere else."""
        url = self._url._replace(
            path=f"{(self._url.path or '').rstrip('/')}/{path.lstrip('/')}" if path else self._url.path,
            query="&".join(filter(None, (self._url.query, urlencode(query or {})))) or None,
        )
        sent = {**self.headers, **(headers or {})}
        try:
            with _unlogged():
                answer = self._pool.urlopen(
                    method, url.url, False, body=body, headers=sent, timeout=self._timeout, retries=False
                )
        except exceptions.HTTPError as error:
            raise _connection_error(error) from None
        if answer.status == 500:  # uvicorn then drops the connection, unannounced
            self.close()
        if answer.status >= 300:
            raise _status_error(answer.status, answer.headers)
        return answer.data

    def close(self) -> None:
        self._pool.clear()


def _address(settings: TargetSettings) -> Url:
    if bool(settings.url) == bool(settings.url_env):
        raise EvidenceError("It needs one address. Give either `url` or `url_env`.")
    url = parse_address(settings.url or from_environment("url_env", settings.url_env or ""), "Its address")
    if url.auth and settings.url:
        raise EvidenceError("`url` holds credentials. Put it in a variable, and name that in `url_env`.")
    return url


def parse_address(text: str, what: str) -> Url:
    try:
        url = parse_url(text.strip())
    except exceptions.LocationParseError:
        url = Url()
    if url.scheme not in ("http", "https") or not url.host:
        raise EvidenceError(f"{what} cannot be read. Write it as https://HOST[:PORT][/PATH].") from None
    return url


def _basic(userinfo: str) -> str:
    return urllib3.make_headers(basic_auth=unquote(userinfo, "latin-1"))["authorization"]


def pool_for(url: Url) -> urllib3.PoolManager:
    """Through the environment's proxy, if it has one for that address."""
    given = getproxies().get(url.scheme or "")
    if not given or proxy_bypass(url.netloc or ""):
        return urllib3.PoolManager()
    proxy = parse_address(given if "://" in given else f"http://{given}", "The environment's proxy")
    headers = {"Proxy-Authorization": _basic(proxy.auth)} if proxy.auth else None
    return urllib3.ProxyManager(proxy._replace(auth=None).url, proxy_headers=headers)


@contextmanager
def _unlogged() -> Iterator[None]:
    """urllib3 logs the path of each request, and a path can be a secret."""
    loggers = [logging.getLogger(f"urllib3.{name}") for name in ("connection", "connectionpool")]

    def drop(_: logging.LogRecord) -> bool:
        return False

    for logger in loggers:
        logger.addFilter(drop)
    try:
        yield
    finally:
        for logger in loggers:
            logger.removeFilter(drop)


def _decoded(body: bytes, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(body, type=shape)
    except (msgspec.DecodeError, UnicodeError):
        raise TargetError("Its answer is not what this type of target gives. Check the address.") from None


def _connection_error(error: exceptions.HTTPError) -> TargetError:
    if isinstance(error, exceptions.SSLError):
        return TargetError("TLS failed. Check the address, and that $SSL_CERT_FILE holds a private CA.")
    if isinstance(error, exceptions.NewConnectionError | exceptions.ProxyError):
        return UnavailableError("It cannot be reached. Check the address, or publish again when it is back.")
    if isinstance(error, exceptions.TimeoutError):
        return UnavailableError("It did not answer in time. Publish again, or lengthen its `timeout`.")
    return UnavailableError(f"The connection broke. {_AGAIN}")


def _status_error(status: int, headers: Mapping[str, str]) -> TargetError:
    said = f"It answered {status} {responses.get(status, '')}".rstrip()
    if status in (408, 425, 429) or status >= 500:
        return UnavailableError(f"{said}. {_AGAIN}", status, _seconds_to_wait(headers))
    if status in (400, 409, 413, 422):
        return RefusedError(f"{said}. Its log may say why.", status)
    if status < 400:
        return TargetError(f"{said}, and redirects are not followed. Give the final address.", status)
    remedy = "Check its credentials and their role." if status in (401, 403, 407) else "Check the address."
    return TargetError(f"{said}. {remedy}", status)


def _seconds_to_wait(headers: Mapping[str, str]) -> int:
    """`Retry-After` is seconds or a date. A date counts from the answer's own, since clocks differ."""
    value = headers.get("Retry-After", "").strip()
    if re.fullmatch(r"[0-9]{1,9}", value):
        return int(value)
    until, now = _http_date(value), _http_date(headers.get("Date", "")) or datetime.now(UTC)
    return max(math.ceil((until - now).total_seconds()), 0) if until else 0


def _http_date(value: str) -> datetime | None:
    try:
        moment = parsedate_to_datetime(value)
    except (ValueError, OverflowError):
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
