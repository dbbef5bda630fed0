"""How partition keys relate, where `unpartitioned` stands for the whole table."""

from collections.abc import Container

from evidence_tool.common import partitions
from evidence_tool.common.partitions import GRAINS, UNPARTITIONED, Grain

WHOLE = UNPARTITIONED


def covers(outer: str, inner: str) -> bool:
    return outer == WHOLE or partitions.holds(outer, inner)


def covered_by(key: str, keys: Container[str]) -> bool:
    return key in keys or WHOLE in keys or any(outer in keys for outer in partitions.enclosing(key))


def may_share_rows(key: str, other: str) -> bool:
    """Keys that divide by different things, such as a day and a region, always may."""
    return partitions.overlap(key, other) or partitions.family(key) != partitions.family(other)


def is_before(key: str, other: str) -> bool:
    """Whether both are times, and the first ends before the second starts."""
    period, later = partitions.period_of(key), partitions.period_of(other)
    return bool(period and later and period.end <= later.start)


def shifted_keys(key: str, steps: range, grain: Grain) -> list[str]:
    """The key moved by each number of partitions, which are of that grain unless the key's is coarser."""
    period = partitions.period_of(key)
    if period is None:
        return [key]
    period = partitions.period_at(period.start, min(grain, period.grain, key=GRAINS.index))
    return [period.shifted(step).key for step in steps]
