"""Run folders. Each appears whole or not at all, and is never rewritten."""

import ctypes
import os
import shutil
import sys
import uuid
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from evidence_tool.common.errors import EvidenceError
from evidence_tool.store.bundle import INDEX_FILE, Bundle, file_name, sha256, unpack_index, unpack_record

_ID_FILE = ".store-id"
_DRAFT = ".draft-"
_MARK = ".unconfirmed-"  # an empty file, from before a run's folder appears until the ledger has the run
_ABANDONED = ".abandoned"
_MANY_FILES = 200
_WRITE = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | getattr(os, "O_BINARY", 0)


def write_folder(store: Path, bundle: Bundle) -> None:
    """Write under a hidden name, flush to disk, then rename. Call `confirm` after the commit."""
    draft = store / f"{_DRAFT}{bundle.run_id}"
    # One flush of the file system costs far less than thousands, one for each file.
    together = sys.platform == "linux" and len(bundle.records) > _MANY_FILES
    try:
        shutil.rmtree(draft, ignore_errors=True)  # left by a killed attempt at the same run
        draft.mkdir(parents=True)
        for number, record in enumerate(bundle.records):
            _write(f"{draft}/{file_name(record.report_path)}", bundle.body(number), flush=not together)
        _write(f"{draft}/{INDEX_FILE}", bundle.index, flush=not together)
        flush_folder(draft, whole_file_system=together)
        (store / f"{_MARK}{bundle.run_id}").touch()
        draft.rename(store / bundle.run_id)
        flush_folder(store)
    except OSError as error:
        raise _unwritable(store, error) from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def confirm(store: Path, run_ids: Iterable[str]) -> None:
    """The ledger has committed these runs."""
    for run_id in run_ids:
        with suppress(OSError):
            (store / f"{_MARK}{run_id}").unlink()


def clear_unfinished(store: Path, is_on_record: Callable[[str], bool]) -> list[str]:
    """Clear up after killed writers, as the ledger's only writer. Gives the runs that are left to `confirm`.

    Only a marked folder is moved. Any other that the ledger lacks is for `verify` to report.
    """
    try:
        names = os.listdir(store)  # noqa: PTH208 (a Path for each of many runs is slow)
    except OSError:
        return []
    on_record = []
    for name in names:
        if name.startswith(_DRAFT):
            shutil.rmtree(store / name, ignore_errors=True)
        elif name.startswith(_MARK):
            if is_on_record(run_id := name.removeprefix(_MARK)):
                on_record.append(run_id)
            else:
                with suppress(OSError):  # another user's, perhaps. It must not cost this run
                    _set_aside(store, run_id, run_id in names)
    return on_record


def _set_aside(store: Path, run_id: str, has_folder: bool) -> None:
    if has_folder:
        (store / _ABANDONED).mkdir(exist_ok=True)
        (store / run_id).rename(aside := store / _ABANDONED / f"{run_id}-{uuid.uuid4().hex[:8]}")
        warnings.warn(
            "An earlier run never reached the ledger, so its records decide nothing. "
            f"They are now in {aside}. Unless this run repeats it, run that job again.",
            RuntimeWarning,
            stacklevel=2,
        )
    (store / f"{_MARK}{run_id}").unlink()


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
    descriptor = os.open(path, _WRITE, 0o666)  # a file object for each of thousands is slow
    try:
        while body:
            body = body[os.write(descriptor, body) :]
        if flush:
            os.fsync(descriptor)
    finally:
        os.close(descriptor)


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
