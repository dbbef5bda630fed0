"""Decodes a JSON artifact. Fields that the given type does not declare are skipped."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import msgspec

from evidence_tool.common import limits
from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.files import read_bytes

T = TypeVar("T")


def decode_file(path: Path, shape: type[T]) -> tuple[T, str]:
    """The file's content as `shape`, and its SHA-256."""
    if not path.exists():
        raise EvidenceError(f"{path} does not exist. Run dbt first, or point --target-dir at its output.")
    data = read_bytes(path, limits.ARTIFACT_BYTES)
    with explained(path):
        return _decode(data, shape), hashlib.sha256(data).hexdigest()


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turns an error in decoding the file into one that says what to do."""
    try:
        yield
    except msgspec.ValidationError as error:
        raise EvidenceError(
            f"{path} is not the dbt artifact expected there: {error}. Use the file that dbt wrote."
        ) from error
    except (msgspec.DecodeError, ValueError) as error:
        raise EvidenceError(
            f"{path} is cut short or is not JSON: {error}. Copy it again, or rerun dbt."
        ) from error
    except RecursionError as error:
        raise EvidenceError(f"{path} nests too deeply for a dbt artifact. Is it the right file?") from error


def _decode(data: bytes, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(data, type=shape)
    except msgspec.ValidationError:
        raise
    except msgspec.DecodeError:
        # dbt writes with Python's json, which allows NaN and Infinity, as from `max_value: .inf`.
        return msgspec.json.decode(msgspec.json.encode(json.loads(data)), type=shape)
