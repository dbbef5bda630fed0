"""Running the consumers that are due, and alerting for those that are late."""

import uuid
import warnings
from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta

import msgspec
from msgspec import Struct

from evidence_tool.common import partitions
from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.text import did_you_mean
from evidence_tool.common.times import brief
from evidence_tool.config.settings import Consumer, consumer_order
from evidence_tool.datasets import catalog, states
from evidence_tool.datasets.alerts import Alert, alerts_where, overdue, raise_alerts
from evidence_tool.datasets.answers import Answer
from evidence_tool.datasets.commands import run_command
from evidence_tool.datasets.journal import Journal, journal, record_expiries
from evidence_tool.datasets.needs import Needs
from evidence_tool.datasets.producers import Step, find_or_register, reporting, step_through
from evidence_tool.datasets.triggers import (
    Trigger,
    after,
    renew,
    save_trigger,
    take,
    triggers_of,
    triggers_where,
)
from evidence_tool.store import tables
from evidence_tool.store.workspace import Workspace

LEASE = timedelta(minutes=1)
_ALERT_TERMS = Consumer((), (), retries=5, retry_delay=timedelta(minutes=1), timeout=timedelta(minutes=5))

Listener = Callable[[Trigger | Alert], None]


class Waiting(Struct):
    consumer: str
    partition: str
    missing: list[Answer]


class Dispatched(Struct):
    triggers: list[Trigger] = []  # each as its last delivery left it
    alerts: list[Alert] = []
    waiting: list[Waiting] = []

    @property
    def ok(self) -> bool:
        return all(trigger.status == "done" for trigger in self.triggers)


def dispatch(
    workspace: Workspace,
    consumers: Sequence[str] = (),
    partition: str | None = None,
    *,
    retry_failed: bool = False,
    lease: timedelta = LEASE,
    listener: Listener | None = None,
) -> Dispatched:
    """Run what is due, through chains, then raise the alerts that are due.

    `listener` hears of each delivery and alert as it happens.
    """
    if lease <= timedelta():
        raise EvidenceError(
            "A lease of no length would let two dispatchers run one trigger. Lengthen --lease."
        )
    keys = None if partition is None else partitions.expand(partition)
    names = _chosen(workspace, consumers)
    dispatcher = _Dispatcher(workspace, keys, lease, listener or (lambda _: None))
    record_expiries(workspace)
    for name in names:
        dispatcher.run_due(name, retry_failed)
    alerts = [alert for name in names for alert in dispatcher.raise_overdue(name)]
    dispatcher.deliver_alerts()
    return Dispatched(list(dispatcher.delivered.values()), alerts, dispatcher.waiting)


def keep_dispatching(
    workspace: Workspace, once: Callable[[], Dispatched], interval: timedelta
) -> Iterator[Dispatched]:
    """The result of `once` after each interval, without end. A ledger that is down costs only that round."""
    while True:
        workspace.clock.sleep(interval.total_seconds())
        try:
            yield once()
        except EvidenceError as error:
            warnings.warn(f"{brief(workspace.now())}: {error}", RuntimeWarning, stacklevel=2)


def _chosen(workspace: Workspace, asked: Sequence[str]) -> list[str]:
    consumers = workspace.config.consumers
    if not consumers:
        raise EvidenceError("evidence.yml names no consumers. Add a `consumers` section.")
    for name in asked:
        if name not in consumers:
            raise EvidenceError(f"evidence.yml has no consumer `{name}`.{did_you_mean(name, consumers)}")
    with workspace.ledger.read() as db:
        order = consumer_order(
            consumers, lambda name: found.id if (found := catalog.find(db, name)) else name
        )
    return [name for name in order if not asked or name in asked]


class _Dispatcher:
    def __init__(
        self, workspace: Workspace, keys: list[str] | None, lease: timedelta, listener: Listener
    ) -> None:
        self._workspace, self._keys, self._lease, self._listener = workspace, keys, lease, listener
        self._holder = uuid.uuid4().hex
        self.delivered: dict[str, Trigger] = {}
        self.waiting: list[Waiting] = []

    def run_due(self, name: str, retry_failed: bool) -> None:
        consumer, now = self._workspace.config.consumers[name], self._workspace.now()
        with self._workspace.ledger.read() as db:
            needs, known = Needs(db, name, consumer, self._keys), triggers_of(db, name)
        served = {trigger.partition for trigger in known.values() if trigger.status == "done"}
        for key in needs.known_keys():
            if missing := needs.missing(key, now):
                if key not in served:
                    self.waiting.append(Waiting(name, key, missing))
            elif (earlier := known.get(needs.idempotency_key(key))) is None or earlier.status != "done":
                again = retry_failed
                while trigger := self._claim(name, consumer, key, again):
                    error = run_command(
                        self._workspace, trigger, consumer.command, self._lease, consumer.timeout
                    )
                    self._finish(trigger, consumer, error)
                    again = False

    def _claim(self, name: str, consumer: Consumer, key: str, retry_failed: bool) -> Trigger | None:
        """What was seen before only rang the bell: the states are read again, under the lock."""
        with journal(self._workspace) as changes:
            needs, known, now = (
                Needs(changes.db, name, consumer, [key]),
                triggers_of(changes.db, name, key),
                changes.now,
            )
            if needs.missing(key, now) or any(one.is_leased(now) for one in known.values()):
                return None
            idempotency_key = needs.idempotency_key(key)
            trigger = known.get(idempotency_key) or Trigger(idempotency_key, "consumer", name, key)
            if retry_failed and trigger.status == "failed":
                trigger.failures = 0
            elif not trigger.is_open(now):
                return None
            trigger.relied_on = needs.reliances(key, now)
            for standing in needs.standings(key):
                changes.change(standing, states.consume(standing, now), f"{name} started on it")
            self._produce(
                changes, trigger, consumer, lambda old, _, now: states.begin(old, idempotency_key, now)
            )
            return take(changes.db, trigger, self._holder, now, self._lease)

    def _produce(self, changes: Journal, trigger: Trigger, consumer: Consumer, step: Step) -> None:
        for name in consumer.produces:
            step_through(changes, find_or_register(self._workspace, changes, name), [trigger.partition], step)

    def _finish(self, trigger: Trigger, consumer: Consumer, error: str | None) -> None:
        with journal(self._workspace) as changes:
            if not renew(changes.db, trigger, changes.now):
                return  # the dispatcher that took it over will say how it ended
            trigger.failures += error is not None
            trigger.status = (
                "done" if error is None else "failed" if trigger.failures > consumer.retries else "retrying"
            )
            trigger.holder, trigger.changed_at, trigger.note = None, changes.now, error or ""
            trigger.not_before = after(changes.now, consumer.retry_delay)
            save_trigger(changes.db, trigger)
            word = reporting(self._workspace, error is None, error or "", trigger.idempotency_key)
            self._produce(changes, trigger, consumer, word)
        self.delivered[trigger.idempotency_key] = trigger
        self._listener(trigger)

    def raise_overdue(self, name: str) -> list[Alert]:
        workspace, consumer = self._workspace, self._workspace.config.consumers[name]
        if consumer.deadline is None:
            return []
        with workspace.ledger.read() as db:
            if not overdue(workspace, db, Needs(db, name, consumer, self._keys), self._keys):
                return []
        with workspace.ledger.write() as db:
            alerts = raise_alerts(
                db, overdue(workspace, db, Needs(db, name, consumer, self._keys), self._keys)
            )
            for alert in alerts if workspace.config.alert_command else ():
                save_trigger(db, Trigger(alert.idempotency_key, "alert", name, alert.partition))
        for alert in alerts:
            self._listener(alert)
        return alerts

    def deliver_alerts(self) -> None:
        workspace, triggers, alerts = self._workspace, tables.triggers.c, tables.alerts.c
        with workspace.ledger.read() as db:
            unsent = triggers_where(
                db, triggers.kind == "alert", triggers.status.in_(("running", "retrying"))
            )
        for seen in unsent if workspace.config.alert_command else ():
            with workspace.ledger.write() as db:
                trigger = triggers_of(db, seen.consumer, seen.partition)[seen.idempotency_key]
                if not trigger.is_open(workspace.now()):
                    continue
                take(db, trigger, self._holder, workspace.now(), self._lease)
                (alert,) = alerts_where(
                    db, alerts.consumer == seen.consumer, alerts.partition == seen.partition
                )
            variables = {
                "EVIDENCE_MISSING": " ".join(alert.missing),
                "EVIDENCE_ALERT": msgspec.json.encode(alert).decode(),
            }
            error = run_command(
                workspace,
                trigger,
                workspace.config.alert_command,
                self._lease,
                _ALERT_TERMS.timeout,
                **variables,
            )
            self._finish(trigger, _ALERT_TERMS, error)
