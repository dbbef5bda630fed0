"""A cell's history: runs, what people and producers said, and changes of state, as one list. Pure."""

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Literal, NamedTuple

from evidence_tool.common.text import count
from evidence_tool.common.times import format_time, stamp
from evidence_tool.review.report_model import Entry, Use
from evidence_tool.store.history import RecordedRun, StateChange
from evidence_tool.verdict.facts import (
    DAWN,
    AssetFact,
    Hold,
    Lift,
    Measured,
    Recall,
    Replaced,
    Report,
    WaiverGiven,
    Work,
)
from evidence_tool.verdict.record import Record
from evidence_tool.verdict.wording import why

# The state that each kind of entry leaves. An event that only repeats the last of these is left out.
_OUTCOMES = {
    "failed": "failed",
    "recalled": "failed",
    "blocked": "blocked",
    "held": "blocked",
    "on_waiver": "on_waiver",
    "expired": "expired",
    "released": "usable",
    "fixed": "usable",
    "loaded": "usable",
}
_OF_STATUS = {"failed": "failed", "skipped": "blocked"}
_OF_STATE = {"FAILED": "failed", "SKIPPED": "blocked", "EXPIRED": "expired"}
_MUCH_LATER = timedelta(minutes=10)
_ORIGINS = ("run", "statement", "event")


class Happening(NamedTuple):
    recorded_at: str
    origin: Literal["run", "statement", "event"]
    at: datetime  # for a run, when it finished
    kind: str
    text: str
    by: str | None = None
    run_id: str | None = None
    partition: str | None = None
    began: datetime = DAWN

    @property
    def is_shut(self) -> bool:
        return _OUTCOMES.get(self.kind) in ("failed", "blocked")

    def entry(self) -> Entry:
        is_late = datetime.fromisoformat(self.recorded_at) - self.at > _MUCH_LATER
        recorded_at = format_time(self.recorded_at) if is_late else None
        return Entry(format_time(self.at), *self[3:8], recorded_at)


def said(at: datetime, kind: str, text: str, by: str | None = None) -> Happening:
    return Happening(stamp(at), "statement", at, kind, text, by, began=at)


def of_run(work: Work, record: Record, run: RecordedRun) -> Happening:
    kind = _OF_STATUS.get(record.status) or _usable(record.reason_codes)
    return Happening(
        run.recorded_at, "run", run.fact.at, kind, why(record), run.actor, work.run_id, None, work.run_started
    )


def without_quiet_nights(changes: list[StateChange]) -> list[StateChange]:
    """Less each release that only follows one like it."""
    news = (
        change
        for before, change in pairwise(changes)
        if change.state in _OF_STATE or before.state in _OF_STATE or change.codes != before.codes
    )
    return [*changes[:1], *news]


def of_change(change: StateChange, run: RecordedRun | None) -> Happening:
    """`run` is the one whose recording brought the change about, if any."""
    kind = _OF_STATE.get(change.state) or _usable((change.codes or "").split())
    if run is None:
        return Happening(change.at, "event", datetime.fromisoformat(change.at), kind, change.note)
    return Happening(change.at, "event", run.fact.at, kind, change.note, run.actor, run.fact.run_id)


def of_statement(fact: AssetFact) -> Happening | None:
    if isinstance(fact, Report):
        text = f"its producer reported {'success' if fact.succeeded else 'a failure'}"
        text += f": {fact.reason}" if fact.reason else ""
        return said(fact.at, "loaded" if fact.succeeded else "failed", text, fact.by)
    if isinstance(fact, Recall | Lift | Hold):
        kind = "recalled" if isinstance(fact, Recall) else "lifted" if isinstance(fact, Lift) else "held"
        return said(fact.at, kind, fact.reason, fact.by)
    return None


def of_restatement(version: Measured, replaced: Replaced) -> Happening:
    rows = count(version.rows, "row")
    text = (
        f"from {replaced.rows:,} to {rows}"
        if replaced.rows != version.rows
        else f"other values in its {rows}"
    )
    text += ", with no build or load on record" * replaced.unexplained
    return said(version.first_seen, "restated", text)


def of_waiver(waiver: WaiverGiven) -> Happening:
    return said(waiver.at, "waived", waiver.reason, waiver.by)


def of_use(use: Use) -> Happening:
    remarks = [f"its run is {use.status}"] * (use.status in ("running", "retrying"))
    remarks += ["its run failed"] * (use.status == "failed") + ["on a waiver"] * use.waived
    return said(datetime.fromisoformat(use.at), "consumed", ", ".join(remarks), use.consumer)


def in_order(happenings: list[Happening]) -> list[Happening]:
    """As the ledger learned them, with no repeats, and with what ended a block called `fixed`."""
    of_runs = {(found.run_id, found.kind) for found in happenings if found.origin == "run"}
    news = [
        found for found in happenings if found.origin != "event" or (found.run_id, found.kind) not in of_runs
    ]
    news.sort(key=_order)
    told: list[Happening] = []
    outcome, was_shut, newest_run = None, False, DAWN
    still_shut = [found for found in news if found.origin == "event" and found.is_shut]
    for found in news:
        if found.origin == "run" and found.at < newest_run:
            told.append(found._replace(kind="late", text=f"a newer run stands; this one had {found.text}"))
            continue
        if found.origin == "event" and _OUTCOMES[found.kind] == outcome:
            continue
        if _OUTCOMES.get(found.kind) == "usable" and any(_is_effect(event, found) for event in still_shut):
            told.append(found._replace(kind="tested" if found.origin == "run" else "reloaded"))
            continue
        if was_shut and (found.kind == "loaded" or (found.kind == "released" and found.run_id)):
            found = found._replace(kind="fixed")
        told.append(found)
        outcome = _OUTCOMES.get(found.kind, outcome)
        was_shut = found.is_shut or (was_shut and found.kind != "lifted" and outcome != "usable")
        newest_run = found.at if found.origin == "run" else newest_run
    return told


def failed_spells(history: Iterable[Happening]) -> Iterator[tuple[Happening, Happening]]:
    """Each time that the partition itself had failed, and what ended that."""
    start = None
    for found in history:
        outcome = _OUTCOMES.get(found.kind)
        if outcome == "failed":
            start = start or found
        elif outcome and start:
            yield start, found
            start = None


def ends_usable(history: list[Happening]) -> bool:
    outcomes = (_OUTCOMES[found.kind] for found in reversed(history) if found.kind in _OUTCOMES)
    return next(outcomes, None) in ("usable", "on_waiver")


def _is_effect(event: Happening, cause: Happening) -> bool:
    """Whether the two went on record together. Passing tests end no hold, and a load no failed test."""
    return _order(event)[0] == _order(cause)[0] and event.run_id == cause.run_id and cause.origin != "event"


def _usable(codes: list[str]) -> str:
    return "on_waiver" if "upstream_waived" in codes else "released"


def _order(found: Happening) -> tuple[str, int, datetime]:
    # To the millisecond, since a statement may be dated just after its own event. Events come in order.
    return found.recorded_at[:23], _ORIGINS.index(found.origin), DAWN if found.origin == "event" else found.at
