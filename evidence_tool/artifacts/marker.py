"""The JSON comment in which the five checks pass their measurements. docs/checks.md has the format."""

import re
from pathlib import Path

import msgspec

from evidence_tool.artifacts.model import Figure, Level, Marker, Reading
from evidence_tool.common import partitions
from evidence_tool.common.errors import EvidenceError

# The measurement that counts the table's rows whose partition column is NULL. Absent where there are none.
NULL_PARTITION_ROWS = "null_partition_rows"

_COMMENT = re.compile(r"/\* run_evidence:v(\d+) (.*?) \*/")
_LEVELS: dict[str, Level] = {"0": "pass", "1": "warn", "2": "fail"}


class _Listed(Marker, gc=False):
    """Format v1."""

    null_partition_rows: int = 0


class _Packed(msgspec.Struct):
    """What format v2 has in place of `partitions`."""

    keys: str
    levels: str
    names: dict[str, list[str] | None]  # each measurement, with its columns if it is by column
    values: list[list[object]]


_DECODER = msgspec.json.Decoder(_Listed)


def read_marker(compiled_code: msgspec.Raw, check_id: str, path: Path) -> Marker | None:
    """The marker in a test's compiled SQL, which is still JSON text. None if it holds none."""
    try:
        comment = _COMMENT.search(msgspec.json.decode(compiled_code, type=str | None) or "")
        if comment is None:
            return None
        if comment[1] not in ("1", "2"):
            raise ValueError(f"they are in format v{comment[1]}")
        found = _DECODER.decode(comment[2]) if comment[1] == "1" else _unpack(comment[2])
        for reading in found.partitions:
            reading.key = None if reading.key is None else partitions.single(reading.key)
            if found.null_partition_rows and reading.measurements:
                reading.measurements[NULL_PARTITION_ROWS] = found.null_partition_rows
    except (msgspec.DecodeError, ValueError, EvidenceError) as error:
        raise EvidenceError(
            f"{path}: the measurements of {check_id} cannot be read ({error}). "
            "Use the same release of evidence_tool and of the run_evidence package."
        ) from error
    return Marker(**{name: getattr(found, name) for name in Marker.__struct_fields__})


def _unpack(text: str) -> _Listed:
    fields = msgspec.json.decode(text, type=dict[str, object])
    packed = msgspec.convert(fields.get("packed"), _Packed)
    marker = msgspec.convert(fields | {"partitions": []}, _Listed)
    if not set(packed.levels) <= set(_LEVELS):
        raise ValueError("a level is not 0, 1 or 2")
    for key, level, values in zip(partitions.expand(packed.keys), packed.levels, packed.values, strict=True):
        named = {
            name: value if columns is None else dict(zip(columns, msgspec.convert(value, list), strict=False))
            for (name, columns), value in zip(packed.names.items(), values, strict=bool(values))
        }
        marker.partitions.append(Reading(key, _LEVELS[level], msgspec.convert(named, dict[str, Figure])))
    return marker
