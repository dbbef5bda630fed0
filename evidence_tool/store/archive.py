"""The ledger's copy of each run and its records, and the hash chain over the runs."""

import zlib
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

import msgspec
from sqlalchemy import select

from evidence_tool.common.errors import EvidenceError
from evidence_tool.store import tables
from evidence_tool.store.bundle import Bundle, file_name, sha256, unpack_record
from evidence_tool.store.facts import CHAIN_START
from evidence_tool.store.ledger import Db
from evidence_tool.store.packing import PackingError, packer, unpack
from evidence_tool.store.rows import batched, fetch, put_rows
from evidence_tool.verdict.facts import Work
from evidence_tool.verdict.record import Record, report_path

Block = dict[str, bytes]  # some record files of one run, by name

# Records are much alike, so many together compress to a tenth. One is still quick to get at.
_BLOCK_RECORDS = 64
_RUNS_KEPT = 800

_runs, _blocks = tables.runs.c, tables.record_blocks.c


class Judgement(NamedTuple):
    """What makes two calls of `generate` the same."""

    artifacts: str  # which dbt invocations
    fingerprint: str  # of the artifacts, the policy and the flags
    dry_run: bool


def link(previous: str, run_id: str, index: bytes) -> str:
    return sha256(f"{previous}\n{run_id}\n{sha256(index)}".encode())


def append_run(db: Db, bundle: Bundle, judgement: Judgement, store_id: str | None, now: str) -> str:
    """Gives the run's link in the chain."""
    last = fetch(db, select(_runs.position, _runs.chain).order_by(_runs.position.desc()).limit(1))
    position, previous = last[0] if last else (0, CHAIN_START)
    chain = link(previous, bundle.run_id, bundle.index)
    db.execute(
        tables.runs.insert().values(
            position=position + 1,
            run_id=bundle.run_id,
            chain=chain,
            store_id=store_id,
            recorded_at=now,
            index_body=zlib.compress(bundle.index, 1),
            **judgement._asdict(),
        )
    )
    records = bundle.records
    order = sorted((_slot(record.asset_key, record.partition_key), at) for at, record in enumerate(records))
    files = ((slot, file_name(records[at].report_path), bundle.body(at)) for slot, at in order)
    _put_in_order(db, bundle.run_id, files)
    return chain


def put_blocks(db: Db, run_id: str, files: Iterable[tuple[str, str, str, bytes]]) -> None:
    """Each file is given with its asset and its partition, then its name and its content."""
    _put_in_order(db, run_id, sorted((_slot(asset, key), name, body) for asset, key, name, body in files))


def _put_in_order(db: Db, run_id: str, files: Iterable[tuple[str, str, bytes]]) -> None:
    pack = packer()
    rows = [
        (run_id, part[0][0], pack(msgspec.msgpack.encode({name: body for _, name, body in part})))
        for part in batched(files, _BLOCK_RECORDS)
    ]
    put_rows(db, tables.record_blocks, rows)


def unpack_block(packed: bytes) -> Block | None:
    """None for one that is damaged."""
    try:
        return msgspec.msgpack.decode(unpack(packed), type=Block)
    except (msgspec.DecodeError, PackingError, TypeError):
        return None


def standing_run(db: Db, judgement: Judgement) -> str | None:
    """The run that made this very judgement, unless another of the same artifacts came after it."""
    same = (_runs.artifacts == judgement.artifacts) & (_runs.dry_run == judgement.dry_run)
    last = db.execute(
        select(_runs.run_id, _runs.fingerprint).where(same).order_by(_runs.position.desc())
    ).first()
    return last.run_id if last and last.fingerprint == judgement.fingerprint else None


def has_run(db: Db, run_id: str) -> bool:
    return db.scalar(select(_runs.position).where(_runs.run_id == run_id)) is not None


def has_runs(db: Db) -> bool:
    return db.scalar(select(_runs.position).limit(1)) is not None


def records_of_run(db: Db, run_id: str) -> list[Record]:
    """In the order in which they were judged."""
    blocks = fetch(db, select(_blocks.packed).where(_blocks.run_id == run_id))
    found = [unpack_record(body) for (packed,) in blocks for body in _whole(packed).values()]
    return sorted(found, key=lambda record: (record.is_dependency, record.asset_key, record.partition_key))


def files_of_run(db: Db, run_id: str) -> Iterator[tuple[str, bytes]]:
    """Each record's file name and content."""
    query = select(_blocks.packed).where(_blocks.run_id == run_id).order_by(_blocks.first_slot)
    return (file for (packed,) in fetch(db, query) for file in _whole(packed).items())


class RecordReader:
    """Keeps the last blocks that it read, since neighbours are often asked for together."""

    def __init__(self, db: Db) -> None:
        self._db = db
        self._unpacked = lru_cache(maxsize=256)(_whole)
        self._last_of_run: dict[str, Block] = {}

    def get(self, run_id: str, asset: str, key: str) -> Record | None:
        body = self.body(run_id, asset, key)
        return unpack_record(body) if body else None

    def body(self, run_id: str, asset: str, key: str) -> bytes | None:
        name = file_name(report_path(run_id, asset, key))
        if name not in self._last_of_run.get(run_id, ()):
            if len(self._last_of_run) >= _RUNS_KEPT:
                self._last_of_run.popitem()  # the newest, since runs are read in cycles
            self._last_of_run[run_id] = self._block(run_id, asset, key)
        return self._last_of_run[run_id].get(name)

    def _block(self, run_id: str, asset: str, key: str) -> Block:
        query = select(_blocks.packed).where(
            _blocks.run_id == run_id, _blocks.first_slot <= _slot(asset, key)
        )
        packed = self._db.scalar(query.order_by(_blocks.first_slot.desc()).limit(1))
        return self._unpacked(packed) if packed else {}

    def of_work(self, work: Work, key: str) -> Record | None:
        """The work's record for the key, or else for the last partition that it was for."""
        return self.get(work.run_id, work.asset, key if key in work.keys or not work.keys else work.keys[-1])


def _slot(asset: str, key: str) -> str:
    return f"{asset} {key}"


def _whole(packed: bytes) -> Block:
    if (block := unpack_block(packed)) is None:
        raise EvidenceError("The ledger's copy of a record is damaged. Run `evidence_tool verify`.")
    return block
