"""What a consumer needs, as the ledger has it now: for which partitions it is due, or late."""

from datetime import datetime

import msgspec
from msgspec import Struct
from sqlalchemy import Connection

from evidence_tool.common import partitions
from evidence_tool.common.partitions import UNPARTITIONED, Grain
from evidence_tool.common.times import stamp, utc
from evidence_tool.config.settings import Consumer
from evidence_tool.datasets import catalog
from evidence_tool.datasets.answers import Answer, answer
from evidence_tool.datasets.catalog import Dataset
from evidence_tool.datasets.coverage import Coverage, coverage_of
from evidence_tool.datasets.states import Standing
from evidence_tool.store.bundle import sha256

_GRAIN_PREFERENCE: tuple[Grain, ...] = ("day", "hour", "month", "year")
_GAPS_WATCHED = 100  # partitions back from the newest


class Reliance(Struct):
    """One state that a trigger relied on."""

    asset: str
    partition: str
    basis: str | None
    run_id: str | None
    waived: bool


class Needs:
    def __init__(self, db: Connection, name: str, consumer: Consumer, keys: list[str] | None = None) -> None:
        """With `keys`, only what answers for them is read."""
        self.name, self.consumer, self._asked = name, consumer, keys
        datasets = [catalog.find(db, need) or Dataset(need, need, "") for need in consumer.needs]
        self._coverages: list[Coverage] = [coverage_of(db, dataset, keys) for dataset in datasets]
        self._stored = {key for one in self._coverages if one.dataset.partitioned for key in one.by_key}
        grains = {period.grain for key in self._stored if (period := partitions.period_of(key))}
        self._grain = consumer.grain or next((grain for grain in _GRAIN_PREFERENCE if grain in grains), None)
        self._partitioned = any(one.dataset.partitioned for one in self._coverages)

    def known_keys(self) -> list[str]:
        """The consumer's partitions of which any dataset has a state, among those asked about."""
        if not self._partitioned:
            return [UNPARTITIONED]
        keys = {own for key in self._stored for own in partitions.regrain(key, self._grain or "day")}
        if len(keys) > 1 or self.consumer.grain:
            keys.discard(UNPARTITIONED)  # from a run with no partition, which is not this consumer's work
        if self._asked:
            keys &= {own for key in self._asked for own in partitions.regrain(key, self._grain or "day")}
        return sorted(keys)

    def expected_keys(self, now: datetime) -> list[str]:
        """The known partitions, recent gaps between them, and the last one whose deadline has passed."""
        keys = set(self.known_keys())
        periods = sorted(filter(None, map(partitions.period_of, keys)))
        if periods:
            recent = (periods[-1].shifted(-steps) for steps in range(_GAPS_WATCHED))
            keys.update(period.key for period in recent if period > periods[0])
        if self.consumer.deadline is not None and self._partitioned and (periods or not keys):
            last = partitions.period_at(now - self.consumer.deadline, self._grain or "day").shifted(-1)
            if not periods or last >= periods[0]:
                keys.add(last.key)
        return sorted(keys)

    def missing(self, key: str, now: str) -> list[Answer]:
        answers = (answer(coverage, key, now, self.consumer.strict) for coverage in self._coverages)
        return [one for one in answers if not one.usable]

    def standings(self, key: str) -> list[Standing]:
        return [standing for coverage in self._coverages for standing in coverage.answering(key)]

    def reliances(self, key: str, now: str) -> list[Reliance]:
        return [
            Reliance(one.asset, one.partition, one.basis, one.run_id, one.waived(now))
            for one in self.standings(key)
        ]

    def idempotency_key(self, key: str) -> str:
        """Changes only with new evidence for the partition. A rebuilt dimension does not rerun every day."""
        own = [one for one in self.standings(key) if one.partition != UNPARTITIONED or key == UNPARTITIONED]
        evidence = sorted((one.asset, one.partition, one.run_id or one.as_of) for one in own)
        return sha256(msgspec.json.encode([self.name, key, evidence]))[:32]

    def deadline(self, key: str) -> str | None:
        """Counted from the partition's end in UTC, or for a key that is no time from its first state."""
        if self.consumer.deadline is None:
            return None
        if period := partitions.period_of(key):
            return stamp(utc(period.end) + self.consumer.deadline)
        own = [one for one in self.standings(key) if one.partition == key]
        times = [time for one in own for time in (one.as_of, *one.at_work.values()) if time]
        return stamp(datetime.fromisoformat(min(times)) + self.consumer.deadline) if times else None
