"""Why a dataset is not released, followed upstream to the assets and checks at the root of it."""

from msgspec import Struct
from sqlalchemy import Connection

from evidence_tool.datasets.answers import Verdict, reason_of, verdict_of
from evidence_tool.datasets.journal import load_standings
from evidence_tool.datasets.states import Standing
from evidence_tool.store.archive import record_in_run
from evidence_tool.verdict.history import Slot
from evidence_tool.verdict.record import Ancestor, Record, Status
from evidence_tool.verdict.wording import describe_check


class CheckLine(Struct, frozen=True):
    name: str
    status: Status
    summary: str


class Cause(Struct, frozen=True):
    asset: str
    partition: str  # a key, or a range with the same trouble throughout
    verdict: Verdict
    reason: str
    checks: tuple[CheckLine, ...] = ()


def check_lines(record: Record) -> list[CheckLine]:
    return [CheckLine(check.name, check.status, describe_check(check)) for check in record.checks]


def record_behind(db: Connection, standing: Standing) -> Record | None:
    if standing.basis != "evidence" or standing.producers or not standing.run_id:
        return None
    return record_in_run(db, standing.asset, standing.partition, standing.run_id)


class Causes:
    """Reads each slot once, however many metrics or assets lead to it."""

    def __init__(self, db: Connection, now: str) -> None:
        self._db, self._now = db, now
        self._known: dict[Slot, tuple[Cause, list[Ancestor]]] = {}

    def of(self, standing: Standing) -> list[Cause]:
        """The roots first. An asset that is only held up by them is left out."""
        cause, ancestors = self._look(standing)
        if cause.verdict != "blocked" or not ancestors:
            return [cause]
        roots = self.above(ancestors)
        is_own = standing.status == "failed" or not any(root.verdict == "blocked" for root in roots)
        return roots + [cause] * is_own

    def above(self, ancestors: list[Ancestor]) -> list[Cause]:
        """The ancestors as they stand now, and the failures above them, furthest first."""
        found: dict[Slot, Cause] = {}
        while slots := list(
            dict.fromkeys(
                slot for one in ancestors if (slot := (one.asset_key, one.partition_key)) not in found
            )
        ):
            for standing in load_standings(
                self._db, (slot for slot in slots if slot not in self._known)
            ).values():
                self._look(standing)
            found |= {slot: self._known[slot][0] for slot in slots}
            ancestors = [
                one for slot in slots if found[slot].verdict == "blocked" for one in self._known[slot][1]
            ]
        return [_as_ancestor(cause) for cause in reversed(found.values())]

    def _look(self, standing: Standing) -> tuple[Cause, list[Ancestor]]:
        slot = (standing.asset, standing.partition)
        if slot not in self._known:
            record = record_behind(self._db, standing)
            faults = (
                [line for line in check_lines(record) if line.status in ("failed", "warning")]
                if record
                else []
            )
            cause = Cause(
                *slot, verdict_of(standing, self._now), reason_of(standing, self._now), tuple(faults)
            )
            self._known[slot] = (cause, record.failed_ancestors if record else [])
        return self._known[slot]


def _as_ancestor(cause: Cause) -> Cause:
    if cause.verdict in ("release", "note"):
        return Cause(cause.asset, cause.partition, cause.verdict, "it had failed, and has been mended since")
    return cause
