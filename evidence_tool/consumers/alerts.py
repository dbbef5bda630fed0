"""One alert for each consumer and partition whose datasets are missing past the deadline."""

from evidence_tool.common.times import stamp
from evidence_tool.config.settings import Consumer
from evidence_tool.consumers.needs import Needs
from evidence_tool.store.triggers import Alert, alerts_of, triggers_of
from evidence_tool.store.view import LedgerView


def overdue(view: LedgerView, name: str, consumer: Consumer, keys: list[str] | None) -> list[Alert]:
    """The alerts that are due, and not yet raised."""
    now, needs = stamp(view.now), Needs(view, name, consumer, keys)
    settled = {
        *alerts_of(view.db, name),
        *(trigger.partition for trigger in triggers_of(view.db, name).values()),
    }
    found = []
    for key in keys or needs.expected_keys(view.now):
        deadline = None if key in settled else needs.deadline(key)
        if deadline and deadline <= now and (missing := needs.missing(key)):
            found.append(
                Alert(0, now, name, key, deadline, {answer.asset: answer.reason for answer in missing})
            )
    return found
