"""Whether archives hold what was packed. An archive alone is enough for that."""

import gzip
import hashlib
import tarfile
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import IO, TYPE_CHECKING, NamedTuple

import msgspec
from msgspec import Struct

from evidence_tool.common import limits
from evidence_tool.common.errors import EvidenceError
from evidence_tool.store import facts
from evidence_tool.store.archive import link
from evidence_tool.store.bundle import INDEX_FILE, sha256, unpack_index
from evidence_tool.store.problems import Problem, compare_digests
from evidence_tool.store.retention.archives import (
    ARCHIVE_PREDICATE,
    CONTENTS_FILE,
    FORMAT,
    SIGNATURE_FILE,
    Contents,
)
from evidence_tool.store.retention.locations import SUFFIX, Location, find_archives
from evidence_tool.store.signing.envelopes import BadSignature, unseal
from evidence_tool.store.signing.signatures import FACT_PREDICATE
from evidence_tool.store.verify_signatures import read_public_keys
from evidence_tool.store.workspace import Workspace

if TYPE_CHECKING:
    from evidence_tool.store.signing.keys import PublicKey


class Archive(Struct):
    url: str
    sha256: str
    runs: int = 0
    records: int = 0
    signed_runs: int | None = None  # None unless public keys were given


class ArchiveVerification(Struct):
    ok: bool
    archives: list[Archive]
    problems: list[Problem]


class _Member(NamedTuple):
    folder: str
    name: str
    body: bytes


class _Damaged(Exception):
    pass


def verify_archive(
    url: Path | str,
    *,
    public_keys: Sequence[Path | str] = (),
    progress: Callable[[str], None] = lambda _: None,
) -> ArchiveVerification:
    """Check one archive, or each one in a folder or under an S3 prefix."""
    keys = read_public_keys(public_keys)
    location, names = find_archives(url)
    if not names:
        raise EvidenceError(f"{location.url('')} holds no {SUFFIX} archives. Check --archive.")
    archives, problems = [], []
    for number, name in enumerate(names, 1):
        progress(f"Verifying archive {number:,} of {len(names):,}")
        archive, found = read_archive(location, name, keys)
        archives.append(archive)
        problems += found
    return ArchiveVerification(not problems, archives, problems)


def read_archive(
    location: Location, name: str, keys: Sequence["PublicKey"] = ()
) -> tuple[Archive, list[Problem]]:
    with tempfile.TemporaryFile() as file:
        digest = hashlib.sha256()
        for chunk in location.read(name):
            digest.update(chunk)
            file.write(chunk)
        file.seek(0)
        archive = Archive(location.url(name), digest.hexdigest())
        try:
            return archive, list(_problems(archive, _members(file), keys))
        except (_Damaged, tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError) as error:
            return archive, [
                Problem("edited", archive.url, f"is damaged, or is not an archive of runs: {error}")
            ]


def _members(file: IO[bytes]) -> Iterator[_Member]:
    with gzip.GzipFile(fileobj=file, mode="rb") as zipped, tarfile.open(fileobj=zipped, mode="r|") as tar:
        for member in tar:
            if member.isdir():
                continue
            if not member.isfile() or member.size > limits.RECORD_BYTES:
                raise _Damaged(f"{member.name} is not a record")
            content = tar.extractfile(member)
            assert content
            folder, _, name = member.name.rpartition("/")
            yield _Member(folder, name, content.read())
        while zipped.read(limits.MIB):  # gzip checks its checksum only at the end
            pass


def _problems(archive: Archive, members: Iterable[_Member], keys: Sequence["PublicKey"]) -> Iterator[Problem]:
    indexes: dict[str, bytes] = {}  # by run
    loose: dict[str, bytes] = {}  # the files outside any folder
    for folder, files in groupby(members, key=lambda member: member.folder):
        if not folder:
            loose |= {member.name: member.body for member in files}
        elif folder in indexes:
            yield Problem("extra", f"{archive.url}: {folder}", "is in the archive twice")
        else:
            indexes[folder], problems = _check_folder(archive, folder, files)
            yield from problems
    contents = _contents(archive, loose.get(CONTENTS_FILE, b""))
    archive.runs = len(contents.runs)
    listed = {CONTENTS_FILE, SIGNATURE_FILE, *(run.run_id for run in contents.runs)}
    for name in sorted((indexes.keys() | loose.keys()) - listed):
        yield Problem("extra", f"{archive.url}: {name}", "is not in the archive's list of runs")
    for run in contents.runs:
        where = f"{archive.url}: {run.run_id}"
        if run.run_id not in indexes:
            yield Problem("missing", where, "is in the archive's list of runs, and is gone")
        elif link(run.previous, run.run_id, indexes[run.run_id]) != run.chain:
            yield Problem("edited", f"{where}/{INDEX_FILE}", "is not the index that was on the chain")
    if keys:
        yield from _signature_problems(archive, contents, loose, indexes, keys)


def _check_folder(archive: Archive, folder: str, files: Iterable[_Member]) -> tuple[bytes, list[Problem]]:
    """Gives the run's index too."""
    index_body, found = b"", {}
    for member in files:
        if member.name == INDEX_FILE and not index_body:
            index_body = member.body
        else:
            found[member.name] = "" if member.name in found else sha256(member.body)
    index = unpack_index(index_body)
    digests = index.records if index else {}
    archive.records += len(digests)
    return index_body, list(compare_digests(digests, found, f"{archive.url}: {folder}/"))


def _contents(archive: Archive, body: bytes) -> Contents:
    try:
        contents = msgspec.json.decode(body, type=Contents)
    except (msgspec.DecodeError, UnicodeError):
        raise _Damaged(f"it has no {CONTENTS_FILE} that can be read") from None
    if contents.format > FORMAT:
        raise EvidenceError(f"{archive.url} was made by a later release. Upgrade evidence_tool.")
    if not contents.runs:
        raise _Damaged("it lists no runs")
    return contents


def _signature_problems(
    archive: Archive,
    contents: Contents,
    loose: dict[str, bytes],
    indexes: dict[str, bytes],
    keys: Sequence["PublicKey"],
) -> Iterator[Problem]:
    """The list must be signed. That vouches for any run in it from before signing began."""

    def check(envelope: str | bytes, kind: str, name: str, body: bytes) -> Iterator[Problem]:
        try:
            if unseal(envelope, keys, kind).digests.get(name) != sha256(body):
                raise BadSignature("was made for other content")
        except BadSignature as error:
            yield Problem("signature", f"the signature on {archive.url}: {name}", str(error))

    if SIGNATURE_FILE in loose:
        yield from check(loose[SIGNATURE_FILE], ARCHIVE_PREDICATE, CONTENTS_FILE, loose[CONTENTS_FILE])
    else:
        yield Problem("unsigned", archive.url, "has no signature: it was removed, or `prune` had no key")
    archive.signed_runs = 0
    for run in contents.runs:
        if run.signature:
            archive.signed_runs += 1
            index = indexes.get(run.run_id, b"")
            yield from check(run.signature, FACT_PREDICATE, f"{run.run_id}/{INDEX_FILE}", index)


def recorded_archive_problems(workspace: Workspace, keys: Sequence["PublicKey"]) -> list[Problem]:
    """Fetch each archive that the ledger names, and compare it with the digest on record."""
    problems = []
    with workspace.ledger.read() as db:
        recorded = {fact.archive: fact.sha256 for fact in facts.pruned(db).values()}
    for url, digest in recorded.items():
        workspace.progress(f"Verifying {url}")
        location, (name,) = find_archives(url)
        try:
            archive, found = read_archive(location, name, keys)
        except EvidenceError as error:
            found = [Problem("missing", url, f"is in the ledger, and could not be fetched. {error}")]
        else:
            if archive.sha256 != digest:
                found.append(Problem("edited", url, "differs from the digest that the ledger has"))
        problems += found
    return problems
