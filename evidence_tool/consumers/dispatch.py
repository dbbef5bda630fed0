"""Running the consumers that are due, and alerting for those that are late."""

import uuid
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from datetime import timedelta

import msgspec
from msgspec import Struct

from evidence_tool.common import partitions
from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.text import did_you_mean
from evidence_tool.common.times import stamp
from evidence_tool.config.settings import Consumer, consumer_order
from evidence_tool.consumers.alerts import deadlines_of
from evidence_tool.consumers.commands import run_command
from evidence_tool.consumers.leases import lease_time
from evidence_tool.consumers.needs import Needs
from evidence_tool.datasets.answers import Answer
from evidence_tool.datasets.producers import Producer
from evidence_tool.store import triggers
from evidence_tool.store.errors import again_if_cut_off
from evidence_tool.store.ledger import Db
from evidence_tool.store.transaction import StateTransaction, record_expiries, transaction
from evidence_tool.store.triggers import Alert, Trigger, after, renew, save_trigger, take, triggers_of
from evidence_tool.store.view import reading
from evidence_tool.store.workspace import Workspace
from evidence_tool.verdict.definitions import Reads
from evidence_tool.verdict.facts import NEVER, Consumed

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
    return Dispatcher(workspace, consumers, partition, lease, listener).round(retry_failed)


def _check_names(consumers: Mapping[str, Consumer], asked: Sequence[str]) -> None:
    if not consumers:
        raise EvidenceError("evidence.yml names no consumers. Add a `consumers` section.")
    for name in asked:
        if name not in consumers:
            raise EvidenceError(f"evidence.yml has no consumer `{name}`.{did_you_mean(name, consumers)}")


def _in_order(workspace: Workspace, asked: Sequence[str]) -> list[str]:
    consumers = workspace.config.consumers
    with reading(workspace) as view:
        order = consumer_order(consumers, lambda name: found.id if (found := view.find(name)) else name)
    return [name for name in order if not asked or name in asked]


class Dispatcher:
    def __init__(
        self,
        workspace: Workspace,
        consumers: Sequence[str] = (),
        partition: str | None = None,
        lease: timedelta = LEASE,
        listener: Listener | None = None,
    ) -> None:
        if lease <= timedelta():
            raise EvidenceError(
                "A lease of no length would let two dispatchers run one trigger. Lengthen --lease."
            )
        self._keys = None if partition is None else partitions.expand(partition)
        _check_names(workspace.config.consumers, consumers)
        self._workspace, self._asked, self._lease = workspace, consumers, lease
        self._listener: Listener = listener or (lambda _: None)
        self._holder = uuid.uuid4().hex
        self._delivered: dict[str, Trigger] = {}
        self._waiting: list[Waiting] = []
        self.next_deadline = stamp(NEVER)  # as the last round found it

    def round(self, retry_failed: bool = False) -> Dispatched:
        self._delivered, self._waiting, self.next_deadline = {}, [], stamp(NEVER)
        names = _in_order(self._workspace, self._asked)
        record_expiries(self._workspace)
        for name in names:
            self._run_due(name, retry_failed)
        alerts = [alert for name in names for alert in self._raise_overdue(name)]
        self._deliver_alerts()
        return Dispatched(list(self._delivered.values()), alerts, self._waiting)

    def _run_due(self, name: str, retry_failed: bool) -> None:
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
                        self._waiting.append(Waiting(name, key, missing))
                elif _trigger_for(needs, key, known).status != "done":
                    due.append(key)
        return due

    def _claim(self, name: str, consumer: Consumer, key: str, retry_failed: bool) -> Trigger | None:
        """Read the states again, under the lock: they may have changed since the key was found due."""
        with transaction(self._workspace) as ledger:
            needs, known = Needs(ledger, name, consumer, [key]), triggers_of(ledger.db, name, key)
            shared_now = lease_time(self._workspace, ledger.db)
            if needs.missing(key) or any(trigger.is_leased(shared_now) for trigger in known.values()):
                return None
            trigger = _trigger_for(needs, key, known)
            if retry_failed and trigger.status == "failed":
                trigger.failures = 0
            elif not trigger.is_open(stamp(ledger.now), shared_now):
                return None
            trigger.relied_on = needs.reliances(key)
            _mark_consumed(ledger, needs, key)
            for product in consumer.produces:
                Producer(self._workspace, ledger, product, [key]).begin(trigger.idempotency_key)
            return self._take(ledger.db, trigger)

    def _take(self, db: Db, trigger: Trigger) -> Trigger:
        until = after(lease_time(self._workspace, db), self._lease)
        return take(db, trigger, self._holder, self._workspace.now(), until)

    def _finish(self, trigger: Trigger, consumer: Consumer, error: str | None) -> None:
        if ended := again_if_cut_off(lambda: self._record_end(copy(trigger), consumer, error)):
            self._delivered[ended.idempotency_key] = ended
            self._listener(ended)

    def _record_end(self, trigger: Trigger, consumer: Consumer, error: str | None) -> Trigger | None:
        with transaction(self._workspace) as ledger:
            now = stamp(ledger.now)
            if not renew(ledger.db, trigger, now):
                return None  # the dispatcher that took it over will say how it ended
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
        return trigger

    def _raise_overdue(self, name: str) -> list[Alert]:
        workspace, consumer = self._workspace, self._workspace.config.consumers[name]
        if consumer.deadline is None:
            return []
        with reading(workspace) as view:
            deadlines = deadlines_of(view, name, consumer, self._keys)
        self.next_deadline = min([self.next_deadline, *deadlines.coming])
        if not deadlines.overdue:
            return []
        with transaction(workspace) as ledger:
            alerts = triggers.raise_alerts(
                ledger.db, deadlines_of(ledger, name, consumer, self._keys).overdue
            )
            for alert in alerts if workspace.config.alert_command else ():
                save_trigger(ledger.db, Trigger(alert.idempotency_key, "alert", name, alert.partition))
        for alert in alerts:
            self._listener(alert)
        return alerts

    def _deliver_alerts(self) -> None:
        workspace = self._workspace
        with workspace.ledger.read() as db:
            unsent = triggers.unsent_alerts(db)
        for seen in unsent if workspace.config.alert_command else ():
            with workspace.ledger.write() as db:
                trigger = triggers_of(db, seen.consumer, seen.partition)[seen.idempotency_key]
                if not trigger.is_open(workspace.now(), lease_time(workspace, db)):
                    continue
                self._take(db, trigger)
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
