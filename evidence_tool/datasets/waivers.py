"""A person's recorded override of one blocked record."""

from datetime import datetime

from msgspec import Struct
from msgspec.structs import astuple, replace
from sqlalchemy import ColumnElement, Connection, select

from evidence_tool.common import partitions
from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.times import brief, stamp
from evidence_tool.datasets import catalog
from evidence_tool.datasets.answers import reason_of, worst_standing
from evidence_tool.datasets.coverage import coverage_of
from evidence_tool.datasets.journal import journal
from evidence_tool.store import tables
from evidence_tool.store.ledger import put_rows
from evidence_tool.store.workspace import Workspace


class Waiver(Struct):
    asset: str
    partition: str
    run_id: str
    by: str
    reason: str
    at: str
    until: str | None


def waive(
    workspace: Workspace, asset: str, partition: str, *, by: str, reason: str, until: datetime | None = None
) -> Waiver:
    """Open the plain gate for the record that stands, until `until` or until newer evidence."""
    key, by, reason = partitions.single(partition), by.strip(), reason.strip()
    if not by or not reason:
        raise EvidenceError("A waiver says who gave it and why. Fill in --by and --reason.")
    with journal(workspace) as changes:
        now, ends = changes.now, stamp(until) if until else None
        if ends and ends <= now:
            raise EvidenceError(f"--until {brief(ends)} has already passed. Give a later time.")
        dataset = catalog.require(changes.db, asset)
        old = worst_standing(coverage_of(changes.db, dataset, [key]), key, now)
        if old.state(now) not in ("FAILED", "SKIPPED") or old.basis != "evidence" or not old.run_id:
            raise EvidenceError(
                f"{dataset.id} at {key} is {old.state(now)} ({reason_of(old, now)}). "
                "Only a blocked record can be waived."
            )
        if dataset.partitioned and old.partition != key:
            raise EvidenceError(
                f"The record that blocks {dataset.id} at {key} is for {old.partition}. Waive that partition."
            )
        if old.past_ttl(now):
            raise EvidenceError(
                f"The record of {dataset.id} at {key} is past its TTL. Rebuild the partition."
            )
        waiver = Waiver(dataset.id, old.partition, old.run_id, by, reason, now, ends)
        put_rows(changes.db, tables.waivers, [astuple(waiver)])
        changes.change(
            old,
            replace(old, waived_by=by, waived_reason=reason, waived_until=ends),
            f"waived by {by}: {reason}",
        )
    return waiver


def waivers_where(db: Connection, *conditions: ColumnElement[bool]) -> list[Waiver]:
    query = select(tables.waivers).where(*conditions).order_by(tables.waivers.c.id)
    return [Waiver(*row[1:]) for row in db.execute(query)]
