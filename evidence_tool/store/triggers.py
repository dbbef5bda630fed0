"""Triggers and alerts in the ledger. A trigger is delivered by one dispatcher at a time, under a lease."""

from collections.abc import Collection, Iterable
from datetime import datetime, timedelta
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import asdict
from sqlalchemy import ColumnElement, func, select

from evidence_tool.common.times import stamp
from evidence_tool.store import tables
from evidence_tool.store.bundle import sha256
from evidence_tool.store.ledger import Db
from evidence_tool.store.rows import among, fetch, put_rows

Kind = Literal["consumer", "alert"]
Progress = Literal["running", "retrying", "done", "failed"]

_triggers, _alerts = tables.triggers.c, tables.alerts.c


class Reliance(Struct):
    """One state that a trigger relied on."""

    asset: str
    partition: str
    basis: str | None
    run_id: str | None
    waived: bool


class Trigger(Struct):
    idempotency_key: str
    kind: Kind
    consumer: str
    partition: str
    status: Progress = "retrying"
    relied_on: list[Reliance] = []
    holder: str | None = None
    not_before: str = ""  # when the lease ends, or the next retry is due
    changed_at: str = ""
    note: str = ""
    deliveries: int = 0
    failures: int = 0

    def is_open(self, now: str, lease_time: str) -> bool:
        """Whether it may be delivered. Leases go by the database's clock, which gives `lease_time`."""
        if self.status == "running":
            return not self.is_leased(lease_time)
        return self.status == "retrying" and self.not_before <= now

    def is_leased(self, lease_time: str) -> bool:
        return self.status == "running" and self.not_before > lease_time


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


def after(now: str, delay: timedelta) -> str:
    return stamp(datetime.fromisoformat(now) + delay)


def triggers_of(db: Db, consumer: str, partition: str | None = None) -> dict[str, Trigger]:
    conditions = [_triggers.consumer == consumer] + ([_triggers.partition == partition] if partition else [])
    return {trigger.idempotency_key: trigger for trigger in _triggers_where(db, *conditions)}


def relying_on(db: Db, assets: Collection[str]) -> list[Trigger]:
    """The consumers' triggers that relied on any of the assets, oldest first."""
    found = _triggers_where(db, _triggers.kind == "consumer")
    return [trigger for trigger in found if any(reliance.asset in assets for reliance in trigger.relied_on)]


def unfinished(db: Db) -> list[Trigger]:
    return _triggers_where(db, _triggers.status.in_(("running", "retrying")))


def unsent_alerts(db: Db) -> list[Trigger]:
    return [trigger for trigger in unfinished(db) if trigger.kind == "alert"]


def save_trigger(db: Db, trigger: Trigger) -> None:
    row = asdict(trigger) | {"relied_on": msgspec.json.encode(trigger.relied_on).decode()}
    put_rows(db, tables.triggers, [tuple(row.values())], replace=True)


def take(db: Db, trigger: Trigger, holder: str, now: str, until: str) -> Trigger:
    trigger.status, trigger.holder, trigger.changed_at = "running", holder, now
    trigger.not_before = until
    trigger.deliveries += 1
    save_trigger(db, trigger)
    return trigger


def renew(db: Db, trigger: Trigger, until: str) -> bool:
    """Extend the lease. False where another dispatcher has taken it over."""
    held = (_triggers.idempotency_key == trigger.idempotency_key) & (_triggers.holder == trigger.holder)
    return db.execute(tables.triggers.update().where(held).values(not_before=until)).rowcount == 1


def alerts_of(db: Db, consumer: str) -> dict[str, Alert]:
    """By partition."""
    return {alert.partition: alert for alert in _alerts_where(db, _alerts.consumer == consumer)}


def alerts_between(db: Db, first: int, last: int) -> list[Alert]:
    return _alerts_where(db, _alerts.id.between(first, last))


def alerts_numbered(db: Db, ids: Iterable[int]) -> list[Alert]:
    return _alerts_where(db, among(_alerts.id, ids))


def last_alert_id(db: Db) -> int:
    return db.scalar(select(func.max(_alerts.id))) or 0


def raise_alerts(db: Db, alerts: list[Alert]) -> list[Alert]:
    """Store the alerts, and give them back with their ids."""
    last = last_alert_id(db)
    rows = [
        (
            alert.at,
            alert.consumer,
            alert.partition,
            alert.deadline,
            msgspec.json.encode(alert.missing).decode(),
        )
        for alert in alerts
    ]
    put_rows(db, tables.alerts, rows)
    return _alerts_where(db, _alerts.id > last)


def _triggers_where(db: Db, *conditions: ColumnElement[bool]) -> list[Trigger]:
    query = select(tables.triggers).where(*conditions).order_by(_triggers.changed_at)
    return [
        Trigger(**row._asdict() | {"relied_on": msgspec.json.decode(row.relied_on, type=list[Reliance])})
        for row in fetch(db, query)
    ]


def _alerts_where(db: Db, condition: ColumnElement[bool]) -> list[Alert]:
    query = select(tables.alerts).where(condition).order_by(_alerts.id)
    return [
        Alert(**row._asdict() | {"missing": msgspec.json.decode(row.missing)}) for row in fetch(db, query)
    ]
