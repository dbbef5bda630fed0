"""What the ledger remembers of each dbt invocation, so that its artifacts cannot be told a second way."""

from sqlalchemy import select

from evidence_tool.artifacts.model import FRESHNESS, Invocation, Run
from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.partitions import UNPARTITIONED, spans
from evidence_tool.store import tables
from evidence_tool.store.ledger import Db
from evidence_tool.store.rows import put_rows


def restore(db: Db, run: Run, keys: list[str]) -> None:
    """Refuse an invocation that is on record under another partition, and restore what `build` saw of it."""
    invocations = _partitioned(run)
    query = select(tables.invocations).where(tables.invocations.c.invocation_id.in_(invocations))
    for known in db.execute(query):
        invocation = invocations[known.invocation_id]
        if known.partition != (partition := _partition(invocation, keys)):
            raise EvidenceError(
                f"The dbt invocation {invocation.id} in run_results.json is on record as "
                f"{known.partition}, so it "
                f"cannot stand for {partition}. Run dbt again for that partition."
            )
        invocation.incomplete |= known.incomplete
        if invocation.empty_or_sampled is None:
            invocation.empty_or_sampled = known.empty_or_sampled


def remember(db: Db, run: Run, keys: list[str]) -> None:
    rows = [
        (invocation.id, _partition(invocation, keys), invocation.incomplete, invocation.empty_or_sampled)
        for invocation in _partitioned(run).values()
    ]
    put_rows(db, tables.invocations, rows, replace=True)


def _partitioned(run: Run) -> dict[str, Invocation]:
    """Freshness is of no partition: one sources.json may serve the runs of many."""
    return {invocation.id: invocation for invocation in run.invocations if invocation.command != FRESHNESS}


def _partition(invocation: Invocation, keys: list[str]) -> str:
    return ", ".join(spans(invocation.keys or keys)) or UNPARTITIONED
