"""What one result of a check says about one partition."""

from evidence_tool.artifacts.model import (
    FIVE_CHECKS,
    UNIT,
    Asset,
    CheckSpec,
    Invocation,
    Level,
    Marker,
    Outcome,
    Reading,
    Result,
)
from evidence_tool.common import partitions
from evidence_tool.common.partitions import UNPARTITIONED
from evidence_tool.verdict.record import Check, Scope, Status

_RANK: dict[Level, int] = {"pass": 0, "warn": 1, "fail": 2}
_TOLD: dict[Outcome, tuple[Status, str | None]] = {
    "success": ("passed", None),
    "warn": ("warning", "check_warned"),
    "fail": ("failed", "check_failed"),
    "error": ("failed", "check_errored"),
    "unknown": ("skipped", "unknown_status"),
}


def not_run(spec: CheckSpec, reason: str) -> Check:
    return Check(spec.name, "skipped", spec.kind, spec.id, reason, spec.severity, column=spec.column)


def unmeasured(spec: CheckSpec, result: Result) -> Check:
    """The entry of a check with no measurements of its own. It is the same for every partition."""
    if result.outcome not in _TOLD:
        return not_run(spec, "skipped_by_dbt")
    check = _entry(spec, result, result.outcome, None if spec.kind == UNIT else "table")
    if result.failures is not None and spec.kind != UNIT:
        check.measurements = {"failures": result.failures}
    return check


def _entry(spec: CheckSpec, result: Result, outcome: Outcome, scope: Scope | None = None) -> Check:
    status, reason = _TOLD[outcome]
    check = Check(spec.name, status, spec.kind, spec.id, reason, spec.severity, scope)
    check.finished_at, check.column, check.signature = result.finished, spec.column, spec.signature
    return check


class CheckRun:
    """One result of one of the five checks, or of source freshness, on one asset."""

    __slots__ = ("_by_key", "_worst", "asset", "invocation", "result", "spec")

    def __init__(self, asset: Asset, spec: CheckSpec, invocation: Invocation, result: Result) -> None:
        self.asset, self.spec, self.invocation, self.result = asset, spec, invocation, result
        readings = result.marker.partitions if result.marker else ()
        self._by_key = {reading.key: reading for reading in readings}
        self._worst = max([_RANK[reading.level] for reading in readings]) if readings else 0

    @property
    def is_of_whole_table(self) -> bool:
        return None in self._by_key

    def about(self, key: str) -> Check:
        """The record's entry. It is `skipped` where the result says nothing of this partition."""
        spec, result = self.spec, self.result
        if result.outcome not in _TOLD:
            return not_run(spec, "skipped_by_dbt")
        if result.marker and result.marker.partitions:  # none under --empty
            return self._measured(result.marker, key)
        if spec.kind not in FIVE_CHECKS:
            return unmeasured(spec, result)
        if not self.invocation.worked_on(key):
            return not_run(spec, "other_partition")
        check = _entry(spec, result, result.outcome)
        if self.asset.kind == "model" and not self.asset.has_build:  # ephemeral: the plain query
            scoped = self.invocation.keys and self.asset.partition_column and self.asset.partitioned
            check.scope = "partition" if scoped else "table"
        return check

    def _measured(self, marker: Marker, key: str) -> Check:
        reading = self._reading(key)
        if reading is None:
            return not_run(self.spec, "other_partition")
        check = _entry(self.spec, self.result, self._outcome(reading))
        check.scope = "table" if reading.key is None else "partition"
        check.measured_partition = None if reading.key == key else reading.key
        check.filtered, check.thresholds = marker.filtered, marker.thresholds
        check.measurements = reading.measurements
        return check

    def _reading(self, key: str) -> Reading | None:
        for read_key in (None, key):
            if read_key in self._by_key:
                return self._by_key[read_key]
        for outer in partitions.enclosing(key):
            if outer in self._by_key:
                return self._by_key[outer]
        # A fault in a part is a fault in the whole. A period passes only when every part of it did.
        inside = [
            reading
            for read_key, reading in self._by_key.items()
            if read_key and (key == UNPARTITIONED or partitions.holds(key, read_key))
        ]
        worst = max(inside, key=lambda reading: _RANK[reading.level], default=None)
        if worst is None or key == UNPARTITIONED or self._outcome(worst) != "success":
            return worst
        period = partitions.period_of(worst.key or "")
        return worst if period and len(inside) == len(partitions.regrain(key, period.grain)) else None

    def _outcome(self, reading: Reading) -> Outcome:
        """dbt's status, which a marker improves on only to say which partitions are at fault."""
        outcome, rank = self.result.outcome, _RANK[reading.level]
        if outcome == "success":
            return "warn" if rank else outcome
        if rank == self._worst:
            return outcome
        if rank == 0:
            return "success"
        return outcome if self.invocation.warn_error else "warn"
