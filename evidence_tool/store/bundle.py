"""A run's records and index, as the bytes that are stored."""

import hashlib
from datetime import datetime

import msgspec
from msgspec import Struct

from evidence_tool.artifacts.model import InputFile
from evidence_tool.common import limits
from evidence_tool.common.errors import EvidenceError
from evidence_tool.store.validation import schema_faults
from evidence_tool.verdict.record import Record
from evidence_tool.version import __version__

INDEX_FILE = "index.json"

_ENCODER = msgspec.json.Encoder()
_RECORD = msgspec.json.Decoder(Record)


class Index(Struct, kw_only=True):
    index_version: int = 1
    tool_version: str = __version__
    run_id: str
    started_at: datetime
    finished_at: datetime
    dry_run: bool
    partitions: list[str]
    dbt_invocation_ids: list[str]
    policy_sha256: str
    inputs: list[InputFile]
    records: dict[str, str] = {}  # the SHA-256 of each file


class Bundle(Struct):
    run_id: str
    records: list[Record]
    bodies: list[bytes]  # of the first records, or of all. The rest are encoded again when they are needed
    index: bytes

    def body(self, number: int) -> bytes:
        return self.bodies[number] if number < len(self.bodies) else _pretty(self.records[number])


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def file_name(report_path: str) -> str:
    return report_path.partition("/")[2]


def pack(index: Index, records: list[Record]) -> Bundle:
    """Validate and encode the records, and list their digests in the index."""
    bodies: list[bytes] = []
    for record in records:
        plain = msgspec.to_builtins(record)
        if faults := schema_faults(plain):
            raise EvidenceError(
                f"The record of {record.asset_key} would not be valid: {faults[0]}. "
                "Are dbt's artifacts unedited?"
            )
        body = _pretty(record)
        if len(bodies) < limits.RECORDS_AT_ONCE:
            bodies.append(body)
        index.records[file_name(record.report_path)] = sha256(body)
    return Bundle(index.run_id, records, bodies, _pretty(index))


def unpack_record(body: bytes) -> Record:
    try:
        return _RECORD.decode(body)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise EvidenceError(f"A stored record is damaged: {error}. Run `evidence_tool verify`.") from error


def unpack_index(body: bytes) -> Index | None:
    """None for one that is damaged."""
    try:
        return msgspec.json.decode(body, type=Index)
    except (msgspec.DecodeError, UnicodeError):
        return None


def _pretty(value: Struct) -> bytes:
    return msgspec.json.format(_ENCODER.encode(value), indent=2) + b"\n"
