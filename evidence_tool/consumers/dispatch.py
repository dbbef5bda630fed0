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
from evidence_tool.common.times import format_time, stamp
from evidence_tool.config.settings import Consumer, consumer_order
from evidence_tool.consumers.alerts import overdue
from evidence_tool.consumers.commands import run_command
from evidence_tool.consumers.needs import Needs
from evidence_tool.datasets.answers import Answer
from evidence_tool.datasets.producers import Producer
from evidence_tool.store import triggers
from evidence_tool.store.transaction import StateTransaction, record_expiries, transaction
from evidence_tool.store.triggers import Alert, Trigger, after, renew, save_trigger, take, triggers_of
from evidence_tool.store.view import reading
from evidence_tool.store.workspace import Workspace
from evidence_tool.verdict.definitions import Reads
from evidence_tool.verdict.facts import Consumed

LEASE = timedelta(minutes=1)
_ALERT_RETRIES = Consumer((), (), retries=5, retry_delay=timedelta(minutes=1), timeout=timedelta(minutes=5))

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
            warnings.warn(f"{format_time(workspace.now())}: {error}", RuntimeWarning, stacklevel=2)


def _chosen(workspace: Workspace, asked: Sequence[str]) -> list[str]:
    consumers = workspace.config.consumers
    if not consumers:
        raise EvidenceError("evidence.yml names no consumers. Add a `consumers` section.")
    for name in asked:
        if name not in consumers:
            raise EvidenceError(f"evidence.yml has no consumer `{name}`.{did_you_mean(name, consumers)}")
    with reading(workspace) as view:
        order = consumer_order(consumers, lambda name: found.id if (found := view.find(name)) else name)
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
        consumer = self._workspace.config.consumers[name]
        for key in self._due_keys(name, consumer):
            again = retry_failed
            while trigger := self._claim(name, consumer, key, again):
                error = run_command(self._workspace, trigger, consumer.command, self._lease, consumer.timeout)
                self._finish(trigger, consumer, error)
                again = False

    def _due_keys(self, name: str, consumer: Consumer) -> list[str]:
        due = []
        with reading(self._workspace) as view:
            needs, known = Needs(view, name, consumer, self._keys), triggers_of(view.db, name)
            served = {trigger.partition for trigger in known.values() if trigger.status == "done"}
            for key in needs.known_keys():
                if missing := needs.missing(key):
                    if key not in served:
                        self.waiting.append(Waiting(name, key, missing))
                elif _trigger_for(needs, key, known).status != "done":
                    due.append(key)
        return due

    def _claim(self, name: str, consumer: Consumer, key: str, retry_failed: bool) -> Trigger | None:
        """Read the states again, under the lock: they may have changed since the key was found due."""
        with transaction(self._workspace) as ledger:
            needs, known, now = (
                Needs(ledger, name, consumer, [key]),
                triggers_of(ledger.db, name, key),
                stamp(ledger.now),
            )
            if needs.missing(key) or any(trigger.is_leased(now) for trigger in known.values()):
                return None
            trigger = _trigger_for(needs, key, known)
            if retry_failed and trigger.status == "failed":
                trigger.failures = 0
            elif not trigger.is_open(now):
                return None
            trigger.relied_on = needs.reliances(key)
            _mark_consumed(ledger, needs, key)
            for product in consumer.produces:
                Producer(self._workspace, ledger, product, [key]).begin(trigger.idempotency_key)
            return take(ledger.db, trigger, self._holder, now, self._lease)

    def _finish(self, trigger: Trigger, consumer: Consumer, error: str | None) -> None:
        with transaction(self._workspace) as ledger:
            now = stamp(ledger.now)
            if not renew(ledger.db, trigger, now):
                return  # the dispatcher that took it over will say how it ended
            trigger.failures += error is not None
            trigger.status = (
                "done" if error is None else "failed" if trigger.failures > consumer.retries else "retrying"
            )
            trigger.holder, trigger.changed_at, trigger.note = None, now, error or ""
            trigger.not_before = after(now, consumer.retry_delay)
            save_trigger(ledger.db, trigger)
            reads: Reads = {reliance.asset: 0 for reliance in trigger.relied_on}
            for product in consumer.produces:
                producer = Producer(self._workspace, ledger, product, [trigger.partition])
                producer.report(error is None, error or "", trigger.idempotency_key, reads)
        self.delivered[trigger.idempotency_key] = trigger
        self._listener(trigger)

    def raise_overdue(self, name: str) -> list[Alert]:
        workspace, consumer = self._workspace, self._workspace.config.consumers[name]
        if consumer.deadline is None:
            return []
        with reading(workspace) as view:
            if not overdue(view, name, consumer, self._keys):
                return []
        with transaction(workspace) as ledger:
            alerts = triggers.raise_alerts(ledger.db, overdue(ledger, name, consumer, self._keys))
            for alert in alerts if workspace.config.alert_command else ():
                save_trigger(ledger.db, Trigger(alert.idempotency_key, "alert", name, alert.partition))
        for alert in alerts:
            self._listener(alert)
        return alerts

    def deliver_alerts(self) -> None:
        workspace = self._workspace
        with workspace.ledger.read() as db:
            unsent = triggers.unsent_alerts(db)
        for seen in unsent if workspace.config.alert_command else ():
            with workspace.ledger.write() as db:
                trigger = triggers_of(db, seen.consumer, seen.partition)[seen.idempotency_key]
                if not trigger.is_open(workspace.now()):
                    continue
                take(db, trigger, self._holder, workspace.now(), self._lease)
                alert = triggers.alerts_of(db, seen.consumer)[seen.partition]
            variables = {
                "EVIDENCE_MISSING": " ".join(alert.missing),
                "EVIDENCE_ALERT": msgspec.json.encode(alert).decode(),
            }
            error = run_command(
                workspace,
                trigger,
                workspace.config.alert_command,
                self._lease,
                _ALERT_RETRIES.timeout,
                **variables,
            )
            self._finish(trigger, _ALERT_RETRIES, error)


def _trigger_for(needs: Needs, key: str, known: dict[str, Trigger]) -> Trigger:
    own = needs.idempotency_key(key)
    if own in known and known[own].status == "done":
        own = needs.repair_key(key) or own
    return known.get(own) or Trigger(own, "consumer", needs.name, key)


def _mark_consumed(ledger: StateTransaction, needs: Needs, key: str) -> None:
    first_uses = [
        Consumed(
            at=ledger.moment_for(part.asset),
            asset=part.asset,
            keys=(part.decided_by,),
            by=ledger.actor,
            consumer=needs.name,
            source=part.source,
        )
        for part in needs.parts(key)
        if part.state == "READY" and part.source
    ]
    ledger.add(
        first_uses, notes={(fact.asset, fact.keys[0]): f"{needs.name} started on it" for fact in first_uses}
    )
