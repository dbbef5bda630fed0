"""The cached definitions and table states, and the ledger as the evaluator's source."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import datetime
from typing import TypeVar

import msgspec
from sqlalchemy import Table, bindparam, select

from evidence_tool.common.errors import EvidenceError
from evidence_tool.store import facts, tables
from evidence_tool.store.ledger import Db
from evidence_tool.store.packing import PackingError, packer, unpack
from evidence_tool.store.rows import among, fetch, put_rows
from evidence_tool.verdict.definitions import Definition
from evidence_tool.verdict.facts import NEVER, AssetFact
from evidence_tool.verdict.knowledge import KeyRange, Knowledge, Source
from evidence_tool.verdict.table import TableState

T = TypeVar("T")

_VERSION = re.compile(r"\.v\d[\w.]*$")
_ENCODER, _STATE_ENCODER = msgspec.json.Encoder(), msgspec.msgpack.Encoder()
_DEFINITION, _STATE = msgspec.json.Decoder(Definition).decode, msgspec.msgpack.Decoder(TableState).decode

# The gate's queries are made once: making one takes longer than running it.
_NAMED_LIKE = select(tables.definitions.c.body).where(
    (tables.definitions.c.id == bindparam("id"))
    | (tables.definitions.c.search_name == bindparam("search_name"))
)
_BY_ID = {
    table: select(table.c.id, table.c.body).where(among(table.c.id))
    for table in (tables.definitions, tables.table_states)
}


class LedgerSource(Source):
    def __init__(self, db: Db, known: Mapping[str, Definition] | None = None) -> None:
        """`known` has all the definitions, where they have been read already."""
        self._db, self._known = db, known

    def definitions(self, ids: Collection[str] | None) -> dict[str, Definition]:
        if ids is None and self._known is not None:
            return dict(self._known)
        return _load(self._db, tables.definitions, ids, _DEFINITION)

    def states(self, ids: Collection[str]) -> dict[str, TableState]:
        return _load(self._db, tables.table_states, ids, lambda body: _STATE(unpack(body)))

    def past_parents(self) -> dict[str, list[str]]:
        columns = tables.table_states.c
        query = select(columns.id, columns.past_parents).where(columns.past_parents.is_not(None))
        return {asset: msgspec.json.decode(parents) for asset, parents in fetch(self._db, query)}

    def facts(self, ids: Collection[str], keys: KeyRange | None, since: datetime) -> Iterable[AssetFact]:
        return facts.about(self._db, ids, keys, since)


class FactsOnly(Source):
    """The ledger without its caches, and without facts that were recorded, or happened, too late."""

    def __init__(
        self,
        db: Db,
        known: Mapping[str, Definition],
        recorded_by: str | None = None,
        happened_by: datetime = NEVER,
    ) -> None:
        self._db, self._known, self._recorded_by, self._happened_by = db, known, recorded_by, happened_by

    def definitions(self, ids: Collection[str] | None) -> dict[str, Definition]:
        return {
            asset: self._known[asset]
            for asset in (self._known if ids is None else ids)
            if asset in self._known
        }

    def facts(self, ids: Collection[str], keys: KeyRange | None, since: datetime) -> Iterable[AssetFact]:
        found = facts.about(self._db, ids, keys, since, self._recorded_by)
        return [fact for fact in found if fact.at <= self._happened_by]


def search_name(name: str) -> str:
    """What all of a dataset's names end in."""
    return _VERSION.sub("", name.casefold()).replace("/", ".").rpartition(".")[2]


def definitions_like(db: Db, name: str) -> list[Definition]:
    """Those that could go by the name."""
    rows = fetch(db, _NAMED_LIKE, id=name, search_name=search_name(name))
    return [_decoded(_DEFINITION, body) for (body,) in rows]


def save_definitions(db: Db, definitions: Iterable[Definition]) -> None:
    rows = ((new.id, search_name(new.dataset.name), _ENCODER.encode(new)) for new in definitions)
    put_rows(db, tables.definitions, rows, replace=True)


def save_table_states(db: Db, knowledge: Knowledge, assets: Iterable[str]) -> None:
    pack, encoded = packer(level=-1), bytearray()

    def row(asset: str) -> tuple[str, str | None, bytes]:
        state = knowledge.state(asset)
        past = state.past_parents(knowledge.definition(asset).reads)
        _STATE_ENCODER.encode_into(state, encoded)
        return asset, _ENCODER.encode(past).decode() if past else None, pack(encoded)

    put_rows(db, tables.table_states, map(row, assets), replace=True)


def clear(db: Db) -> None:
    db.execute(tables.definitions.delete())
    db.execute(tables.table_states.delete())


def _load(db: Db, table: Table, ids: Collection[str] | None, decode: Callable[[bytes], T]) -> dict[str, T]:
    if ids is None:
        rows = fetch(db, select(table.c.id, table.c.body).order_by(table.c.id))
    else:
        rows = fetch(db, _BY_ID[table], among=ids)
    return {asset: _decoded(decode, body) for asset, body in rows}


def _decoded(decode: Callable[[bytes], T], body: bytes) -> T:
    try:
        return decode(body)
    except (msgspec.DecodeError, PackingError, TypeError) as error:
        raise EvidenceError(
            f"The ledger's cache is damaged: {error}. Run `evidence_tool ledger rebuild`."
        ) from error
