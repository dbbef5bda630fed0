"""Run folders. Each appears whole or not at all, and is never rewritten."""

import ctypes
import os
import shutil
import sys
import uuid
from pathlib import Path

from evidence_tool.common.errors import EvidenceError
from evidence_tool.store.bundle import INDEX_FILE, Bundle, file_name, sha256, unpack_index, unpack_record

_ID_FILE = ".store-id"
_MANY_FILES = 200


def write_folder(store: Path, bundle: Bundle) -> None:
    """Write under a hidden name, flush to disk, then rename."""
    draft = store / f".draft-{bundle.run_id}"
    files = [
        (file_name(one.report_path), body) for one, body in zip(bundle.records, bundle.bodies, strict=True)
    ]
    # One flush of the file system costs far less than thousands, one for each file.
    together = sys.platform == "linux" and len(files) > _MANY_FILES
    try:
        shutil.rmtree(draft, ignore_errors=True)  # left by a killed attempt at the same run
        draft.mkdir(parents=True)
        for name, body in [*files, (INDEX_FILE, bundle.index)]:
            _write(f"{draft}/{name}", body, flush=not together)
        flush_folder(draft, whole_file_system=together)
        draft.rename(store / bundle.run_id)
        flush_folder(store)
    except OSError as error:
        raise _unwritable(store, error) from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def read_folder(store: Path, run_id: str) -> Bundle | None:
    """A run's folder, or None unless it is whole and matches its own index."""
    folder = store / run_id
    try:
        index_body = (folder / INDEX_FILE).read_bytes()
        index = unpack_index(index_body)
        if index is None or index.run_id != run_id:
            return None
        bodies = [(folder / name).read_bytes() for name in index.records]
    except OSError:
        return None
    if [sha256(body) for body in bodies] != list(index.records.values()):
        return None
    return Bundle(run_id, [unpack_record(body) for body in bodies], bodies, index_body)


def store_id(store: Path) -> str | None:
    """Tells this store from others that share its ledger."""
    path = store / _ID_FILE
    return path.read_text(encoding="ascii", errors="replace") if path.is_file() else None


def ensure_store_id(store: Path) -> str:
    try:
        if not (known := store_id(store)):
            store.mkdir(parents=True, exist_ok=True)
            _write(str(store / _ID_FILE), (known := uuid.uuid4().hex).encode(), flush=True)
    except OSError as error:
        raise _unwritable(store, error) from error
    return known


def _unwritable(store: Path, error: OSError) -> EvidenceError:
    return EvidenceError(
        f"The store {store} cannot be written: {error.strerror}. Check its permissions and the free space."
    )


def _write(path: str, body: bytes, flush: bool) -> None:
    with open(path, "wb") as file:  # noqa: PTH123 (a Path for each of many files is slow)
        file.write(body)
        if flush:
            file.flush()
            os.fsync(file.fileno())


def flush_folder(folder: Path, whole_file_system: bool = False) -> None:
    if sys.platform == "win32":  # a folder cannot be opened there
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        if whole_file_system and ctypes.CDLL(None, use_errno=True).syncfs(descriptor):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
