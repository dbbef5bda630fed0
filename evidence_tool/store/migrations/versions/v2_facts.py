"""Facts in place of frozen verdicts."""

from typing import Any

from alembic import op
from sqlalchemy import Boolean, Column, Integer, LargeBinary, text

from evidence_tool.store.migrations.from_v1 import convert
from evidence_tool.store.tables import TEXT

revision = "2"
down_revision = "1"


def upgrade() -> None:
    op.create_table(
        "evidence_facts",
        Column("position", Integer, primary_key=True, autoincrement=False),
        *_text("recorded_at", "actor", "type", "subject", "first_key", "last_key", "at", "body"),
        Column("packed", LargeBinary),
        *_text("chain"),
    )
    op.create_index("evidence_facts_by_subject", "evidence_facts", ["subject", "last_key", "first_key"])
    op.create_table(
        "evidence_signatures",
        Column("position", Integer, primary_key=True, autoincrement=False),
        *_text("envelope"),
    )
    op.add_column("evidence_version", Column("moved_to", TEXT))
    op.create_table("evidence_record_blocks", *_key("run_id", "first_slot"), Column("packed", LargeBinary))
    op.create_table("evidence_definitions", *_key("id"), *_text("search_name"), Column("body", LargeBinary))
    op.create_index("evidence_definitions_by_name", "evidence_definitions", ["search_name"])
    op.create_table("evidence_table_states", *_key("id"), *_text("past_parents"), Column("body", LargeBinary))
    _index_where_set("evidence_table_states_with_past_parents", "evidence_table_states", "past_parents")
    op.create_table(
        "evidence_partition_states",
        *_key("asset", "partition"),
        *_text("state", "settled", "basis", "source", "waived_by", "notice", "recheck_at", "awaits_work_on"),
    )
    _index_where_set("evidence_partition_states_by_recheck", "evidence_partition_states", "recheck_at")
    _index_where_set("evidence_partition_states_awaiting_work", "evidence_partition_states", "awaits_work_on")
    for column in (*_text("notice", "codes"), Column("withdrawal", Boolean)):
        op.add_column("evidence_events", column)
    op.create_table("evidence_incidents", *_key("target", "id"), *_text("body"))
    op.create_table(
        "evidence_tokens",
        *_key("digest"),
        *_text("name", "role", "created_at", "created_by", "revoked_at", "revoked_by"),
    )
    op.create_table(
        "evidence_requests",
        *_key("actor", "idempotency_key"),
        *_text("digest", "at", "subject", "answer"),
        Column("position", Integer),
    )
    op.create_index("evidence_requests_by_time", "evidence_requests", ["at"])
    op.create_index("evidence_triggers_by_status", "evidence_triggers", ["status"])
    convert(op.get_bind())
    for table in ("evidence_records", "evidence_datasets", "evidence_states", "evidence_waivers"):
        op.drop_table(table)


def _key(*names: str) -> list[Column[Any]]:
    return [Column(name, TEXT, primary_key=True) for name in names]


def _text(*names: str) -> list[Column[Any]]:
    return [Column(name, TEXT) for name in names]


def _index_where_set(name: str, table: str, column: str) -> None:
    where = text(f"{column} IS NOT NULL")
    op.create_index(name, table, [column], sqlite_where=where, postgresql_where=where)
