"""Triggers in the ledger: each is delivered at least once, by one dispatcher at a time, under a lease."""

from datetime import datetime, timedelta
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import astuple
from sqlalchemy import ColumnElement, Connection, select

from evidence_tool.common.times import stamp
from evidence_tool.datasets.needs import Reliance
from evidence_tool.store import tables
from evidence_tool.store.ledger import fetch, put_rows

Kind = Literal["consumer", "alert"]
Progress = Literal["running", "retrying", "done", "failed"]

_triggers = tables.triggers.c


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

    def is_open(self, now: str) -> bool:
        return self.status in ("running", "retrying") and self.not_before <= now

    def is_leased(self, now: str) -> bool:
        return self.status == "running" and self.not_before > now


def after(now: str, delay: timedelta) -> str:
    return stamp(datetime.fromisoformat(now) + delay)


def triggers_where(db: Connection, *conditions: ColumnElement[bool]) -> list[Trigger]:
    found = []
    for row in fetch(db, select(tables.triggers).where(*conditions).order_by(_triggers.changed_at)):
        found.append(trigger := Trigger(*row))
        trigger.relied_on = msgspec.json.decode(row.relied_on, type=list[Reliance])
    return found


def triggers_of(db: Connection, consumer: str, partition: str | None = None) -> dict[str, Trigger]:
    conditions = [_triggers.consumer == consumer] + ([_triggers.partition == partition] if partition else [])
    return {trigger.idempotency_key: trigger for trigger in triggers_where(db, *conditions)}


def save_trigger(db: Connection, trigger: Trigger) -> None:
    row = (
        msgspec.json.encode(value).decode() if isinstance(value, list) else value
        for value in astuple(trigger)
    )
    put_rows(db, tables.triggers, [tuple(row)], replace=True)


def take(db: Connection, trigger: Trigger, holder: str, now: str, lease: timedelta) -> Trigger:
    trigger.status, trigger.holder, trigger.changed_at = "running", holder, now
    trigger.not_before = after(now, lease)
    trigger.deliveries += 1
    save_trigger(db, trigger)
    return trigger


def renew(db: Connection, trigger: Trigger, until: str) -> bool:
    """Extend the lease. False where another dispatcher has taken it over."""
    held = (_triggers.idempotency_key == trigger.idempotency_key) & (_triggers.holder == trigger.holder)
    return db.execute(tables.triggers.update().where(held).values(not_before=until)).rowcount == 1
