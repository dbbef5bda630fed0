"""An archive: a .tar.gz of run folders as the store had them, and then a list of those runs.

This is a stored format. The list's name is hidden, so that an archive can be unpacked into a store.
"""

import gzip
import io
import tarfile
from collections.abc import Iterable
from contextlib import AbstractContextManager, ExitStack
from typing import IO, TYPE_CHECKING

import msgspec
from msgspec import Struct

from evidence_tool.store.bundle import INDEX_FILE, sha256
from evidence_tool.store.signing.envelopes import seal

if TYPE_CHECKING:
    from evidence_tool.store.signing.keys import SigningKey

CONTENTS_FILE, SIGNATURE_FILE = ".archive.json", ".archive.intoto.jsonl"
ARCHIVE_PREDICATE = "urn:evidence-tool:archive:v1"
FORMAT = 1


class ArchivedRun(Struct):
    run_id: str
    previous: str  # the link before this run's, in the chain of runs
    chain: str
    signature: str | None = None  # the envelope that was made when the run was recorded


class Contents(Struct):
    format: int
    runs: list[ArchivedRun]


class ArchiveWriter(AbstractContextManager["ArchiveWriter"]):
    """The same runs give the same bytes, so a `prune` that is run again makes no second archive."""

    def __init__(self, file: IO[bytes]) -> None:
        self.runs: list[ArchivedRun] = []
        self.records = 0
        with ExitStack() as stack:
            zipped = stack.enter_context(gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0))
            self._tar = stack.enter_context(
                tarfile.open(fileobj=zipped, mode="w|", format=tarfile.GNU_FORMAT)
            )
            self._open = stack.pop_all()

    def __exit__(self, *_: object) -> None:
        self._open.close()

    def add(self, run: ArchivedRun, index: bytes, records: Iterable[tuple[str, bytes]]) -> None:
        self._put(f"{run.run_id}/{INDEX_FILE}", index)
        for name, body in records:
            self._put(f"{run.run_id}/{name}", body)
            self.records += 1
        self.runs.append(run)

    def finish(self, key: "SigningKey | None") -> None:
        contents = msgspec.json.format(msgspec.json.encode(Contents(FORMAT, self.runs))) + b"\n"
        self._put(CONTENTS_FILE, contents)
        if key:
            envelope = seal(key, {CONTENTS_FILE: sha256(contents)}, ARCHIVE_PREDICATE, {})
            self._put(SIGNATURE_FILE, f"{envelope}\n".encode())

    def _put(self, name: str, body: bytes) -> None:
        member = tarfile.TarInfo(name)
        member.size = len(body)
        self._tar.addfile(member, io.BytesIO(body))
