"""Keeping each `evidence_status` table equal to the gate's answers."""

from collections.abc import Iterator
from datetime import datetime

from msgspec.structs import replace

from evidence_tool.datasets.answers import Answer, answer_from
from evidence_tool.datasets.promoted import PromotedCopies
from evidence_tool.store import facts
from evidence_tool.store.view import LedgerView, reading
from evidence_tool.store.workspace import Workspace
from evidence_tool.verdict.definitions import Definition
from evidence_tool.verdict.facts import DAWN
from evidence_tool.warehouse.connection import Connection
from evidence_tool.warehouse.failures import Failure
from evidence_tool.warehouse.status import StatusRow, StatusTable, write_status

_MOST_WRITES = 3


def refresh_status(
    workspace: Workspace, connection: Connection, project: str, promoted: bool = True
) -> dict[str, Failure | None]:
    """By schema, why its table was not written, or None. Without `promoted`, only that of `status_schema`.

    If the answers change meanwhile, it is written again: a slower writer must not put old answers back.
    """
    outcome: dict[str, Failure | None] = {}
    written, head = None, None
    for _ in range(_MOST_WRITES):
        with reading(workspace) as view:
            if head == (head := facts.head(view.db)):
                break
            tables = status_tables(view, project, workspace.config.status_schema)
        tables = [table for table in tables if promoted or table.schema == workspace.config.status_schema]
        if not tables or written == (written := _undated(tables)):
            break
        for table, failure in zip(tables, write_status(connection, tables), strict=True):
            outcome[table.schema] = outcome.get(table.schema) or failure
    return outcome


def status_tables(view: LedgerView, project: str, status_schema: str | None) -> list[StatusTable]:
    promoted = PromotedCopies(view)
    rows: dict[str, list[StatusRow]] = {status_schema: []} if status_schema else {}
    databases: dict[str, set[str | None]] = {}
    for definition in view.definitions().values():
        schema = definition.policy.promote_to if definition.project == project else None
        if schema and definition.dataset.relation:
            rows.setdefault(schema, []).extend(_of_copies(view, promoted, definition))
            databases.setdefault(schema, set()).add(_database(definition.dataset.relation))
        if status_schema and schema != status_schema:
            rows[status_schema] += _of_working_table(view, definition)
    return [
        StatusTable(schema, schema_rows, database)
        for schema, schema_rows in sorted(rows.items())
        for database in sorted(databases.get(schema, [None]), key=str)
    ]


def _of_copies(view: LedgerView, promoted: PromotedCopies, definition: Definition) -> Iterator[StatusRow]:
    keys = promoted.keys(definition)
    view.evaluator.knowledge.forget_facts()
    view.evaluator.knowledge.load([definition.id], keys)
    for key in keys:
        if status := promoted.status(definition, key):
            yield _row(definition, status.answer, status.behind, view.now)


def _of_working_table(view: LedgerView, definition: Definition) -> Iterator[StatusRow]:
    keys = view.keys_of(definition.id)
    view.evaluator.knowledge.forget_facts()
    view.evaluator.knowledge.load([definition.id], keys)
    for key in keys:
        yield _row(definition, answer_from(view.evaluator.answer(definition.id, key), key), False, view.now)


def _row(definition: Definition, answer: Answer, behind: bool, now: datetime) -> StatusRow:
    return StatusRow(
        asset_key=definition.id,
        name=definition.dataset.name,
        partition_key=answer.partition,
        usable=answer.usable,
        verdict=answer.verdict,
        reason=answer.reason,
        behind=behind,
        run_id=answer.run_id,
        evaluated_at=now,
    )


def _database(relation: str) -> str | None:
    """A copy is in its working table's database, on engines that have one."""
    parts = relation.rsplit(".", 2)
    return parts[0] if len(parts) == 3 else None


def _undated(tables: list[StatusTable]) -> list[StatusTable]:
    return [replace(table, rows=[replace(row, evaluated_at=DAWN) for row in table.rows]) for table in tables]
