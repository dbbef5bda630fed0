"""Which stored partitions answer for a key: a month for its days, or a day's hours for the day."""

from bisect import bisect_left
from collections.abc import Iterable

from msgspec.structs import replace
from sqlalchemy import Connection

from evidence_tool.common import partitions
from evidence_tool.common.partitions import UNPARTITIONED
from evidence_tool.datasets.catalog import Dataset
from evidence_tool.datasets.journal import standings_where
from evidence_tool.datasets.states import USABLE, Standing
from evidence_tool.store import tables

_states = tables.states.c
_AFTER = "~"  # sorts after all that can follow a time key in the key of one of its parts


class Coverage:
    """Some of one dataset's standings."""

    def __init__(self, dataset: Dataset, standings: Iterable[Standing]) -> None:
        self.dataset = dataset
        self.by_key = {one.partition: one for one in standings if one.is_known}
        self._keys = sorted(self.by_key)

    def answering(self, key: str) -> list[Standing]:
        """The standings that together decide the key. Where grains overlap, the newest decides."""
        if not self.dataset.partitioned:
            key = UNPARTITIONED
        outer = [self.by_key[one] for one in partitions.enclosing(key) if one in self.by_key]
        found = self._within(key, max(outer, key=_rank, default=None))
        return list({one.partition: one for one in found}.values()) + self._vetoes(key, found)

    def _vetoes(self, key: str, found: list[Standing]) -> list[Standing]:
        """The whole table and a partition never release each other, but a later failure spoils both."""
        usable = [one.age for one in found if one.settled in USABLE]
        if key == UNPARTITIONED:
            others = list(self.by_key.values())
        else:
            others = [whole for whole in [self.by_key.get(UNPARTITIONED)] if whole]
        return [
            replace(
                one,
                note=f"a later run of {'the whole table' if key != UNPARTITIONED else 'a partition'}: "
                f"{one.note}",
                producers=None,
            )
            for one in others
            if usable and one.is_unsound and one.partition not in one.mending_keys and one.age > min(usable)
        ]

    def _within(self, key: str, inherited: Standing | None) -> list[Standing]:
        best = max(filter(None, (self.by_key.get(key), inherited)), key=_rank, default=None)
        nearby = self._keys[bisect_left(self._keys, key) : bisect_left(self._keys, key + _AFTER)]
        inner = (self.by_key[one] for one in nearby if one != key and partitions.holds(key, one))
        if any(best is None or _rank(one) > _rank(best) for one in inner):
            return [one for part in partitions.parts(key) for one in self._within(part, best)]
        return [best or Standing(self.dataset.id, key)]


def _rank(standing: Standing) -> tuple[bool, tuple[str, str]]:
    return standing.producers is not None, standing.age


def coverage_of(db: Connection, dataset: Dataset, keys: list[str] | None = None) -> Coverage:
    """What answers for the keys, read from the index. With no keys, all of the dataset's standings."""
    own = _states.asset == dataset.id
    if keys is None:
        return Coverage(dataset, standings_where(db, own))
    first, last = min(keys), max(keys)
    outer = {UNPARTITIONED, *(one for key in keys for one in partitions.enclosing(key))}
    found = standings_where(db, own, _states.partition >= first, _states.partition < last + _AFTER)
    if UNPARTITIONED in keys:
        found += standings_where(db, _states.status == "failed", own)
    return Coverage(dataset, found + standings_where(db, own, _states.partition.in_(outer)))
