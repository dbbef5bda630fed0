"""Earlier evidence, as the ledger supplies it to the verdict."""

from collections.abc import Iterable, Mapping
from datetime import datetime

from sqlalchemy import Connection, func, select

from evidence_tool.artifacts.model import PRODUCER
from evidence_tool.common.times import stamp
from evidence_tool.datasets.journal import load_standings, standings_where
from evidence_tool.datasets.states import Standing
from evidence_tool.store import tables
from evidence_tool.store.archive import standing_records
from evidence_tool.verdict.history import Failure, History, Slot
from evidence_tool.verdict.record import Check, Record

_states = tables.states.c
_time = datetime.fromisoformat


class LedgerHistory(History):
    def __init__(self, db: Connection, now: str) -> None:
        self._db, self._now = db, now

    def records(self, slots: Mapping[Slot, datetime | None]) -> dict[Slot, Record]:
        standings = {
            slot: standing
            for slot, standing in load_standings(self._db, slots).items()
            if standing.as_of and ((after := slots[slot]) is None or standing.as_of > stamp(after))
        }
        found = {(one.asset_key, one.partition_key): one for one in standing_records(self._db, standings)}
        for slot, standing in standings.items():
            build = found[slot].build if slot in found else None
            if standing.producers and build and build.outcome != "error":
                build.outcome = "unfinished"  # the table is being written again, or its writer was killed
            elif standing.status == "failed" and not standing.run_id:
                found[slot] = _producers_failure(standing)
        return found

    def failures(self) -> list[Failure]:
        return as_failures(self._db, unsound_standings(self._db), self._now)

    def past_failures(self, after: datetime) -> list[Failure]:
        return [
            Failure(one.asset, one.partition, _time(one.as_of), _time(one.bad_from), _time(one.bad_until))
            for one in standings_where(self._db, _states.bad_until > stamp(after))
            if one.bad_from and one.bad_until
        ]

    def last_built(self, asset_id: str) -> list[str]:
        own = _states.asset == asset_id
        newest = self._db.scalar(select(func.max(_states.built_at)).where(own))
        return (
            [one.partition for one in standings_where(self._db, own, _states.built_at == newest)]
            if newest
            else []
        )


def unsound_standings(db: Connection) -> list[Standing]:
    emptied = standings_where(db, _states.status == "skipped", _states.decision == "dry_run_only")
    return standings_where(db, _states.status == "failed") + [one for one in emptied if one.is_unsound]


def as_failures(db: Connection, standings: Iterable[Standing], now: str) -> list[Failure]:
    by_slot = {(one.asset, one.partition): one for one in standings}
    stale = {
        (record.asset_key, record.partition_key)
        for record in standing_records(db, (slot for slot in by_slot if slot[0].startswith("source.")))
        if record.is_stale
    }
    return [
        Failure(
            *slot,
            at=_time(one.as_of),
            since=_time(one.built_at or (None if one.bad_until else one.bad_from) or one.as_of),
            mended_by=one.mending_keys,
            stale=slot in stale,
            waived=one.waived(now),
        )
        for slot, one in by_slot.items()
    ]


def _producers_failure(standing: Standing) -> Record:
    """As a failed check, which then stands like any other: tests that pass on half a load do not end it."""
    moment = _time(standing.as_of)
    return Record(
        run_id="",
        asset_key=standing.asset,
        partition_key=standing.partition,
        status="failed",
        reason_codes=["check_failed"],
        started_at=moment,
        finished_at=moment,
        report_path="",
        checks=[Check(PRODUCER, "failed", PRODUCER, reason="check_failed", finished_at=moment)],
    )
