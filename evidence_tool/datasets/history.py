"""Earlier evidence, as the ledger supplies it to the verdict."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime

from sqlalchemy import Connection, func, select

from evidence_tool.common.partitions import UNPARTITIONED
from evidence_tool.datasets.journal import load_standings, standings_where
from evidence_tool.datasets.states import USABLE
from evidence_tool.store import tables
from evidence_tool.store.archive import standing_records
from evidence_tool.store.ledger import fetch
from evidence_tool.verdict.history import Failure, History, Slot
from evidence_tool.verdict.record import Record

_states = tables.states.c


class LedgerHistory(History):
    def __init__(self, db: Connection, now: str) -> None:
        self._db, self._now = db, now

    def records(self, slots: Collection[Slot]) -> dict[Slot, Record]:
        found = {(one.asset_key, one.partition_key): one for one in standing_records(self._db, slots)}
        for slot, standing in load_standings(self._db, found).items():
            if standing.producers and (build := found[slot].build):
                build.outcome = "unfinished"  # the table is being written again, or its writer was killed
        return found

    def failures(self) -> list[Failure]:
        newer, datasets = tables.states.alias("newer").c, tables.datasets.c
        # Keys of one grain have one length, and cannot mend each other.
        other_grain = (func.length(newer.partition) != func.length(_states.partition)) | (
            (newer.partition == UNPARTITIONED) != (_states.partition == UNPARTITIONED)
        )
        renewed = (newer.built_at > _states.as_of) | (~datasets.has_build & (newer.as_of > _states.as_of))
        query = select(_states.asset, _states.partition, newer.partition).where(
            _states.status == "failed",
            newer.asset == _states.asset,
            datasets.id == _states.asset,
            newer.status.is_distinct_from("failed"),
            (newer.settled + "").in_((*USABLE, "EXPIRED")),  # not by the expiry index, which is a scan here
            other_grain,
            renewed,
        )
        mended: dict[Slot, set[str]] = defaultdict(set)
        for asset, partition, key in fetch(self._db, query):
            mended[asset, partition].add(key)
        return [
            Failure(
                one.asset,
                one.partition,
                datetime.fromisoformat(one.as_of),
                frozenset(mended[one.asset, one.partition]),
            )
            for one in standings_where(self._db, _states.status == "failed")
            if not one.waived(self._now)
        ]

    def last_built(self, asset_id: str) -> list[str]:
        own = _states.asset == asset_id
        newest = self._db.scalar(select(func.max(_states.built_at)).where(own))
        return (
            [one.partition for one in standings_where(self._db, own, _states.built_at == newest)]
            if newest
            else []
        )
