"""The ledger's tables. Times are `common.times.stamp` text, which sorts the same in both databases.

A change here needs a revision in `migrations/`, and a higher `VERSION`.
"""

from functools import partial
from typing import Any

from sqlalchemy import (
    Boolean,
    Column,
    Connection,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TextClause,
    event,
    text,
)
from sqlalchemy.ext.compiler import compiles

VERSION = 2

metadata = MetaData()


class _BytewiseText(Text):
    """Sorts by bytes on PostgreSQL too, so that a day's hours are one range of the index.

    `Text(collation="C")` would put COLLATE after each parameter as well, which BETWEEN does not allow.
    """


@compiles(_BytewiseText, "postgresql")
def _with_collation(*_: object, **__: object) -> str:
    return 'TEXT COLLATE "C"'


TEXT = _BytewiseText()


def _key(*names: str) -> list[Column[Any]]:
    return [Column(name, TEXT, primary_key=True) for name in names]


def _text(*names: str) -> list[Column[Any]]:
    return [Column(name, TEXT) for name in names]


def _serial() -> Column[int]:
    return Column("id", Integer, primary_key=True)


def _position() -> Column[int]:
    return Column("position", Integer, primary_key=True, autoincrement=False)


def _index_where_set(name: str, column: str) -> Index:
    where = text(f"{column} IS NOT NULL")
    index = Index(name, column, sqlite_where=where)
    # Naming PostgreSQL here would import its dialect, which takes a sixth of the time of `gate`.
    event.listen(index, "before_create", partial(_limit_on_postgresql, where))
    return index


def _limit_on_postgresql(where: TextClause, index: Index, db: Connection, **_: Any) -> None:
    if db.dialect.name == "postgresql":
        index.dialect_kwargs["postgresql_where"] = where


# `moved_to` names the PostgreSQL ledger that `ledger copy` has made of this one.
version = Table("evidence_version", metadata, Column("version", Integer, nullable=False), *_text("moved_to"))

# What happened. These are only ever appended to.

facts = Table(
    "evidence_facts",
    metadata,
    _position(),
    *_text("recorded_at", "actor", "type", "subject", "first_key", "last_key", "at", "body"),
    Column("packed", LargeBinary),  # in place of `body`, compressed, for the kinds that come in bulk
    *_text("chain"),
    Index("evidence_facts_by_subject", "subject", "last_key", "first_key"),
)

# A DSSE envelope for the fact at that position.
signatures = Table("evidence_signatures", metadata, _position(), *_text("envelope"))

runs = Table(
    "evidence_runs",
    metadata,
    _position(),
    Column("run_id", TEXT, unique=True, nullable=False),
    *_text("chain", "artifacts", "fingerprint", "store_id", "recorded_at"),
    Column("dry_run", Boolean),
    Column("index_body", LargeBinary),  # compressed
    Index("evidence_runs_by_artifacts", "artifacts"),
)

record_blocks = Table(
    "evidence_record_blocks", metadata, *_key("run_id", "first_slot"), Column("packed", LargeBinary)
)

invocations = Table(
    "evidence_invocations",
    metadata,
    *_key("invocation_id"),
    *_text("partition"),
    Column("incomplete", Boolean),
    Column("empty_or_sampled", Boolean),
)

# Caches, which `ledger rebuild` makes again from the facts.

definitions = Table(
    "evidence_definitions",
    metadata,
    *_key("id"),
    *_text("search_name"),
    Column("body", LargeBinary),
    Index("evidence_definitions_by_name", "search_name"),
)

table_states = Table(
    "evidence_table_states",
    metadata,
    *_key("id"),
    *_text("past_parents"),
    Column("body", LargeBinary),
    _index_where_set("evidence_table_states_with_past_parents", "past_parents"),
)

states = Table(
    "evidence_partition_states",
    metadata,
    *_key("asset", "partition"),
    *_text("state", "settled", "basis", "source", "waived_by", "notice", "recheck_at", "awaits_work_on"),
    _index_where_set("evidence_partition_states_by_recheck", "recheck_at"),
    _index_where_set("evidence_partition_states_awaiting_work", "awaits_work_on"),
)

# What consumers and publishers have been told, and have done.

events = Table(
    "evidence_events",
    metadata,
    _serial(),
    *_text("at", "type", "asset", "partition", "state", "basis", "run_id", "note", "notice", "codes"),
    Column("withdrawal", Boolean),
    Index("evidence_events_by_asset", "asset", "partition"),
)

triggers = Table(
    "evidence_triggers",
    metadata,
    *_key("idempotency_key"),
    *_text(
        "kind", "consumer", "partition", "status", "relied_on", "holder", "not_before", "changed_at", "note"
    ),
    Column("deliveries", Integer),
    Column("failures", Integer),
    Index("evidence_triggers_by_consumer", "consumer", "partition"),
    Index("evidence_triggers_by_status", "status"),
)

alerts = Table(
    "evidence_alerts",
    metadata,
    _serial(),
    *_text("at", "consumer", "partition", "deadline", "missing"),
    Index("evidence_alerts_once", "consumer", "partition", unique=True),
)

# For each target of `publish`: how far it has come in the events and in the alerts, the entries before
# that which are still pending, and the messages that it is never to be sent again.
cursors = Table("evidence_cursors", metadata, *_key("target", "stream"), Column("position", Integer))
pending = Table(
    "evidence_owed", metadata, *_key("target", "stream"), Column("entry", Integer, primary_key=True)
)
published = Table("evidence_published", metadata, *_key("target", "idempotency_key"))

# For each chat target: the incidents that it has been told of, and that have not recovered.
incidents = Table("evidence_incidents", metadata, *_key("target", "id"), *_text("body"))

# The service's tokens, which are a cache of the facts about them, and the POSTs that it answered lately.
tokens = Table(
    "evidence_tokens",
    metadata,
    *_key("digest"),
    *_text("name", "role", "created_at", "created_by", "revoked_at", "revoked_by"),
)
requests = Table(
    "evidence_requests",
    metadata,
    *_key("actor", "idempotency_key"),
    *_text("digest", "at", "subject", "answer"),
    Column("position", Integer),
    Index("evidence_requests_by_time", "at"),
)
