"""The table `evidence_status`, which gives SQL and BI users the gate's answers."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from msgspec import Struct

from evidence_tool.artifacts.project import read_project_file
from evidence_tool.common.partitions import UNPARTITIONED
from evidence_tool.common.times import utc
from evidence_tool.warehouse.connection import Connection
from evidence_tool.warehouse.failures import Failure
from evidence_tool.warehouse.promotion import run_promotions
from evidence_tool.warehouse.tables import find_catalog
from evidence_tool.warehouse.targets import STATUS_TABLE, Target, new_batch, owner, refusals

# One `insert`. Escaped, it stays under the million characters that Trino and BigQuery take.
_BATCH_CHARS = 150_000
_REASON_CHARS = 2000


class StatusRow(Struct, frozen=True):
    asset_key: str
    name: str
    partition_key: str
    usable: bool
    verdict: str | None
    reason: str | None
    behind: bool  # a newer version is waiting
    run_id: str | None
    evaluated_at: datetime


class StatusTable(Struct, frozen=True):
    schema: str
    rows: Sequence[StatusRow]  # all of them: a row that is not here is removed
    database: str | None = None  # None for the default one of the dbt profile


def write_status(connection: Connection, tables: Sequence[StatusTable]) -> list[Failure | None]:
    """Replaces each table's rows atomically, in one start of dbt. None stands for success."""
    catalog = find_catalog(connection, {})
    project = str(read_project_file(connection.project_dir).get("name"))
    targets = [Target(table.database, table.schema, STATUS_TABLE) for table in tables]
    refused = refusals(catalog, targets)
    jobs = [
        {
            "table": {},
            "target": target,
            "owners": [owner("project", project)],
            "batch": new_batch(),
            "partitioning": None,
            "parts": {UNPARTITIONED: {"place": UNPARTITIONED}},
            "expected": {UNPARTITIONED: None},  # whatever is staged
            "remove": [],
            "exclude": [],
            "status_rows": list(_batches(table.rows)),
        }
        for table, target, refusal in zip(tables, targets, refused, strict=True)
        if not refusal
    ]
    failures = (
        answer if isinstance(answer, Failure) else answer.refusal
        for answer in run_promotions(connection, catalog, jobs)
    )
    return [refusal or next(failures) for refusal in refused]


def _batches(rows: Sequence[StatusRow]) -> Iterator[str]:
    """Lines of tab-separated text, as macros/promotion/status.sql reads them."""
    lines: list[str] = []
    size = 0
    for row in rows:
        lines.append("\t".join(map(_printable, _texts(row))))
        size += len(lines[-1])
        if size > _BATCH_CHARS:
            yield "\n".join(lines)
            lines, size = [], 0
    if lines:
        yield "\n".join(lines)


def _texts(row: StatusRow) -> list[str]:
    return [
        *(row.asset_key, row.name, row.partition_key, str(row.usable).lower(), row.verdict or ""),
        *((row.reason or "")[:_REASON_CHARS], str(row.behind).lower(), row.run_id or ""),
        utc(row.evaluated_at).isoformat(" ", "milliseconds"),
    ]


def _printable(text: str) -> str:
    return text if text.isprintable() else "".join(char if char.isprintable() else " " for char in text)
