"""One JSON artifact, decoded only as far as a type asks."""

import codecs
import hashlib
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
    text = memoryview(data)[len(codecs.BOM_UTF8) if data.startswith(codecs.BOM_UTF8) else 0 :]
    try:
        return msgspec.json.decode(text, type=shape), hashlib.sha256(data).hexdigest()
    except msgspec.ValidationError as error:
        raise EvidenceError(
            f"{path} is not the dbt artifact expected there: {error}. Use the file that dbt wrote."
        ) from error
    except (msgspec.DecodeError, UnicodeError) as error:
        raise EvidenceError(
            f"{path} is cut short or is not UTF-8 JSON: {error}. Copy it again, or rerun dbt."
        ) from error
    except RecursionError as error:
        raise EvidenceError(f"{path} nests too deeply for a dbt artifact. Is it the right file?") from error
