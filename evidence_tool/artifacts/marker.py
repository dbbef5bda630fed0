"""The JSON comment in which the five checks pass their measurements. docs/checks.md has the format."""

import re
from pathlib import Path

import msgspec

from evidence_tool.artifacts.model import Marker
from evidence_tool.common import partitions
from evidence_tool.common.errors import EvidenceError

_COMMENT = re.compile(r"/\* run_evidence:v(\d+) (.*?) \*/")
_DECODER = msgspec.json.Decoder(Marker)


def read_marker(compiled_code: msgspec.Raw, check_id: str, path: Path) -> Marker | None:
    """The marker in a test's compiled SQL, which is still JSON text. None if it holds none."""
    try:
        comment = _COMMENT.search(msgspec.json.decode(compiled_code, type=str | None) or "")
        if comment is None:
            return None
        if comment[1] != "1":
            raise ValueError(f"they are in format v{comment[1]}")
        marker = _DECODER.decode(comment[2])
        for reading in marker.partitions:
            reading.key = None if reading.key is None else partitions.single(reading.key)
    except (msgspec.DecodeError, ValueError, EvidenceError) as error:
        raise EvidenceError(
            f"{path}: the measurements of {check_id} cannot be read ({error}). "
            "Use the same release of evidence_tool and of the run_evidence package."
        ) from error
    return marker
