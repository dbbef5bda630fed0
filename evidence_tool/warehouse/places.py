"""Between partition keys and places: partitions as the macros name them (macros/profiles/places.sql)."""

import re
from collections.abc import Sequence
from decimal import Decimal

from msgspec import Struct

from evidence_tool.common import partitions
from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.partitions import UNPARTITIONED, Grain, Period

_NAME = re.compile(r"\w+=\s*")
_NUMBER = re.compile(r"-?[0-9]+([.][0-9]+)?")


class Partitioning(Struct, frozen=True):
    """How a table's rows are divided."""

    column: str
    grain: Grain | None = "day"  # None for keys that are no times, such as region=emea
    zone: str | None = None  # None for the var `partition_timezone`, as in the checks
    prefix: str = ""  # with no grain, what comes before a value that was not asked for by key: "region="


def checked_keys(partitioning: Partitioning | None, keys: Sequence[str]) -> list[str]:
    """Each key of these keys and ranges, once, in order and in its stored spelling."""
    found = sorted({key for text in keys for key in partitions.expand(text)})
    for key in found:
        period = partitions.period_of(key)
        fits = (period and period.grain) == partitioning.grain if partitioning else True
        if not fits or (key == UNPARTITIONED) != (partitioning is None):
            divided = f"by {partitioning.grain or partitioning.column}" if partitioning else "not at all"
            raise EvidenceError(f"{key!r} is no partition of a table that is divided {divided}.")
    return found


def selection(partitioning: Partitioning, keys: Sequence[str]) -> list[str] | list[tuple[str, str]]:
    """The keys' values, or the start and end of each stretch of consecutive times."""
    if not partitioning.grain:
        return [place_of(key) for key in keys]
    stretches: list[list[Period]] = []
    for period in sorted(filter(None, map(partitions.period_of, keys))):
        if stretches and stretches[-1][-1].end == period.start:
            stretches[-1].append(period)
        else:
            stretches.append([period])
    return [(periods[0].start.isoformat(), periods[-1].end.isoformat()) for periods in stretches]


def place_of(key: str) -> str:
    if partitions.period_of(key):
        return re.sub("[-T]", "", key)
    name = _NAME.match(key)
    return key[name.end() :] if name else key


def comparable(place: str, numeric: bool) -> str | Decimal:
    """In a column of numbers, 07 and 7.0 are one place."""
    return Decimal(place) if numeric and _NUMBER.fullmatch(place) else place


def key_of(partitioning: Partitioning, place: str) -> str | None:
    """The key of a place that the warehouse found; None where no key could name it."""
    key = partitioning.prefix + place
    if partitioning.grain:
        digits = re.fullmatch(r"(\d{4})(\d\d)?(\d\d)?(\d\d)?(?:\.0*)?", place, re.ASCII)
        if not digits:
            return None
        key = "".join(
            mark + part for mark, part in zip(("", "-", "-", "T"), digits.groups(), strict=True) if part
        )
    try:
        if checked_keys(partitioning, [key]) == [key] and (partitioning.grain or place_of(key) == place):
            return key
    except EvidenceError:
        pass
    return None
