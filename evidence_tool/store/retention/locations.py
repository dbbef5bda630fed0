"""Where archives are kept: a folder, or a prefix of an S3 bucket."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import IO, Protocol
from urllib.parse import urlsplit

from evidence_tool.common.errors import EvidenceError, MissingExtraError
from evidence_tool.common.limits import MIB
from evidence_tool.store.folders import flush_folder

SUFFIX = ".tar.gz"

_CHUNK = 8 * MIB
_FORMS = "Write --archive as a folder's path, or as s3://BUCKET/PREFIX."
_S3_URL = re.compile(r"s3://([\w.-]+)(?:/(.*))?", re.IGNORECASE)


class Location(Protocol):
    def url(self, name: str) -> str: ...

    def names(self) -> list[str]: ...

    def put(self, name: str, file: IO[bytes]) -> None:
        """It appears whole or not at all, and is durable when this returns."""

    def read(self, name: str) -> Iterator[bytes]: ...


def open_location(url: Path | str) -> Location:
    """No message quotes a URL that was refused, since it may hold a secret."""
    text = str(url).strip()
    if s3 := _S3_URL.fullmatch(text):
        return Bucket(s3[1], (s3[2] or "").strip("/"))
    if text.lower().startswith("file://") and urlsplit(text).netloc in ("", "localhost"):
        from urllib.request import url2pathname

        return Folder(Path(url2pathname(urlsplit(text).path)))
    # `s3:/bucket` would otherwise become a local folder, on a CI runner that is about to be thrown away.
    if not text or re.match(r"[a-z][a-z0-9+]+:", text, re.IGNORECASE):
        raise EvidenceError(f"The archive's URL cannot be used. {_FORMS} S3's keys go in AWS_* variables.")
    return Folder(Path(text).expanduser())


def find_archives(url: Path | str) -> tuple[Location, list[str]]:
    """`url` is that of one archive, or of a location with many."""
    text = str(url).strip()
    if text.endswith(SUFFIX):
        parent, name = os.path.split(text)
        return open_location(parent or "."), [name]
    location = open_location(text)
    return location, location.names()


class Folder:
    """Written with plain files, since obstore does not flush its own to disk."""

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()

    def url(self, name: str) -> str:
        return str(self.path / name)

    def names(self) -> list[str]:
        with self._errors():
            return sorted(path.name for path in self.path.iterdir() if path.name.endswith(SUFFIX))

    def put(self, name: str, file: IO[bytes]) -> None:
        draft = self.path / f".{name}.draft"
        with self._errors():
            made = [folder for folder in (self.path, *self.path.parents) if not folder.exists()]
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                with draft.open("wb") as copy:
                    shutil.copyfileobj(file, copy)
                    copy.flush()
                    os.fsync(copy.fileno())
                draft.replace(self.path / name)
            finally:
                draft.unlink(missing_ok=True)
            for folder in (self.path, *(new.parent for new in made)):
                flush_folder(folder)

    def read(self, name: str) -> Iterator[bytes]:
        with self._errors(name), (self.path / name).open("rb") as file:
            yield from iter(lambda: file.read(_CHUNK), b"")

    @contextmanager
    def _errors(self, name: str = "") -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise EvidenceError(
                f"The archive {self.url(name)} cannot be used: {error.strerror}. "
                "Check the path, its permissions and the free space."
            ) from error


class Bucket:
    def __init__(self, bucket: str, prefix: str) -> None:
        try:
            from obstore.store import S3Store
        except ImportError as error:
            raise MissingExtraError("An archive on S3", "archive") from error
        self._base = f"s3://{bucket}/{prefix}".rstrip("/")
        with self._errors():
            self._store = S3Store(
                bucket,
                prefix=prefix or None,
                client_options={"allow_http": True},  # it takes an AWS_ENDPOINT_URL that says http://
                retry_config={"max_retries": 5, "retry_timeout": timedelta(minutes=2)},
            )

    def url(self, name: str) -> str:
        return f"{self._base}/{name}".rstrip("/")

    def names(self) -> list[str]:
        with self._errors():
            paths = [found["path"] for found in self._store.list_with_delimiter()["objects"]]
        return sorted(path for path in paths if path.endswith(SUFFIX))

    def put(self, name: str, file: IO[bytes]) -> None:
        with self._errors():
            self._store.put(name, iter(lambda: file.read(_CHUNK), b""), chunk_size=_CHUNK, max_concurrency=2)

    def read(self, name: str) -> Iterator[bytes]:
        """In ranges, since each request has a time limit."""
        with self._errors(name):
            size = self._store.head(name)["size"]
            for start in range(0, size, _CHUNK):
                yield bytes(self._store.get_range(name, start=start, end=min(start + _CHUNK, size)))

    @contextmanager
    def _errors(self, name: str = "") -> Iterator[None]:
        from obstore.exceptions import BaseError

        try:
            yield
        except (BaseError, OSError, ValueError) as error:
            first_line = str(error).partition("\n")[0]
            said = re.search("<Message>(.*?)</Message>", str(error))
            cause = (said[1] if said else first_line).rstrip(".")
            raise EvidenceError(
                f"The archive {self.url(name)} cannot be used: {cause}. Check the bucket, "
                "AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_REGION and AWS_ENDPOINT_URL."
            ) from None
