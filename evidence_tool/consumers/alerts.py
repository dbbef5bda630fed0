"""One alert for each consumer and partition whose datasets are missing past the deadline."""

from typing import NamedTuple

from evidence_tool.common.times import stamp
from evidence_tool.config.settings import Consumer
from evidence_tool.consumers.needs import Needs
from evidence_tool.store.triggers import Alert, alerts_of, triggers_of
from evidence_tool.store.view import LedgerView


class Deadlines(NamedTuple):
    overdue: list[Alert]  # due, and not yet raised
    coming: list[str]  # before the first of these moments, only a new fact can make another alert due


def deadlines_of(view: LedgerView, name: str, consumer: Consumer, keys: list[str] | None) -> Deadlines:
    now, needs = stamp(view.now), Needs(view, name, consumer, keys)
    settled = {
        *alerts_of(view.db, name),
        *(trigger.partition for trigger in triggers_of(view.db, name).values()),
    }
    found = Deadlines([], [])
    for key in keys or [*needs.expected_keys(view.now), *needs.next_expected(view.now, settled)]:
        if key in settled or not (deadline := needs.deadline(key)):
            continue
        if deadline > now:
            found.coming.append(deadline)
        elif missing := needs.missing(key):
            found.overdue.append(
                Alert(0, now, name, key, deadline, {answer.asset: answer.reason for answer in missing})
            )
    return found
