"""One alert for each consumer and partition whose datasets are missing past the deadline."""

import msgspec
from msgspec import Struct
from sqlalchemy import ColumnElement, Connection, select

from evidence_tool.datasets.needs import Needs
from evidence_tool.datasets.triggers import triggers_of
from evidence_tool.store import tables
from evidence_tool.store.bundle import sha256
from evidence_tool.store.ledger import put_rows
from evidence_tool.store.workspace import Workspace

_alerts = tables.alerts.c


class Alert(Struct):
    id: int
    at: str
    consumer: str
    partition: str
    deadline: str
    missing: dict[str, str]  # each dataset, and why it cannot be used

    @property
    def idempotency_key(self) -> str:
        return sha256(msgspec.json.encode(["alert", self.consumer, self.partition]))[:32]


def alerts_where(db: Connection, *conditions: ColumnElement[bool]) -> list[Alert]:
    query = select(tables.alerts).where(*conditions).order_by(_alerts.id)
    return [
        Alert(**row._asdict() | {"missing": msgspec.json.decode(row.missing)}) for row in db.execute(query)
    ]


def overdue(workspace: Workspace, db: Connection, needs: Needs, keys: list[str] | None) -> list[Alert]:
    """The alerts that are due, and not yet raised."""
    now = workspace.now()
    settled = set(db.scalars(select(_alerts.partition).where(_alerts.consumer == needs.name)))
    settled |= {trigger.partition for trigger in triggers_of(db, needs.name).values()}
    found = []
    for key in keys or needs.expected_keys(workspace.clock.now()):
        deadline = None if key in settled else needs.deadline(key)
        if deadline and deadline <= now and (missing := needs.missing(key, now)):
            found.append(Alert(0, now, needs.name, key, deadline, {one.asset: one.reason for one in missing}))
    return found


def raise_alerts(db: Connection, alerts: list[Alert]) -> list[Alert]:
    last = db.scalar(select(_alerts.id).order_by(_alerts.id.desc()).limit(1)) or 0
    rows = [
        (one.at, one.consumer, one.partition, one.deadline, msgspec.json.encode(one.missing).decode())
        for one in alerts
    ]
    put_rows(db, tables.alerts, rows)
    return alerts_where(db, _alerts.id > last)
