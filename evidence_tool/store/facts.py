"""The facts in the ledger, and the hash chain over them."""

import hashlib
from collections.abc import Collection, Iterable, Iterator
from datetime import datetime
from operator import itemgetter
from typing import Any, NamedTuple, get_args

import msgspec
from sqlalchemy import ColumnElement, Select, bindparam, func, select

from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.times import stamp
from evidence_tool.store import tables
from evidence_tool.store.ledger import Db
from evidence_tool.store.packing import PackingError, packer, unpack
from evidence_tool.store.rows import among, fetch, put_rows
from evidence_tool.verdict.definitions import Definition
from evidence_tool.verdict.facts import (
    DAWN,
    AssetFact,
    Described,
    Fact,
    Profiled,
    ProjectDescribed,
    Promoted,
    Pruned,
    RunRecorded,
    TokenChanged,
    Work,
)
from evidence_tool.verdict.knowledge import KeyRange

CHAIN_START = "0" * 64

# The subjects of facts that are about no asset. No dataset's id starts with a space.
_DEFINITIONS, _PROJECT, _RUN = " definitions", " project ", " run "
_TOKENS, _PRUNED, _PROMOTED = " tokens", " pruned", " promoted "
_AFTER = "~"  # sorts after all that can follow a time key in the key of one of its parts
_IN_BULK = (Work, Profiled, Promoted, Described, ProjectDescribed)
_TAGS = {kind: str(kind.__struct_config__.tag) for kind in get_args(Fact)}
_ENCODER, _DECODER = msgspec.json.Encoder(), msgspec.json.Decoder(Fact)

_facts = tables.facts.c
# The gate's queries are made once: making one takes longer than running it.
_ABOUT = select(_facts.position, _facts.body, _facts.packed).where(among(_facts.subject))
_ABOUT_KEYS = _ABOUT.where(_facts.last_key >= bindparam("first"), _facts.first_key <= bindparam("last"))
IS_RUN = (_facts.subject >= _RUN) & (_facts.subject < _RUN[:-1] + "!")


class FactRow(NamedTuple):
    position: int
    recorded_at: str
    actor: str
    type: str
    subject: str
    first_key: str
    last_key: str
    at: str
    body: str | None
    packed: bytes | None
    chain: str


def append(db: Db, facts: Iterable[Fact], recorded_at: str, actor: str) -> list[FactRow]:
    """`actor` is for the facts that do not say who made them."""
    position, chain = head(db)
    rows, pack = [], packer()
    for fact in facts:
        position += 1
        encoded, who = _ENCODER.encode(fact), getattr(fact, "by", actor)
        packed = pack(encoded) if isinstance(fact, _IN_BULK) else None
        chain = link(chain, recorded_at, who, packed or encoded)
        body = None if packed else encoded.decode()
        rows.append(FactRow(position, recorded_at, who, *index_of(fact), body, packed, chain))
    put_rows(db, tables.facts, rows)
    return rows


def head(db: Db) -> tuple[int, str]:
    """The last fact's position, and its link in the chain."""
    last = db.execute(select(_facts.position, _facts.chain).order_by(_facts.position.desc()).limit(1)).first()
    return (last.position, last.chain) if last else (0, CHAIN_START)


def link(previous: str, recorded_at: str, actor: str, stored: bytes) -> str:
    return hashlib.sha256(f"{previous}\n{recorded_at}\n{actor}\n".encode() + stored).hexdigest()


def index_of(fact: Fact) -> tuple[str, str, str, str, str]:
    """The columns by which a fact is found: its type, subject, first and last key, and time."""
    kind, at = _TAGS[type(fact)], stamp(fact.at)
    if isinstance(fact, Work) and len(fact.keys) == 1:  # nearly all
        return kind, fact.asset, fact.keys[0], fact.keys[0] + _AFTER, at
    if isinstance(fact, RunRecorded):
        return kind, _RUN + ("" if fact.dry_run else fact.project), "", at, at
    if isinstance(fact, Described):
        return kind, _DEFINITIONS, "", "", at
    if isinstance(fact, Pruned):
        return kind, _PRUNED, "", "", at
    if isinstance(fact, ProjectDescribed):
        return kind, _PROJECT + fact.project, "", "", at
    if isinstance(fact, Promoted):
        return kind, _PROMOTED + fact.asset, "", "", at
    if isinstance(fact, TokenChanged):
        return kind, _TOKENS, "", "", at
    return (
        kind,
        fact.asset,
        min(fact.keys, default=""),
        max([key + _AFTER for key in fact.keys], default=""),
        at,
    )


def of_kind(kind: type[RunRecorded | Described | ProjectDescribed | Promoted]) -> ColumnElement[bool]:
    """The condition that finds these facts by the index."""
    start = {RunRecorded: _RUN, Described: _DEFINITIONS, ProjectDescribed: _PROJECT, Promoted: _PROMOTED}[
        kind
    ]
    return _facts.subject.between(start, start + "\U0010ffff")


def promoting(ids: Iterable[str]) -> ColumnElement[bool]:
    """The condition that finds the assets' promotions."""
    return among(_facts.subject, [_PROMOTED + asset for asset in ids])


def decode(body: str | None, packed: bytes | None) -> Any:
    try:
        return _DECODER.decode(unpack(packed) if packed else body or "")
    except (msgspec.DecodeError, PackingError, TypeError) as error:
        raise EvidenceError(
            f"A fact in the ledger is damaged: {error}. Run `evidence_tool verify`."
        ) from error


def about(
    db: Db,
    ids: Collection[str],
    keys: KeyRange | None = None,
    since: datetime = DAWN,
    recorded_by: str | None = None,
    kinds: Collection[type[AssetFact]] = (),
) -> list[AssetFact]:
    """The assets' facts, in the order recorded."""
    query = _recorded_by(_ABOUT_KEYS if keys else _ABOUT, recorded_by)
    bounds = {"first": keys.first, "last": keys.last + _AFTER} if keys else {}
    if since > DAWN:
        query = query.where(_facts.at >= stamp(since))
    if kinds:
        query = query.where(_facts.type.in_([_TAGS[kind] for kind in kinds]))
    rows = sorted(fetch(db, query, among=ids, **bounds), key=itemgetter(0))
    return [decode(body, packed) for _, body, packed in rows]


def promotions(db: Db, ids: Collection[str], recorded_by: str | None = None) -> list[Promoted]:
    """The assets' promotions, in the order recorded."""
    query = _recorded_by(select(_facts.position, _facts.body, _facts.packed), recorded_by)
    rows = sorted(fetch(db, query.where(promoting(ids))), key=itemgetter(0))
    return [decode(body, packed) for _, body, packed in rows]


def descriptions(db: Db, recorded_by: str | None = None) -> Iterator[Definition]:
    """Every definition that has been on record, oldest first."""
    query = _recorded_by(
        select(_facts.body, _facts.packed).where(_facts.subject == _DEFINITIONS), recorded_by
    )
    for row in fetch(db, query.order_by(_facts.position)):
        yield from decode(*row).definitions


def projects(db: Db, recorded_by: str | None = None, name: str | None = None) -> list[ProjectDescribed]:
    """The last description of each project, or of the one named."""
    subjects = (
        _facts.subject == _PROJECT + name if name else _facts.subject.between(_PROJECT, _PROJECT[:-1] + "!")
    )
    last = _recorded_by(select(func.max(_facts.position)).where(subjects), recorded_by).group_by(
        _facts.subject
    )
    query = select(_facts.body, _facts.packed).where(_facts.position.in_(last)).order_by(_facts.subject)
    return [decode(*row) for row in fetch(db, query)]


def token_changes(db: Db) -> list[TokenChanged]:
    """Oldest first."""
    query = select(_facts.body, _facts.packed).where(_facts.subject == _TOKENS).order_by(_facts.position)
    return [decode(*row) for row in fetch(db, query)]


def has_news(db: Db, asset: str, position: int) -> bool:
    """Whether a fact about the asset follows that position."""
    query = select(_facts.position).where(_facts.subject == asset, _facts.position > position)
    return db.scalar(query.limit(1)) is not None


def newest_run(db: Db, project: str) -> str:
    """When the project's newest counted run finished, as a stamp. Empty if it has none."""
    return db.scalar(select(func.max(_facts.last_key)).where(_facts.subject == _RUN + project)) or ""


def run_of(db: Db, work: Work, project: str) -> tuple[RunRecorded, str] | None:
    """The fact of the work's run, and who recorded it."""
    finished = stamp(work.run_finished)
    query = select(_facts.body, _facts.packed, _facts.actor).where(
        _facts.subject == _RUN + project, _facts.last_key == finished
    )
    found = ((decode(body, packed), actor) for body, packed, actor in fetch(db, query))
    return next(((run, actor) for run, actor in found if run.run_id == work.run_id), None)


def pruned(db: Db) -> dict[str, Pruned]:
    """For each run whose folder has gone into an archive, the newest fact that says which."""
    query = select(_facts.body, _facts.packed).where(_facts.subject == _PRUNED).order_by(_facts.position)
    found = (decode(*row) for row in fetch(db, query))
    return {run_id: fact for fact in found for run_id in fact.run_ids}


def archive_of(db: Db, run_id: str) -> str | None:
    """Where `prune` has put the run's folder."""
    query = select(_facts.body).where(_facts.subject == _PRUNED, _facts.body.contains(f'"{run_id}"'))
    body = db.scalar(query.order_by(_facts.position.desc()).limit(1))
    return decode(body, None).archive if body else None


def rows_after(db: Db, position: int, limit: int) -> list[FactRow]:
    query = select(tables.facts).where(_facts.position > position).order_by(_facts.position).limit(limit)
    return [FactRow(*row) for row in fetch(db, query)]


def _recorded_by(query: Select[Any], moment: str | None) -> Select[Any]:
    return query if moment is None else query.where(_facts.recorded_at <= moment)
