"""The evidence record, as schemas/run_evidence.schema.json describes it."""

import hashlib
import re
from datetime import datetime
from functools import lru_cache
from typing import Literal

from msgspec import Struct

from evidence_tool.artifacts.model import FRESHNESS, Figure, Outcome

SCHEMA_VERSION = "run_evidence_v1"
LAKEHOUSE, ANALYTICS = "dependency.lakehouse", "dependency.analytics"

Status = Literal["passed", "warning", "skipped", "failed"]
Decision = Literal["release", "continue_with_note", "dry_run_only", "block"]
Effect = Literal["none", "note", "block", "fail"]
Scope = Literal["partition", "table"]

WROTE = ("success", "warn")  # the outcomes of a build that finished writing the table

_UNSAFE = re.compile(r"[^a-z0-9_-]+")


class Check(Struct, omit_defaults=True, gc=False):
    name: str
    status: Status
    kind: str | None = None
    dbt_id: str | None = None
    reason: str | None = None
    severity: str | None = None
    scope: Scope | None = None
    measured_partition: str | None = None
    filtered: bool = False
    thresholds: dict[str, Figure] | None = None
    measurements: dict[str, Figure] | None = None
    finished_at: datetime | None = None
    from_run: str | None = None
    caveats: tuple[str, ...] = ()
    column: str | None = None
    signature: str | None = None  # see `CheckSpec`
    # These two are given only with a failure.
    columns: tuple[str, ...] = ()  # the only columns that it spoils, where it is confined to some
    also_reads: tuple[str, ...] = ()

    @property
    def ran(self) -> bool:
        return self.status != "skipped"


class Build(Struct, omit_defaults=True, gc=False):
    outcome: Outcome
    finished_at: datetime
    dbt_invocation_id: str
    from_run: str | None = None
    caveats: tuple[str, ...] = ()

    @property
    def wrote(self) -> bool:
        return self.outcome in WROTE


class Ancestor(Struct, frozen=True, order=True, gc=False):
    asset_key: str
    partition_key: str


class Record(Struct, kw_only=True, gc=False):
    evidence_schema_version: str = SCHEMA_VERSION
    run_id: str
    asset_key: str
    partition_key: str
    status: Status
    downstream_decision: Decision | None = None
    reason_codes: list[str]
    next_action: str | None = None
    started_at: datetime
    finished_at: datetime
    report_path: str
    relation: str | None = None
    sample_path: str | None = None
    model_checksum: str | None = None
    input_row_count: int | None = None
    output_row_count: int | None = None
    source_snapshot_id: str | None = None
    output_snapshot_id: str | None = None
    lakehouse_snapshot_id: str | None = None
    source_snapshots: dict[str, str] = {}
    dbt_invocation_id: str | None = None
    semantic_metric_count: int | None = None
    data_release_id: str | None = None
    trace_id: str | None = None
    git_sha: str | None = None
    failed_ancestors: list[Ancestor] = []
    waived_ancestors: list[Ancestor] = []
    missing_checks: list[str] = []
    changed_effects: dict[str, Effect] = {}
    build: Build | None = None
    checks: list[Check] = []

    @property
    def is_dependency(self) -> bool:
        return self.asset_key in (LAKEHOUSE, ANALYTICS)

    @property
    def is_stale(self) -> bool:
        """Whether it is of a source whose freshness check failed."""
        return any(check.kind == FRESHNESS and check.status == "failed" for check in self.checks)

    @property
    def blocked(self) -> bool:
        return self.status in ("failed", "skipped") and not self.is_dependency


def report_path(run_id: str, asset_key: str, partition_key: str) -> str:
    """The record's place in the store. The digest keeps apart names that the safe letters would not."""
    digest = hashlib.sha256(f"{asset_key}\0{partition_key}".encode()).hexdigest()[:12]
    return f"{run_id}/{_safe(asset_key)[:64]}--{_safe(partition_key)[:24]}--{digest}.json"


@lru_cache(maxsize=1024)
def _safe(name: str) -> str:
    return _UNSAFE.sub("_", name.lower())
