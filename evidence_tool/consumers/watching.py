"""Dispatching again and again. A round in which nothing has changed reads no history."""

import warnings
from collections.abc import Iterator
from datetime import timedelta
from typing import NamedTuple

from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.times import format_time
from evidence_tool.consumers.dispatch import Dispatched, Dispatcher
from evidence_tool.consumers.leases import lease_time
from evidence_tool.store import facts, states, triggers
from evidence_tool.store.errors import LedgerBusyError, LedgerDownError
from evidence_tool.store.workspace import Workspace


class _Situation(NamedTuple):
    """All that a round depends on, apart from deadlines. Each part is read from an index."""

    last_fact: tuple[int, str]
    last_event: int
    has_expiries: bool
    unfinished: frozenset[tuple[str, str, int, bool]]  # each trigger, and whether its lease or delay is over


def keep_dispatching(
    workspace: Workspace, dispatcher: Dispatcher, interval: timedelta, retry_failed: bool = False
) -> Iterator[Dispatched]:
    """A round now, and one after each interval, without end. A ledger that is down costs only that round."""
    last: Dispatched | None = None
    dealt_with: _Situation | None = None
    while True:
        try:
            # Read first, so that what happens during a round is news to the next.
            situation = _situation(workspace)
            if last and situation == dealt_with and workspace.now() < dispatcher.next_deadline:
                yield Dispatched(waiting=last.waiting)
            else:
                dealt_with = None
                last, dealt_with = dispatcher.round(retry_failed and last is None), situation
                yield last
        except EvidenceError as error:
            if last is None and not isinstance(error, LedgerDownError | LedgerBusyError):
                raise  # a mistake in the settings
            warnings.warn(f"{format_time(workspace.now())}: {error}", RuntimeWarning, stacklevel=2)
        workspace.clock.sleep(interval.total_seconds())


def _situation(workspace: Workspace) -> _Situation:
    with workspace.ledger.read() as db:
        now, shared_now = workspace.now(), lease_time(workspace, db)
        return _Situation(
            facts.head(db),
            states.last_event_id(db),
            bool(states.due(db, now)),
            frozenset(
                (
                    trigger.idempotency_key,
                    trigger.status,
                    trigger.deliveries,
                    trigger.is_open(now, shared_now),
                )
                for trigger in triggers.unfinished(db)
            ),
        )
