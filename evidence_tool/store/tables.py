"""The ledger's tables. Times are `common.times.stamp` text, which sorts the same in both databases."""

from typing import Any

from sqlalchemy import Boolean, Column, Index, Integer, LargeBinary, MetaData, Table, Text

VERSION = 1

metadata = MetaData()

# Byte order on PostgreSQL too, so that a day's hours are one range of the index.
_TEXT = Text().with_variant(Text(collation="C"), "postgresql")


def _key(*names: str) -> list[Column[Any]]:
    return [Column(name, _TEXT, primary_key=True) for name in names]


def _text(*names: str) -> list[Column[Any]]:
    return [Column(name, _TEXT) for name in names]


def _serial() -> Column[int]:
    return Column("id", Integer, primary_key=True)


version = Table("evidence_version", metadata, Column("version", Integer, nullable=False))

runs = Table(
    "evidence_runs",
    metadata,
    Column("position", Integer, primary_key=True, autoincrement=False),
    Column("run_id", _TEXT, unique=True, nullable=False),
    *_text("chain", "artifacts", "fingerprint", "store_id", "recorded_at"),
    Column("dry_run", Boolean),
    Column("index_body", LargeBinary),
    Index("evidence_runs_by_artifacts", "artifacts"),
)

invocations = Table(
    "evidence_invocations",
    metadata,
    *_key("invocation_id"),
    *_text("partition"),
    Column("incomplete", Boolean),
    Column("empty_or_sampled", Boolean),
)

records = Table(
    "evidence_records",
    metadata,
    *_key("asset", "partition", "run_id"),
    *_text("path", "status", "decision"),
    Column("body", LargeBinary),
    Index("evidence_records_by_run", "run_id"),
)

datasets = Table(
    "evidence_datasets",
    metadata,
    *_key("id"),
    *_text("name", "namespace", "kind", "owner", "description", "relation"),
    Column("has_build", Boolean),
    Column("partitioned", Boolean),
    *_text("columns", "parents", "dagster_key", "described_at", "search_name"),
    Index("evidence_datasets_by_name", "search_name"),
)

states = Table(
    "evidence_states",
    metadata,
    *_key("asset", "partition"),
    *_text("settled", "basis", "status", "decision", "run_id", "note"),
    *_text("as_of", "run_finished_at", "built_at", "expires_at"),
    *_text("waived_by", "waived_reason", "waived_until", "producers"),
    *_text("mended_by", "bad_from", "bad_until"),
    Index("evidence_states_by_past_failure", "bad_until"),
    Index("evidence_states_by_status", "status", "asset"),
    Index("evidence_states_by_expiry", "settled", "expires_at"),
)

events = Table(
    "evidence_events",
    metadata,
    _serial(),
    *_text("at", "type", "asset", "partition", "state", "basis", "run_id", "note"),
    Index("evidence_events_by_asset", "asset", "partition"),
)

waivers = Table(
    "evidence_waivers",
    metadata,
    _serial(),
    *_text("asset", "partition", "run_id", "by", "reason", "at", "until"),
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
)

alerts = Table(
    "evidence_alerts",
    metadata,
    _serial(),
    *_text("at", "consumer", "partition", "deadline", "missing"),
    Index("evidence_alerts_once", "consumer", "partition", unique=True),
)

# For each target of `publish`: how far it has come in the events and in the alerts, the entries before
# that which it is still owed, and the messages that it is never to be sent again.
cursors = Table("evidence_cursors", metadata, *_key("target", "stream"), Column("position", Integer))
owed = Table("evidence_owed", metadata, *_key("target", "stream"), Column("entry", Integer, primary_key=True))
published = Table("evidence_published", metadata, *_key("target", "idempotency_key"))
