"""Partition keys: their spellings, ranges, and how periods of different grains relate.

The dbt macros read the same spellings; tests/data/partition_keys.json has the cases for both.
"""

import re
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Literal, NamedTuple

from evidence_tool.common import limits
from evidence_tool.common.errors import EvidenceError

UNPARTITIONED = "unpartitioned"

Grain = Literal["year", "month", "day", "hour"]
GRAINS: tuple[Grain, ...] = ("year", "month", "day", "hour")

_KEY_LENGTH: dict[Grain, int] = {"year": 4, "month": 7, "day": 10, "hour": 13}
_NAMED = re.compile(r"\w+=(.*)")
_TIME = re.compile(r"(\d{4})[-/.](\d\d?)(?:[-/.](\d\d?)(?:[Tt ](\d\d?))?)?", re.ASCII)
_COMPACT_DAY = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)", re.ASCII)
_YEAR = re.compile(r"((?:19|20)\d\d)", re.ASCII)
_MEANT_AS_TIME = re.compile(r"\d{4}[-/.]\d\d?(\D[^=]*)?|\d\d?[-/.]\d\d?[-/.]\d{4}", re.ASCII)
_FORMS = "Write 2026-04-17, 2026-04-17T06, 2026-04, 2026-04-01..2026-04-30 or region=emea."


class Period(NamedTuple):
    """A year, month, day or hour on the project's partition clock."""

    grain: Grain
    start: datetime

    @property
    def key(self) -> str:
        return self.start.isoformat()[: _KEY_LENGTH[self.grain]]

    @property
    def end(self) -> datetime:
        return _end_of(self)

    def shifted(self, steps: int) -> "Period":
        if self.grain in ("day", "hour"):
            return Period(self.grain, self.start + timedelta(**{f"{self.grain}s": steps}))
        months = self.start.year * 12 + self.start.month - 1 + steps * (12 if self.grain == "year" else 1)
        return Period(self.grain, self.start.replace(year=months // 12, month=months % 12 + 1))


@lru_cache(maxsize=1 << 14)
def _end_of(period: Period) -> datetime:
    return period.shifted(1).start


def period_at(moment: datetime, grain: Grain) -> Period:
    """The period of that grain which holds the moment."""
    return _period([moment.year, moment.month, moment.day, moment.hour][: GRAINS.index(grain) + 1])


def _period(parts: list[int]) -> Period:
    year, month, day, hour = parts + [1, 1, 0][len(parts) - 1 :]
    return Period(GRAINS[len(parts) - 1], datetime(year, month, day, hour))  # noqa: DTZ001


@lru_cache(maxsize=1 << 14)
def period_of(key: str) -> Period | None:
    """The period that a key names, or None if the key is not a time."""
    named = _NAMED.fullmatch(key)
    value = named[1].strip() if named else key
    match = _TIME.fullmatch(value) or _COMPACT_DAY.fullmatch(value) or _YEAR.fullmatch(key)
    if not match:
        if _MEANT_AS_TIME.fullmatch(value):
            raise EvidenceError(f"The partition key {key!r} is not a date that can be read. {_FORMS}")
        return None
    try:
        period = _period([int(part) for part in match.groups() if part])
        if not 1000 <= period.start.year <= 9000:
            raise ValueError("the year is out of range")
    except ValueError as error:
        raise EvidenceError(f"The partition key {key!r} is no real date: {error}. {_FORMS}") from error
    return period


def expand(text: str | None) -> list[str]:
    """Each key that a key or an inclusive range names, in its stored spelling. None is `unpartitioned`."""
    text = UNPARTITIONED if text is None else text.strip()
    if not text or not text.isprintable() or len(text) > limits.PARTITION_KEY_CHARS:
        raise EvidenceError(
            f"A partition key is 1 to {limits.PARTITION_KEY_CHARS} printable characters, "
            f"and {text[:40]!r} is not. {_FORMS}"
        )
    if text.lower() in ("today", "yesterday", "tomorrow"):
        raise EvidenceError(f"The partition key {text!r} would name another day each day. {_FORMS}")
    left, dots, right = text.partition("..")
    first = period_of(left.strip())
    last = period_of(right.strip()) if dots else first
    if first is None and last is None:
        return [text]
    if first is None or last is None or first.grain != last.grain or last < first:
        raise EvidenceError(
            f"The partition range {text!r} needs two times of one grain, the earlier first. {_FORMS}"
        )
    return keys_between(first.start, last.end, first.grain)


def keys_between(start: datetime, end: datetime, grain: Grain) -> list[str]:
    """The keys of that grain which overlap the time from `start` up to, but not including, `end`."""
    keys: list[str] = []
    period = period_at(start, grain)
    while period.start < end:
        if len(keys) == limits.PARTITIONS_IN_RANGE:
            raise EvidenceError(
                f"The range from {keys[0]} is over the limit of {len(keys):,} partitions. Split it."
            )
        keys.append(period.key)
        period = period.shifted(1)
    return keys


def single(text: str | None) -> str:
    """One key in its stored spelling; `unpartitioned` for none."""
    keys = expand(text)
    if len(keys) > 1:
        raise EvidenceError(f"{text!r} is a range, and one partition is needed here, such as {keys[0]}.")
    return keys[0]


def span(keys: list[str]) -> str:
    """The key or range that `expand` turns into these consecutive keys."""
    return keys[0] if len(keys) == 1 else f"{keys[0]}..{keys[-1]}"


def spans(keys: list[str]) -> list[str]:
    """The keys, with each consecutive stretch folded into a range."""
    stretches: list[list[str]] = []
    for key in sorted(set(keys), key=lambda key: (len(key), key)):
        period = period_of(key)
        if stretches and period and period_of(stretches[-1][-1]) == period.shifted(-1):
            stretches[-1].append(key)
        else:
            stretches.append([key])
    return [span(stretch) for stretch in stretches]


@lru_cache(maxsize=1 << 14)
def enclosing(key: str) -> tuple[str, ...]:
    """The coarser keys that hold this one, nearest first: an hour's day, month and year."""
    period = period_of(key)
    coarser = GRAINS[: GRAINS.index(period.grain)] if period else ()
    return tuple(key[: _KEY_LENGTH[grain]] for grain in reversed(coarser))


def parts(key: str) -> list[str]:
    """The keys one grain finer that make up this one: a day's hours."""
    period = period_of(key)
    if period is None or period.grain == "hour":
        return []
    return keys_between(period.start, period.end, GRAINS[GRAINS.index(period.grain) + 1])


def regrain(key: str, grain: Grain) -> list[str]:
    """The keys of that grain which overlap this one. A key that is not a time stays as it is."""
    period = period_of(key)
    return keys_between(period.start, period.end, grain) if period else [key]


def holds(outer: str, inner: str) -> bool:
    """Whether the two are the same partition, or the second is a part of the first."""
    return outer == inner or (inner.startswith(outer) and outer in enclosing(inner))


def overlap(first: str, second: str) -> bool:
    return holds(first, second) or holds(second, first)


@lru_cache(maxsize=1 << 14)
def family(key: str) -> str:
    """What the key divides a table by: `time`, or `by region`. Keys of two families cannot be compared."""
    if key == UNPARTITIONED:
        return key
    return "time" if period_of(key) else "by " + key.rpartition("=")[0].lower()
