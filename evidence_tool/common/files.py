"""Reading and writing whole files, with errors that say what to do."""

import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.limits import MIB


def read_bytes(path: Path, limit: int) -> bytes:
    """The file's content, unless it is over `limit` bytes."""
    try:
        if path.stat().st_size > limit:
            raise EvidenceError(f"{path} is over the limit of {limit // MIB} MiB. Is it the right file?")
        return path.read_bytes()
    except OSError as error:
        raise EvidenceError(f"{path} cannot be read: {error.strerror}. Check the path.") from error


def write_text(path: Path, text: str) -> None:
    write_chunks(path, [text.encode()])


def write_chunks(path: Path, chunks: Iterable[bytes]) -> None:
    """Replace the file in one step, so that a full disk leaves the old one whole."""
    draft = path.parent / f".{uuid.uuid4().hex}.tmp"
    try:
        # A link, a pipe or /dev/stdout is written through, not replaced.
        in_place = path.is_symlink() or (path.exists() and not path.is_file())
        path.parent.mkdir(parents=True, exist_ok=True)
        with (path if in_place else draft).open("wb") as file:
            file.writelines(chunks)
        if not in_place:
            draft.replace(path)
    except OSError as error:
        with suppress(OSError):
            draft.unlink()
        raise _unwritable(path, error) from error


def append_text(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            file.write(text.encode())
    except OSError as error:
        raise _unwritable(path, error) from error


def _unwritable(path: Path, error: OSError) -> EvidenceError:
    return EvidenceError(
        f"{path} cannot be written: {error.strerror}. Free some space or choose another path."
    )
